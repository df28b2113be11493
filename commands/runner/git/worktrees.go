package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A Worktree is a checkout as git has registered it: its folder and its git folder. Dir may have been deleted.
type Worktree struct{ Dir, GitDir string }

// Checkouts returns the work trees that have a branch checked out, or will return to it after a rebase or bisect. r has to
// be the main work tree or a bare repository.
//
// It reads git's files directly, because `git worktree list` fails on a half-created work tree, and does not show which
// branch a rebase will move.
func (r Repo) Checkouts(ctx context.Context, branch string) ([]Worktree, error) {
	folders, err := r.Folders(ctx)
	if err != nil {
		return nil, err
	}
	var all []Worktree
	records, _ := os.ReadDir(folders.Common + "/worktrees") // most have none
	for _, record := range records {
		w := Worktree{GitDir: filepath.Join(folders.Common, "worktrees", record.Name())}
		if link := w.Read("gitdir"); link != "" {
			w.Dir = filepath.Dir(paths.From(w.GitDir, link))
			all = append(all, w)
		}
	}
	if bare := r.Dir == folders.Common; !bare {
		all = append(all, Worktree{r.Dir, folders.Common})
	}
	all = slices.DeleteFunc(all, func(w Worktree) bool { return !w.isOn(ctx, r, branch) && !w.returnsTo(branch) })
	return all, ctx.Err()
}

func (w Worktree) isOn(ctx context.Context, r Repo, branch string) bool {
	head := strings.TrimPrefix(w.Read("HEAD"), "ref: ")
	if inReftable := head == Heads+".invalid"; inReftable {
		return r.With("GIT_DIR="+w.GitDir).Branch(ctx) == branch
	}
	return head == Heads+branch
}

func (w Worktree) returnsTo(branch string) bool {
	return w.Read("BISECT_START") == branch ||
		slices.ContainsFunc([]string{"rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"}, func(name string) bool {
			return slices.Contains(strings.Split(w.Read(name), "\n"), Heads+branch)
		})
}

// InProgress names the git command that is unfinished in the work tree, such as "merge" or "rebase". It returns "" if there
// is none.
func (w Worktree) InProgress() string {
	for _, sign := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase or am"}, {"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"},
		{"REVERT_HEAD", "revert"}, {"sequencer", "cherry-pick or revert"}, {"BISECT_START", "bisect"},
	} {
		if w.Has(sign[0]) {
			return sign[1]
		}
	}
	return ""
}

// Has reports whether the work tree's git folder has a file of this name.
func (w Worktree) Has(name string) bool { return paths.Exists(filepath.Join(w.GitDir, name)) }

// Read returns the content of a file in the work tree's git folder, or "" if it cannot be read.
func (w Worktree) Read(name string) string {
	content, _ := os.ReadFile(filepath.Join(w.GitDir, name))
	return strings.TrimSuffix(string(content), "\n")
}

// Main returns the Repo of the main work tree, or of the repository itself if that is bare. Its Dir has symlinks resolved.
func (r Repo) Main(ctx context.Context) (Repo, error) {
	if o, ok := r.ordinary(); ok {
		return In(o.top, r.Policy), nil
	}
	folders, err := r.Folders(ctx)
	if err != nil {
		return r, fmt.Errorf("found no git repository at %s: give the path of one, or run git init there: %w", r.Dir, err)
	}
	from := In(folders.Common, r.Policy)
	if folders.Own == folders.Common {
		from = r
	}
	if top, err := from.Text(ctx, "rev-parse", "--show-toplevel"); err == nil {
		return In(paths.Real(top), r.Policy), nil
	}
	common := In(folders.Common, r.Policy)
	switch bare, err := common.Text(ctx, "rev-parse", "--is-bare-repository"); {
	case err != nil || bare == "true":
		return common, err
	case filepath.Base(common.Dir) == ".git":
		return In(filepath.Dir(common.Dir), r.Policy), nil
	}
	return r, fmt.Errorf("git does not record where the main worktree of %s is: give its path", r.Dir)
}

// Uncommitted returns the entries of `git status --porcelain`. Each has the form "XY path".
func (r Repo) Uncommitted(ctx context.Context, options ...string) ([]string, error) {
	return r.List(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames"}, options...)...)
}
