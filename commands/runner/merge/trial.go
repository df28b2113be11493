package merge

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// A Trial is a merge that was built in a throw-away copy.
type Trial struct {
	// Moved says that nothing was built, because the branch or the workspace has moved off the commit, or the base was
	// rewritten.
	Moved     bool
	Conflicts []string
	// Tree is the copy with the merged files, in which the check runs. It is nil if no merge was built.
	Tree *workspace.Tree
	// Onto is Base's tip, and Merge is the merge commit. They are equal if Base already contains the commit.
	Onto, Merge string
}

// Try merges commit onto Base's tip in a throw-away copy, which no agent has touched. No branch moves. The caller has to
// call t.RemoveCopies afterwards.
func (b Branch) Try(ctx context.Context, t *workspace.Tree, commit, message string) (trial Trial, err error) {
	if err := finishUpdate(ctx, t); err != nil {
		return trial, err
	}
	head, headErr := t.Git().Find(ctx, "HEAD")
	tip, tipErr := b.git().Tip(ctx, b.Name)
	trial.Onto, err = b.baseTip(ctx)
	if err := errors.Join(headErr, tipErr, err); err != nil {
		return trial, err
	} else if head != commit || tip != commit || b.baseWasRewritten(ctx, t, trial.Onto) {
		return Trial{Moved: true}, nil
	}
	copied, err := t.CopyAtCommit(ctx, trial.Onto)
	if err != nil {
		return trial, err
	}
	trial.Merge = trial.Onto
	if contained, err := b.git().Contains(ctx, trial.Onto, commit); err != nil {
		return trial, err
	} else if !contained {
		m, err := mergeTrees(ctx, copied.Git(), trial.Onto, commit)
		trial.Conflicts = m.conflicts
		if err != nil || len(m.conflicts) > 0 {
			return trial, err
		}
		if trial.Merge, err = copied.Git().CommitTree(ctx, m.tree, message, trial.Onto, commit); err != nil {
			return trial, err
		}
	}
	trial.Tree = copied
	copied.Origin.Published = commit
	if err := errors.Join(copied.CheckOut(ctx, trial.Merge), copied.Git().Do(ctx, "update-ref", "HEAD", trial.Merge), Send(ctx, copied, trial.Merge)); err != nil {
		return trial, err
	}
	if err := KeepFiles(ctx, copied, trial.Onto, trial.Merge); err != nil {
		return trial, err
	}
	now, err := t.Files.Take(ctx)
	if err != nil {
		return trial, err
	} else if err := restoreLeftOut(ctx, t, copied, now); err != nil {
		return trial, err
	}
	return trial, t.ProvideIgnored(ctx, copied)
}
