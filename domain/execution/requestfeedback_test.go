package execution

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/domain/pullrequest"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// isOpen returns a scenario that is done and verified, with an open request at the commit a.
func isOpen(t *testing.T, spec ...string) *scenario {
	t.Helper()
	return proposes(t, "check: make", spec...).leaves("work").passes(1).pushes("a").opens().endsOnBranch().writes(0, FinishWrite{})
}

// comments records a comment in each of these threads, and ticks as the agenda would.
func (s *scenario) comments(threads ...string) *scenario {
	s.t.Helper()
	for _, thread := range threads {
		id := fmt.Sprint(len(s.request.Comments))
		s.request.Comments = append(s.request.Comments, pullrequest.Comment{ID: id, Thread: thread, Author: "dana", Text: "comment " + id})
	}
	return s.when(Tick{})
}

func (s *scenario) becomes(state forge.State, head string) *scenario {
	s.t.Helper()
	s.request.Status = pullrequest.Status{State: state, Head: commit(head).SHA}
	return s.when(Tick{})
}

// answers completes a turn with these files, passes the check, and pushes.
func (s *scenario) answers(files, digit string) *scenario {
	s.t.Helper()
	return s.agent(work.TurnResult{Trace: work.Trace{Summary: "as asked", Look: work.Look{Snapshot: files}}}).passes(1).pushes(digit)
}

func TestCommentsThatComeTogetherAreOneTurnAndEachThreadGetsOneReply(t *testing.T) {
	s := isOpen(t).comments("x").then("pull_request.seen").after(quietPeriod-1).comments("x", "", "").ticks(quietPeriod-1).then("").
		ticks(1).then("pull_request.feedback_taken").claims().told("build", "comments").reads("> comment 0").reads("> comment 3").
		answers("renamed", "b")
	reply := Reply{Thread: "x", Key: "e/0", Commit: commit("b").SHA, Said: "as asked"}
	s.expect("the first reply", s.state.replies[0], reply).writes(2, FinishWrite{}).endsOnBranch().verified(true).is(StatusDone, 2).
		writes(0, FinishWrite{}).ticks(time.Hour).then("")
}

func TestACommentDuringATurnIsAnsweredAfterIt(t *testing.T) {
	isOpen(t).comments("x").ticks(quietPeriod).claims().comments("x").ticks(time.Minute).then("").
		answers("renamed", "b").writes(1, FinishWrite{}).endsOnBranch().
		ticks(0).claims().reads("> comment 1").answers("again", "c").writes(1, FinishWrite{})
}

func TestACommentIsNotAnsweredByATurnThatWasInterrupted(t *testing.T) {
	withFiles(t, private+checked).begins().leaves("work").passes(1).endsOnBranch().
		when(Propose{By: bob, Server: spec.Server{HasForge: true}}).claims().pushes("a").opens().endsOnBranch().writes(0, FinishWrite{}).
		comments("x").ticks(quietPeriod).claims().agent(work.TurnResult{Interrupted: work.CauseShutdown}).
		then("turn.interrupted turn.started").reads("> comment 0")
}

func TestAnAnswerWithoutAChangeLeavesTheWorkVerified(t *testing.T) {
	s := isOpen(t).comments("x").ticks(quietPeriod).claims().answers("work", "a").endsOnBranch().verified(true)
	s.expect("unchanged", s.state.replies[0].Unchanged, true)
}

func TestAThreadIsAnsweredOnceIfTheAgentFails(t *testing.T) {
	s := isOpen(t).comments("x").ticks(quietPeriod).claims().errs(work.CategoryAuth, "no login").failedWith("auth")
	s.expect("the reply", s.state.replies, []Reply{{Thread: "x", Key: "e/0", Ended: StatusFailed}}).writes(1, FinishWrite{}).
		comments("y").ticks(time.Hour).then("").
		when(Recover{By: alice}).claims().reads("> comment 0").answers("renamed", "b").writes(0, FinishWrite{}).endsOnBranch().
		ticks(0).claims().reads("> comment 1")
}

func TestARefusedWriteKeepsItsRepliesForTheNext(t *testing.T) {
	s := isOpen(t).comments("x").ticks(quietPeriod).claims().answers("renamed", "b").writes(1, FinishWrite{Problem: "locked", Refused: true})
	s.when(StartWrite{thisNode}).then("").endsOnBranch().verified(true).writes(1, FinishWrite{})
}

func TestWithNoBudgetLeftItSaysSoOnceAndWaitsForMore(t *testing.T) {
	s := isOpen(t, "budget: {turns: 1}").comments("x").ticks(quietPeriod).then("pull_request.budget_needed").verified(true).writes(1, FinishWrite{})
	s.expect("it needs a person", s.state.Summary().NeedsPerson(), true).
		comments("y").ticks(time.Hour).then("").expect("the need", s.state.Need(), work.Need{Awaits: []string{shopRequest.Stream()}}).
		when(Extend{By: alice, Turns: 1}).then("budget.extended").ticks(0).claims().answers("renamed", "b").writes(2, FinishWrite{})

	t.Run("also if it has ended for that reason", func(t *testing.T) {
		isOpen(t, "budget: {turns: 2}").comments("x").ticks(quietPeriod).claims().leaves("broken").checkExits(1).is(StatusBudgetExhausted, 2).
			writes(1, FinishWrite{}).comments("y").ticks(quietPeriod).then("pull_request.budget_needed").writes(1, FinishWrite{}).
			when(Extend{By: alice, Turns: 1}).claims().told("build", "check comments").answers("mended", "b").writes(1, FinishWrite{})
	})
}

func TestACommentEndsTheWaitForLaterEvidence(t *testing.T) {
	proposes(t, "check: make, signoff: true").leaves("work").passes(1).pushes("a").opens().
		comments("x").ticks(quietPeriod).then("approval.withdrawn pull_request.feedback_taken").claims().answers("renamed", "b").is(StatusWaiting, 2)
	proposes(t, "check: make, ci: {checks: [test]}").leaves("work").passes(1).pushes("a").opens().when(Pause{}).
		comments("x").ticks(time.Minute).then("").when(Resume{By: alice}).ticks(0).claims().told("build", "comments")
}

func TestManyCommentsAreSplitOverTurns(t *testing.T) {
	s := isOpen(t)
	for i := range 15 {
		s.request.Comments = append(s.request.Comments, pullrequest.Comment{ID: fmt.Sprint(i), Text: strings.Repeat("x", pullrequest.MaxText)})
	}
	s.comments().ticks(quietPeriod).expect("the first", len(factOf[*FeedbackTaken](s).Comments), 10).
		claims().answers("renamed", "b").endsOnBranch().ticks(0).expect("the rest", len(factOf[*FeedbackTaken](s).Comments), 5)
}

func TestRedCIOnTheHeadContinuesItButNotForever(t *testing.T) {
	s := isOpen(t).says(commit("0"), ci.Failure, "test").then("").says(commit("a"), ci.Canceled, "lint").then("").
		says(commit("a"), ci.Failure, "test").then("pull_request.feedback_taken").claims().told("build", "ci").
		answers("work", "a").endsOnBranch().ticks(0).then("") // it has changed nothing, so that commit has had its turn
	for _, digit := range []string{"b", "c"} {
		s.becomes(forge.Open, digit).says(commit(digit), ci.Failure, "test").claims().answers("work", digit).endsOnBranch()
	}
	s.becomes(forge.Open, "d").says(commit("d"), ci.Failure, "test").then("").is(StatusDone, 1+maxRedRounds)

	t.Run("a forge that is behind does not bring an old commit back", func(t *testing.T) {
		isOpen(t).comments("x").ticks(quietPeriod).claims().answers("renamed", "b").endsOnBranch().
			becomes(forge.Open, "a").says(commit("a"), ci.Failure, "test").then("")
	})
	t.Run("only the gate's checks count if it names any", func(t *testing.T) {
		proposes(t, "ci: {checks: [test]}").leaves("work").says(commit("a"), ci.Success, "test").pushes("a").opens().
			claims().finds(work.OpLook, "work").endsOnBranch().says(commit("a"), ci.Failure, "other").then("").
			becomes(forge.Open, "b").says(commit("b"), ci.Failure, "test").then("pull_request.feedback_taken")
	})
}

func TestAMergeOrACloseEndsTheWatching(t *testing.T) {
	more := Continue{By: alice, Text: texts.Output{Text: "more"}}
	s := isOpen(t).comments("x").becomes(forge.Merged, "a").then("pull_request.seen").verified(true).idle().ticks(time.Hour).then("")
	s.expect("the state", s.state.Summary().PullRequest.State, forge.Merged).
		when(more).refused(fault.WrongState, "is merged").when(Extend{Turns: 1}).refused(fault.WrongState, "it is done")
	isOpen(t).when(more).claims().answers("more", "b").endsOnBranch().verified(true)

	t.Run("and cancels work that has nowhere to go", func(t *testing.T) {
		working := func() *scenario { return isOpen(t).comments("x").ticks(quietPeriod).claims() }
		working().becomes(forge.Closed, "a").then("pull_request.seen execution.canceled").completes().is(StatusCanceled, 2).writes(1, FinishWrite{}).idle()
		working().leaves("renamed").passes(1).push(work.PushResult{Deleted: true}).is(StatusCanceled, 2)
	})
	t.Run("but CI may still vouch for a merged commit", func(t *testing.T) {
		waiting := func() *scenario { return proposes(t, "ci: {checks: [test]}").leaves("work").pushes("a").opens() }
		waiting().becomes(forge.Merged, "a").says(commit("a"), ci.Success, "test").claims().finds(work.OpLook, "work").endsOnBranch().verified(true)
		waiting().becomes(forge.Merged, "a").says(commit("a"), ci.Failure, "test").is(StatusCanceled, 1)
		waiting().becomes(forge.Closed, "a").is(StatusCanceled, 1)
	})
}

func TestTheRequestDescribesOnlyWhatWasPushed(t *testing.T) {
	s := isOpen(t, "budget: {turns: 2}")
	before := s.state.proposal
	s.comments("x").ticks(quietPeriod).claims().leaves("broken").checkExits(1).
		expect("the proposal", s.state.proposal, before).expect("it is pushed", s.state.IsPushed(), false)
}

func TestAcceptedChangesToTheGuardDoNotCoverLaterWork(t *testing.T) {
	tampered := work.CheckResult{ExitCode: new(0), Runs: passesAfterFailure, Guard: &work.GuardResult{Files: []string{"a_test.go"}}}
	s := proposes(t, "check: make").leaves("work").check(tampered).leaves("work").check(tampered).pushes("a")
	s.expect("the proposal", s.state.proposal.GuardChanged, []string{"a_test.go"}).opens().endsOnBranch().unverified(UnverifiedGuardChanged).
		when(Accept{}).then("execution.accepted").comments("x").ticks(quietPeriod).claims().leaves("worse").check(tampered).pushes("b").endsOnBranch().
		expect("it waits for a person again", s.state.Summary().WaitsForAccept(), true)
}

func TestAnOpenRequestKeepsItsFilesFromExpiring(t *testing.T) {
	expire := Expire{Scope: ScopeAll, Before: start.Add(time.Hour)}
	isOpen(t).when(expire).refused(fault.WrongState, "is open").becomes(forge.Merged, "a").when(expire).then("blobs.purged")
	isOpen(t).when(Purge{}).idle()
	isOpen(t).when(Discard{}).reports(work.OpDeliver, func(r *work.Report) { r.Delivery = &work.DeliveryFinished{} }).comments("x").ticks(time.Hour).then("")
}

func TestAVerifiedCommitStaysVerifiedUntilSomethingFailsOnIt(t *testing.T) {
	working := func() *scenario { return isOpen(t, "budget: {turns: 2}").comments("x").ticks(quietPeriod).claims() }
	merged := working().becomes(forge.Merged, "a").completes()
	merged.contains(merged.state.Summary().Reason, "merged with the verified commit")
	for name, c := range map[string]struct {
		s        *scenario
		verified bool
	}{
		"a merge during a turn":     {merged, true},
		"later work that fails":     {working().leaves("broken").checkExits(1), true},
		"the same files, that fail": {working().leaves("work").checkExits(1), false},
		"red CI":                    {isOpen(t).says(commit("a"), ci.Failure, "test").claims().errs(work.CategoryAuth, "no login"), false},
		"a new commit":              {working().answers("renamed", "b"), false},
		"a new commit, in the end":  {working().answers("renamed", "b").endsOnBranch(), true},
	} {
		c.s.expect(name, c.s.state.proposal.Verified, c.verified)
	}
}

func TestAPushAfterTheMergeIsSaidToBeMissing(t *testing.T) {
	for mergedAt, missed := range map[string]bool{"a": true, "b": true, "c": false, "d": false} {
		s := isOpen(t).becomes(forge.Open, "b").comments("x").ticks(quietPeriod).claims().answers("renamed", "c").endsOnBranch().
			writes(1, FinishWrite{}).becomes(forge.Merged, mergedAt)
		v := s.state.Summary()
		s.expect("after a merge at "+mergedAt, []bool{strings.Contains(v.PullRequestProblem, "only on the branch"), v.PullRequest.Writing}, []bool{missed, missed})
	}
}
