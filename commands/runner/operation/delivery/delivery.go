// Package delivery gets an execution's result out of its workspace. It puts the result on its branch,
// applies it to the user's folder or undoes that, and removes the workspace when that is no longer needed.
//
// A delivery holds no lease, so it may be carried out twice: after a crash, or by two runners that were both offered it.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/checkout"
	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/merge"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/snapshot"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/provision"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// A Deliverer carries out the deliveries of one visit.
type Deliverer struct {
	*visit.State
	Provisioner *provision.Provisioner
	Locker      *provision.Locker
	Policies    *sandbox.Policies
	Changes     *changes.Tracker
}

// A progressNote records how far a delivery has come, so that a repeat has the same result.
type progressNote struct {
	// Serial is that of the delivery's assignment.
	Serial int64
	// Before is the snapshot of the user's folder before the first attempt to write to it.
	Before string
	// Result is set once the delivery is complete.
	Result *work.DeliveryFinished
}

// A pushedNote has the commit that the agent pushed and CI passed, to which the checkout has yet to be fast-forwarded.
type pushedNote struct{ Commit, Snapshot string }

const (
	progressNoteName = "delivery"
	pushedNoteName   = "pushed"
)

// A delivery is one work.OpDeliver in progress.
type delivery struct {
	*Deliverer
	*work.DeliveryRequested
	assignment *work.Assignment
	note       progressNote
	result     work.DeliveryFinished
	// hasWorkspace says that the workspace still exists and has been opened.
	hasWorkspace bool
}

// Run carries out work.OpDeliver. A failure becomes the result's Refusal.
// Run returns an error only if ctx has ended, and the service then offers the delivery again.
func (r *Deliverer) Run(ctx context.Context, a *work.Assignment) (*work.DeliveryFinished, error) {
	r.Tree = &workspace.Tree{Settings: r.Provisioner.Settings(a)}
	d := &delivery{Deliverer: r, DeliveryRequested: a.Delivery, assignment: a}
	lock, err := paths.AwaitLock(ctx, filepath.Join(r.Tree.Store.Dir, "delivering"))
	if err == nil {
		defer lock.Close()
		if !r.ReadNote(progressNoteName, &d.note) || d.note.Serial < a.Serial {
			d.note = progressNote{Serial: a.Serial}
		} else if d.note.Result != nil || d.note.Serial > a.Serial {
			return cmp.Or(d.note.Result, &d.result), nil
		}
		err = d.perform(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if d.Remove.Snapshots {
		err = errors.Join(err, d.deleteSnapshots())
	}
	if err != nil {
		d.result.Refusal = r.Secrets.Text(err.Error())
	}
	d.result.Kept = r.Secrets.Text(d.result.Kept)
	if !d.Remove.Snapshots {
		d.note.Result = &d.result
		_ = r.Tree.Store.SaveNote(progressNoteName, d.note) // on a full disk, the result still has to be reported
	}
	return &d.result, nil
}

func (d *delivery) perform(ctx context.Context) error {
	if d.Action == work.ActionClean {
		return d.clean(ctx)
	}
	if err := d.openWorkspace(ctx); err != nil {
		return err
	}
	switch d.Action {
	case work.ActionFinish:
		return d.finish(ctx)
	case work.ActionApply:
		return d.apply(ctx)
	case work.ActionUndo:
		return d.write(ctx, d.verifySafeToUndo)
	case work.ActionDiscard:
		return d.discard(ctx)
	case work.ActionRelease:
		return d.release(ctx)
	}
	return fmt.Errorf("this runner cannot %s; upgrade it", d.Action)
}

// openWorkspace opens and locks the workspace, and takes a snapshot of it.
// If the workspace is gone, it only loads the record of where that was made from.
func (d *delivery) openWorkspace(ctx context.Context) (err error) {
	if d.hasWorkspace, err = d.Provisioner.Reopen(ctx, d.assignment); err != nil {
		return err
	}
	if !d.hasWorkspace {
		_ = d.Provisioner.RemoveLeftovers(d.assignment) // a crash may have interrupted its removal; a purge tries again
		d.Tree.Start, err = workspace.StartIn(d.Tree.Store)
		if d.Tree.Start != nil {
			d.Tree.Origin = &d.Tree.Start.Origin
		}
		return err
	}
	// The visit whose report led to this delivery may still hold the lock.
	var holder string
	err = provision.ErrOfferedTwice
	for errors.Is(err, provision.ErrOfferedTwice) && ctx.Err() == nil {
		holder, err = d.Locker.Acquire(d.assignment, d.Location.Dir, time.Second)
	}
	if err != nil {
		return err
	}
	if holder != "" {
		return fmt.Errorf("%s is working in %s; wait for its end", holder, d.Location.Dir)
	}
	if d.Action == work.ActionApply || d.Action == work.ActionUndo {
		if err := d.verifySnapshotsExist(); err != nil {
			return err
		}
	}
	if err := d.Tree.Watch(ctx, false); err != nil {
		return err
	}
	_, err = d.Changes.Snapshot(ctx)
	return err
}

// finish puts the result on its branch, and applies it if it is meant for the user's checkout.
func (d *delivery) finish(ctx context.Context) error {
	if d.assignment.Unwanted {
		// An earlier attempt may have been interrupted while it wrote. Holding the user's folder completes that or rolls it back.
		return d.withUsersFolder(ctx, func(*checkout.Checkout, *snapshot.Folder) error { return errors.New("it was canceled") })
	}
	objection, commitErr := d.commit(ctx)
	d.listLeftBehind()
	staysOnBranch := d.staysOnBranch()
	switch {
	case staysOnBranch && commitErr == nil && objection != "":
		return errors.New("its branch lacks a part of the result. " + objection)
	case staysOnBranch || provision.PushesUsersBranch(d.Spec) && commitErr != nil:
		// If the execution is a fork of one that works in a clone, its branch is in that clone, and would be removed with it.
		branchLasts := d.result.Branch != "" && !paths.Within(paths.Real(d.Folders.Workspaces()), d.Tree.Origin.Checkout)
		if commitErr == nil && d.Spec.Workspace.Kind() == spec.Private && branchLasts {
			d.removeWorkspace(ctx)
		}
		return commitErr
	case d.Held != "":
		return errors.New(d.Held)
	}
	if err := d.write(ctx, d.verifySafeToApplyUnasked); err != nil {
		return err
	}
	d.removeAfterWrite(ctx, commitErr)
	return nil
}

func (d *delivery) staysOnBranch() bool {
	return d.Spec.StaysOnBranch() || d.Spec.Workspace.Kind() == spec.OnBranch
}

func (d *delivery) apply(ctx context.Context) error {
	if err := d.write(ctx, nil); err != nil || !d.Spec.Workspace.Kind().HasCheckout() {
		return err
	}
	_, commitErr := d.commit(ctx)
	d.removeAfterWrite(ctx, commitErr)
	return nil
}

// removeAfterWrite removes the workspace even if the result could not be committed, since the user's folder has the result.
func (d *delivery) removeAfterWrite(ctx context.Context, commitErr error) {
	if commitErr != nil {
		d.Log.Warn().Err(commitErr).Msg("cannot put the result on a branch")
	}
	d.removeWorkspace(ctx)
}

// commit puts the result on the workspace's branch in the user's repository. objection says what part of the result the commit lacks.
func (d *delivery) commit(ctx context.Context) (objection string, _ error) {
	t := d.Tree
	switch {
	case t.Origin == nil || !t.Origin.IsRepository:
		return "", nil
	case d.To != "" && d.To == t.Origin.Upstream.Snapshot:
		d.result.Branch, d.result.Commit = t.Origin.Branch, t.Origin.Upstream.Tip
		d.copyPushedBranch(ctx)
		return "", nil
	case !d.hasWorkspace && t.Origin.Published != "":
		d.result.Branch, d.result.Commit = t.Origin.Branch, t.Origin.Published
		return "", nil
	case !d.hasWorkspace:
		return "", errors.New("its workspace is gone, so no commit can be made; `turnlog apply " + d.ID + "` gives your folder the result")
	case !paths.IsFolder(t.Origin.Checkout):
		return "", fmt.Errorf("your folder %s has moved or is gone; put it back there", t.Origin.Checkout)
	}
	if err := cmp.Or(t.RepairGitFolder(ctx), t.ClearGitLocks(ctx), d.Policies.Choose(d.assignment)); err != nil {
		return "", err
	}
	c, err := merge.CommitSnapshot(ctx, t, cmp.Or(d.To, t.Files.Last()), d.CommitMessage(agent.FirstLine(d.Spec.Goal)))
	switch {
	case err != nil:
	case provision.PushesUsersBranch(d.Spec) && d.Action == work.ActionFinish:
		d.result.Branch, d.result.Commit = strings.TrimPrefix(strings.TrimPrefix(t.Origin.Ref, git.Heads), "HEAD"), c.ID
		err = t.Store.SaveNote(pushedNoteName, pushedNote{c.ID, d.To})
	case t.Origin.Branch == "" || c.ID == t.Origin.Start && !d.staysOnBranch():
		// Work that has changed nothing leaves no branch.
	default:
		if err = merge.Publish(ctx, t, c.ID); err == nil {
			d.result.Branch, d.result.Commit = t.Origin.Branch, c.ID
		}
	}
	return c.Objection, err
}

// copyPushedBranch moves the branch in the user's repository to the commit that was pushed. The remote has the result,
// so it is not an error if the user has the branch checked out, or has added commits to it.
func (d *delivery) copyPushedBranch(ctx context.Context) {
	if !d.hasWorkspace {
		return
	}
	err := d.Policies.Choose(d.assignment)
	if err == nil {
		err = merge.Publish(ctx, d.Tree, d.result.Commit)
	}
	if err != nil {
		d.Log.Info().Err(err).Msg("the pushed branch is not updated in the checkout")
	}
}

// listLeftBehind names in the result the ignored files that the work has changed, and that no delivery includes.
func (d *delivery) listLeftBehind() {
	const maxNamed = 20
	if d.hasWorkspace && d.Tree.Origin != nil {
		found := d.Tree.TouchedIgnored()
		for _, rel := range found[:min(len(found), maxNamed)] {
			d.result.LeftBehind = append(d.result.LeftBehind, texts.Cut(d.Secrets.Text(rel), 200))
		}
	}
}

func (d *delivery) removeWorkspace(ctx context.Context) {
	if d.hasWorkspace {
		d.result.Kept = d.Provisioner.Remove(ctx, d.assignment.Snapshot)
	}
	d.result.Removed = d.result.Kept == ""
}

// release removes the workspace of canceled work, unless it holds something.
func (d *delivery) release(ctx context.Context) error {
	if !d.hasWorkspace || d.Tree.Origin == nil {
		return nil
	}
	// An earlier execution on the same branch may have left uncommitted work in it.
	if d.Spec.Workspace.Kind() == spec.OnBranch {
		if err := d.Policies.Choose(d.assignment); err != nil {
			return err
		}
		if uncommitted, err := d.Tree.Git().Uncommitted(ctx); err != nil || len(uncommitted) > 0 {
			return err
		}
	}
	d.removeWorkspace(ctx)
	return nil
}

// discard removes the workspace whatever it holds, and also the branch if Turnlog chose its name.
// Changes that the log does not have yet go into the report, from the snapshot that openWorkspace took.
func (d *delivery) discard(ctx context.Context) error {
	t := d.Tree
	if d.hasWorkspace {
		recorded := d.assignment.Snapshot
		if now := t.Files.Last(); now != d.Changes.WithCheckWrites(recorded) && t.Store.Has(recorded) {
			d.Changes.SetFound(recorded, now)
		}
		if err := t.Remove(ctx); err != nil {
			return err
		}
	}
	d.result.Removed = true
	if o := t.Origin; o != nil && o.IsRepository && (o.Branch == spec.DefaultBranch(d.ID) || o.Branch == provision.AlternateBranch(d.ID)) && paths.IsFolder(o.Checkout) {
		return merge.Unpublish(ctx, t)
	}
	return nil
}
