package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// tasks writes a list of tasks from their ids and other keys. One that names no kind is work.
func tasks(each ...string) string {
	for i, text := range each {
		if !strings.Contains(text, "capability:") && !strings.Contains(text, "feature:") && !strings.Contains(text, "execution:") {
			text += ", " + executionTask
		}
		each[i] = "{id: " + text + "}"
	}
	return "[" + strings.Join(each, ",\n") + "]"
}

func costs(dollars float64) work.TurnResult {
	return work.TurnResult{Trace: work.Trace{Usage: pricing.Usage{CostUSD: &dollars}}}
}

func TestTheQueueGoesByPriorityAndThenID(t *testing.T) {
	given(t, "max_active: 1\ntasks: "+tasks("c", "a", "z, priority: -1", "b, priority: 2")).
		is("running: c=queued a=queued z=running b=queued").
		completes("p.z.1").then("task.ended task.admitted").is("running: c=queued a=running z=done b=queued").
		completes("p.a.1").completes("p.c.1").completes("p.b.1").is("done: c=done a=done z=done b=done")
}

func TestALockHoldsUpOnlyThoseWhoShareIt(t *testing.T) {
	w := given(t, "tasks: "+tasks("a, locks: [db]", "b, locks: [x, db]", "c")).is("running: a=running b=queued c=running")
	w.expect("why", w.task("b").Reason, "task a holds the lock db").completes("p.a.1").is("running: a=done b=running c=running")
}

func TestATaskThatRunsAloneIsNotOvertaken(t *testing.T) {
	given(t, "tasks: "+tasks("a", "b, parallelizable: false", "c")).is("running: a=running b=queued c=queued").
		completes("p.a.1").is("running: a=done b=running c=queued").
		completes("p.b.1").is("running: a=done b=done c=running")
}

func TestAFailureBlocksAtAnyRemoveUntilItIsRecovered(t *testing.T) {
	w := given(t, "tasks: "+tasks("a", "b, depends_on: [a]", "c, depends_on: [b]")).
		errs("p.a.1", work.CategoryAuth).is("failed: a=failed b=blocked c=blocked")
	w.expect("why", w.task("c").Reason, "it needs task a, which is failed").then("task.ended plan.ended").
		steers("p.a.1", execution.Recover{By: alice}).then("plan.reopened task.requeued task.admitted").
		completes("p.a.1").is("running: a=done b=running c=pending")
}

func TestARecoveredTaskWaitsForItsSlotAgain(t *testing.T) {
	w := given(t, "max_active: 1\ntasks: "+tasks("a", "b")).errs("p.a.1", work.CategoryAuth).
		steers("p.a.1", execution.Recover{By: alice}).is("running: a=queued b=running")
	w.expect("its barrier", w.view("p.a.1").Barrier.Kind, work.BarrierPlan).expect("its work", w.assignment("p.a.1") == nil, true).
		completes("p.b.1").completes("p.a.1").is("done: a=done b=done")
}

func TestRetriesAreNewExecutions(t *testing.T) {
	w := given(t, "tasks: "+tasks("a, retry: {attempts: 2}, execution: {goal: g, agent: claude, budget: {turns: 1}}", "b, retry: {attempts: 2}")).
		errs("p.a.1", work.CategoryUnknown).errs("p.b.1", work.CategoryAuth).is("running: a=running b=failed").
		errs("p.a.2", work.CategoryUnknown).is("failed: a=failed b=failed")
	w.err = w.execute("p.a.1", execution.Extend{By: alice, Turns: 1})
	w.refused(fault.WrongState, "its plan has gone on without it").
		steers("p.a.2", execution.Extend{By: alice, Turns: 1}).completes("p.a.2").is("failed: a=done b=failed")
}

func TestAnApprovalAdmitsOneTaskOfOneRevisionOnce(t *testing.T) {
	w := given(t, "max_active: 1\ntasks: "+tasks("a", "b, requires_approval: true, retry: {attempts: 2}, execution: {goal: g, agent: claude, budget: {turns: 1}}")).
		is("running: a=running b=waiting_approval").
		decides("p.p1", execution.ActionSkip).refused(fault.Invalid, "approved or rejected").
		decides("p.p1", execution.ActionApprove).is("running: a=running b=queued").then("approval.decided").
		decides("p.p1", execution.ActionApprove).then("").
		decides("p.p1", execution.ActionReject).refused(fault.WrongState, "already approved by alice").
		revises("[{id: a}, {id: b}, {id: c, depends_on: [b], " + executionTask + "}]").then("approval.withdrawn plan.revised approval.requested")
	w.expect("the first", w.plan.Approval("p.p1").Status, execution.Withdrawn).
		completes("p.a.1").is("waiting: a=done b=waiting_approval c=pending").
		decides("p.p2", execution.ActionApprove).relay().errs("p.b.1", work.CategoryUnknown).is("waiting: a=done b=waiting_approval c=pending").
		decides("p.p3", execution.ActionReject).relay().is("failed: a=done b=failed c=blocked")
}

func TestACapabilitysDefaultApprovalCannotBeTurnedOff(t *testing.T) {
	w := given(t, "tasks: "+tasks("a, capability: publish, operation: run, requires_approval: false")).is("waiting: a=waiting_approval")
	w.strict = true
	w.decides("p.p1", execution.ActionApprove).refused(fault.Forbidden, "no_self_approval").expect("executions", len(w.executions), 0)
}

func TestRevisions(t *testing.T) {
	w := given(t, "max_active: 2\ntasks: "+tasks("a", "b, locks: [l]", "c")).completes("p.a.1").is("running: a=done b=running c=running")
	w.revises(tasks("a, priority: 1", "b", "c")).refused(fault.Invalid, "task a is done").
		revises(tasks("a", "b", "c")).refused(fault.Invalid, "task b is running").
		revises("[{id: a}, {id: nobody}]").refused(fault.Invalid, "exactly one of")
	w.events = nil
	w.revises("[{id: a}, {id: b}, {id: c}]").then("")

	w.turn("p.b.1")
	w.revises(tasks("a", "c", "d, depends_on: [a], locks: [l]")).relay().is("running: a=done c=running d=queued").
		expect("the dropped task", w.view("p.b.1").Status, execution.StatusCanceled).
		agent("p.b.1", work.TurnResult{Interrupted: work.CauseCanceled}).is("running: a=done c=running d=running").
		completes("p.c.1").errs("p.d.1", work.CategoryAuth).is("failed: a=done c=done d=failed").
		revises(tasks("a", "c", "d, priority: 3", "b")).relay().completes("p.d.2").completes("p.b.2").is("done: a=done c=done d=done b=done")
}

func TestPauseAndCancelReachTheExecutions(t *testing.T) {
	w := given(t, "max_active: 1\ntasks: "+tasks("a", "b")).when(Pause{}).relay()
	w.expect("paused", w.view("p.a.1").Status, execution.StatusPaused).when(Resume{By: alice}).relay().turn("p.a.1")
	w.when(Cancel{}).relay().is("canceled: a=running b=canceled").expect("ended", w.plan.Overview().Ended, false).
		agent("p.a.1", work.TurnResult{Interrupted: work.CauseCanceled}).is("canceled: a=canceled b=canceled").
		expect("ended", w.plan.Overview().Ended, true).revises(tasks("c")).refused(fault.WrongState, "it is canceled")
}

func TestALateOrderChangesNothing(t *testing.T) {
	w := given(t, "tasks: "+tasks("a")).when(Pause{})
	late, _ := w.plan.Orders()
	w.when(Resume{By: alice}).relay().deliver(late[0])
	w.expect("status", w.view("p.a.1").Status, execution.StatusQueued)
}

func TestARevokedTokenAdmitsNothing(t *testing.T) {
	w := given(t, "tasks: "+tasks("a", "b, depends_on: [a]"))
	w.turn("p.a.1")
	w.tokens = event.Fold(w.tokens, event.Meta{Version: 1}, []event.Data{&access.TokenRevoked{Name: "alice"}})
	w.completes("p.a.1").is("paused: a=done b=queued")
}

func TestTheCapIsSharedAndWhatIsLeftOverIsPassedOn(t *testing.T) {
	const two = "execution: {goal: g, agent: claude, steps: [{name: one}, {name: two}, {name: three}]}"
	w := given(t, "budget: {cost_usd: 10}\ntasks: "+tasks("a", "b, "+two, "c, capability: export"))
	w.expect("a's share", w.turn("p.a.1").Turn.CostLeft, 3.3333).expect("b's share", w.turn("p.b.1").Turn.CostLeft, 3.3333).
		agent("p.b.1", costs(7)).expect("b's barrier", w.view("p.b.1").Barrier.Kind, work.BarrierPlan).
		agent("p.a.1", costs(1)).expect("b's new share", w.turn("p.b.1").Turn.CostLeft, 2.0).
		steers("p.c.1", execution.Cancel{}).agent("p.b.1", costs(2)).is("budget_exhausted: a=done b=running c=canceled").
		when(Extend{CostUSD: 1}).relay().expect("after extend", w.turn("p.b.1").Turn.CostLeft, 1.0).
		agent("p.b.1", costs(0.5)).expect("the cost", *w.plan.Overview().Usage.CostUSD, 10.5)
}

func TestNoShareGoesToATaskThatWouldOnlyWaitForAWorkspace(t *testing.T) {
	for _, workspace := range []string{"/w", "{repo: /r, branch: x, base: main}"} {
		there := "execution: {goal: g, agent: claude, workspace: " + workspace + ", steps: [{name: one}, {name: two}]}"
		given(t, "tasks: "+tasks("a, "+there, "b, "+there)).is("running: a=running b=running")
		w := given(t, "budget: {cost_usd: 10}\ntasks: "+tasks("a, "+there, "b, "+there)).is("running: a=running b=queued")
		w.expect("why", w.task("b").Reason, "task a has its workspace").
			agent("p.a.1", costs(6)).expect("a's new share", w.turn("p.a.1").Turn.CostLeft, 4.0).
			agent("p.a.1", costs(1)).is("running: a=done b=running")
	}

	w := given(t, "budget: {cost_usd: 10}\n"+orchestrated+"tasks: "+tasks("a, execution: {goal: g, agent: claude, workspace: /w/}", "b"))
	failure := costs(1)
	failure.Error = &work.AgentError{Category: work.CategoryAuth, Message: "no"}
	w.agent("p.b.1", failure).expect("the orchestrator runs", w.plan.Overview().Orchestrator.Running, false).
		agent("p.a.1", costs(1)).briefed("p.orchestrator.1", "Task b is failed")
}

func TestTheCapIsNeverIgnored(t *testing.T) {
	given(t, "budget: {cost_usd: 10}\ntasks: "+tasks("a", "b, depends_on: [a]")).completes("p.a.1").is("paused: a=done b=queued").
		when(Resume{By: alice}).is("running: a=done b=running")
}

func TestALossWithdrawsApprovalsAndPauses(t *testing.T) {
	given(t, "max_active: 1\ntasks: "+tasks("a", "b, requires_approval: true")).decides("p.p1", execution.ActionApprove).
		when(Void{}).is("paused: a=running b=waiting_approval").when(Resume{By: alice}).
		then("approval.decided recovery.voided approval.withdrawn plan.paused plan.resumed approval.requested")
}

func TestALargePlanIsWrittenInPartsAndTakesEffectAtTheLast(t *testing.T) {
	var each []string
	for i := range 1500 {
		each = append(each, fmt.Sprintf("t%d, requires_approval: true, execution: {agent: claude, goal: %s}", i, strings.Repeat("g", 1000)))
	}
	spec, _, err := parse("tasks: " + tasks(each...))
	w := newWorld(t)
	w.must(err)
	routed, err := spec.Route(server)
	w.must(err)
	create := Create{Spec: spec, Digest: spec.Digest(), Tasks: NewDraft(routed), Owner: alice}

	// A crash after the first part, and then the first part of another list.
	for _, draft := range []*Draft{create.Tasks, NewDraft(routed[1:])} {
		m := event.Meta{Version: w.length, Time: w.now}
		next, facts, err := Decide(w.plan, Create{Spec: spec, Tasks: draft}, Moment{Meta: m})
		w.must(err)
		w.plan = next
		w.record(m, facts)
		w.then("plan.staged").expect("it exists", w.plan.Exists(), false)
	}
	w.when(create).relay().expect("tasks", w.replayed.Overview().TasksTotal, 1500).expect("approvals", w.replayed.approvals.len(), 1500)
	w.expect("the order", w.replayed.order[0]+" "+w.replayed.order[1499], "t0 t1499").events = nil
	w.when(create).then("")
	create.Digest = "another"
	w.when(create).refused(fault.SpecMismatch, "other tasks")
}

func TestExecutionIDsNeverClash(t *testing.T) {
	long := strings.Repeat("x", 128)
	seen := map[string]bool{}
	for _, pair := range [][2]string{{"a.b", "c"}, {"a", "b.c"}, {"a", "b"}, {long, long}, {long, long[1:]}} {
		id := ExecutionID(pair[0], pair[1], 1000)
		if seen[id] || !spec.ValidName(id) {
			t.Errorf("%v gives %q", pair, id)
		}
		seen[id] = true
	}
}

func TestForgedHistoriesAreIllegal(t *testing.T) {
	w := given(t, "max_active: 2\nbudget: {cost_usd: 1}\ntasks: "+tasks("a, locks: [l]", "b, depends_on: [a]", "c, requires_approval: true", "d, locks: [l]"))
	for says, fact := range map[string]event.Data{
		"not queued":        &TaskAdmitted{Task: "b", CostUSD: 0.1},
		"lacks a dep":       &TaskAdmitted{Task: "c", CostUSD: 0.1},
		"holds the lock":    &TaskAdmitted{Task: "d", CostUSD: 0.1},
		"not admitted":      &TaskEnded{ExecutionUpdate: ExecutionUpdate{Task: "b", Execution: "p.b.1"}, Status: Done},
		"still running":     &Ended{Status: execution.StatusDone},
		"nobody approved":   &Revised{Revision: 2, Approval: "p.p1"},
		"does not allow":    &ShareRaised{Task: "a", CostUSD: 5},
		"no queued feature": &TaskAlreadyMerged{Task: "d"},
	} {
		if err := w.plan.Permits(event.Meta{}, fact); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", fact.EventType(), err, says)
		}
	}
}

func TestTasksThatWaitForOneLockAreLookedAtOnce(t *testing.T) {
	var each []string
	for i := range 200 {
		each = append(each, fmt.Sprintf("t%03d, locks: [db]", i))
	}
	w := given(t, "tasks: "+tasks(append(each, "u, locks: [db], capability: export")...))
	w.expect("the tasks that a move looks at", w.plan.queue.len(), 2).expect("the depth", w.plan.Overview().QueueDepth, 200).
		completes("p.t000.1").expect("the next", w.plan.Admitted(2), []string{"p.t001.1"})
}

func TestCappedTasksTakeTurnsInAWorkspaceWhateverPathLeadsThere(t *testing.T) {
	given(t, "budget: {cost_usd: 10}\ntasks: "+tasks("a, execution: {goal: g, agent: claude, workspace: /real}", "b, execution: {goal: g, agent: claude, workspace: /link}")).
		is("running: a=running b=queued")
}

func TestThePauseNamesEveryResultThatHasToBeApplied(t *testing.T) {
	w := given(t, "tasks: "+tasks("a", "b", "c, depends_on: [a, b]"))
	for _, task := range []string{"a", "b"} {
		w.hear(&execution.News{
			Execution: ExecutionID("p", task, 1), Parent: &work.Parent{Plan: "p", Task: task, Attempt: 1}, Version: 100,
			End: &execution.Ended{Status: execution.StatusDone}, NotApplied: "list has a conflict",
		})
	}
	v := w.plan.Summary()
	w.expect("the status", v.Status, execution.StatusPaused)
	for _, advice := range []string{"`turnlog apply p.a.1`", "`turnlog apply p.b.1`"} {
		w.expect(v.Reason+" has "+advice, strings.Contains(v.Reason, advice), true)
	}
}
