package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/commands/runner/meter"
	"github.com/turnlog/turnlog/commands/runner/operation/turn"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/retry"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// A visitLoop drives one visit: it carries out an assignment, reports, and goes on with the assignment that the service answers with.
type visitLoop struct {
	*visit.State
	parts
	runner *Runner
	slot   slot
	// isRegistered says that the visit is in the runner's activeVisits.
	isRegistered bool
}

// newVisitLoop begins the visit for an assignment that has just been claimed, and gives the assignment's lease its claim number.
func (r *Runner) newVisitLoop(a *work.Assignment) *visitLoop {
	a.Lease.Claim = r.claims.Add(1)
	sum := sha256.Sum256(fmt.Append(nil, r.spoolInode, "\n", a.Lease.Execution, "\n", a.Created.UnixMicro()))
	state := visit.New(visit.Config{
		ID: a.Lease.Execution, Spec: a.Spec, Mark: keeper.Mark(hex.EncodeToString(sum[:16])), Location: a.Location,
		Folders: r.folders(), Outside: r.Unsandboxed, Shutdown: r.shutdown,
	}, r.Control, r.Secrets, r.Log)
	return &visitLoop{State: state, parts: r.newParts(state), runner: r}
}

func (v *visitLoop) run(a *work.Assignment) {
	if a.Operation == work.OpPrepare {
		v.isRegistered = v.runner.active.add(v.ID, a.Serial)
		if !v.isRegistered {
			v.slot.release()
			_, _ = v.send(a.Report()) // an empty report only tells the service that this offer is declined
			return
		}
	}
	defer v.end()
	for a != nil {
		if v.isRegistered {
			v.runner.active.advance(v.ID, a.Serial)
		}
		a = v.performAndReport(a)
	}
}

// performAndReport returns the next assignment, or nil if the visit is over.
func (v *visitLoop) performAndReport(a *work.Assignment) (next *work.Assignment) {
	report, err := v.perform(a)
	if err == nil {
		next, err = v.send(report)
	}
	if err == nil {
		v.removeReportedFiles(&report)
		return next
	}
	switch fault.CodeOf(err) {
	case fault.RunAlreadyActive:
		return nil // another runner was quicker
	case fault.StaleEpoch:
		v.Log.Warn().Err(err).Str("code", string(fault.StaleEpoch)).Msg("it was taken over; its agent here is stopped, and the result is not recorded")
		return nil
	case fault.LimitExceeded, fault.Invalid:
		if next, err = v.send(v.asFailure(report, err)); err == nil {
			return next
		}
	}
	v.Log.Error().Err(err).Msg("cannot record its work; the next start recovers it")
	// If the runner lived on, its heartbeats would keep the execution's lease forever.
	if v.runner.Quit != nil && v.isRegistered && report.Operation != work.OpPrepare && fault.CodeOf(err) != fault.Unreadable {
		v.runner.Quit(fmt.Errorf("cannot record the work on %s: %w", v.ID, err))
	}
	return nil
}

// perform carries out one assignment, and returns its report.
func (v *visitLoop) perform(a *work.Assignment) (report work.Report, err error) {
	v.Serial.Store(a.Serial)
	report = a.Report()
	op, isKnown := operations[a.Operation]
	if !isKnown {
		return report, fmt.Errorf("this runner does not know the operation %.40q; upgrade it", a.Operation)
	}
	if !op.keepsMergeQueue {
		v.merger.LeaveQueue()
	}
	if a.Operation.IsLeased() {
		release := v.runner.leases.Hold(v.State, a.Lease, v.policies.Base)
		defer release()
	}
	v.changes.Found = nil
	v.locker.ForgetEnvFiles()
	err = op.run(v, a, &report)
	if !v.turns.LeftWorkRunning && a.Job == nil {
		v.locker.RememberEnvFiles()
	}
	report.Found = v.changes.Found
	if a.Confinement != nil && op.usesSandbox {
		v.policies.AddUse(&report)
	}
	if v.Claiming.Err() != nil {
		report.Ready = nil // the runner is shutting down, and takes no further assignment
	}
	return report, err
}

// send delivers a report, and retries while the service is unavailable. It returns the next assignment, if there is one.
func (v *visitLoop) send(report work.Report) (*work.Assignment, error) {
	done := v.turns.Account.Report()
	defer done()
	return retry.WhileUnavailable(v.Reporting, v.Log, func() (*work.Assignment, error) {
		// The answer may be a new assignment, whose lease needs a recent heartbeat.
		if report.Ready != nil {
			if err := v.runner.leases.Renew(v.Reporting); err != nil {
				return nil, fault.New(cmp.Or(fault.CodeOf(err), fault.Unavailable), "%v", err)
			}
		}
		return v.runner.Control.Report(v.Reporting, report)
	})
}

// asFailure replaces a report that the service has refused, and would refuse again, by one that fails the execution. It keeps a turn's usage.
func (v *visitLoop) asFailure(report work.Report, refusal error) work.Report {
	report.Ready = v.preparer.Failed(work.PhaseResolveAgent, fmt.Errorf("the runner's report cannot be recorded: %w", refusal))
	if report.Turn != nil {
		usage := report.Turn.Usage
		report.Turn = new(agent.Failure(work.CategorySetup, "%s", report.Ready.Failure.Message).TurnResult)
		report.Turn.Usage = usage
	}
	return report
}

// removeReportedFiles removes the spool files whose content the service has just recorded.
func (v *visitLoop) removeReportedFiles(report *work.Report) {
	if report.Sweep != nil || report.Turn != nil && report.Turn.Usage.IsMetered() {
		meter.File(v.Spool().Usage()).Remove()
	}
	if len(report.Network) > 0 {
		_ = os.Remove(v.Spool().NetworkJournal()) // if it stays, the next report merely repeats it
	}
}

// end releases all that the visit holds.
func (v *visitLoop) end() {
	v.merger.LeaveQueue()
	v.locker.Release()
	v.slot.release()
	if v.isRegistered {
		v.runner.active.remove(v.ID)
	}
	if v.Tree.Files != nil && paths.Exists(v.Tree.Root) {
		v.Tree.Files.Save()
	}
	v.policies.CleanUp()
}

// untilRevoked returns a context that ends with the cause turn.ErrRevoked when the service orders the assignment to stop. Call end when the operation is over.
func (v *visitLoop) untilRevoked(ctx context.Context, a *work.Assignment) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	revoke := func() { cancel(turn.ErrRevoked) }
	if a.Unwanted {
		revoke()
	}
	// A url agent's turn may be over within milliseconds. Its request is sent before any order to stop could arrive, so asking can wait.
	var delay time.Duration
	if a.Operation == work.OpTurn && v.agents.ByKey[a.Duty().Key].Kind() == spec.KindURL {
		delay = 25 * time.Millisecond
	}
	asking := time.AfterFunc(delay, func() {
		order, err := retry.WhileUnavailable(ctx, v.Log, func() (work.StopOrder, error) {
			return v.runner.Control.Renew(ctx, a.Lease, a.Operation, a.Serial)
		})
		switch {
		case err != nil:
		case order == work.StopSoon:
			time.AfterFunc(stopGrace, revoke)
		default:
			revoke()
		}
	})
	return ctx, func() {
		asking.Stop()
		cancel(nil)
	}
}

// stopGrace is how long an agent that was told to end its turn gets to do so by itself.
const stopGrace = time.Second
