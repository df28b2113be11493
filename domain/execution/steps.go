package execution

import (
	"fmt"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
)

// Kinds of evidence, in the order in which a gate evaluates them.
const (
	GateCheck  = "check"
	GateSignal = "signal"
)

// A Verdict is what a gate made of its evidence.
type Verdict string

// The verdicts.
const (
	VerdictPassed  Verdict = "passed"
	VerdictFailed  Verdict = "failed"
	VerdictPending Verdict = "pending"
	VerdictWaived  Verdict = "waived"
)

type steps struct {
	step int // index of the current step; past the last when all are met
	progress

	lastGateStands bool // a gate passed, and no turn has run since
	everWaived     bool
}

// progress is how far the current step has come.
type progress struct {
	attempted bool // it has had a turn
	completed bool // its last turn completed, so the gate decides what follows
	recheck   bool // its last turn was cut short, but may have been enough
	checked   bool // the check passed after its last turn
	waived    bool
}

// GateStarted is durable before a check runs.
type GateStarted struct {
	Step string `json:"step"`
	Kind string `json:"kind"`
}

// GateEvaluated is the verdict on one kind of evidence, or on a waived gate.
type GateEvaluated struct {
	Step    string  `json:"step"`
	Kind    string  `json:"kind,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Detail is the verdict's reason in one sentence.
	Detail     string `json:"detail,omitempty"`
	ExitCode   *int   `json:"exit_code,omitzero"`
	Output     Output `json:"output,omitzero"`
	DurationMS int64  `json:"duration_ms,omitzero"`
	// Next is the step that gets a turn after a failure.
	Next string `json:"next,omitempty"`
}

// GateWaived is a person's word that the current step needs no evidence.
type GateWaived struct {
	Step   string `json:"step"`
	Reason string `json:"reason,omitempty"`
}

func (*GateStarted) EventType() string   { return "gate.started" }
func (*GateEvaluated) EventType() string { return "gate.evaluated" }
func (*GateWaived) EventType() string    { return "gate.waived" }

func (*GateStarted) apply(s *State, m event.Meta) { s.task = &task{TaskCheck, m.Version} }

func (e *GateEvaluated) apply(s *State, _ event.Meta) {
	s.task = nil
	switch e.Verdict {
	case VerdictPending:
	case VerdictWaived:
		s.nextStep()
	case VerdictFailed:
		s.gateFailed(e)
	case VerdictPassed:
		s.gatePassed(e)
	}
}

func (s *State) gatePassed(e *GateEvaluated) {
	switch e.Kind {
	case GateCheck:
		s.checked = true
		s.dropFeedback(FeedbackCheck)
		if s.current().Gate.Signal != "" {
			return
		}
	case GateSignal:
		s.consumeSignal(s.current().Gate.Signal)
	}
	s.lastGateStands = true
	s.nextStep()
}

func (s *State) gateFailed(e *GateEvaluated) {
	s.replaceFeedback(Feedback{Kind: e.Kind, Lead: e.Detail, Output: e.Output})
	s.completed, s.recheck = false, false
	if next := s.spec.stepIndex(e.Next); next < 0 {
		s.fail(PhaseGate, Failure{CodeGateFailed, fmt.Sprintf("step %s has no agent and no on_fail. %s", e.Step, e.Detail), true})
	} else if next != s.step {
		s.step, s.progress = next, progress{}
	}
}

func (*GateWaived) apply(s *State, _ event.Meta) { s.waived, s.everWaived = true, true }

// nextStep leaves behind all that belonged to the step that is met.
func (s *State) nextStep() {
	s.step, s.progress = s.step+1, progress{}
	s.wait, s.turn, s.streak = nil, nil, streak{}
	s.dropFeedback(FeedbackCheck, FeedbackError, FeedbackInterrupted)
}

// current returns the current step, or the last one once all are met.
func (s *State) current() *Step { return &s.spec.Steps[s.currentIndex()] }

func (s *State) currentIndex() int { return min(s.step, len(s.spec.Steps)-1) }

func (s *State) agentless() bool {
	_, agent := s.spec.AgentOf(s.currentIndex())
	return agent.IsNone()
}

// gateDecides reports whether the step's work is over and only evidence is missing.
func (s *State) gateDecides() bool { return s.completed || s.agentless() }

func (s *State) gateDue() bool { return s.current().Gate != nil && (s.gateDecides() || s.recheck) }

func (s *State) checkDue() bool { return s.gateDue() && !s.current().Gate.Check.IsZero() && !s.checked }

// signalDue is false for an unfinished turn without its signal: the signal may
// depend on work that the agent has yet to do.
func (s *State) signalDue() bool {
	return s.gateDue() && (s.gateDecides() || s.hasSignal(s.current().Gate.Signal))
}

// waiverDue keeps the step's one turn: a waiver gives up evidence, not work.
func (s *State) waiverDue() bool { return s.waived && (s.attempted || s.agentless()) }

// gateMet reports whether the evidence is all in, with no check left to run.
func (s *State) gateMet() bool {
	return s.gateDue() && !s.checkDue() && s.hasSignal(s.current().Gate.Signal)
}

func (s *State) verified() bool { return s.lastGateStands && !s.everWaived }

func (d *decision) evaluated(e GateEvaluated) bool {
	e.Step = d.current().Name
	if e.Verdict == VerdictFailed {
		e.Next = d.stepAfterFailure()
	}
	d.emit(&e)
	return true
}

// stepAfterFailure follows on_fail only for finished work.
func (s *State) stepAfterFailure() string {
	if step := s.current(); s.agentless() || s.completed && step.OnFail != "" {
		return step.OnFail
	}
	return s.current().Name
}

func (d *decision) evaluateSignal() bool {
	name := d.current().Gate.Signal
	if d.hasSignal(name) {
		return d.evaluated(GateEvaluated{Kind: GateSignal, Verdict: VerdictPassed, Detail: "Signal " + name + " arrived."})
	}
	d.evaluated(GateEvaluated{Kind: GateSignal, Verdict: VerdictPending})
	return d.park(Barrier{Kind: BarrierSignal, Name: name})
}

// A CheckResult is what a runner saw of a check.
type CheckResult struct {
	// Interrupted says that the check was stopped, and has no verdict.
	Interrupted bool `json:"interrupted,omitzero"`
	// ExitCode is nil if the check did not run to its end.
	ExitCode *int `json:"exit_code,omitzero"`
	// Objection fails the gate whatever the exit code, and says why.
	Objection  string `json:"objection,omitempty"`
	Output     Output `json:"output,omitzero"`
	DurationMS int64  `json:"duration_ms,omitzero"`
}

func (d *decision) recordCheck(r *CheckResult) {
	if r.Interrupted {
		d.emit(&LeaseReleased{})
		return
	}
	e := GateEvaluated{Kind: GateCheck, Verdict: VerdictFailed, ExitCode: r.ExitCode, Output: r.Output, DurationMS: r.DurationMS}
	check := Cut(d.current().Gate.Check.String(), 200)
	switch {
	case r.Objection != "" || r.ExitCode == nil:
		e.Detail = fmt.Sprintf("The check `%s` did not pass: %s.", check, Cut(r.Objection, MaxSummary))
	case *r.ExitCode != 0:
		e.Detail = fmt.Sprintf("The check `%s` failed with exit code %d.", check, *r.ExitCode)
	default:
		e.Verdict, e.Detail = VerdictPassed, fmt.Sprintf("The check `%s` passed.", check)
	}
	d.evaluated(e)
}

// Waive gives up the evidence of the current step. The execution can then no
// longer end verified. It reopens one that failed or spent its budget.
type Waive struct {
	By     access.Holder
	Reason string
}

func (c Waive) decide(d *decision) error {
	if err := d.refuseIfFinal("waive the gate of"); err != nil {
		return err
	}
	if d.current().Gate == nil || d.step == len(d.spec.Steps) {
		return fault.New(fault.WrongState, "step %s of %s has no gate to waive", d.current().Name, d.spec.ID)
	}
	if d.ended != nil {
		d.emit(&Reopened{Owner: c.By, Reason: c.Reason})
	}
	if !d.waived {
		d.emit(&GateWaived{Step: d.current().Name, Reason: c.Reason})
	}
	return nil
}
