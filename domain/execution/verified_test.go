package execution

import (
	"fmt"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

func green(t *testing.T, gate string) *scenario {
	t.Helper()
	return withFiles(t, "steps: [{name: build, gate: {"+gate+"}}]").claims().baselineExits(0)
}

func TestWorkThatChangesNothingUnderAGreenCheckIsNotVerified(t *testing.T) {
	green(t, "check: make").leaves("first").passes(1).unverified(UnverifiedUnchanged)
	gated(t, "check: make, baseline: false").leaves("first").passes(1).unverified(UnverifiedUnchanged)
	t.Run("also after a change that is taken back", func(t *testing.T) {
		green(t, "check: make").leaves("broken").checkExits(1).leaves("first").passes(1).unverified(UnverifiedUnchanged)
	})
	t.Run("also if the check fails once by chance", func(t *testing.T) {
		green(t, "check: make").leaves("first").checkExits(1).leaves("first").passes(3).unverified(UnverifiedUnchanged)
	})
	t.Run("also if a reviewer approves", func(t *testing.T) {
		green(t, reviewed).leaves("first").passes(1).judges(work.OpinionApprove).unverified(UnverifiedUnchanged)
	})
	t.Run("what the check or a person wrote is not its work", func(t *testing.T) {
		green(t, "check: make").reports(work.OpTurn, func(r *work.Report) {
			r.Found, r.Turn = &work.Look{Snapshot: "litter"}, &work.TurnResult{Trace: work.Trace{Look: work.Look{Snapshot: "litter"}}}
		}).finds(work.OpCheck, "theirs").unverified(UnverifiedUnchanged)
	})
}

func TestWorkWithNoChangeThatIsVerified(t *testing.T) {
	t.Run("a red check has turned green for good", func(t *testing.T) {
		gated(t, "check: make").leaves("first").passes(3).verified(true)
	})
	t.Run("other evidence vouches for work outside the files", func(t *testing.T) {
		green(t, "check: make, signal: go").when(Signal{Name: "go"}).leaves("first").passes(1).verified(true)
	})
	t.Run("no agent was to change anything", func(t *testing.T) {
		withFiles(t, "steps: [{agent: none, gate: {"+reviewed+"}}]").claims().passes(1).judges(work.OpinionApprove).verified(true)
	})
	t.Run("there are no files", func(t *testing.T) {
		given(t, checked).claims().baselineExits(0).completes().passes(1).verified(true)
	})
}

func TestWhyWorkIsNotVerified(t *testing.T) {
	withFiles(t, "").begins().leaves("work").unverified(UnverifiedNoGate)
	gated(t, "signal: go").leaves("work").when(Waive{By: alice}).unverified(UnverifiedWaived)
}

func TestOlderWorkKeepsItsRules(t *testing.T) {
	older := func(gate string) *scenario { return withFiles(t, "steps: [{gate: {"+gate+"}}]").fromBefore().begins() }
	s := older("check: make")
	for range 2 * maxStalledTurns {
		s.leaves("first").checkExits(1).runs(work.OpTurn)
	}
	s.leaves("first").passes(1).verified(true)
	older("check: make, signal: go").leaves("work").passes(1).when(Signal{Name: "go"}).verified(true)
}

func TestAPassWhereTheCheckHasFailedHasToRepeat(t *testing.T) {
	failed := func(t *testing.T) *scenario { return gated(t, "check: make").leaves("a").checkExits(1) }
	failed(t).leaves("a").passes(3).verified(true)
	failed(t).leaves("b").passes(1).verified(true)
	failed(t).leaves("b").checkExits(1).leaves("a").passes(3).verified(true)
	failed(t).leaves("a").check(work.CheckResult{ExitCode: new(1), Runs: 2}).then("gate.evaluated turn.started").reads("is flaky")
	t.Run("though the failed run wrote a file", func(t *testing.T) {
		failed(t).reports(work.OpTurn, func(r *work.Report) {
			r.Found, r.Turn = &work.Look{Snapshot: "a+log"}, &work.TurnResult{Trace: work.Trace{Look: work.Look{Snapshot: "a+log"}}}
		}).passes(3)
	})
	t.Run("though that shows only when it starts", func(t *testing.T) {
		failed(t).leaves("b").finds(work.OpCheck, "a").then("workspace.changed lease.released lease.acquired gate.started").passes(3).verified(true)
	})
	t.Run("though that shows only in what it has built", func(t *testing.T) {
		built := &work.Look{Snapshot: "built"}
		withFiles(t, "outputs: [dist/]\n"+checked).begins().leaves("a").check(work.CheckResult{ExitCode: new(1), Built: built}).
			leaves("b").check(work.CheckResult{ExitCode: new(0), Built: built}).passes(3).verified(true)
	})
	t.Run("though a restart of the gate took the place of its verdict", func(t *testing.T) {
		withFiles(t, "steps: [{gate: {check: make}}, {agent: none, gate: {check: lint}}]").begins().leaves("a").passes(1).
			reports(work.OpCheck, func(r *work.Report) {
				r.Found, r.Check = &work.Look{Snapshot: "edited"}, &work.CheckResult{ExitCode: new(1)}
			}).
			then("workspace.changed gate.started").passes(1).passes(3).verified(true)
	})
	t.Run("though it failed on the merge", func(t *testing.T) {
		withFiles(t, onBranch+"steps: [{gate: {check: make, merge: true}}]").begins().leaves("a").
			merge(work.OpCommit, work.MergeResult{Commit: "c"}).passes(1).merge(work.OpMerge, work.MergeResult{Check: &work.CheckResult{ExitCode: new(1)}}).
			leaves("a").merge(work.OpCommit, work.MergeResult{Commit: "c"}).passes(3)
	})
	t.Run("but not where another check has", func(t *testing.T) {
		withFiles(t, "steps: [{gate: {check: make}}, {agent: none, gate: {check: lint}}]").begins().leaves("first").passes(3).passes(1).verified(true)
	})
}

func TestRepeat(t *testing.T) {
	gated(t, "check: make, repeat: 5").leaves("work").check(work.CheckResult{ExitCode: new(0), Runs: 4}).runs(work.OpCheck).passes(5).verified(true)
	gated(t, "check: make, repeat: 5").leaves("first").passes(5)
	gated(t, "check: make, repeat: 2").leaves("first").passes(3)
}

func TestEditsWhileAGateWaitsStartItOver(t *testing.T) {
	const restarted = "workspace.changed gate.started"
	t.Run("for a signal, which still counts", func(t *testing.T) {
		gated(t, "check: make, signal: go, signoff: true").leaves("work").passes(1).when(Signal{Name: "go"}).claims().finds(work.OpLook, "work").
			decides("e.1", ActionApprove).claims().finds(work.OpLook, "edited").then(restarted).passes(1).
			decides("e.2", ActionApprove).claims().finds(work.OpLook, "edited").verified(true)
	})
	t.Run("from the step whose evidence is oldest", func(t *testing.T) {
		withFiles(t, "steps: [{name: build, gate: {check: make}}, {agent: none, gate: {signal: go}}]").begins().leaves("work").passes(1).
			when(Signal{Name: "go"}).claims().finds(work.OpLook, "edited").then(restarted).checkExits(1).told("build", "check")
	})
	t.Run("also if a crash follows", func(t *testing.T) {
		withFiles(t, "steps: [{name: build, gate: {check: make}}, {agent: none, gate: {check: lint}}]").begins().leaves("work").passes(1).
			restarts().reports(work.OpSweep, func(r *work.Report) { r.Found, r.Sweep = &work.Look{Snapshot: "edited"}, &work.Sweep{} }).
			then("workspace.changed recovery.reclaimed lease.released").claims().passes(1).passes(1).verified(true).is(StatusDone, 1)
	})
	t.Run("but not for ever", func(t *testing.T) {
		s := gated(t, "check: make, signal: go, signoff: true").when(Signal{Name: "go"}).leaves("work")
		for i := range maxRestarts {
			s.passes(1).decides(fmt.Sprint("e.", i+1), ActionApprove).claims().finds(work.OpLook, fmt.Sprint("edit", i))
		}
		s.failedWith(CodeSetup).contains(s.state.Summary().Error.Message, "has changed 10 times").when(Recover{By: alice}).claims().runs(work.OpCheck)
	})
	t.Run("unless the result is the snapshot that was signed off", func(t *testing.T) {
		withFiles(t, private+"steps: [{gate: {signoff: true}}]").begins().leaves("work").decides("e.1", ActionApprove).wantsWritten("first", "work")
	})
}

func TestAnEditInAPauseAfterTheLastVerdictStartsTheGateOver(t *testing.T) {
	resumed := func() *scenario {
		return gated(t, "check: make").leaves("work").when(Pause{}).passes(1).when(Resume{By: alice}).claims()
	}
	resumed().finds(work.OpLook, "work").verified(true)
	busy := gated(t, "check: make").leaves("work").when(Pause{}).passes(1).when(Resume{By: alice})
	busy.ready.Obstacle = &work.Barrier{Kind: work.BarrierWorkspace}
	busy.claims().then("barrier.parked").ticks(time.Second).then("").ready.Obstacle = nil
	busy.sees(true).claims().finds(work.OpLook, "work").verified(true)
	resumed().finds(work.OpLook, "edited").then("workspace.changed gate.started").checkExits(1).told("build", "check")
	resumed().reports(work.OpLook, func(r *work.Report) { r.Check = &work.CheckResult{Objection: "the disk is full"} }).failedWith(CodeSetup)
}

func TestALookThatFailsPassesNothing(t *testing.T) {
	looks := func(result work.CheckResult) *scenario {
		return gated(t, "signoff: true").leaves("work").after(time.Hour).decides("e.1", ActionApprove).claims().
			reports(work.OpLook, func(r *work.Report) { r.Check, r.Ready = &result, nil })
	}
	looks(work.CheckResult{Interrupted: true}).then("lease.released").claims().runs(work.OpLook)
	looks(work.CheckResult{Objection: "the disk is full"}).failedWith(CodeSetup)
}

func TestEvidenceAboutACheckoutThatWasLeftBehindIsGatheredAgain(t *testing.T) {
	s := withFiles(t, "workspace: {repo: 'h:r'}\nsteps: [{name: a, agent: none, gate: {check: make}}, {agent: none, gate: {signal: go}}]").claims().passes(1)
	s.expect("where it starts over", factOf[*TakenOver](s.when(Takeover{})).RestartAt, "a")
}

func TestACheckThatPassedBeforeDoesNotVerifyAnUnfinishedTurn(t *testing.T) {
	half := work.Trace{Look: work.Look{Snapshot: "half"}}
	interrupted := work.TurnResult{Interrupted: work.CauseShutdown, Trace: half}
	failed := work.TurnResult{Error: &work.AgentError{Category: work.CategoryNetwork}, Trace: half}

	green(t, "check: make").agent(interrupted).then("turn.interrupted turn.started").leaves("whole").passes(1).verified(true)
	green(t, "check: make").agent(failed).ticks(firstBackoff).claims().runs(work.OpTurn)
	green(t, "check: make").leaves("work").passes(1).verified(true).
		when(Continue{By: bob, Text: texts.Output{Text: "more"}}).claims().agent(interrupted).runs(work.OpTurn)

	// A check that failed before the turn does show that the work is done.
	withFiles(t, checked).claims().baselineExits(1).agent(interrupted).passes(1).verified(true)
}

func TestACheckThatPassedBeforeDoesNotVerifyATurnThatEndedWithAWait(t *testing.T) {
	wakes := func(s *scenario) *scenario {
		wait := &work.Barrier{Kind: work.BarrierSignal, Name: "news"}
		return s.agent(work.TurnResult{Wait: wait, Trace: work.Trace{Look: work.Look{Snapshot: "half"}}}).when(Signal{Name: "news"}).claims()
	}
	wakes(green(t, "check: make")).runs(work.OpTurn).leaves("whole").passes(1).verified(true)
	wakes(gated(t, "check: make").leaves("work").passes(1).when(Continue{By: bob, Text: texts.Output{Text: "more"}}).claims()).runs(work.OpTurn)
	wakes(inSecondStep(t, "make")).runs(work.OpTurn)

	wakes(gated(t, "check: make")).passes(1).verified(true)
	wakes(inSecondStep(t, "make docs")).passes(1).verified(true)
}

// inSecondStep returns a scenario in the first turn of a step with this check. The step before it has passed `make`.
func inSecondStep(t *testing.T, check string) *scenario {
	t.Helper()
	return withFiles(t, "steps: [{gate: {check: make}}, {gate: {check: "+check+"}}]").begins().leaves("work").passes(1)
}

func TestOnlyACheckThatHasFailedVerifiesAnInterruptedTurn(t *testing.T) {
	interrupted := work.TurnResult{Interrupted: work.CauseShutdown, Trace: work.Trace{Look: work.Look{Snapshot: "half"}}}
	gated(t, "check: make, baseline: false").agent(interrupted).runs(work.OpTurn)
	inSecondStep(t, "make").agent(interrupted).runs(work.OpTurn)
	inSecondStep(t, "make lint").agent(interrupted).runs(work.OpTurn).leaves("broken").checkExits(1).agent(interrupted).passes(1).verified(true)
}

func TestCIThatWasGreenBeforeDoesNotVerifyAnInterruptedTurn(t *testing.T) {
	s := gated(t, "ci: {checks: [test]}").leaves("work").says(commit("a"), ci.Success, "test")
	s.reports(work.OpPin, func(r *work.Report) { r.Pin = &work.PinResult{Pin: work.Pin{Commit: commit("a")}} })
	if s.state.runs(work.OpLook) {
		s.finds(work.OpLook, "work")
	}
	s.verified(true).when(Continue{By: bob, Text: texts.Output{Text: "more"}}).claims().
		agent(work.TurnResult{Interrupted: work.CauseShutdown}).runs(work.OpTurn)
}
