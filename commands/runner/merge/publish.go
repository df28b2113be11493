package merge

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// Send copies a commit from a private workspace to the user's repository. No ref moves.
func Send(ctx context.Context, t *workspace.Tree, commit string) error {
	o := t.Origin
	users := t.UserRepo()
	folders, err := users.Folders(ctx)
	if err != nil || o.LinkedRecord != "" {
		return err
	}
	if err := git.ShareLargeFiles(t.Root+"/.git", folders.Common, git.CopyAtomically); err != nil {
		return err
	}
	return t.Git().Send(ctx, users, commit, o.Head, o.Published, o.Base, o.Upstream.Tip, o.Upstream.Merged)
}

// Publish moves the workspace's branch in the user's repository to a commit of the workspace. It fails if that would drop
// somebody else's commits.
func Publish(ctx context.Context, t *workspace.Tree, commit string) error {
	o := t.Origin
	users := t.UserRepo()
	tip, err := users.Tip(ctx, o.Branch)
	if err == nil && tip != commit {
		err = moveBranch(ctx, t, tip, commit)
	}
	if err != nil || o.Published == commit {
		return err
	}
	o.Published = commit
	return t.SaveOrigin()
}

func moveBranch(ctx context.Context, t *workspace.Tree, tip, commit string) error {
	o := t.Origin
	users := t.UserRepo()
	if tip != "" && tip != o.Published {
		if included, _ := t.Git().Contains(ctx, commit, tip); !included {
			return fmt.Errorf("the branch %q of %s has gained commits that this work does not include", o.Branch, o.Checkout)
		}
	}
	if err := t.ExpectNotCheckedOut(ctx); err != nil {
		return err
	} else if err := Send(ctx, t, commit); err != nil {
		return err
	}
	users.Policy = users.Policy.WithGitConfig("core.fsync", "reference")
	return users.Do(ctx, "update-ref", "-m", "commit: by Turnlog", git.Heads+o.Branch, commit, tip)
}

// FollowBranch updates a workspace that an earlier execution left behind, if a person has moved its branch since. It does
// nothing if the workspace has unpublished work.
func FollowBranch(ctx context.Context, t *workspace.Tree) error {
	if err := finishUpdate(ctx, t); err != nil {
		return err
	}
	published := t.Origin.Published
	tip, err := t.UserRepo().Tip(ctx, t.Origin.Branch)
	if err != nil || tip == "" || tip == published {
		return err
	}
	own := t.Git()
	head, headErr := own.Find(ctx, "HEAD")
	uncommitted, err := own.Uncommitted(ctx, "--untracked-files=normal", "--ignore-submodules=none")
	if err := errors.Join(headErr, err); err != nil || head != published || len(uncommitted) > 0 || own.Branch(ctx) != t.Origin.Branch {
		return err
	} else if err := t.SyncHistory(ctx); err != nil {
		return err
	}
	u := newUpdate(t)
	u.Published = tip
	return u.start(ctx, t, merged{tree: tip}, tip)
}

// Unpublish deletes the workspace's branch in the user's repository, unless somebody has moved the branch or has it checked
// out.
func Unpublish(ctx context.Context, t *workspace.Tree) error {
	o := t.Origin
	users := t.UserRepo()
	if o.Published == "" || o.Published == o.Head {
		return nil
	}
	if tip, err := users.Tip(ctx, o.Branch); err != nil || tip != o.Published || t.ExpectNotCheckedOut(ctx) != nil {
		return err
	}
	return users.Do(ctx, "update-ref", "-d", git.Heads+o.Branch, o.Published)
}
