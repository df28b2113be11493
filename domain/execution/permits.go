package execution

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// Permits returns the rule that a stored event would break as the next event, or nil. Decide never emits such
// an event, so one that is in the log was written by something else. The event must have been upcast to the
// current schema.
//
// A conclusion that the event stores is refused only if it skips evidence. Rules that may be tuned, such as
// the backoff, are not checked.
func (s *State) Permits(m event.Meta, data event.Data) error {
	if e, creates := data.(*Created); creates || !s.Exists() {
		return firstBroken(
			rule{creates != s.Exists(), "a stream starts with its one execution.created"},
			rule{creates && len(e.Spec.Steps) > 0, "the spec has no steps"})
	}
	switch e := data.(type) {
	case *TurnStarted:
		return s.permitsLaunch(e, s.turn == nil && e.Iteration == s.turnsStarted+1)
	case *TurnContinued:
		return s.permitsLaunch((*TurnStarted)(e), s.turn != nil && e.Iteration == s.turnsStarted)
	case *TurnFinished:
		return firstBroken(
			rule{s.runs(work.OpTurn), "no turn is running"},
			rule{!e.StepMet || s.current().Gate == nil && e.Barrier == nil, "a turn cannot meet a step that has a gate or a wait left"},
			rule{!s.reviewing() || e.Snapshot == "" || e.Snapshot == s.snapshot, "the files have changed under the reviewer"})
	case *TurnFailed, *TurnSuspended, *TurnInterrupted, *TurnAborted:
		return firstBroken(rule{s.runs(work.OpTurn), "no turn is running"})
	case *GateStarted:
		isLastLook := e.Kind == string(work.OpLook) && s.current().Name == e.Step // it may follow the last step's verdict
		return cmp.Or(s.permitsWork(s.isAt(e.Step) || isLastLook), firstBroken(rule{e.Kind == GateCI || work.Operation(e.Kind).IsLeased(), "there is no such operation"}))
	case *BaselineChecked:
		return firstBroken(rule{s.runs(work.OpBaseline) && !s.worked, "no check was running before the first turn"})
	case *WorkspaceChanged:
		return firstBroken(rule{!e.ByCheck && !e.CheckFailed || s.runs(work.OpCheck), "no check is running"})
	case *WorkspacePrepared:
		return firstBroken(rule{!s.strict || s.location.Snapshot == "", "the workspace already has its first snapshot"})
	case *BarrierParked:
		return firstBroken(rule{e.Kind.IsKnown(), "there is no such kind of barrier"})
	case *Accepted:
		return firstBroken(rule{s.status() == StatusDone && s.heldForGuard() != "", "no changes to the guard wait to be accepted"})
	case *GateEvaluated:
		return s.permitsVerdict(e)
	case *MergeBuilt:
		return firstBroken(rule{s.runs(work.OpMerge) && s.dueEvidenceName() == GateMerge && e.Commit == s.commit, "that is not the commit that passed the gate"})
	case *BranchPushed, *PushFailed, *WriteStarted, *PullRequestOpened, *WriteFinished, *WriteFailed,
		*PullRequestSeen, *FeedbackTaken, *BudgetNeeded, *PullRequestAdded, *PullRequestWithdrawn:
		return s.permitsOnRequest(data)
	case *work.JobFinished:
		return firstBroken(rule{!e.AcceptedLate || e.Status == work.JobSucceeded && s.timedOut(), "only a job that succeeded after a timeout can be accepted late"})
	case *work.SandboxPrepared:
		return firstBroken(rule{s.confinement != nil, "the execution does not belong in a sandbox"}, rule{s.running == nil, "a turn or check is still running"})
	case *JobRescheduled:
		return firstBroken(rule{s.currentJob().IsResendable(), "the job is not idempotent, so sending it again could run it twice"})
	case *ToolCalled:
		return s.permitsCall(m, e)
	case *ToolFinished:
		last := s.answerTo(e.CallID)
		return firstBroken(rule{last != nil && (last.Status == CallAllowed || e.Status != CallCompleted), "the call was never allowed"})
	case *ApprovalRequested:
		return firstBroken(rule{s.approvalIndex(e.ID) < 0, "an earlier approval has its id"})
	case *ApprovalDecided:
		if err := s.permitsClosing(e.ID); err != nil {
			return err
		}
		return firstBroken(rule{e.Action.Status() != "", "the action is unknown"}, rule{!s.approval(e.ID).overdue(m.Time), "the approval had expired"})
	case *ApprovalExpired:
		return s.permitsClosing(e.ID)
	case *ApprovalWithdrawn:
		if i := s.approvalIndex(e.ID); i >= 0 && s.approvals[i].status == Approved && !s.approvals[i].used {
			return nil // Void withdraws unused approvals
		}
		return s.permitsClosing(e.ID)
	case *LeaseAcquired:
		return firstBroken(
			rule{!s.leased, "the lease is held"},
			rule{e.Epoch > s.epoch || e.Epoch == s.epoch && s.epoch > 0 && (e.Runner == s.runner || s.runner == work.Runner{}), "a new owner needs a higher epoch"})
	case *TakenOver:
		return s.permitsTakeover(e)
	case *Reopened:
		return firstBroken(rule{s.status() == StatusFailed || s.status() == StatusBudgetExhausted, "only an execution that failed or spent its budget can be reopened"})
	case *Continued:
		return firstBroken(
			rule{s.status() == StatusDone && !s.awaitsDelivery(), "only an execution that is done can be continued"},
			rule{s.isStepUpTo(e.Step, s.firstAgentStep()), "it keeps evidence about the work as it was before"},
			rule{e.GuardFrom == "" || s.guardIsTrusted(), "nobody has accepted its changes to the guard"})
	case *work.DeliveryRequested:
		return firstBroken(
			rule{s.delivery == nil, "another delivery is pending"},
			rule{e.Action != work.ActionFinish || e.Held != "" || s.heldForGuard() == "", "nobody has accepted its changes to the guard"},
			rule{e.Action == work.ActionFinish || s.ended != nil, "the execution has not ended"},
			rule{!e.Remove.Snapshots || s.purgedAt > 0, "the execution was not purged"},
			rule{e.Action != work.ActionFinish || s.step == len(s.spec.Steps) && e.To == s.snapshot, "that is not the snapshot on which all steps were met"})
	case *work.DeliveryFinished:
		return firstBroken(rule{s.delivery != nil && s.delivery.Action == e.Action, "no such delivery was requested"})
	case *BlobsDeleted:
		return firstBroken(rule{s.blobsPending, "no purge is waiting for its blobs to be deleted"})
	case *Ended:
		return s.permitsEnd(e)
	}
	return nil
}

// A rule is a condition, with the message for when it does not hold.
type rule struct {
	holds     bool
	otherwise string
}

func firstBroken(rules ...rule) error {
	for _, r := range rules {
		if !r.holds {
			return errors.New(r.otherwise)
		}
	}
	return nil
}

func (s *State) runs(kind work.Operation) bool { return s.running != nil && s.running.kind == kind }

func (s *State) isAt(step string) bool { return s.step < len(s.spec.Steps) && s.current().Name == step }

func (s *State) permitsWork(isAtStep bool) error {
	return firstBroken(
		rule{s.source == nil, "Turnlog runs nothing for an attached execution"},
		rule{s.ended == nil && !s.canceled && s.fatal == nil, "the execution is over"},
		rule{!s.paused, "the execution is paused"},
		rule{s.admitted(), "its plan has not admitted it"},
		rule{s.leased, "no runner holds the lease"},
		rule{s.running == nil, "a turn or check is still running"},
		rule{isAtStep, "that is not the current step"})
}

func (s *State) permitsLaunch(e *TurnStarted, inOrder bool) error {
	if reason := s.exhaustedReason(); reason != "" {
		return errors.New(reason)
	}
	if !inOrder {
		return fmt.Errorf("turn %d is out of order after turn %d", e.Iteration, s.turnsStarted)
	}
	if err := firstBroken(
		rule{e.Review == s.reviewing() && (!e.Review || s.dueEvidenceName() == GateReview), "a reviewer has a turn when a review is due, and only then"},
		rule{e.Fallback == "" || slices.ContainsFunc(s.candidates(), func(d spec.Duty) bool { return d.IsFallback && d.Key == e.Fallback }), "that agent is no fallback for this turn"},
		rule{!s.shareSpent(), "its share of its plan's cost cap is spent"},
		rule{s.activeJob == nil && (s.doubtReason == "" || s.resend), "its job may be running already"}); err != nil {
		return err
	}
	return s.permitsWork(s.isAt(e.Step))
}

func (s *State) permitsVerdict(e *GateEvaluated) error {
	gate := s.current().Gate
	switch {
	case gate == nil || !s.isAt(e.Step):
		return errors.New("that is not the gate of the current step")
	case e.Verdict == VerdictWaived:
		return firstBroken(rule{s.waived, "nobody waived the gate"})
	case e.Verdict != VerdictPassed:
		return firstBroken(
			rule{!e.StepMet, "the gate has not passed, so its step is not met"},
			rule{e.Verdict != VerdictFailed || e.Fatal != nil || s.isStepUpTo(e.Next, s.step), "a failed gate leads to its own step or an earlier one"})
	}
	kind := s.nextEvidence()
	if kind == nil || kind.name != e.Kind {
		return errors.New("that is not the evidence that the gate needs next")
	}
	if err := firstBroken(kind.proof(s, e), rule{!s.strict || e.Snapshot == s.snapshot, "the verdict is not about the last snapshot"}); err != nil {
		return err
	}
	return firstBroken(rule{!e.StepMet || s.meetsGate(*e), "the gate needs more evidence before its step is met"})
}

func (s *State) permitsOnRequest(data event.Data) error {
	switch e := data.(type) {
	case *BranchPushed:
		return firstBroken(rule{s.runs(work.OpPush) && s.dueEvidenceName() == GatePullRequest && e.Snapshot == s.snapshot, "that is not the snapshot that has passed the earlier gates"})
	case *PushFailed:
		return firstBroken(rule{s.runs(work.OpPush), "no push is running"})
	case *WriteStarted:
		return firstBroken(rule{s.pushed != nil, "nothing was pushed"})
	case *PullRequestOpened:
		return firstBroken(rule{s.writing != nil, "no write was started"}, rule{s.request == nil, "the execution already has a pull request"})
	case *WriteFinished, *WriteFailed:
		return firstBroken(rule{s.writing != nil, "no write was started"})
	case *FeedbackTaken:
		return firstBroken(
			rule{s.watchesRequest(), "no pull request is open"},
			rule{s.running == nil && (s.ended == nil || s.status() == StatusDone), "the execution is busy, or has not ended as done"},
			rule{s.takenComments+len(e.Comments) <= s.seenComments, "those comments were never seen"},
			rule{s.isStepUpTo(e.Step, s.firstAgentStep()), "it keeps evidence about the work as it was before"})
	case *PullRequestAdded:
		opensOnly := e.Step.Agent.IsNone() && e.Step.Gate != nil && e.Step.Gate.PullRequest != nil
		return firstBroken(rule{s.status() == StatusDone && s.spec.PullRequest() == nil && opensOnly, "only work that is done, and has no such gate, can be given one"})
	case *PullRequestWithdrawn:
		return firstBroken(rule{s.mayWithdrawRequest(), "no added pull request has failed to open"})
	}
	return firstBroken(rule{s.watchesRequest(), "no pull request is open"})
}

// isStepUpTo reports whether name is the step with the index last, or an earlier one.
func (s *State) isStepUpTo(name string, last int) bool {
	i := s.spec.StepIndex(name)
	return 0 <= i && i <= last
}

func (s *State) permitsTakeover(e *TakenOver) error {
	first, isLost := s.firstLostStep()
	workLost := e.LeftBehind != "" && isLost
	return firstBroken(
		rule{e.Epoch > s.epoch && s.running == nil, "a takeover ends the running operation, and raises the epoch"},
		rule{workLost || e.RestartAt == "", "no work was lost, so no step starts over"},
		rule{!workLost || s.isStepUpTo(e.RestartAt, first), "it keeps evidence about a checkout that was left behind"})
}

func (s *State) permitsCall(m event.Meta, e *ToolCalled) error {
	last := s.answerTo(e.CallID)
	switch {
	case s.source == nil && !s.runs(work.OpTurn):
		return errors.New("no turn is running")
	case e.ApprovalID != "" && s.approvalIndex(e.ApprovalID) < 0:
		return errors.New("it names an approval that was never requested")
	case e.Status != CallAllowed:
		return nil
	case last != nil && last.Status != CallPending && (s.source == nil || last.Status != CallAllowed): // an attached agent may use an id again
		return errors.New("the call already has its answer")
	case e.ApprovalID == "":
		asked := func(a *approval) bool { return a.Binding == e.Binding && a.Rule == e.Rule }
		granted := func(g policy.Grant) bool { return g.By == e.Approver }
		return firstBroken(
			rule{last == nil && !slices.ContainsFunc(s.approvals, asked), "policy asked about the call, and it is allowed with no approval"},
			rule{e.Approver == "" || slices.ContainsFunc(s.grants, granted), "its approver gave no grant"})
	}
	a := s.approval(e.ApprovalID)
	return firstBroken(
		rule{!a.used, "its approval has been used"},
		rule{a.status == Approved, "its approval is " + string(a.status)},
		rule{a.isForCall() && a.Binding == e.Binding, "its approval is for another call"},
		rule{a.by == e.Approver, "somebody else approved it"},
		rule{s.approvalIndex(a.ID) >= s.liveFrom && m.Time.Before(a.decidedAt.Add(time.Duration(s.spec.Approvals.Expire))), "its approval has lapsed"})
}

func (s *State) permitsClosing(id string) error {
	return firstBroken(rule{s.approvalIndex(id) >= 0 && s.approval(id).status == Pending, "the approval is not pending"})
}

func (s *State) permitsEnd(e *Ended) error {
	done := e.Status == StatusDone
	if s.source != nil {
		reported := s.reportedEnd()
		return firstBroken(
			rule{!e.Verified, "an attached execution is never verified"},
			rule{!done || reported != nil && reported.Status == StatusDone, "nobody reported it done"})
	}
	return firstBroken(
		rule{s.ended == nil, "the execution has already ended"},
		rule{s.running == nil && s.activeJob == nil, "a turn, check or job is still running"},
		rule{!done || s.step == len(s.spec.Steps) && !s.canceled && s.fatal == nil, "it is not done: a step is not met, or it was stopped"},
		rule{!done || s.spec.Workspace.Kind() != spec.Private || !s.finishDue(), "its result has not been delivered"},
		rule{!e.Verified || !s.standing.isOutdated, "its gates passed on another snapshot than its last"},
		rule{!e.Verified || done && s.unverified() == "", "the work is not verified: " + cmp.Or(s.unverified(), "it is not done")})
}
