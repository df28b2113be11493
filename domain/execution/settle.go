package execution

import "github.com/turnlog/turnlog/domain/work"

// observations are what a command has learned of the outside world. They are not stored. A command
// leaves them for settle, which decides what follows from them.
type observations struct {
	// reporter is the lease of the runner whose report is being recorded.
	reporter work.Lease
	// ready is that runner's readiness for more work. If it is nil, nothing can start in this decision.
	ready *work.Readiness
	// observed is true if the barrier's condition was checked just now, which allows the wait to time out.
	observed bool
	// looked is true if the runner took a snapshot just now.
	looked bool

	// A command sets at most one of the following.

	// limitOverridden is true if a person wants the agent tried before its rate limit has reset.
	limitOverridden bool
	// watched is what a runner saw of the current barrier.
	watched *work.Observation
	// endedJob is set if the active job has ended, or its agent no longer knows it.
	endedJob *work.JobFinished
	// landingObstacle says what keeps a merge from moving its base branch.
	landingObstacle string
	// filesUnchanged is true if an OpLook found the files that the gate's evidence is about.
	filesUnchanged bool
}

// A settler is a decision in its last stage, after the command has run. Only its methods park, wake,
// start work or end the execution. A command is given only the decision, so it cannot call them.
type settler struct{ *decision }

// settle takes the execution as far as it can go without waiting for anything.
func (d settler) settle() {
	if d.source != nil {
		d.settleAttached()
		return
	}
	d.actOnObservations()
	for more := true; more && d.ended == nil && d.running == nil; {
		more = d.move()
	}
	if d.leased && d.running == nil {
		d.emit(&LeaseReleased{})
	}
}

// actOnObservations handles the causes for parking and waking that the state does not show.
func (d settler) actOnObservations() {
	switch {
	case d.limitOverridden:
		d.resume(resumedByPerson)
	case d.watched != nil:
		d.updateWatchedBarrier(d.watched)
	case d.endedJob != nil:
		d.finishJob(*d.endedJob)
	case d.landingObstacle != "" && !d.canceled:
		d.park(work.Barrier{Kind: work.BarrierCheckout, Holder: d.landingObstacle})
	case d.filesUnchanged:
		d.dueEvidence().evaluate(d)
	}
}

// move takes the next step, and reports whether another may follow. The order of its cases is their priority.
func (d settler) move() bool {
	switch {
	case d.backgroundUnwanted() || d.jobUnwanted():
		return false // nothing starts or ends while a leftover process or job may be running
	case d.canceled:
		d.end(Ended{Status: StatusCanceled})
		d.releaseIfEmpty()
		return false
	case d.delivery != nil:
		return false
	case d.mayWithdrawRequest():
		d.emit(&PullRequestWithdrawn{Error: *d.fatal})
		return true
	case d.fatal != nil:
		return d.end(Ended{Status: StatusFailed, Error: d.fatal})
	case d.paused:
		return false
	case d.barrier != nil && d.barrier.Kind == work.BarrierPlan:
		return d.wakeByPlan()
	case !d.admitted():
		return d.awaitPlan("a place among its active tasks")
	case d.step == len(d.spec.Steps) && d.finishDue():
		return d.requestFinish()
	case d.step == len(d.spec.Steps) && d.lastLookDue() && d.barrier != nil:
		return d.wake() // the look waits for the workspace, or for disk space
	case d.step == len(d.spec.Steps) && d.lastLookDue():
		return d.startEvidence(string(work.OpLook))
	case d.step == len(d.spec.Steps):
		why := d.unverified()
		return d.end(Ended{Status: StatusDone, Verified: why == "", Unverified: why})
	case d.barrier != nil:
		return d.wake()
	case d.waiverDue():
		d.withdrawApprovals()
		return d.recordVerdict(GateEvaluated{Verdict: VerdictWaived})
	case d.doubtReason != "" && !d.resend:
		return d.resolveJobInDoubt()
	case d.wait != nil && d.waited && d.pinDue() && d.ready != nil && d.leased && d.ready.Obstacle == nil:
		return d.evaluateCI() // pin the commit first, so that green CI can end the wait
	case d.wait != nil:
		return d.park(*d.wait)
	case len(d.pendingApprovals()) > 0:
		return d.park(work.Barrier{Kind: work.BarrierApproval, Approval: d.pendingApprovals()[0].ID})
	case d.dueEvidence() != nil:
		return d.dueEvidence().evaluate(d)
	case d.baselineDue():
		return d.startEvidence(string(work.OpBaseline))
	}
	return d.startTurn()
}

func (d settler) end(e Ended) bool {
	d.withdrawApprovals()
	d.emit(&e)
	return false
}

// startTurn starts the next turn. If none may start, it ends, pauses or parks the execution, or leaves it for
// a runner.
func (d settler) startTurn() bool {
	if d.requestIsOver() {
		return d.cancelForRequest(string(d.requestState))
	}
	if reason := d.exhaustedReason(); reason != "" {
		return d.end(Ended{Status: StatusBudgetExhausted, Reason: reason})
	}
	if end := d.stallEnd(); end != nil {
		return d.end(*end)
	}
	if d.shareSpent() {
		return d.awaitPlan("more of its cost cap")
	}
	if reason := d.reasonToPause(); reason != "" {
		d.emit(&Paused{Reason: reason})
		return false
	}
	if d.ready == nil {
		return false
	}
	// The workspace is made before any wait, so that the work starts from the files as they are now.
	duty, freeAt := d.chooseAgent()
	if !d.prepare(&duty) {
		return true
	}
	switch {
	case d.dailyCapReached():
		d.awaitNextDay()
	case freeAt.IsZero():
		d.takeCommentsForTurn()
		d.beginTurn(duty)
	default:
		d.park(work.Barrier{Kind: work.BarrierRateLimit, At: freeAt, Holder: duty.Agent.Name})
	}
	return true
}

// reasonToPause says why no turn may start until somebody resumes, or "".
func (d *decision) reasonToPause() string {
	switch {
	case d.Tokens.Revoked(d.owner):
		return "the token " + d.owner.Name + ", which it ran under, was revoked; whoever resumes it adopts it"
	case d.costUnknown && d.capped():
		return "the agent reported no cost, so the cost cap cannot be held; resume to allow one more turn"
	case d.tokensUnknown && d.budget.Tokens > 0:
		return "the agent reported no tokens, so the token cap cannot be held; resume to allow one more turn"
	}
	return ""
}
