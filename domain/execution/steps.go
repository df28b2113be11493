package execution

import (
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// A Verdict is the outcome of evaluating evidence.
type Verdict string

// The verdicts.
const (
	VerdictPassed  Verdict = "passed"
	VerdictFailed  Verdict = "failed"
	VerdictPending Verdict = "pending"
	VerdictWaived  Verdict = "waived"
)

// steps is the part that knows which step is current, and how far its gate has come.
type steps struct {
	step int // index of the current step; past the last when all are met
	progress

	lastGateIsValid bool // a gate passed, and no turn has run since
	everWaived      bool
	freshSignal     bool // the gate's signal has come since the gate was last evaluated
}

// progress is how far the current step has come.
type progress struct {
	attempted bool      // the step has had a turn
	completed bool      // its last turn completed, so the gate decides what follows
	waited    bool      // its last turn ended with a wait
	recheck   bool      // its last turn did not complete, but may have been enough
	pin       *work.Pin // the commit of its ci gate
	passed    int       // how many kinds of evidence have passed since its last turn
	signoff   string    // the id of the signoff's approval, if one was requested since its last turn
	waived    bool
	// qa is the verdict of the step's last turn, and review that of a reviewer since then.
	qa, review judgement
	merging
}

// reopenGate discards what the current gate has passed, so that all of its evidence is gathered again.
func (p *progress) reopenGate() {
	p.passed = 0
	p.pin = nil
	p.review = judgement{}
}

func (p *progress) setPin(pin *work.Pin)         { p.pin = pin }
func (p *progress) setSignoff(approvalID string) { p.signoff = approvalID }
func (p *progress) setQA(j judgement)            { p.qa = j }
func (p *progress) setReview(j judgement)        { p.review = j }
func (p *progress) setCompleted(completed bool)  { p.completed = completed }
func (p *progress) setRecheck(recheck bool)      { p.recheck = recheck }

// markWaited records that the last turn ended with a wait.
func (p *progress) markWaited() { p.waited = true }

// resetProgress starts the current step over. A waiver stays in force.
func (p *progress) resetProgress() { *p = progress{waived: p.waived} }

// beginAttempt is called when a turn starts that may change files, which voids the evidence so far.
func (p *steps) beginAttempt() {
	p.resetProgress()
	p.attempted = true
	p.lastGateIsValid = false
}

// returnToStep goes back to the step with this index, as far as it had come then.
func (p *steps) returnToStep(i int, then progress) {
	p.step, p.progress = i, then
	p.lastGateIsValid = false
}

func (p *steps) restartAtStep(i int) { p.returnToStep(i, progress{}) }
func (p *steps) forgetWaivers()      { p.everWaived = false }
func (p *steps) noteGateSignal()     { p.freshSignal = true }

// GateStarted is on disk before a runner gathers evidence. Kind is the operation, except that OpPin is stored
// as "ci".
type GateStarted struct {
	Step string `json:"step"`
	Kind string `json:"kind"`
}

// GateEvaluated is the verdict on one kind of evidence, or on a waived gate.
type GateEvaluated struct {
	Step    string  `json:"step"`
	Kind    string  `json:"kind,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Snapshot is the one that the verdict is about.
	Snapshot string `json:"snapshot,omitempty"`
	// Detail is the verdict's reason in one sentence.
	Detail     string       `json:"detail,omitempty"`
	ExitCode   *int         `json:"exit_code,omitzero"`
	Output     texts.Output `json:"output,omitzero"`
	DurationMS int64        `json:"duration_ms,omitzero"`
	// Runs is how many times a check ran, if that was more than once.
	Runs int `json:"runs,omitzero"`
	// GuardChanged lists the changed files of the check's guard without which the check fails.
	GuardChanged []string `json:"guard_changed,omitempty"`
	// Stalled counts the failures in a row like this one, each after a turn that changed nothing.
	Stalled int `json:"stalled,omitzero"`
	// Commit and Results are what the verdict of a ci gate is based on. A merge gate sets only the commit's
	// SHA.
	ci.Commit
	Results []ci.Reported `json:"results,omitempty"`
	// WorkspaceRemoved is true if the workspace was removed after a merge.
	WorkspaceRemoved bool `json:"workspace_removed,omitzero"`
	// Next is the step that gets a turn after a failure.
	Next string `json:"next,omitempty"`
	// Fatal, if set, fails the execution instead.
	Fatal *Failure `json:"fatal,omitzero"`
	// StepMet says that the gate needs nothing more, so the next step begins.
	StepMet bool `json:"step_met,omitzero"`
}

// GateWaived records a person's decision that the current step needs no evidence.
type GateWaived struct {
	Step   string `json:"step"`
	Reason string `json:"reason,omitempty"`
}

func (*GateStarted) EventType() string   { return "gate.started" }
func (*GateEvaluated) EventType() string { return "gate.evaluated" }
func (*GateWaived) EventType() string    { return "gate.waived" }

// EventSchema implements event.Versioned.
func (*GateEvaluated) EventSchema() int { return 2 }

func (e *GateStarted) apply(s *State, m event.Meta) {
	kind := work.Operation(e.Kind)
	if e.Kind == GateCI {
		kind = work.OpPin
	}
	s.startOperation(kind, m)
	s.clearRefusals()
}

func (e *GateEvaluated) apply(s *State, m event.Meta) {
	s.endOperation()
	s.freshSignal = false
	s.noteOldGuardFailure(e.GuardChanged)
	s.noteVerdict(e)
	switch e.Verdict {
	case VerdictPending, VerdictWaived:
	case VerdictFailed:
		s.gateFailed(e)
	case VerdictPassed:
		s.gatePassed(e)
	}
	if e.Kind == GateCI && e.Verdict != VerdictPending && !e.StepMet { // else the end follows
		s.outdateRequest(m)
	}
	if e.StepMet {
		s.nextStep()
	}
}

func (s *State) gatePassed(e *GateEvaluated) {
	s.addEvidence(e.Kind)
	// Only a forged event has an unknown kind. The panic on the nil kind marks its stream as unreadable.
	if kind := gateKindNamed(e.Kind); kind.passed != nil {
		kind.passed(s, e)
	}
	s.passed++
	if e.StepMet {
		s.lastGateIsValid = true
	}
}

func (s *State) gateFailed(e *GateEvaluated) {
	feedback := work.Feedback{Kind: e.Kind, Lead: e.Detail, Output: e.Output, Logs: failedCIResults(e.Results)}
	switch {
	case e.Kind == GateQA:
		feedback.Kind = work.FeedbackReview
	case len(e.GuardChanged) > 0:
		s.markGuardWarningGiven()
	case e.Kind == GateCheck, e.Kind == GateMerge && e.ExitCode != nil:
		s.noteFailedRun()
	}
	s.replaceFeedback(feedback)
	s.noteFailure(e)
	s.doubtProposal()
	s.progress = progress{attempted: s.attempted, waived: s.waived}
	s.endStaleReview()
	if e.Fatal != nil {
		s.fail(work.PhaseGate, *e.Fatal)
	} else if next := s.namedStep(e.Next); next != s.step {
		s.step, s.progress = next, progress{}
	}
}

// namedStep returns the index of a step that an event names. If there is none the
// event is forged, and the panic makes its stream unreadable.
func (s *State) namedStep(name string) int {
	i := s.spec.StepIndex(name)
	if i < 0 {
		panic(fmt.Sprintf("the spec has no step %.140q", name))
	}
	return i
}

func (*GateWaived) apply(s *State, _ event.Meta) { s.waived, s.everWaived = true, true }

// nextStep moves on from a step that is met, and clears all state that belonged to it.
func (s *State) nextStep() {
	if step := s.current(); step.Handoff && s.lastAnswer.Text != "" {
		s.replaceFeedback(work.Feedback{Kind: work.FeedbackHandoff, Lead: "Step " + step.Name + " ended with:", Output: s.lastAnswer})
	}
	s.step++
	s.progress = progress{}
	s.forgetJobs()
	s.dropWait()
	s.closeTurn()
	s.resetStreak()
	s.lapseApprovals()
	s.dropFeedback(work.FeedbackCheck, GateCI, work.FeedbackError, work.FeedbackInterrupted)
}

// current returns the current step, or the last one once all are met.
func (s *State) current() *spec.Step { return &s.spec.Steps[s.currentIndex()] }

func (s *State) currentIndex() int { return min(s.step, len(s.spec.Steps)-1) }

// agentless reports whether the current step has only a gate, and gets no turn.
func (s *State) agentless() bool {
	_, agent := s.spec.AgentOf(s.currentIndex())
	return agent.IsNone()
}

// waiverDue reports whether a waiver takes effect now. The step still gets one turn first, because a waiver
// skips the evidence and not the work.
func (s *State) waiverDue() bool { return s.waived && (s.attempted || s.agentless()) }

// recordVerdict records a verdict on the current step, with what follows from it.
func (d *decision) recordVerdict(e GateEvaluated) bool {
	e.Step, e.Snapshot = d.current().Name, d.snapshot
	if e.Verdict == VerdictFailed && (e.Kind == GateCheck || e.Kind == GateMerge) {
		e.Detail += d.refusalsInWords()
	}
	switch e.Verdict {
	case VerdictPending:
	case VerdictWaived:
		e.StepMet = true
	case VerdictPassed:
		e.StepMet = d.meetsGate(e)
	case VerdictFailed:
		e.Next, e.Fatal = d.afterFailedGate(&e)
		e.Stalled = d.countStall(&e)
	}
	d.emit(&e)
	return true
}

// meetsGate reports whether the gate needs nothing more once this evidence has passed.
func (s *State) meetsGate(e GateEvaluated) bool {
	after := *s
	after.gatePassed(&e)
	return after.nextEvidence() == nil
}

// afterFailedGate returns the step that gets the next turn, or else why the execution fails.
func (s *State) afterFailedGate(e *GateEvaluated) (next string, fatal *Failure) {
	if e.Kind == GateJob {
		return "", &Failure{Code: CodeJobFailed, Message: e.Detail, Retryable: s.lastJob.Retryable}
	}
	if next := s.stepAfterFailure(); next != "" {
		return next, nil
	}
	message := fmt.Sprintf("no step up to %s has an agent that could act on this. %s", e.Step, e.Detail)
	return "", &Failure{Code: CodeGateFailed, Message: message, Retryable: true}
}

// stepAfterFailure returns the step that gets the next turn after a failed gate, or "" if there is none. That
// is on_fail if the last turn finished, and otherwise the latest step up to the current one that has an agent.
func (s *State) stepAfterFailure() string {
	if onFail := s.current().OnFail; onFail != "" && (s.gateDecides() || s.waited) {
		return onFail
	}
	for i := s.step; i >= 0; i-- {
		if _, agent := s.spec.AgentOf(i); !agent.IsNone() {
			return s.spec.Steps[i].Name
		}
	}
	return ""
}

// Waive skips the evidence of the current step, so the execution can no longer end verified. It reopens an
// execution that has failed or spent its budget. If the execution is stopping and waits for its job to end,
// Waive only gives up that wait.
type Waive struct {
	By     access.Holder
	Reason string
}

func (c Waive) decide(d *decision) error {
	if d.jobUnwanted() {
		d.emit(&JobLost{d.activeJob.id, strings.TrimSuffix(d.Actor+" gave up waiting for its end: "+c.Reason, ": ")})
		return nil
	}
	if err := d.refuseIfFinal("waive the gate of"); err != nil {
		return err
	}
	if d.current().Gate == nil || d.step == len(d.spec.Steps) {
		return fault.New(fault.WrongState, "step %s of %s has no gate to waive", d.current().Name, d.spec.ID)
	}
	if d.current().Gate.Merge {
		return fault.New(fault.WrongState, "step %s of %s merges, and that cannot be waived; merge its branch yourself, or cancel it", d.current().Name, d.spec.ID)
	}
	if signoffGate.isNeeded(d.current().Gate, d.State) {
		if err := d.refuseSelfApproval(); err != nil {
			return err
		}
	}
	if d.ended != nil {
		if err := d.reopen(Reopened{Owner: c.By, Reason: c.Reason}); err != nil {
			return err
		}
	}
	if !d.waived {
		d.emit(&GateWaived{Step: d.current().Name, Reason: c.Reason})
	}
	return nil
}
