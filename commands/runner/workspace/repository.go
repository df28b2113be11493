package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// Repository describes the workspace's repository for its sandbox. It has to be called before any agent has worked in the
// workspace, since the files that it reads decide what the sandbox may write and where it may push.
func (t *Tree) Repository(ctx context.Context) (r launch.Repository, err error) {
	if !t.findRepository(ctx) {
		return r, nil
	}
	folders, err := t.Git().Folders(ctx)
	settings, settingsErr := t.Git().List(ctx, "config", "--list", "--show-scope", "--show-origin", "-z")
	if err := errors.Join(err, settingsErr); err != nil {
		return r, err
	}
	r = launch.Repository{Top: t.top, GitDir: folders.Own, Common: folders.Common, Remotes: map[string]launch.Remote{}}
	r.Hooks = []string{paths.Real(r.Common + "/hooks")}
	worktree := ""
	for setting := range slices.Chunk(settings, 3) {
		// Skip the settings that Turnlog itself passes to git, which come from no file.
		if file, inFile := strings.CutPrefix(setting[1], "file:"); inFile {
			key, value, _ := strings.Cut(setting[2], "\n")
			err = errors.Join(err, t.takeSetting(&r, paths.From(r.Top, file), key, value))
			if key == "core.worktree" {
				worktree = paths.From(r.GitDir, value)
			}
		}
	}
	if !belongsToWorktree(r, worktree) {
		return launch.Repository{}, nil
	}
	r.Hooks = slices.DeleteFunc(r.Hooks, func(folder string) bool {
		if paths.Within(r.Common, folder) || !paths.Within(t.Writable(), folder) {
			return false
		}
		tracked, listErr := t.Git().Text(ctx, "ls-files", "--", ":(literal)"+folder)
		err = errors.Join(err, listErr)
		return tracked != "" || !paths.Exists(folder)
	})
	if r.Top != t.Writable() {
		r.IgnoredAbove = t.ignoredAbove(ctx)
	}
	r.Submodules = launch.Submodules(r.Common)
	r.TransportDigest = transportDigest(settings)
	return r, err
}

// ignoredAbove lists the ignored folders that are direct children of the workspace's parent folders, up to the top of the
// repository.
func (t *Tree) ignoredAbove(ctx context.Context) (found []string) {
	const limit = 20
	var candidates []string
	for above := t.Dir; above != t.top; {
		above = filepath.Dir(above)
		entries, _ := os.ReadDir(above) // a folder that is not listed stays read-only
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".git" {
				candidates = append(candidates, filepath.Join(above, entry.Name()))
			}
		}
	}
	found, _ = t.Git().Feed(ctx, candidates, "check-ignore", "-z", "--stdin") // it fails if there is none
	return found[:min(len(found), limit)]
}

// harmlessSettings lists the prefixes of git config keys that users and their editors often change, and that do not affect a
// push through an alias for the remote.
const harmlessSettings = "branch. remote. user. alias. color. diff. merge. pull. rebase. commit. rerere. gui. gc. maintenance. lfs. filter. submodule. core.hookspath"

// TransportDigest hashes the repository's own git settings, except harmlessSettings. A different digest means that a push
// could behave differently.
func TransportDigest(ctx context.Context, p launch.Policy, r launch.Repository) (string, error) {
	settings, err := git.Repo{Dir: r.Top, Policy: r.Pin(p)}.List(ctx, "config", "--list", "--show-scope", "--show-origin", "-z")
	return transportDigest(settings), err
}

// transportDigest takes three items for each setting: its scope, its origin, and its key and value.
func transportDigest(settings []string) string {
	sum := sha256.New()
	for items := range slices.Chunk(settings, 3) {
		scope, setting := items[0], items[len(items)-1]
		harmless := slices.ContainsFunc(strings.Fields(harmlessSettings), func(start string) bool { return strings.HasPrefix(setting, start) })
		if (scope == "local" || scope == "worktree") && !harmless {
			fmt.Fprintf(sum, "%q\n", setting)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// takeSetting records in r what one git setting means for the sandbox.
func (t *Tree) takeSetting(r *launch.Repository, file, key, value string) error {
	include := func(file string) {
		writable := paths.Within(t.Writable(), file) || paths.Within(r.Common, file)
		if writable && file != r.Common+"/config" && !slices.Contains(r.Included, file) {
			r.Included = append(r.Included, file)
		}
	}
	include(file)
	name, isRemote := strings.CutPrefix(key, "remote.")
	switch dot := strings.LastIndexByte(name, '.'); {
	case strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path") && !strings.HasPrefix(value, "~"):
		// Record the included file even if git did not read it: it may be empty or missing, or its condition may not hold
		// yet.
		include(paths.From(filepath.Dir(file), value))
	case key == "core.hookspath":
		if hooks := paths.From(r.Top, value); paths.Within(t.Writable(), hooks) && hooks != t.Writable() && !strings.HasPrefix(value, "~") && !slices.Contains(r.Hooks, hooks) {
			r.Hooks = append(r.Hooks, hooks)
		}
	case key == "extensions.worktreeconfig":
		// Create config.worktree now, so that a program in the sandbox cannot create it. An empty file has no effect on git.
		for _, folder := range []string{r.Common, r.GitDir} {
			own, err := os.OpenFile(folder+"/config.worktree", os.O_CREATE|os.O_RDONLY, 0o644)
			if err != nil {
				return err
			}
			include(own.Name())
			_ = own.Close() // nothing was written
		}
	case isRemote && dot > 0:
		remote := r.Remotes[name[:dot]]
		switch name[dot+1:] {
		case "url":
			remote.URLs = append(remote.URLs, value)
		case "pushurl":
			remote.PushURLs = append(remote.PushURLs, value)
		}
		r.Remotes[name[:dot]] = remote
	}
	return nil
}

// belongsToWorktree reports whether the git folder is inside the work tree, or itself names this work tree. Without this
// check, a .git file that an earlier agent left could give access to any repository.
func belongsToWorktree(r launch.Repository, configuredWorktree string) bool {
	if r.GitDir != r.Common {
		link := git.Worktree{GitDir: r.GitDir}.Read("gitdir")
		return filepath.Dir(r.GitDir) == r.Common+"/worktrees" && link != "" && filepath.Dir(paths.From(r.GitDir, link)) == r.Top
	}
	return paths.Within(r.Top, r.GitDir) || configuredWorktree == r.Top
}

// Ignored lists the paths that git ignores in the workspace. Folders end in a slash. If there are too many, it keeps those
// nearest to the top.
func (t *Tree) Ignored(ctx context.Context) ([]string, error) {
	const limit = 200
	if !t.findRepository(ctx) {
		return nil, nil
	}
	ignored, err := git.In(t.Dir, t.Policy).List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	slices.SortStableFunc(ignored, func(a, b string) int {
		return cmp.Compare(strings.Count(filepath.Clean(a), "/"), strings.Count(filepath.Clean(b), "/"))
	})
	return ignored[:min(len(ignored), limit)], err
}
