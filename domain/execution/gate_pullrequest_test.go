package execution

import (
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/domain/pullrequest"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

var (
	shopRequest = &PullRequestOpened{Ref: pullrequest.Ref{Forge: forge.GitHub, Repo: "acme/shop", Number: 7}, URL: "https://forge/7"}
	thisNode    = Writer{Node: "a", Instance: "1"}
)

// proposes returns a scenario in the first turn of a step whose gate has a pull request, and these other keys.
func proposes(t *testing.T, gate string, spec ...string) *scenario {
	t.Helper()
	yaml := private + "steps: [{name: build, gate: {pull_request: {base: main}, " + gate + "}}]"
	for _, line := range spec {
		yaml += "\n" + line
	}
	return withFiles(t, yaml).begins()
}

func (s *scenario) push(result work.PushResult) *scenario {
	s.t.Helper()
	return s.reports(work.OpPush, func(r *work.Report) { r.Push = &result })
}

func (s *scenario) pushes(digit string) *scenario {
	s.t.Helper()
	return s.push(work.PushResult{Pushed: &work.Pushed{Host: "forge", Repo: "Acme/Shop", Branch: "turnlog/e", Base: "main", Commit: commit(digit).SHA}})
}

// writes claims the write that is due, and finishes it with this result. It asserts how many replies that write has.
func (s *scenario) writes(replies int, result FinishWrite) *scenario {
	s.t.Helper()
	w := s.when(StartWrite{thisNode}).then("pull_request.write_started").state.Write(thisNode)
	result.Serial = w.Serial
	for _, r := range w.Replies {
		result.Replies = append(result.Replies, r.Key)
	}
	return s.expect("replies", len(w.Replies), replies).when(result)
}

func (s *scenario) opens() *scenario {
	s.t.Helper()
	return s.writes(0, FinishWrite{Opened: shopRequest})
}

func (s *scenario) endsOnBranch() *scenario {
	s.t.Helper()
	return s.reports(work.OpDeliver, func(r *work.Report) { r.Delivery = &work.DeliveryFinished{Branch: "turnlog/e"} })
}

func TestAPullRequestOpensOnTheSnapshotThatPassedTheCheck(t *testing.T) {
	s := proposes(t, "check: make").leaves("broken").checkExits(1).leaves("work").passes(1).then("gate.evaluated gate.started")
	s.expect("the order", []any{s.assignment().Snapshot, *s.assignment().Push}, []any{"work", work.PushOrder{Base: "main"}}).
		pushes("a").then("branch.pushed barrier.parked").is(StatusWaiting, 2).
		opens().then("pull_request.opened pull_request.write_finished barrier.resumed gate.evaluated delivery.requested").
		endsOnBranch().verified(true).
		expect("the view", *s.state.Summary().PullRequest, PullRequestSummary{URL: "https://forge/7", Number: 7, State: forge.Open, Writing: true}).
		writes(0, FinishWrite{}).then("pull_request.write_finished").
		expect("the need", s.state.Need(), work.Need{Awaits: []string{shopRequest.Stream(), commit("a").Stream()}}).
		ticks(time.Hour).then("").when(StartWrite{thisNode}).then("")
}

func TestAPullRequestIsNoEvidence(t *testing.T) {
	proposes(t, "").leaves("work").pushes("a").opens().endsOnBranch().unverified(UnverifiedNoGate)
}

func TestNothingIsPushedAfterATurnThatDidNotComplete(t *testing.T) {
	proposes(t, "check: make").agent(work.TurnResult{Interrupted: work.CauseShutdown, Trace: work.Trace{Look: work.Look{Snapshot: "half"}}}).
		passes(1).runs(work.OpTurn)
}

func TestWorkThatChangesNothingOpensNoRequestAndIsNotVerified(t *testing.T) {
	s := proposes(t, "ci: {checks: [test]}").leaves("first").push(work.PushResult{Empty: true}).endsOnBranch().unverified(UnverifiedUnchanged).idle()
	s.expect("the request", s.state.Summary().PullRequest == nil, true)
}

func TestCIHasToBeGreenOnThePushedCommit(t *testing.T) {
	s := proposes(t, "ci: {checks: [test]}").leaves("work").pushes("a").opens()
	s.expect("it waits for", s.state.barrier.Commit, commit("a")).
		says(commit("a"), ci.Failure, "test").claims().told("build", "ci").leaves("mended").
		expect("the runner knows of the request", s.assignment().Push.IsOpen, true).
		pushes("b").then("branch.pushed gate.evaluated gate.evaluated barrier.parked").
		says(commit("b"), ci.Success, "test").claims().finds(work.OpLook, "mended").endsOnBranch().verified(true)
}

func TestAPushThatMeetsNewCommitsStartsTheGateOver(t *testing.T) {
	for gate, next := range map[string]work.Operation{"check: make": work.OpCheck, "": work.OpPush} {
		s := proposes(t, gate).leaves("work")
		if gate != "" {
			s.passes(1)
		}
		s.reports(work.OpPush, func(r *work.Report) {
			r.Found, r.Push = &work.Look{Snapshot: "merged"}, &work.PushResult{Changed: true}
		}).
			runs(next).expect("the snapshot", s.assignment().Snapshot, "merged")
	}
	proposes(t, "").leaves("work").push(work.PushResult{Objection: "list has a conflict"}).told("build", "pull_request").reads("list has a conflict")
}

func TestAnOutageIsRetriedWithoutTurnsUntilTheGatesTimeout(t *testing.T) {
	down := work.PushResult{Trouble: "no route"}
	s := proposes(t, "timeout: 3s").leaves("work").push(down).then("branch.push_failed barrier.parked").
		ticks(time.Second).claims().push(down).ticks(time.Second).then("").ticks(time.Hour).claims().push(down).failedWith(CodePullRequest).
		when(Recover{By: alice}).claims().push(down).ticks(time.Second).claims().pushes("a")

	limit := s.moment.Now.Add(time.Minute)
	s.writes(0, FinishWrite{Problem: "rate limit", NotBefore: limit}).then("pull_request.write_failed").
		expect("the retry", s.state.Need().Due, limit).expect("the view", s.state.Summary().PullRequestProblem, "rate limit").
		when(StartWrite{thisNode}).then("").after(time.Hour).writes(0, FinishWrite{Problem: "502"}).failedWith(CodePullRequest).idle().is(StatusFailed, 1)
}

func TestTheTimeInWhichTheServiceIsOffDoesNotEndTheRetries(t *testing.T) {
	const off = 100 * time.Hour
	down := work.PushResult{Trouble: "no route"}
	isOpen(t).comments("x").ticks(quietPeriod).claims().leaves("renamed").passes(1).
		push(down).ticks(off).claims().push(down).then("branch.push_failed barrier.parked").ticks(off).claims().pushes("b").endsOnBranch().
		writes(1, FinishWrite{Problem: "502"}).after(off).writes(1, FinishWrite{Problem: "502"}).
		after(time.Minute).writes(1, FinishWrite{}).then("pull_request.write_finished")
}

func TestARefusalFailsAndRecoverGoesOn(t *testing.T) {
	s := proposes(t, "").leaves("work").push(work.PushResult{Fault: "denied"}).failedWith(CodePullRequest).
		when(Recover{By: alice}).claims().pushes("a").writes(0, FinishWrite{Problem: "no right", Refused: true}).failedWith(CodePullRequest).idle()
	s.contains(s.state.Summary().Error.Message, "no right").
		when(Recover{By: alice}).claims().pushes("a").opens().endsOnBranch().is(StatusDone, 1).
		expect("the problem", s.state.Summary().PullRequestProblem, "")
}

func TestOneNodeAtATimeWrites(t *testing.T) {
	other, restarted := Writer{Node: "b", Instance: "1"}, Writer{Node: "a", Instance: "2"}
	s := proposes(t, "").leaves("work").pushes("a").when(StartWrite{thisNode})
	first := s.state.Write(thisNode).Serial
	s.when(StartWrite{other}).then("").when(StartWrite{thisNode}).then("").
		when(StartWrite{restarted}).then("pull_request.write_started").
		after(WriteTimeout).when(StartWrite{other}).then("").
		after(writeClaim).when(StartWrite{other}).then("pull_request.write_started").
		when(FinishWrite{Serial: first, Problem: "late", Refused: true}).then("")
}

func TestAPersonAsksForARequestAfterTheWorkIsDone(t *testing.T) {
	propose := Propose{By: bob, PullRequest: spec.PullRequest{Draft: true}, Server: spec.Server{HasForge: true}}
	done := func(files string) *scenario {
		s := withFiles(t, private+"steps: [{gate: {check: make}}]").begins().when(propose).refused(fault.WrongState, "it is running").leaves(files)
		return s.passes(s.assignment().Passes).endsOnBranch()
	}
	done("work").when(propose).then("pull_request.added").when(propose).then("").
		claims().pushes("a").opens().endsOnBranch().verified(true).is(StatusDone, 1).when(propose).then("")
	done("first").when(propose).refused(fault.WrongState, "changed nothing")
	done("work").when(Propose{By: bob}).refused(fault.Invalid, "no token for GitHub or GitLab")

	t.Run("and its failure leaves the work done", func(*testing.T) {
		s := done("work").when(propose).claims().push(work.PushResult{Fault: "uncommitted work"}).
			then("setup.failed pull_request.withdrawn delivery.requested lease.released").endsOnBranch().verified(true).idle()
		s.expect("the problem", s.state.Summary().PullRequestProblem, "uncommitted work").
			when(propose).claims().pushes("a").writes(0, FinishWrite{Problem: "no right", Refused: true}).endsOnBranch().verified(true).idle().
			when(propose).claims().pushes("a").opens().endsOnBranch().verified(true).expect("steps", s.state.Summary().Steps, 2)
	})
}

func TestPermitsRefusesARequestThatSkipsItsEvidence(t *testing.T) {
	checking := proposes(t, "check: make").leaves("work")
	pushing := proposes(t, "check: make").leaves("work").passes(1)
	opening := proposes(t, "check: make").leaves("work").passes(1).pushes("a")
	passed := &GateEvaluated{Step: "build", Kind: GatePullRequest, Verdict: VerdictPassed, Snapshot: "work", Commit: commit("a")}
	for name, c := range map[string]struct {
		s *scenario
		e event.Data
	}{
		"a push before the check":   {checking, &BranchPushed{Snapshot: "work"}},
		"a push of other files":     {pushing, &BranchPushed{Snapshot: "first"}},
		"a pass with no request":    {opening, passed},
		"a request with no write":   {opening, shopRequest},
		"feedback with no request":  {opening, &FeedbackTaken{Step: "build"}},
		"a failure that is dropped": {opening, &PullRequestWithdrawn{}},
	} {
		if c.s.state.Permits(event.Meta{}, c.e) == nil {
			t.Errorf("%s is permitted", name)
		}
	}
}
