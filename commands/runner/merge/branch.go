// Package merge turns a private workspace's files into commits in the user's repository. It merges a feature branch into
// its base, and pushes the branch of a pull request.
//
// Every call is safe to interrupt at any point and to repeat.
package merge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// A Branch is a feature branch. Call Resolve first, and call the other methods on the Branch that it returns.
type Branch struct {
	// Folder is the subfolder of Repo in which the work is done. Name is the branch, and Base is the branch that it will be
	// merged into.
	Repo, Folder, Name, Base string
	// Home is the folder that holds the workspaces of feature branches, and their locks.
	Home string
	// Policy says how git is launched in the user's repository.
	Policy launch.Policy

	// common is the repository's git folder.
	common string
}

func (b Branch) git() git.Repo { return git.In(b.Repo, b.Policy) }

// Resolve validates the branch's settings, and changes nothing on disk. It returns b with Repo set to the real path of the
// main work tree, or of a bare repository. An empty Base becomes the branch that is checked out at the original Repo.
func (b Branch) Resolve(ctx context.Context) (Branch, error) {
	given := b.git()
	main, err := given.Main(ctx)
	if err != nil {
		return b, err
	}
	if !given.ValidBranch(ctx, b.Name) {
		return b, fmt.Errorf("%q is not a valid branch name: choose one such as feature/login", b.Name)
	}
	if b.Base == "" {
		b.Base = given.Branch(ctx)
		if b.Base == "" {
			return b, fmt.Errorf("%s is on no branch: name the base branch, or check one out", b.Repo)
		}
	}
	// On some file systems, names that differ only in case are one branch.
	if strings.EqualFold(b.Name, b.Base) {
		return b, fmt.Errorf("%q is the base branch: give the feature a branch of its own", b.Name)
	}
	var prefix string
	if paths.Real(given.Dir) != main.Dir {
		if prefix, err = given.Text(ctx, "rev-parse", "--show-prefix"); err != nil {
			return b, err
		}
	}
	folders, err := main.Folders(ctx)
	if err != nil {
		return b, err
	}
	b.Repo = main.Dir
	b.Folder = strings.TrimSuffix(prefix, "/")
	b.common = folders.Common
	_, err = b.baseTip(ctx)
	return b, err
}

func (b Branch) baseTip(ctx context.Context) (string, error) {
	tip, err := b.git().Tip(ctx, b.Base)
	if err == nil && tip == "" {
		err = fmt.Errorf("%s has no local branch %q with a commit: make it, or name another base", b.Repo, b.Base)
	}
	return tip, err
}

// root returns the folder under Home that belongs to this repository.
func (b Branch) root() string {
	return filepath.Join(paths.Real(b.Home), paths.FolderName(filepath.Base(b.Repo), b.common))
}

// Dir returns the top folder of the branch's workspace. All executions on the branch share that workspace, so a retry
// continues from the work that is there.
func (b Branch) Dir() string { return filepath.Join(b.root(), paths.FolderName(b.Name, b.Name)) }

// Queue takes the lock for merging into Base, which covers all processes that share Home. It waits until the lock is free or
// ctx ends. Closing the file releases the lock.
func (b Branch) Queue(ctx context.Context) (*os.File, error) {
	return paths.AwaitLock(ctx, filepath.Join(b.root(), "queues", paths.FolderName(b.Base, b.Base)))
}

// Workspace returns the workspace.Kind for the branch. p has the settings that all private workspaces share.
func (b Branch) Workspace(p workspace.Private) workspace.Kind {
	p.Dir = b.Dir()
	p.Source = filepath.Join(b.Repo, b.Folder)
	p.Branch = b.Name
	return onBranch{p, b}
}

type onBranch struct {
	workspace.Private
	branch Branch
}

// Open implements workspace.Kind. It creates the branch from its base if the user's repository does not have the branch yet.
func (k onBranch) Open(ctx context.Context) (*workspace.Tree, error) {
	if k.Ready() {
		return k.takeOver(ctx)
	}
	b := k.branch
	users := k.branch.git()
	base, baseErr := b.baseTip(ctx)
	tip, err := users.Tip(ctx, b.Name)
	if err := errors.Join(baseErr, err); err != nil {
		return nil, err
	}
	if tip == "" {
		tip = base
		err = users.Do(ctx, "update-ref", "-m", "branch: Created from "+b.Base, git.Heads+b.Name, base, "")
	}
	if err == nil {
		k.Base, err = users.Text(ctx, "merge-base", base, tip)
	}
	if err != nil {
		return nil, fmt.Errorf("find the merge base of %q and %q: %w", b.Name, b.Base, err)
	}
	k.Commit = tip
	return k.Private.Open(ctx)
}

// takeOver opens the workspace of an earlier execution, which may have worked in a different subfolder of the repository.
func (k onBranch) takeOver(ctx context.Context) (*workspace.Tree, error) {
	t, err := k.Private.Open(ctx)
	if err != nil || t.Origin.Sub == k.branch.Folder {
		return t, err
	}
	t.Origin.Sub = k.branch.Folder
	t.Dir = filepath.Join(t.Root, k.branch.Folder)
	return t, t.SaveOrigin()
}

// Compare returns the changes that merging a commit would bring into Base.
func (b Branch) Compare(ctx context.Context, commit string) (git.Comparison, error) {
	fork, err := b.git().Text(ctx, "merge-base", "--end-of-options", git.Heads+b.Base, commit)
	if err != nil {
		return git.Comparison{}, err
	}
	return b.git().Compare(ctx, fork, commit)
}
