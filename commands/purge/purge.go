// Package purge deletes what ended executions no longer need: blobs, snapshots, workspaces and sandbox homes.
//
// A purge is first recorded, as blobs.purged. The service then deletes the blobs that no other execution names,
// and asks the runner that has the files to delete those. Each step can be repeated, and any node finishes a
// purge that was cut short. The views only say where to look: the executions' own streams decide.
package purge

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
)

// Views is what a purge needs of the views. No query waits for them to catch up.
type Views interface {
	// CatchUp waits, for a limited time, until the views reflect the whole log.
	CatchUp(ctx context.Context) error
	// Changed returns a channel that is closed at the next commit of the views.
	Changed() <-chan struct{}
	// BlobUses returns up to limit events that name a blob, newest first. It fails with fault.Unreadable if there
	// is none, or if the view has lost some.
	BlobUses(ctx context.Context, name string, limit int) ([]execution.BlobUse, error)
	// Working returns the executions that a runner may have yet to report on.
	Working(ctx context.Context) ([]string, error)
	// Oldest returns up to limit executions that have something left in a scope, and that sort after the given one.
	Oldest(ctx context.Context, scope execution.Scope, withUnmerged bool, after execution.Aged, limit int) ([]execution.Aged, error)
	// UnfinishedPurges returns the executions that need an execution.FinishPurge.
	UnfinishedPurges(ctx context.Context) ([]string, error)
	// Dependents returns the forks of an execution, and the executions that start from a path in folder.
	// folder may be "".
	Dependents(ctx context.Context, id, folder string) ([]string, error)
}

// A Purger runs purges. It is safe for concurrent use.
type Purger struct {
	Commands *commands.Service
	Views    Views
	Log      zerolog.Logger
}

// A Request says who wants a purge, and why.
type Request struct {
	By     access.Caller
	Reason string
	// DryRun only lists the executions that would be purged.
	DryRun bool
}

// Execution purges one execution that has ended. After an error it can be run again.
func (p *Purger) Execution(ctx context.Context, r Request, id string) (execution.PurgeReport, error) {
	return p.named(ctx, r, []string{id})
}

// Plan purges all executions of a plan that has ended. After an error it can be run again.
func (p *Purger) Plan(ctx context.Context, r Request, id string) (report execution.PurgeReport, _ error) {
	state, err := p.Commands.Plan(ctx, id)
	if err != nil {
		return report, err
	}
	view := state.Overview()
	if want := r.By.ExpectedVersion; want != nil && *want != view.Version {
		return report, fault.New(fault.VersionConflict, "expected version %d, but it is at %d; read it again", *want, view.Version)
	} else if !view.Ended {
		return report, fault.New(fault.WrongState, "cannot purge the plan %s: it has not ended; wait for that, or `turnlog cancel plan:%[1]s`", id)
	}
	r.By.ExpectedVersion = nil
	var ids []string
	var unreadable []execution.KeptExecution
	for _, name := range state.Executions() {
		switch e, err := p.load(ctx, name); {
		case fault.CodeOf(err) == fault.Unreadable:
			unreadable = append(unreadable, execution.KeptExecution{ID: name, Reason: err.Error()})
		case err != nil:
			return report, err
		case e.Parent() == nil || e.Parent().Plan != id: // it was never created, or the id was taken
		case !e.HasEnded():
			return report, fault.New(fault.WrongState, "cannot purge the plan %s: its execution %s has not ended; `turnlog cancel plan:%[1]s` ends it", id, name)
		default:
			ids = append(ids, name)
		}
	}
	report, err = p.named(ctx, r, ids)
	report.KeptExecutions = unreadable
	return report, err
}

// named purges executions that a person has named.
func (p *Purger) named(ctx context.Context, r Request, ids []string) (report execution.PurgeReport, _ error) {
	err := forEach(ids, func(_ int, id string) error {
		if r.DryRun {
			_, err := p.wouldWrite(ctx, id, execution.Purge{})
			return err
		}
		_, err := p.Commands.Purge(ctx, r.By, id, r.Reason)
		return err
	})
	if err != nil || r.DryRun {
		return dryRunReport(ids), err
	}
	if report, err = p.finish(ctx, ids); err != nil {
		return report, err
	}
	report.Executions, err = p.awaitRunners(ctx, ids)
	return report, err
}

func dryRunReport(ids []string) execution.PurgeReport {
	report := execution.PurgeReport{DryRun: true}
	for _, id := range ids {
		report.Executions = append(report.Executions, execution.PurgeSummary{ID: id})
	}
	return report
}

// wouldWrite decides a command, and records nothing.
func (p *Purger) wouldWrite(ctx context.Context, id string, c execution.Command) (bool, error) {
	state, err := p.load(ctx, id)
	if err != nil {
		return false, err
	} else if !state.Exists() {
		return false, execution.NotFound(id)
	}
	_, events, err := execution.Decide(state, c, execution.Moment{Now: p.Commands.Now()})
	return len(events) > 0, err
}

func (p *Purger) load(ctx context.Context, id string) (*execution.State, error) {
	return p.Commands.Executions.Load(ctx, execution.Stream(id))
}

// tiesOf asks an execution's plan and dependents whether they need its files. One that cannot be read does.
func (p *Purger) tiesOf(ctx context.Context, state *execution.State) (ties execution.Ties, _ error) {
	if parent := state.Parent(); parent != nil {
		owner, err := p.Commands.Plans.Load(ctx, plan.Stream(parent.Plan))
		if err == nil {
			ties = owner.TiesOf(state)
		} else if fault.CodeOf(err) != fault.Unreadable { // an unreadable plan counts as running
			return ties, err
		}
	}
	dependents, err := p.Views.Dependents(ctx, state.Spec().ID, state.OwnFolder())
	for _, id := range dependents {
		other, err := p.load(ctx, id)
		if fault.CodeOf(err) == fault.Unreadable || err == nil && state.IsNeededBy(other) {
			ties.NeededBy = id
			break
		} else if err != nil {
			return ties, err
		}
	}
	return ties, err
}

// runnerWait is how long a reply waits for runners to delete files. After that, it says what is pending.
const runnerWait = 10 * time.Second

func (p *Purger) awaitRunners(ctx context.Context, ids []string) (summaries []execution.PurgeSummary, _ error) {
	deadline := time.Now().Add(runnerWait)
	for _, id := range ids {
		state, err := p.Commands.AwaitCleaned(ctx, id, time.Until(deadline))
		if err != nil {
			return nil, err
		}
		ties, err := p.tiesOf(ctx, state)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, state.PurgeSummary(ties.NeededBy))
	}
	return summaries, nil
}

// forEach works on many executions at once, so that their events share commits of the store. An error for one
// does not stop the others.
func forEach(ids []string, do func(i int, id string) error) error {
	const atOnce = 16
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, id := range ids {
		group.Go(func() error { return do(i, id) })
	}
	return group.Wait()
}
