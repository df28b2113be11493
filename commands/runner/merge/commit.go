package merge

import (
	"cmp"
	"context"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// A Commit is the result of committing a snapshot in its workspace.
type Commit struct {
	ID string
	// Objection is a sentence that tells the agent why the work cannot be committed as it is. It is "" if there is no
	// problem.
	Objection string
}

// CommitSnapshot commits a snapshot of a private workspace on top of the agent's own commits, and concludes any merge in
// progress.
//
// It builds the commit from the snapshot and not from git's index. So the commit has exactly the snapshot's files, except
// new files that git has come to ignore. The workspace's files may have changed since the snapshot.
func CommitSnapshot(ctx context.Context, t *workspace.Tree, id, message string) (Commit, error) {
	c, err := (&staging{Tree: t}).commit(ctx, id, message)
	if err != nil {
		return c, err
	}
	return c, moveHead(ctx, t, c.ID)
}

// commit creates the commit for a snapshot, without moving any ref.
func (s *staging) commit(ctx context.Context, snapshot, message string) (c Commit, err error) {
	own := s.Git()
	parent, err := own.Find(ctx, "HEAD")
	if err != nil {
		return c, err
	}
	if start := s.Origin.Start; start != "" && s.Origin.Base == "" {
		if descends, _ := own.Contains(ctx, parent, start); !descends {
			parent = start
		}
	}
	merging, _ := own.Find(ctx, "MERGE_HEAD")
	if concluded, _ := own.Contains(ctx, parent, merging); merging != "" && concluded {
		merging = "" // a crash interrupted moveHead after the merge was committed
	}
	return s.commitOn(ctx, parent, merging, snapshot, message)
}

// commitOn is like commit, with the given parents. merging may be "". If there is nothing to commit, the result is parent.
func (s *staging) commitOn(ctx context.Context, parent, merging, snapshot, message string) (c Commit, err error) {
	own := s.Git()
	// Files that no snapshot has, such as those outside a sparse checkout, come from the parent. During a merge, they come
	// from the merge of both parents.
	from := merged{tree: parent}
	if merging != "" {
		if from, err = mergeTrees(ctx, own, parent, merging); err != nil {
			return c, err
		}
	}
	tree, err := s.write(ctx, from.tree, snapshot)
	if err != nil {
		return c, err
	}
	c.ID = parent
	c.Objection = s.objection
	if had, _ := own.Find(ctx, cmp.Or(parent, "HEAD")+"^{tree}"); had != tree || merging != "" {
		c.ID, err = own.CommitTree(ctx, tree, message, parent, merging)
	}
	return c, err
}

// moveHead moves HEAD and the index to a commit of the workspace's files, and ends any merge in progress.
func moveHead(ctx context.Context, t *workspace.Tree, commit string) error {
	own := git.Worktree{GitDir: gitFolder(t)}
	if err := t.Reset(ctx, commit); err != nil || !own.Has("MERGE_HEAD") && !own.Has("MERGE_MSG") {
		return err
	}
	return t.Git().Do(ctx, "merge", "--quit")
}

// gitFolder returns the git folder that holds the workspace's own index and HEAD.
func gitFolder(t *workspace.Tree) string { return cmp.Or(t.Origin.LinkedRecord, t.Root+"/.git") }
