package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/spec"
)

// This file deletes the files of an execution that is old or purged. It never opens the user's own folder.

// clean carries out work.ActionClean, except for the snapshots, which Run deletes last.
func (d *delivery) clean(ctx context.Context) error {
	if d.Remove.Workspace {
		if err := d.removeIfSaved(ctx); err != nil {
			d.result.Kept = err.Error()
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := d.Provisioner.RemoveLeftovers(d.assignment)
	// Work that can go on in its workspace also needs what was installed in its home folder.
	if d.result.Kept == "" || d.Remove.Snapshots {
		err = errors.Join(err, d.Policies.Manager.RemoveFolders(d.assignment, d.Remove))
	}
	return err
}

// removeIfSaved removes the workspace. If that may have work which exists nowhere else, it stays, and the error
// or the result's Kept says why.
func (d *delivery) removeIfSaved(ctx context.Context) error {
	a := d.assignment
	root := paths.Real(a.Location.Root()) // the user may have moved it, and left a link
	switch kind := d.Spec.Workspace.Kind(); {
	case kind == spec.NoWorkspace:
		return d.removeEmptyFolder(ctx)
	case kind == spec.InPlace || a.Location.Dir == "":
		return nil
	case !workspace.IsWhole(a.Location.Root()):
		d.result.Removed = true
		return nil
	case !d.Folders.HasWorkspace(root):
		return fmt.Errorf("%s is not in this runner's state folder", root)
	}
	if start, err := workspace.StartIn(d.Tree.Store); start == nil || a.Snapshot == "" {
		return errors.Join(err, fmt.Errorf("%s has no snapshots to compare it with; `turnlog discard %s` removes it", a.Location.Root(), d.ID))
	}
	if err := d.openWorkspace(ctx); err != nil {
		return err
	}
	if d.hasWorkspace {
		if err := cmp.Or(d.verifyAllCommitted(ctx), d.verifyNoIgnoredResult()); err != nil {
			return err
		}
	}
	d.removeWorkspace(ctx)
	return nil
}

// verifyAllCommitted covers the workspaces whose work is saved only by a commit: a clone that the execution has
// changed, and that of a branch, in which an earlier execution may have left files.
func (d *delivery) verifyAllCommitted(ctx context.Context) error {
	a, kind := d.assignment, d.Spec.Workspace.Kind()
	if repo := d.Spec.Workspace.Fresh.Repo; kind == spec.Cloned && repo[0] == '/' && !paths.Exists(repo) {
		return fmt.Errorf("%s is a clone of %s, which has moved or is gone", d.Tree.Root, repo)
	}
	if kind != spec.OnBranch && (kind != spec.Cloned || a.Snapshot == a.Base) {
		return nil
	}
	if err := d.Policies.Choose(a); err != nil {
		return err
	}
	uncommitted, err := d.Tree.Git().Uncommitted(ctx, "--untracked-files=normal", "--ignore-submodules=none")
	if len(uncommitted) > 0 {
		return fmt.Errorf("%s has changes that are not committed; `turnlog discard %s` removes it", d.Tree.Root, d.ID)
	}
	return err
}

// verifyNoIgnoredResult covers work that has written only files that git ignores, such as a report or a data set. No
// snapshot has those, and they are all that has come of it. Beside other changes, they count as a build's by-products.
func (d *delivery) verifyNoIgnoredResult() error {
	if d.assignment.Snapshot != d.assignment.Base {
		return nil
	}
	written := d.Tree.ChangedIgnored(func(rel string) bool { return !policy.IsCache(rel) })
	if len(written) == 0 {
		return nil
	}
	return fmt.Errorf("%s has ignored files that exist nowhere else: %s; `turnlog discard %s` removes it", d.Tree.Root, paths.FormatList(written), d.ID)
}

// removeEmptyFolder removes the folder in which an execution with no workspace ran its programs, if they have
// left nothing there.
func (d *delivery) removeEmptyFolder(ctx context.Context) error {
	kind, err := d.Provisioner.Kind(ctx, d.assignment)
	if err != nil || d.assignment.SharedSession() != "" && !d.Remove.Shared {
		return err
	}
	dir := kind.(workspace.Empty).Dir
	err = syscall.Rmdir(dir)
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s has files that its programs wrote, and that exist nowhere else", dir)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return &fs.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// deleteSnapshots deletes the execution's store, with its notes and the delivery's lock.
func (d *delivery) deleteSnapshots() error {
	d.Tree.Files = nil // or the end of the visit would save its state to the store
	return paths.RemoveAll(d.Tree.Store.Dir)
}
