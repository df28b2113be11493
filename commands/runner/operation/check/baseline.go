package check

import (
	"cmp"
	"context"

	"github.com/turnlog/turnlog/domain/work"
)

// RunBaseline carries out work.OpBaseline: it runs the check before the first turn. What the check writes does not count as the agent's work.
func (c *Checker) RunBaseline(ctx context.Context, a *work.Assignment) *work.CheckResult {
	return c.timed(ctx, func(result *work.CheckResult) error {
		before, err := c.Changes.Begin(ctx, a)
		if err == nil && c.Tree.Origin != nil {
			err = c.Changes.ScheduleRestore(before)
		}
		if err != nil {
			return err
		}
		// The work may be to fix a test that hangs. The gate's own timeout is too long for that, since it also has to cover waiting for a person.
		gate := c.Spec.Steps[a.Step].Gate
		runErr := c.Commands.Run(ctx, a, c.Tree, gate.Check, min(gate.Timeout, c.Spec.Budget.TurnTimeout), result)
		if before == "" {
			return runErr
		}
		// In a fork, the check has run code that an agent wrote, so its writes to ignored files are not trusted.
		if a.Fork != nil && a.Fork.Snapshot != a.Fork.Base {
			return cmp.Or(c.excludeBaselineWrites(before), runErr)
		}
		return cmp.Or(c.excludeBaselineWrites(before), c.Dependencies.acceptCheckWrites(c.Reporting, true), c.Guards.noteGenerated(c.Reporting, a), runErr)
	})
}

// excludeBaselineWrites keeps what the baseline check wrote from counting as the agent's changes.
// In a private workspace it reverts those writes, except for the spec's outputs. In any other they stay on disk.
func (c *Checker) excludeBaselineWrites(before string) error {
	ctx := c.Reporting
	after, err := c.Changes.Snapshot(ctx)
	if err == nil && c.Tree.Origin != nil {
		err = c.Changes.RestoreExceptOutputs(before)
		after = c.Tree.Files.Last()
	}
	if err != nil || after == before {
		return err
	}
	return c.Tree.Accept(ctx, before, after)
}
