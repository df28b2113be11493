package execution

import (
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

var pullRequestGate = gateKind{
	name:        GatePullRequest,
	isNeeded:    func(g *spec.Gate, _ *State) bool { return g.PullRequest != nil },
	runsProgram: always,
	evaluate:    settler.evaluatePullRequest,
	proof: func(s *State, e *GateEvaluated) rule {
		if e.SHA == "" {
			return rule{s.runs(work.OpPush) && s.request == nil, "no runner has found that there is nothing to propose"}
		}
		return rule{s.request != nil && s.pin != nil && s.pin.Commit == e.Commit, "no pull request is open for a commit of that snapshot"}
	},
	passed: func(s *State, e *GateEvaluated) {
		s.dropFeedback(GatePullRequest)
		s.nothingProposed = e.SHA == ""
	},
}

// proposing is the part that knows what has been pushed for a pull request.
type proposing struct {
	pushed    *BranchPushed // the last push, or nil
	pushRetry retry
	// nothingProposed is true if the gate has passed without a request, because the work changes nothing.
	nothingProposed bool
}

// BranchPushed records that the remote has the work. If no request is open yet, it is the intent to open one.
type BranchPushed struct {
	work.Pushed
	Snapshot string `json:"snapshot"`
}

// PushFailed records a push that is tried again later.
type PushFailed struct {
	Message string    `json:"message"`
	RetryAt time.Time `json:"retry_at"`
}

func (*BranchPushed) EventType() string { return "branch.pushed" }
func (*PushFailed) EventType() string   { return "branch.push_failed" }

func (e *BranchPushed) apply(s *State, m event.Meta) {
	isNew := s.pushed == nil || s.pushed.Commit != e.Commit
	s.endOperation()
	s.pushed = e
	s.pushRetry = retry{}
	s.setPin(new(e.pin()))
	s.noteOwnCommit(e.Commit, m.Time)
	s.answerThreads(Reply{Commit: e.Commit, Unchanged: !isNew})
	s.outdateRequest(m)
}

func (e *BranchPushed) pin() work.Pin {
	return work.Pin{Commit: ci.Commit{Repo: strings.ToLower(e.Repo), SHA: e.Commit}, Host: e.Host}
}

func (e *PushFailed) apply(s *State, m event.Meta) {
	s.endOperation()
	s.pushRetry = s.pushRetry.failed(m.Time, e.Message, e.RetryAt)
}

func (p *proposing) resetPushRetry() { p.pushRetry = retry{} }

// A retry follows the failures in a row of a push, or of a write to the forge.
type retry struct {
	failures int
	// waited adds up the planned delays between the tries. Unlike the clock, it leaves out any time in which
	// Turnlog could not try: while the service was off, the machine slept or the execution was paused.
	waited  time.Duration
	at      time.Time
	problem string
}

// maxForgeBackoff is longer than an agent's, since each failure is an event and an outage may last for hours.
const maxForgeBackoff = 5 * time.Minute

func (r retry) failed(now time.Time, problem string, at time.Time) retry {
	return retry{r.failures + 1, r.waited + max(0, at.Sub(now)), at, problem}
}

// nextTry returns when to try again after one more failure. It returns the zero time once the delays add up
// to the timeout of the last gate.
func (d *decision) nextTry(r retry) time.Time {
	timeout := time.Duration(d.spec.Steps[len(d.spec.Steps)-1].Gate.Timeout)
	if r.failures > 0 && r.waited >= timeout {
		return time.Time{}
	}
	return d.Now.Add(min(firstBackoff<<min(r.failures, 10), maxForgeBackoff))
}

// evaluatePullRequest has the snapshot pushed, and then waits until its request is open. The gate's pin is the pushed
// commit, so whatever makes the gate start over also leads to another push.
func (d settler) evaluatePullRequest() bool {
	switch {
	case d.pin == nil && d.requestIsOver():
		return d.cancelForRequest(string(d.requestState))
	case d.pin == nil && d.Now.Before(d.pushRetry.at):
		return d.park(work.Barrier{Kind: work.BarrierBackoff, At: d.pushRetry.at})
	case d.pin == nil:
		return d.startEvidence(string(work.OpPush))
	case d.request == nil:
		return d.park(work.Barrier{Kind: work.BarrierForge, Commit: d.pin.Commit})
	}
	return d.recordVerdict(GateEvaluated{
		Kind: GatePullRequest, Verdict: VerdictPassed, Commit: d.pin.Commit,
		Detail: fmt.Sprintf("The pull request %s has the work as commit %.12s.", d.request.URL, d.pin.SHA),
	})
}

func (d *decision) recordPush(r *work.PushResult) {
	fail := func(message string) {
		d.emit(&work.SetupFailed{Phase: work.PhaseGate, Code: CodePullRequest, Message: texts.Cut(message, texts.MaxSummary)})
	}
	switch {
	case r.Pushed != nil && !ci.ValidRepo(r.Pushed.Repo):
		fail("the remote of the checkout names no repository on a forge; give it an address such as https://github.com/acme/shop.git, and recover")
	case r.Pushed != nil:
		d.emit(&BranchPushed{Pushed: *r.Pushed, Snapshot: d.snapshot})
	case r.Fault != "":
		fail(r.Fault)
	case r.Trouble != "" && d.nextTry(d.pushRetry).IsZero():
		fail("the push has failed until the gate's timeout; recover when the remote is back: " + r.Trouble)
	case r.Trouble != "":
		d.emit(&PushFailed{Message: texts.Cut(r.Trouble, texts.MaxSummary), RetryAt: d.nextTry(d.pushRetry)})
	case r.Objection != "":
		d.recordVerdict(GateEvaluated{Kind: GatePullRequest, Verdict: VerdictFailed, Detail: "The work cannot be pushed: " + texts.Cut(r.Objection, texts.MaxSummary)})
	case r.Deleted || r.Empty && d.request != nil:
		d.emit(&LeaseReleased{})
		d.cancelForRequest("left without its branch")
	case r.Empty:
		d.recordVerdict(GateEvaluated{Kind: GatePullRequest, Verdict: VerdictPassed, Detail: "The work changes nothing, so no pull request is opened."})
	default: // it was interrupted, or the files have changed
		d.emit(&LeaseReleased{})
	}
}

// cancelForRequest cancels work that has no request left to go to. It returns true, so that move can return its result.
func (d *decision) cancelForRequest(how string) bool {
	_ = Cancel{Reason: fmt.Sprintf("its pull request %s was %s", d.request.URL, how)}.decide(d) // fails only after the end
	return true
}
