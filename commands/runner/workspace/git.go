package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A repository is the one that a Tree lies in.
type repository struct {
	top, objects string
}

// findRepository reports whether git has the workspace in its care. One that an
// outer repository ignores is in none.
func (t *Tree) findRepository(ctx context.Context) bool {
	if t.repo != nil {
		return true
	}
	top := t.Dir
	for ; !Exists(filepath.Join(top, ".git")); top = filepath.Dir(top) {
		if top == filepath.Dir(top) {
			return false
		}
	}
	t.repo = &repository{top: top}
	objects, err := t.git(ctx, nil, "rev-parse", "--git-path", "objects")
	if err == nil && top != t.Dir {
		if _, notIgnored := t.git(ctx, nil, "check-ignore", "--quiet", t.Dir); notIgnored == nil {
			err = errors.New("ignored")
		}
	}
	if err != nil {
		t.repo = nil
		return false
	}
	if t.repo.objects = strings.TrimSuffix(objects, "\n"); !filepath.IsAbs(t.repo.objects) {
		t.repo.objects = filepath.Join(top, t.repo.objects)
	}
	return true
}

// git runs at the top of the repository.
func (t *Tree) git(ctx context.Context, stdin []byte, args ...string) (string, error) {
	var out strings.Builder
	err := t.runGit(ctx, nil, stdin, &out, args...)
	return out.String(), err
}

// gitAside is git with an index and objects of Turnlog's own, so that it writes nothing in the repository.
func (t *Tree) gitAside(ctx context.Context, stdin []byte, out io.Writer, args ...string) error {
	return t.runGit(ctx, []string{
		"GIT_INDEX_FILE=" + filepath.Join(t.Scratch, "index"), "GIT_OBJECT_DIRECTORY=" + t.Scratch,
		"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strconv.Quote(t.repo.objects),
	}, stdin, out, args...)
}

// runGit starts no monitor and no hook that the repository names.
func (t *Tree) runGit(ctx context.Context, env []string, stdin []byte, out io.Writer, args ...string) error {
	const longest = 5 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false", "-c", "core.quotePath=false"}, args...)...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.repo.top, out, &complaint, time.Second
	cmd.Env = slices.Concat(t.Env, env, []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"})
	if stdin != nil {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %w: %.500s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return nil
}

func fields(nulSeparated string) []string {
	if nulSeparated == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(nulSeparated, "\x00"), "\x00")
}
