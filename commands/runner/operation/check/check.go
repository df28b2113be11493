// Package check runs a step's check command: as a gate after a turn, and as the baseline before the first turn.
//
// A pass has to mean that the work is right, and not that the agent has weakened the check. So this package also
// verifies the protected files, runs the check with its original guard, and reinstalls dependencies that were changed.
package check

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/runner/retry"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/process"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/work"
)

// A Checker runs the checks of one visit.
type Checker struct {
	*visit.State
	Changes      *changes.Tracker
	Commands     *process.Commands
	Guards       *Guards
	Dependencies *Dependencies
}

// Run carries out work.OpCheck.
func (c *Checker) Run(ctx context.Context, a *work.Assignment) *work.CheckResult {
	return c.timed(ctx, func(result *work.CheckResult) error {
		checked, err := c.Changes.Begin(ctx, a)
		if err != nil {
			return err
		}
		// Verifying before the run catches a change that the check would undo. Verifying after it catches one that the code under test makes.
		verify := func() error { return verifyProtected(ctx, c.State, a) }
		if err := retry.OnShortage(ctx, c.Log, verify); err != nil {
			return err
		}
		changed, err := c.Guards.findChanges(ctx, a, checked)
		if err != nil {
			return err
		}
		if a.Strict && checked != "" {
			defer c.Changes.RemoveCopies()
		}
		tree, err := c.Dependencies.treeForCheck(ctx, a, checked, result)
		if err != nil {
			return err
		}
		// This run comes first, since a changed guard could write ignored files that the copy would then get too.
		withOldGuard, err := c.runWithOldGuard(ctx, a, tree, changed)
		if err != nil {
			return err
		}
		if err := c.Changes.BeforeCheck(a, checked); err != nil {
			return err
		}
		runErr := c.runRepeatedly(ctx, a, tree, changed.caches, result)
		if err := c.noteWrites(a, tree, checked, result); err != nil {
			return err
		}
		if runErr == nil {
			runErr = retry.OnShortage(ctx, c.Log, verify)
		}
		if err := cmp.Or(runErr, c.revertWrites(a, checked, result)); err != nil || !result.Passed() {
			return err
		}
		result.Guard = withOldGuard
		return nil
	})
}

// Look carries out work.OpLook. It runs no check, and only finds what has changed since the recorded snapshot, apart from the last check's own writes.
func (c *Checker) Look(ctx context.Context, a *work.Assignment) *work.CheckResult {
	now, err := c.Changes.Snapshot(ctx)
	if err != nil {
		return &work.CheckResult{Interrupted: ctx.Err() != nil, Objection: c.Secrets.Text(err.Error())}
	}
	if now != a.Snapshot && now != c.Changes.WithCheckWrites(a.Snapshot) {
		c.Changes.SetFound(a.Snapshot, now)
	}
	return &work.CheckResult{}
}

// timed returns the result that run fills in, with its duration. An error from run becomes the result's Objection.
func (c *Checker) timed(ctx context.Context, run func(*work.CheckResult) error) *work.CheckResult {
	var result work.CheckResult
	start := time.Now()
	err := run(&result)
	result.DurationMS = time.Since(start).Milliseconds()
	if err != nil {
		result.Interrupted = ctx.Err() != nil
		result.Objection = c.Secrets.Text(err.Error())
	}
	return &result
}

// runRepeatedly removes the files in caches from t, and then runs the check there until it fails or has passed a.Passes times.
func (c *Checker) runRepeatedly(ctx context.Context, a *work.Assignment, t *workspace.Tree, caches []string, result *work.CheckResult) error {
	if err := t.Drop(caches...); err != nil {
		return err
	}
	return c.Commands.RunCheck(ctx, a, t, a.Passes, result)
}

// noteWrites records what the check of the snapshot checked has written. ranIn is the tree that it ran in.
func (c *Checker) noteWrites(a *work.Assignment, ranIn *workspace.Tree, checked string, result *work.CheckResult) (err error) {
	if checked == "" {
		return nil
	}
	result.Built, err = c.Changes.NoteCheckWrites(checked)
	if err != nil || !a.Strict || ranIn != c.Tree {
		return err
	}
	return c.Dependencies.acceptCheckWrites(c.Reporting, false)
}

// revertWrites takes back what the check has written to a private workspace. After a failure the agent is told so, since the
// check's output may say that a formatter or a generator has already fixed those files.
func (c *Checker) revertWrites(a *work.Assignment, checked string, result *work.CheckResult) error {
	reverted, err := c.Changes.RevertCheckWrites(a, checked)
	if reverted && !result.Passed() {
		// The remark names no file, since a name that differs in each run would hide a stall.
		result.Remark = strings.TrimSpace(result.Remark + " Its own changes to the files were taken back. If the work needs them, make them yourself.")
	}
	return err
}
