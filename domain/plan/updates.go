package plan

import (
	"cmp"
	"fmt"
	"math"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/work"
)

// An ExecutionUpdate holds the fields that are common to all events that record an update from a task's execution.
type ExecutionUpdate struct {
	Task      string `json:"task"`
	Execution string `json:"execution"`
	// Version is the version of the event in the execution's stream that the update is about.
	Version int64    `json:"execution_version"`
	CostUSD *float64 `json:"cost_usd,omitzero"`
	// Estimated says that some of the cost was estimated from token prices.
	Estimated bool `json:"estimated,omitzero"`
}

// TaskEnded records the end of a task's execution. If Retry is set, the task gets another execution.
type TaskEnded struct {
	ExecutionUpdate
	Status   TaskStatus `json:"status"`
	Verified bool       `json:"verified,omitzero"`
	// Unverified is copied from the execution's end, and says why its work is not verified.
	Unverified string             `json:"unverified,omitempty"`
	Error      *execution.Failure `json:"error,omitzero"`
	Retry      bool               `json:"retry,omitzero"`
	Unpriced   bool               `json:"unpriced,omitzero"`
	// NotApplied says why the result of a task that is done was not applied.
	NotApplied string `json:"not_applied,omitempty"`
	// Session is the agent session in which the execution ran. It is set only for the orchestrator.
	Session *work.Session `json:"agent_session,omitzero"`
	// KeepSession says that the orchestrator's next turn resumes Session.
	KeepSession bool `json:"keep_session,omitzero"`
	// AskOrchestrator says that the orchestrator is to be asked what to do about the task's failure.
	AskOrchestrator bool `json:"ask_orchestrator,omitzero"`
}

// TaskRequeued records that a person has reopened a task's execution. The task waits for admission again, like any
// other.
type TaskRequeued struct {
	ExecutionUpdate
	Run int `json:"run"`
}

func (*TaskEnded) EventType() string    { return "task.ended" }
func (*TaskRequeued) EventType() string { return "task.requeued" }

// EventSchema implements event.Versioned.
func (*TaskEnded) EventSchema() int { return 2 }

// applyUpdate records an update's cost and version on its task, and then applies change to the task.
func (s *State) applyUpdate(h *ExecutionUpdate, change func(*task)) {
	s.change(h.Task, func(t *task) {
		if h.CostUSD != nil {
			s.spent = new(pricing.AddCost(s.cost(), *h.CostUSD-amount(t.cost)))
			t.cost = h.CostUSD
			s.estimated = s.estimated || h.Estimated
		}
		t.lastUpdate = h.Version
		t.outOfFunds = false
		change(t)
	})
}

func (e *TaskEnded) apply(s *State, _ event.Meta) {
	s.applyUpdate(&e.ExecutionUpdate, func(t *task) {
		t.status = e.Status
		t.verified = e.Verified
		t.failure = e.Error
		t.approval = ""
		t.unverified = e.Unverified
		t.notApplied = e.NotApplied != ""
		t.open = !e.Retry && !t.dropped && !s.canceled
		if e.Retry {
			t.enqueue()
		}
		if e.Status == TaskCanceled {
			t.note = "its execution was canceled"
		} else if e.NotApplied != "" {
			t.note = "its result was left for `turnlog apply " + e.Execution + "`: " + e.NotApplied
		}
	})
	if e.Unpriced {
		s.unpriced = e.Task
	}
	if e.Status == Done {
		s.finish(e.Task)
	}
	s.updateOrchestrator(e)
}

func (e *TaskRequeued) apply(s *State, _ event.Meta) {
	s.applyUpdate(&e.ExecutionUpdate, func(t *task) {
		t.nextRun = e.Run
		t.failure = nil
		t.enqueue()
	})
}

// RecordUpdate tells the plan that an execution has ended, or is waiting for admission or budget. A repeated or
// outdated update changes nothing.
type RecordUpdate struct {
	execution.News
	// Proposal is the parsed answer, if the execution is a turn of the orchestrator.
	Proposal Proposal
}

// Undeliverable returns the command that fails a task because its execution can never accept this order.
func Undeliverable(order execution.Direct, why string) RecordUpdate {
	return RecordUpdate{News: execution.News{Execution: order.Spec.ID, Parent: order.Parent, Version: math.MaxInt32, End: &execution.Ended{
		Status: execution.StatusFailed, Error: &execution.Failure{Code: execution.CodeSetup, Message: why},
	}}}
}

func (c RecordUpdate) decide(d *decision) error {
	t := d.tasks.get(c.Parent.Task)
	if t == nil || !t.open || t.attempt != c.Parent.Attempt || c.Version <= t.lastUpdate || t.status == Done {
		return nil
	}
	update := ExecutionUpdate{t.ID, c.Execution, c.Version, c.CostUSD, c.Estimated}
	if c.End == nil && (t.dropped || d.canceled || c.Run == t.run && amount(c.CostUSD) < t.share) {
		// The execution has not seen its latest order yet, and that order already answers this update.
		return nil
	}
	d.reopen()
	if c.End != nil || c.Run > t.run {
		d.withdraw(t.approval)
	}
	switch {
	case c.End != nil:
		ended := d.taskEnded(t, update, &c.News)
		d.emit(ended)
		d.pauseUntilApplied(ended)
		if t.isOrchestrator() && !d.canceled {
			d.handleAnswer(&c.News, c.Proposal)
		}
	case c.Run > t.run:
		d.emit(&TaskRequeued{update, c.Run})
	case t.status == Running && t.share > 0:
		d.emit(&ShareSpent{update})
	}
	return nil
}

// pauseUntilApplied pauses the plan if other tasks need a result that was not applied, since they would start without it.
func (d *decision) pauseUntilApplied(e *TaskEnded) {
	if e.NotApplied == "" || len(d.tasks.get(e.Task).dependents) == 0 || d.canceled {
		return
	}
	reason := fmt.Sprintf("other tasks need the result of task %s, which was not applied: %s. Run `turnlog apply %s`, and then resume", e.Task, e.NotApplied, e.Execution)
	if d.paused && d.pauseReason != "" {
		reason = d.pauseReason + ". Also, " + reason // whoever resumes has to know of both
	}
	d.emit(&Paused{reason})
}

func (d *decision) taskEnded(t *task, update ExecutionUpdate, n *execution.News) *TaskEnded {
	e := &TaskEnded{ExecutionUpdate: update, Status: Failed, Verified: n.End.Verified, Unverified: n.End.Unverified, Error: n.End.Error, Unpriced: n.Unpriced && d.isCapped(t)}
	switch status := n.End.Status; status {
	case execution.StatusDone:
		e.Status, e.NotApplied = Done, n.NotApplied
	case execution.StatusCanceled:
		// If the job could not be canceled, it may still be running, so the task is interrupted and keeps its locks.
		e.Status = TaskCanceled
		if n.InDoubt && !t.dropped && !d.canceled {
			e.Status, e.Error = Interrupted, &execution.Failure{Code: execution.CodeInterrupted,
				Message: "it was canceled, but its job may be running all the same; once you know that it is not, drop the task by a revision"}
		}
	default:
		e.Error = cmp.Or(e.Error, &execution.Failure{Code: string(status), Message: n.End.Reason, Retryable: true})
		// A job that may have run is never retried, because a retry has a new idempotency key and could run it twice.
		if n.InDoubt {
			e.Status = Interrupted
		} else {
			e.Retry = e.Error.Retryable && t.tries < int(t.Retry.Attempts) && !t.dropped && !d.canceled
		}
	}
	if t.isOrchestrator() {
		e.Session = &n.Session
		e.KeepSession = d.continuesSession(e)
	}
	e.AskOrchestrator = d.needsOrchestrator(t, e)
	return e
}
