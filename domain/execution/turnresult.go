package execution

import (
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

func (d settler) beginTurn(by spec.Duty) {
	e := TurnStarted{Iteration: d.turnsStarted, Step: d.current().Name, Review: d.reviewing(), DayLeftUSD: d.dailyLeft()}
	if d.currentJob() != nil {
		e.DayLeftUSD = 0 // a call that is stopped at the cap is made again, which could run the job twice
	}
	if by.IsFallback {
		e.Fallback = by.Key
	}
	for _, f := range d.feedback {
		if !e.Review {
			e.Feedback = append(e.Feedback, f.Kind)
		}
	}
	if d.turn != nil {
		d.emit((*TurnContinued)(&e))
		return
	}
	e.Iteration++
	d.emit(&e)
}

func (d *decision) recordTurn(r work.TurnResult) {
	if d.reviewing() {
		d.recordReview(r)
	} else {
		d.endTurn(r, false)
	}
}

// endTurn records how a launch ended. If opinionIsOutdated is true, the agent's verdict is dropped, because it
// is about files that have since changed.
func (d *decision) endTurn(r work.TurnResult, opinionIsOutdated bool) {
	r.Summary = texts.Cut(r.Summary, texts.MaxSummary)
	if r.Error != nil {
		r.Error = &work.AgentError{Category: r.Error.Category, Message: texts.Cut(r.Error.Message, texts.MaxSummary), RetryAt: r.Error.RetryAt}
	}
	switch {
	case d.fatal != nil:
		r.Interrupted = work.CauseAborted
	case d.canceled:
	case r.Error != nil && r.Error.Category == work.CategoryRateLimit:
		d.emit(d.rateLimited(r.Error, r.Trace))
		return
	case r.Error != nil && endsSession(r.Error.Category) && d.turn.renewals < maxRenewalsInTurn && !d.newSessionFailed(&r.Trace):
		d.emit(&TurnSuspended{Iteration: d.turnsStarted, Cause: string(r.Error.Category), Error: r.Error, EndsSession: true, Unaccounted: d.hidesUsage(r.Error), Trace: r.Trace})
		return
	case d.stoppedAtDailyCap(r):
		d.emit(&TurnSuspended{Iteration: d.turnsStarted, Cause: string(work.BarrierDailyCap), Trace: r.Trace})
		return
	case d.stoppedForApproval(r):
		d.emit(&TurnSuspended{Iteration: d.turnsStarted, Cause: work.CauseApproval, Trace: r.Trace})
		return
	}
	d.withdrawApprovals()
	d.requireOpinion(&r)
	if opinionIsOutdated {
		r.Opinion = ""
	}
	switch {
	case r.Interrupted != "":
		goesOn := d.fatal == nil && !d.canceled && d.currentJob() == nil
		d.emit(&TurnInterrupted{Iteration: d.turnsStarted, Cause: r.Interrupted, Recheck: d.fatal == nil && d.gateCanShowWorkDone(), Unaccounted: goesOn, Trace: r.Trace})
	case r.Error != nil:
		d.emit(d.skipFailedFallback(d.failedTurn(*r.Error, r.Trace)))
	case r.Wait != nil:
		d.emit(&TurnFinished{Iteration: d.turnsStarted, Status: "wait", Barrier: r.Wait, NeedsTurn: d.gateMayPassWithoutWork(), Trace: r.Trace})
	default:
		d.emit(&TurnFinished{Iteration: d.turnsStarted, Status: "completed", StepMet: d.current().Gate == nil, Opinion: r.Opinion, Trace: r.Trace})
	}
}

// stoppedForApproval reports whether the launch ended only because a tool call waits for an approval. A CLI may
// report an error when it is stopped, but that does not fail its turn.
func (s *State) stoppedForApproval(r work.TurnResult) bool {
	if s.mustSuspend && s.runnerStopsAgent() {
		return r.Error == nil || !isPermanent(r.Error.Category)
	}
	return s.hasUntoldDecisions() && r.Error == nil && r.Wait == nil && (r.Interrupted == "" || s.mustSuspend)
}
