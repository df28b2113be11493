package execution

import (
	"testing"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

var guarded = []string{"a_test.go"}

// passesOnItsOwnTerms is a check that passes only with the work's changes to its guard.
func (s *scenario) passesOnItsOwnTerms() *scenario {
	s.t.Helper()
	return s.check(work.CheckResult{ExitCode: new(0), Guard: &work.GuardResult{Files: guarded, Output: texts.Output{Text: "FAIL TestTotal"}}})
}

// insists changes the guard, is told so, and leaves it.
func (s *scenario) insists() *scenario {
	s.t.Helper()
	return s.leaves("skipped").passesOnItsOwnTerms().then("gate.evaluated turn.started").leaves("skipped").passesOnItsOwnTerms()
}

func held(t *testing.T) *scenario {
	t.Helper()
	s := withFiles(t, private+checked).begins().insists()
	return s.contains(s.state.delivery.Held, "a_test.go").delivers(work.DeliveryFinished{Refusal: "it is held"})
}

func TestAChangeToTheGuardThatTheCheckDoesNotNeedIsVerified(t *testing.T) {
	gated(t, "check: make").leaves("work").check(work.CheckResult{ExitCode: new(0), Guard: &work.GuardResult{Files: guarded, Passed: true}}).verified(true)
}

func TestTheAgentIsToldOnceThatItsChangesToTheGuardDoNotCount(t *testing.T) {
	told := func() *scenario {
		return gated(t, "check: make").leaves("skipped").passesOnItsOwnTerms().told("build", "check").reads("a_test.go").reads("FAIL TestTotal")
	}
	told().leaves("mended").passes(1).verified(true)
	s := told().leaves("skipped").passesOnItsOwnTerms().unverified(UnverifiedGuardChanged).is(StatusDone, 2)
	s.expect("the files", s.state.Summary().GuardChanged, guarded).expect("it needs a person", s.state.Summary().NeedsPerson(), true)
	t.Run("unless no turn is left", func(t *testing.T) {
		withFiles(t, checked+"budget: {turns: 1}").begins().leaves("skipped").passesOnItsOwnTerms().unverified(UnverifiedGuardChanged)
	})
}

func TestChangesToTheGuardOutlastLaterSteps(t *testing.T) {
	withFiles(t, "steps: [{gate: {check: make}}, {gate: {check: lint}}]").begins().insists().leaves("more").passes(1).unverified(UnverifiedGuardChanged)
	withFiles(t, "steps: [{gate: {check: make}}, {gate: {check: make}}]").begins().insists().leaves("mended").passes(1).verified(true)
}

func TestALaterStepWithASmallerGuardDoesNotExcuseChangesToTheGuard(t *testing.T) {
	for _, steps := range []string{
		"steps: [{gate: {check: make}}, {gate: {check: make, guard: false}}]",
		"steps: [{gate: {check: make, guard: [data/**]}}, {gate: {check: make}}]",
	} {
		withFiles(t, steps).begins().insists().leaves("more").passes(1).unverified(UnverifiedGuardChanged)
	}
}

func TestHeldWorkIsAppliedOnlyOnceItIsAccepted(t *testing.T) {
	s := held(t).unverified(UnverifiedGuardChanged).
		when(Apply{}).refused(fault.WrongState, "turnlog accept e").
		when(Undo{Turn: 1, Snapshot: "skipped"}).refused(fault.WrongState, "turnlog accept e").
		by("bob", Accept{Reason: "the test was wrong"}).then("execution.accepted delivery.requested").wantsWritten("first", "skipped")
	s.expect("held", s.state.delivery.Held, "").when(Accept{}).then("").delivers(work.DeliveryFinished{Written: true}).unverified(UnverifiedGuardChanged)
	v := s.state.Summary()
	s.expect("accepted, applied, needs a person", []bool{v.Accepted, v.Applied, v.NeedsPerson()}, []bool{true, true, false})
}

func TestAcceptRefusals(t *testing.T) {
	gated(t, "check: make").when(Accept{}).refused(fault.WrongState, "it is running")
	gated(t, "check: make").leaves("work").passes(1).when(Accept{}).refused(fault.WrongState, "nothing to accept")
	gated(t, "check: make, signal: go").insists().when(Cancel{}).when(Accept{}).refused(fault.WrongState, "it is canceled")
	held(t).when(Discard{}).delivers(work.DeliveryFinished{Removed: true}).when(Accept{}).refused(fault.WrongState, "it was discarded")
	s := held(t)
	s.moment.NoSelfApproval = true
	s.by("alice", Accept{}).refused(fault.Forbidden, "no_self_approval").by("bob", Accept{}).then("execution.accepted delivery.requested")
}

func TestContinuedWorkIsHeldToTheLastGuardThatStood(t *testing.T) {
	guardOf := func(s *scenario) string {
		return s.when(Continue{By: alice, Text: texts.Output{Text: "more"}}).claims().assignment().GuardFrom
	}
	s := gated(t, "check: make").insists()
	s.expect("the guard", guardOf(s), "first").insists().unverified(UnverifiedGuardChanged).when(Accept{}).
		expect("the guard", guardOf(s), "skipped").leaves("more").passes(1).verified(true).
		expect("the guard", guardOf(s), "more")
}

func TestAReviewerCanApproveChangesToTheGuard(t *testing.T) {
	shown := func(gate string) *scenario {
		s := gated(t, gate).insists()
		return s.expect("what the reviewer is shown", s.assignment().Turn.Review.GuardChanged, guarded)
	}
	shown(reviewed).judges(work.OpinionApprove).verified(true)
	shown(reviewed).when(Waive{By: alice}).judges(work.OpinionApprove).unverified(UnverifiedGuardChanged)
	t.Run("but not later ones", func(t *testing.T) {
		withFiles(t, "steps: [{gate: {"+reviewed+"}}, {gate: {check: make}}]").begins().insists().judges(work.OpinionApprove).
			leaves("more").passesOnItsOwnTerms().unverified(UnverifiedGuardChanged)
	})
}

func TestASignoffCanApproveChangesToTheGuard(t *testing.T) {
	s := gated(t, "check: make, signoff: true").insists()
	s.contains(factOf[*ApprovalRequested](s).Message, "only with the changes to a_test.go").
		decides("e.1", ActionApprove).claims().finds(work.OpLook, "skipped").verified(true)
}

func TestQACannotApproveChangesToTheGuard(t *testing.T) {
	s := withFiles(t, "steps: [{gate: {check: make}}, {gate: {qa: true, check: lint}}]").begins().insists()
	s.judges(work.OpinionApprove).passes(1).unverified(UnverifiedGuardChanged)
}

func TestChangesToTheGuardAreMergedOnlyAfterASignoff(t *testing.T) {
	parked := func() *scenario {
		return withFiles(t, onBranch+"steps: [{name: build, gate: {check: make}}, {gate: {check: make, merge: true}, on_fail: build}]").begins().insists().
			leaves("skipped").merge(work.OpCommit, work.MergeResult{Commit: "c"}).passesOnItsOwnTerms().
			then("gate.evaluated gate.evaluated approval.requested barrier.parked")
	}
	parked().decides("e.1", ActionApprove).claims().
		merge(work.OpMerge, work.MergeResult{Merge: work.Merge{Result: "m"}, Check: &work.CheckResult{ExitCode: new(0)}}).merge(work.OpLand, work.MergeResult{}).verified(true)
	parked().decides("e.1", ActionReject).claims().told("build", "signoff").leaves("mended").passes(1).
		leaves("mended").merge(work.OpCommit, work.MergeResult{Commit: "d"}).passes(1).runs(work.OpMerge)
}

func TestATaskOfAPlanParksOnChangesToItsGuard(t *testing.T) {
	parked := func() *scenario {
		return givenUnder(t, &work.Parent{Plan: "p", Task: "t"}, checked).hasFiles().begins().insists().is(StatusWaiting, 2)
	}
	parked().decides("e.1", ActionApprove).claims().finds(work.OpLook, "skipped").verified(true)
	s := parked()
	s.moment.NoSelfApproval = true
	s.by("alice", Waive{By: alice}).refused(fault.Forbidden, "no_self_approval")
}

// changes completes a turn that leaves this snapshot, which differs from the first one in these files.
func (s *scenario) changes(snapshot string, files ...work.ChangedFile) *scenario {
	s.t.Helper()
	return s.agent(work.TurnResult{Trace: work.Trace{Look: work.Look{Snapshot: snapshot, Changes: &work.Changes{Files: files, FileCount: len(files)}}}})
}

func TestAPassHasToRepeatOnCodeThatFailedWithTheOldGuard(t *testing.T) {
	code, mended := work.ChangedFile{Path: "pkg/a.go", Added: 1}, work.ChangedFile{Path: "pkg/a.go", Added: 2}
	skip := work.ChangedFile{Path: "pkg/a_test.go", Added: 1}
	told := func(t *testing.T, gate string) *scenario {
		return gated(t, gate).changes("skipped", code, skip).passesOnItsOwnTerms().told("build", "check")
	}
	t.Run("if the test is put back", func(t *testing.T) {
		told(t, "check: make").changes("put back", code).check(work.CheckResult{ExitCode: new(0)}).runs(work.OpCheck).passes(3).verified(true)
	})
	t.Run("if the run with the old guard is lucky the next time", func(t *testing.T) {
		lucky := work.CheckResult{ExitCode: new(0), Guard: &work.GuardResult{Files: guarded, Passed: true}}
		s := told(t, "check: make").leaves("skipped").check(lucky).runs(work.OpCheck)
		s.expect("the passes needed", s.assignment().Passes, 3)
	})
	t.Run("if the test is put back only for a reviewer", func(t *testing.T) {
		told(t, reviewed).changes("other code", mended, skip).passesOnItsOwnTerms().judges(work.OpinionReject).changes("put back", mended).passes(3)
	})
	t.Run("if too many files have changed to tell", func(t *testing.T) {
		many := &work.Changes{Files: []work.ChangedFile{mended}, FileCount: work.MaxChangedFiles + 1}
		told(t, "check: make").agent(work.TurnResult{Trace: work.Trace{Look: work.Look{Snapshot: "many", Changes: many}}}).passes(3)
	})
	t.Run("but not if the code is mended", func(t *testing.T) {
		told(t, "check: make").changes("mended", mended).passes(1).verified(true)
	})
	t.Run("and a single pass that is on record stays legal", func(t *testing.T) {
		s := told(t, "check: make").changes("put back", code)
		pass := &GateEvaluated{Step: "build", Kind: GateCheck, Verdict: VerdictPassed, Snapshot: "put back", ExitCode: new(0), StepMet: true}
		s.expect("the broken rule", s.state.Permits(event.Meta{}, pass), nil)
	})
}
