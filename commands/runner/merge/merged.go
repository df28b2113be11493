package merge

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/texts"
)

// Merged reports whether the branch had commits of its own, Base contains them all, and no workspace or checkout of the
// branch has uncommitted work. If that cannot be determined, it returns false.
func (b Branch) Merged(ctx context.Context) (bool, error) {
	tip, err := b.git().Tip(ctx, b.Name)
	if err != nil || tip == "" {
		return false, err
	}
	if contained, err := b.git().Contains(ctx, git.Heads+b.Base, tip); err != nil || !contained {
		return false, err
	}
	if own, err := b.hadCommits(ctx, tip); err != nil || !own {
		return false, err
	}
	return b.allCommitted(ctx, tip)
}

func (b Branch) isMerged(ctx context.Context) bool {
	merged, err := b.Merged(ctx)
	return merged && err == nil
}

// Git does not translate these reflog messages, so they match in any locale.
var (
	madeCommit = texts.Pattern(`^\w+ (commit|commit \(amend\)|cherry-pick|revert|am):`)
	madeBranch = texts.Pattern(`^\w+ (branch: Created|clone:)`)
)

// hadCommits reports whether the branch ever had commits of its own. It prefers the reflog. The fallback is whether the tip
// is off Base's first-parent line, but that can also be true of a branch that never got a commit.
func (b Branch) hadCommits(ctx context.Context, tip string) (bool, error) {
	users := b.git()
	reflog, err := users.List(ctx, "log", "--walk-reflogs", "-z", "--format=%H %gs", git.Heads+b.Name, "--")
	if err != nil {
		return false, err
	}
	if latest := slices.IndexFunc(reflog, madeCommit().MatchString); latest >= 0 {
		// The latest commit still counts if it has been rebased since, but not if it was discarded.
		commit, _, _ := strings.Cut(reflog[latest], " ")
		missing, err := users.Text(ctx, "rev-list", "--cherry-pick", "--right-only", "--no-merges", tip+"..."+commit, "--")
		return err == nil && missing == "", err
	}
	if slices.ContainsFunc(reflog, madeBranch().MatchString) {
		return false, nil
	}
	line, err := users.Text(ctx, "rev-list", "--first-parent", git.Heads+b.Base, "--")
	return err == nil && !strings.Contains(line, tip), err
}

func (b Branch) allCommitted(ctx context.Context, tip string) (bool, error) {
	all, err := b.git().Checkouts(ctx, b.Name)
	if workspace.IsWhole(b.Dir()) {
		all = append(all, git.Worktree{Dir: b.Dir(), GitDir: b.Dir() + "/.git"})
	}
	for _, w := range all {
		if !paths.Exists(w.Dir) {
			continue
		}
		repo := git.At(w.Dir, b.Policy)
		head, headErr := repo.Find(ctx, "HEAD")
		uncommitted, err := b.uncommittedIn(ctx, repo)
		if err := errors.Join(headErr, err); err != nil || len(uncommitted) > 0 || head != tip || w.InProgress() != "" {
			return false, err
		}
	}
	return err == nil, err
}

// uncommittedIn lists the uncommitted changes in a checkout of the branch, or in its workspace.
//
// Git has no sandbox here, so in the workspace it must start no program that the agent may have configured. That rules out
// filters, fetching, and looking into submodules, which have configs of their own. A submodule's files are never merged anyway.
func (b Branch) uncommittedIn(ctx context.Context, repo git.Repo) ([]string, error) {
	if paths.Real(repo.Dir) != paths.Real(b.Dir()) {
		return repo.Uncommitted(ctx, "--untracked-files=normal", "--ignore-submodules=none")
	}
	repo, err := repo.Offline().WithoutFilters(ctx)
	if err != nil {
		return nil, err
	}
	return repo.Uncommitted(ctx, "--untracked-files=normal", "--ignore-submodules=dirty")
}

// UnmergedWork describes the work in a workspace that is not in Base, after its branch was merged. It returns "" if there is
// none. It asks git, so it is for workspaces that have no reliable snapshot from the time of the merge.
func (b Branch) UnmergedWork(ctx context.Context, t *workspace.Tree) string {
	head, headErr := t.Git().Find(ctx, "HEAD")
	uncommitted, err := t.Git().Uncommitted(ctx, "--untracked-files=normal", "--ignore-submodules=none")
	if err := errors.Join(headErr, err); err != nil {
		return err.Error()
	} else if len(uncommitted) > 0 {
		return t.Root + " has uncommitted changes"
	} else if merged, _ := b.git().Contains(ctx, git.Heads+b.Base, head); !merged {
		return t.Root + " has commits that are not in " + b.Base
	}
	return ""
}
