// Package mergegate runs the three stages of a merge gate: commit the work, build and check its merge
// with the base branch, and move the base branch to that merge. Each stage can be repeated after a crash.
// Package merge does the work in git.
package mergegate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/merge"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/process"
	"github.com/turnlog/turnlog/commands/runner/visit/provision"
	"github.com/turnlog/turnlog/domain/work"
)

// A Merger runs the stages for one visit.
type Merger struct {
	*visit.State
	Provisioner *provision.Provisioner
	Changes     *changes.Tracker
	Commands    *process.Commands

	// queueLock lets only one execution at a time merge into the base branch. It is held from building a merge until landing it.
	queueLock *os.File
}

// Commit carries out work.OpCommit.
func (m *Merger) Commit(ctx context.Context, a *work.Assignment) *work.MergeResult {
	return m.runStage(ctx, a, m.commit)
}

// Merge carries out work.OpMerge. It leaves the base branch's queue locked, until LeaveQueue.
func (m *Merger) Merge(ctx context.Context, a *work.Assignment) *work.MergeResult {
	return m.runStage(ctx, a, m.tryMerge)
}

// Land carries out work.OpLand. Unless the merge lands, it leaves the base branch's queue locked, until LeaveQueue.
func (m *Merger) Land(ctx context.Context, a *work.Assignment) *work.MergeResult {
	return m.runStage(ctx, a, m.land)
}

// runStage returns the result that stage fills in, redacted. An error from stage becomes the result's Fault.
func (m *Merger) runStage(ctx context.Context, a *work.Assignment, stage func(context.Context, merge.Branch, *work.Assignment, *work.MergeResult) error) *work.MergeResult {
	var r work.MergeResult
	b, err := m.Provisioner.Branch(ctx, a)
	if err == nil {
		err = stage(ctx, b, a, &r)
	}
	if err != nil {
		r.Interrupted = ctx.Err() != nil
		r.Fault = "the merge: " + m.Secrets.Text(err.Error())
	}
	r.Objection = m.Secrets.Text(r.Objection)
	r.Obstacle = m.Secrets.Text(r.Obstacle)
	r.Kept = m.Secrets.Text(r.Kept)
	return &r
}

// joinQueue waits for the lock on the base branch's queue, unless it is already held.
func (m *Merger) joinQueue(ctx context.Context, b merge.Branch) (err error) {
	if m.queueLock == nil {
		m.Progress("merging into " + b.Base)
		m.queueLock, err = b.Queue(ctx)
	}
	return err
}

// LeaveQueue lets other executions merge into the base branch. It does nothing if the queue's lock is not held.
func (m *Merger) LeaveQueue() {
	if m.queueLock != nil {
		_ = m.queueLock.Close() // nothing that was written to it has to last
		m.queueLock = nil
	}
}

func (m *Merger) commit(ctx context.Context, b merge.Branch, a *work.Assignment, r *work.MergeResult) error {
	m.Progress("committing the work")
	snapshotID, err := m.Changes.Begin(ctx, a)
	if err != nil {
		return err
	}
	c, err := b.Commit(ctx, m.Tree, snapshotID, m.CommitMessage(agent.FirstLine(m.Spec.Goal)), m.Secrets.NamesIn)
	r.Objection = c.Objection
	if err != nil || c.Objection != "" {
		return err
	}
	comparison, err := b.Compare(ctx, c.ID)
	if err != nil {
		return err
	}
	spool := transcript.New(m.Spool().Diff(), m.Secrets.Redactor)
	err = changes.WriteStatAndDiff(ctx, comparison, spool.Source(nil))
	r.Commit = c.ID
	r.Diff = m.Outputs.FromSpool(spool)
	return err
}

// tryMerge builds the merge in a throw-away copy, and runs the check there.
// After a conflict or a failed check, it merges the base branch into the workspace, so that the agent can fix the problem.
func (m *Merger) tryMerge(ctx context.Context, b merge.Branch, a *work.Assignment, r *work.MergeResult) error {
	if err := m.joinQueue(ctx, b); err != nil {
		return err
	}
	defer m.Changes.RemoveCopies()
	trial, err := b.Try(ctx, m.Tree, a.Commit, m.CommitMessage(fmt.Sprintf("Merge %s into %s", b.Name, b.Base)))
	switch {
	case err != nil:
		return err
	case trial.Moved:
		r.Outdated = b.Name
		return nil
	case trial.Tree == nil:
		for _, name := range trial.Conflicts {
			r.Conflicts = append(r.Conflicts, m.Secrets.Text(name))
		}
		return b.CatchUp(ctx, m.Tree, m.Secrets.NamesIn)
	}
	r.Merge = work.Merge{Onto: trial.Onto, Result: trial.Merge}
	r.Check = &work.CheckResult{}
	start := time.Now()
	if !m.Spec.Setup.IsZero() {
		_, err = m.Commands.RunSetup(ctx, a, trial.Tree) // the base branch may need more than the feature did
	} else if a.Strict {
		err = m.Tree.ProvideDependencies(ctx, trial.Tree)
	}
	if err == nil {
		err = m.Commands.RunCheck(ctx, a, trial.Tree, int(m.Spec.Steps[a.Step].Gate.Repeat), r.Check)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		r.Check.Objection = m.Secrets.Text(err.Error())
	}
	r.Check.DurationMS = time.Since(start).Milliseconds()
	if r.Check.ExitCode == nil || *r.Check.ExitCode != 0 {
		return b.CatchUp(ctx, m.Tree, m.Secrets.NamesIn)
	}
	return nil
}

func (m *Merger) land(ctx context.Context, b merge.Branch, a *work.Assignment, r *work.MergeResult) error {
	if err := m.joinQueue(ctx, b); err != nil {
		return err
	}
	landing, err := b.Land(ctx, m.Tree.Settings, a.Merge.Onto, a.Merge.Result)
	r.Obstacle = landing.Obstacle
	if landing.Stale {
		r.Outdated = b.Base
	}
	if err != nil || !landing.Landed {
		return err
	}
	m.LeaveQueue()
	// The merge has landed, so failing to remove the workspace is not an error.
	if m.Tree.Origin.LinkedRecord != "" {
		r.Kept = b.UnmergedWork(m.Reporting, m.Tree)
	}
	if r.Kept == "" {
		r.Kept = m.Provisioner.Remove(m.Reporting, cmp.Or(a.Snapshot, m.Tree.Start.Pristine))
	}
	return nil
}

// CheckoutObstacle says what in the user's checkout keeps the assignment's merge from landing, or returns "".
// It also rolls back a landing that a crash interrupted. It ignores errors, since Land runs into the same ones and records them.
func (m *Merger) CheckoutObstacle(a *work.Assignment) string {
	b, err := m.Provisioner.Branch(m.Reporting, a)
	if err != nil {
		return ""
	}
	obstacle, _ := b.Obstacle(m.Reporting, m.Provisioner.Settings(a), a.Merge.Onto, a.Merge.Result)
	return m.Secrets.Text(obstacle)
}
