// Package workspace is all that the runner does with the directory an agent
// works in: making it, locking it, and seeing what changed.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
)

// Find returns the real path of an existing directory.
func Find(dir string) (string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the workspace %s does not exist", dir)
	} else if err != nil {
		return "", fmt.Errorf("the workspace %s: %w", dir, err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a directory", dir)
	}
	return resolved, nil
}

// Make fills dir from the recipe, unless it is there. Dir appears whole or not at all.
func Make(ctx context.Context, recipe execution.FreshWorkspace, dir string, env []string) error {
	if _, err := os.Lstat(dir); err == nil {
		return nil
	}
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := fill(ctx, recipe, partial, env); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

func fill(ctx context.Context, recipe execution.FreshWorkspace, dir string, env []string) error {
	if recipe.Copy != "" {
		return copyTree(recipe.Copy, dir)
	}
	const longestClone = 30 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, longestClone)
	defer cancel()
	if _, err := git(ctx, dir, env, nil, "clone", "--quiet", "--", recipe.Repo, "."); err != nil || recipe.Ref == "" {
		return err
	}
	_, err := git(ctx, dir, env, nil, "checkout", "--quiet", recipe.Ref, "--")
	return err
}

func copyTree(from, to string) error {
	from, err := Find(from)
	if err != nil {
		return err
	}
	if target, err := Find(to); err != nil || Within(from, target) {
		return errors.Join(err, fmt.Errorf("cannot copy %s: the copy would lie inside it", from))
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return fmt.Errorf("copy %s: %w", from, err)
	}
	return nil
}

// Within reports whether path is dir, or lies below it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// git never prompts, and starts no file-system monitor that the repository names.
func git(ctx context.Context, dir string, env []string, stdin []byte, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = dir, bytes.NewReader(stdin), time.Second
	cmd.Env = append([]string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}, env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return string(out), err
}

func fields(nulSeparated string) []string {
	if nulSeparated == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(nulSeparated, "\x00"), "\x00")
}
