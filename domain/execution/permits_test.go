package execution

import (
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/work"
)

// That no fact of Decide is refused is checked by scenario.when, in every test.
func TestAForgedFactBreaksARule(t *testing.T) {
	allow := func(id, binding, approval, approver string) *ToolCalled {
		return &ToolCalled{ToolCall: work.ToolCall{CallID: id}, Binding: binding, Status: CallAllowed, ApprovalID: approval, Approver: approver}
	}
	passed := func(kind string) *GateEvaluated {
		return &GateEvaluated{Step: "main", Kind: kind, Verdict: VerdictPassed}
	}
	atGate := func(gate string) *scenario { return running(t, "steps: [{name: main, gate: {"+gate+"}}]").completes() }
	atSecondStep := func() *scenario { return running(t, "steps: [{name: a}, {name: b}]").when(Pause{}).completes() }
	holding := func() *scenario { return running(t, ownAgent).holds("c1", "x") }
	approved := func() *scenario { return holding().decides("e.1", ActionApprove) }
	for _, c := range []struct {
		says  string
		state *scenario
		fact  event.Data
	}{
		{"starts with", &scenario{}, &Paused{}},
		{"no steps", &scenario{}, &Created{}},
		{"budget of 1 turn is spent", running(t, "budget: {turns: 1}").errs(work.CategoryUnknown, "x"), &TurnStarted{Iteration: 2, Step: "main"}},
		{"out of order", given(t, ""), &TurnStarted{Step: "main"}},
		{"out of order", given(t, ""), &TurnContinued{Step: "main"}},
		{"no runner holds", given(t, ""), &TurnStarted{Iteration: 1, Step: "main"}},
		{"is paused", given(t, "").when(Pause{}), &TurnStarted{Iteration: 1, Step: "main"}},
		{"no turn is running", given(t, ""), &TurnFinished{}},
		{"no turn is running", given(t, ""), allow("c1", "x", "", "")},
		{"with no approval", holding(), allow("c1", "x", "", "")},
		{"with no approval", holding(), allow("c2", "x", "", "")},
		{"gave no grant", holding(), allow("c2", "y", "", "bob")},
		{"never requested", holding(), allow("c1", "x", "e.2", "bob")},
		{"is pending", holding(), allow("c1", "x", "e.1", "bob")},
		{"is rejected", holding().decides("e.1", ActionReject), allow("c1", "x", "e.1", "bob")},
		{"for another call", approved(), allow("c2", "y", "e.1", "bob")},
		{"somebody else", approved(), allow("c1", "x", "e.1", "alice")},
		{"has lapsed", approved().after(1000 * time.Hour), allow("c1", "x", "e.1", "bob")},
		{"has been used", approved().holds("c1", "x"), allow("c2", "x", "e.1", "bob")},
		{"never allowed", holding(), &ToolFinished{CallID: "c1", Status: CallCompleted}},
		{"not pending", approved(), &ApprovalDecided{ID: "e.1", Action: ActionReject}},
		{"had expired", holding().after(1000 * time.Hour), &ApprovalDecided{ID: "e.1", Action: ActionApprove}},
		{"has its id", holding(), &ApprovalRequested{ID: "e.1"}},
		{"no check ran", atGate("check: x"), passed(GateCheck)},
		{"needs next", atGate("check: x, signal: go"), passed(GateSignal)},
		{"could vouch", atGate("ci: {checks: [test]}").pins(work.Pin{Commit: commit("a")}), passed(GateCI)},
		{"has not come", atGate("signal: go"), passed(GateSignal)},
		{"nobody signed off", atGate("signoff: true"), passed(GateSignoff)},
		{"nobody waived", atGate("signoff: true"), &GateEvaluated{Step: "main", Verdict: VerdictWaived}},
		{"has a gate or a wait left", running(t, "steps: [{gate: {check: x}}]"), &TurnFinished{StepMet: true}},
		{"has a gate or a wait left", running(t, ""), &TurnFinished{StepMet: true, Barrier: &work.Barrier{Kind: work.BarrierSignal}}},
		{"has not passed", atGate("signal: go"), &GateEvaluated{Step: "main", Kind: GateSignal, Verdict: VerdictPending, StepMet: true}},
		{"has not passed", atGate("check: x"), &GateEvaluated{Step: "main", Kind: GateCheck, Verdict: VerdictFailed, Next: "main", StepMet: true}},
		{"needs more evidence", atGate("check: x, signoff: true"), &GateEvaluated{Step: "main", Kind: GateCheck, Verdict: VerdictPassed, ExitCode: new(0), StepMet: true}},
		{"or an earlier one", running(t, "steps: [{name: a, gate: {check: x}}, {name: b}]").completes(), &GateEvaluated{Step: "a", Verdict: VerdictFailed, Next: "b"}},
		{"or an earlier one", atGate("check: x"), &GateEvaluated{Step: "main", Verdict: VerdictFailed}},
		{"accepted late", running(t, "").errs(work.CategoryAuth, "x"), &work.JobFinished{Status: work.JobSucceeded, AcceptedLate: true}},
		{"no work was lost", atSecondStep(), &TakenOver{Epoch: 2, RestartAt: "b"}},
		{"keeps evidence", atSecondStep(), &TakenOver{Epoch: 2, LeftBehind: "/w"}},
		{"keeps evidence", atSecondStep(), &TakenOver{Epoch: 2, LeftBehind: "/w", RestartAt: "b"}},
		{"not done", atGate("signal: go"), &Ended{Status: StatusDone}},
		{"not verified: no_gate", running(t, "").when(Pause{}).completes(), &Ended{Status: StatusDone, Verified: true}},
		{"can be reopened", running(t, "").completes(), &Reopened{}},
		{"no such kind of barrier", running(t, ""), &BarrierParked{Barrier: work.Barrier{Kind: "guess"}}},
		{"before the first turn", atGate("check: x"), &BaselineChecked{}},
		{"no check is running", running(t, ""), &WorkspaceChanged{ByCheck: true}},
		{"already has its first snapshot", gated(t, "check: x"), &WorkspacePrepared{}},
		{"as often as it had to", gated(t, "check: x").leaves("first"), &GateEvaluated{Step: "build", Kind: GateCheck, Verdict: VerdictPassed, Snapshot: "first", ExitCode: new(0), Runs: 2}},
		{"not about the last snapshot", gated(t, "check: x").leaves("work"), &GateEvaluated{Step: "build", Kind: GateCheck, Verdict: VerdictPassed, Snapshot: "first", ExitCode: new(0)}},
		{"no reviewer has approved", atGate("review: {agent: codex}"), passed(GateReview)},
		{"QA has not approved", running(t, "steps: [{name: main, gate: {qa: true, check: x}}]"), passed(GateQA)},
		{"when a review is due", given(t, ""), &TurnStarted{Iteration: 1, Step: "main", Review: true}},
		{"changed under the reviewer", inReview(t, ""), &TurnFinished{Opinion: work.OpinionApprove, Trace: work.Trace{Look: work.Look{Snapshot: "edited"}}}},
		{"no changes to the guard wait", running(t, "").completes(), &Accepted{}},
		{"nobody has accepted", held(t), &work.DeliveryRequested{Action: work.ActionFinish, To: "skipped"}},
		{"nobody has accepted", held(t), &Continued{Step: "build", GuardFrom: "skipped"}},
		{"lease is held", running(t, ""), &LeaseAcquired{Epoch: 2}},
		{"never verified", attached(t, story("execution.started")...), &Ended{Status: StatusDone, Verified: true}},
	} {
		if err := c.state.state.Permits(event.Meta{Time: c.state.moment.Now}, c.fact); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", c.fact.EventType(), err, c.says)
		}
	}
}

func TestARefusedCallDoesNotGiveBackAUsedApproval(t *testing.T) {
	ask := func(id string) CallTool {
		return CallTool{JudgedCall{Serial: NoLaunch, ToolCall: work.ToolCall{CallID: id}, Binding: "x", Ruling: policy.Ruling{Effect: policy.Ask}}, true}
	}
	attached(t, story("execution.started")...).when(ask("c1")).when(ask("c2")).decides("e.1", ActionApprove).
		when(ask("c1")).hears("c1", work.DecisionAllow).
		when(ask("c2")).hears("c2", work.DecisionDeny).
		when(ask("c3")).hears("c3", work.DecisionPending)
}
