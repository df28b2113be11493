package execution

import (
	"cmp"
	"strings"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// Continued reopens an execution that is done, with a new request. Owner becomes its owner.
type Continued struct {
	Owner access.Holder `json:"owner"`
	Text  texts.Output  `json:"text"`
	// Step gets the next turn, and every gate from there on has to pass again.
	Step string `json:"step"`
	// Turns, CostUSD and Tokens are the new budget. They include what has already been spent.
	Turns   spec.Count   `json:"turns"`
	CostUSD spec.Dollars `json:"cost_usd,omitzero"`
	Tokens  spec.Count   `json:"tokens,omitzero"`
	// Rewind is set if a person has undone work. It is the snapshot to which their folder was reset, and from
	// which the work continues.
	Rewind string `json:"rewind,omitempty"`
	// GuardFrom is set if the earlier work was verified or accepted. It is the snapshot whose guard the new
	// work is compared with.
	GuardFrom string `json:"guard_from,omitempty"`
	// Handover is set if another agent takes over.
	Handover *Handover `json:"handover,omitzero"`
	Reason   string    `json:"reason,omitempty"`
}

// A Handover gives all steps to another agent. AgentKinds and Confinement replace those of Created.
type Handover struct {
	Agent       spec.AgentRef     `json:"agent"`
	AgentKinds  map[string]string `json:"agent_kinds"`
	Confinement *spec.Confinement `json:"confinement,omitzero"`
}

func (*Continued) EventType() string { return "execution.continued" }

func (e *Continued) apply(s *State, m event.Meta) {
	(&Reopened{Owner: e.Owner}).apply(s, m)
	if h := e.Handover; h != nil {
		s.handOver(h.Agent, h.AgentKinds)
		s.setConfinement(h.Confinement)
	}
	s.restartAtStep(s.namedStep(e.Step))
	s.markContinued()
	s.forgetWaivers()
	s.resetRedRounds()
	s.renewBudget(e.Turns, e.CostUSD, e.Tokens)
	s.setRewind(e.Rewind)
	s.clearStandingEvidence()
	s.resetGuard(cmp.Or(e.GuardFrom, s.guardFrom))
	// If the earlier work stands, the new work has to change something too, or it is not verified.
	// Otherwise it may be enough to take back the changes to the guard that nobody has accepted.
	if e.GuardFrom != "" {
		s.resetStart(cmp.Or(e.Rewind, s.snapshot))
		s.assumeBaselinePassed()
		s.forgetOldGuardFailures() // the guard with which they failed no longer counts
	}
	lead := "The goal was met by the earlier turns, and their work is in the workspace. Now do this too:"
	if e.Rewind != "" {
		lead = "A person has undone some or all of the work of the earlier turns, so look at the files as they are now. Then do this:"
	}
	s.addFeedback(work.Feedback{Kind: work.FeedbackMessage, Lead: lead, Output: e.Text})
}

// Continue gives more work to an execution that is done, with the spec's whole budget once more.
type Continue struct {
	By   access.Holder
	Text texts.Output
	// Agent takes over, unless it is zero. The resulting spec is validated against Server.
	Agent  spec.AgentRef
	Server spec.Server
	Reason string
}

func (c Continue) decide(d *decision) error {
	id, first := d.spec.ID, d.firstAgentStep()
	_, agent := d.spec.AgentOf(first)
	switch {
	case strings.TrimSpace(c.Text.Text) == "":
		return fault.New(fault.Invalid, "text is empty; say what more the agent is to do")
	case d.ended == nil:
		return fault.New(fault.WrongState, "cannot continue %s: it is %s; `turnlog tell %[1]s TEXT` leaves a message for its next turn", id, d.status())
	case d.status() == StatusCanceled && d.location.Snapshot != "":
		return fault.New(fault.WrongState, "cannot continue %s: it is canceled; `turnlog fork %[1]s --turn %d TEXT` starts anew from its work", id, d.turnsStarted)
	case d.status() != StatusDone:
		return d.wrongState("continue")
	case d.parent != nil:
		return fault.New(fault.WrongState, "cannot continue %s: it is a task of the plan %s; revise that, or fork it", id, d.parent.Plan)
	case d.requestIsOver():
		return d.requestGone("continue")
	case agent.IsNone():
		return fault.New(fault.WrongState, "cannot continue %s: none of its steps has an agent", id)
	}
	if err := d.refuseUnlessIdle("continue"); err != nil {
		return err
	}
	e := Continued{Owner: c.By, Text: c.Text, Step: d.spec.Steps[first].Name, Turns: min(spec.Count(d.turnsStarted)+d.spec.Budget.Turns, spec.MaxTurns), Reason: c.Reason}
	if d.undone && d.spec.ResultIsInFolder() {
		if d.spec.Workspace.Kind() == spec.Private && !d.removed {
			return fault.New(fault.WrongState, "cannot continue %s: its workspace still has work that you have undone; "+
				"`turnlog apply %[1]s` brings that back, and `turnlog fork %[1]s --turn N` goes on without it", id)
		}
		e.Rewind = d.position
	}
	if d.guardIsTrusted() {
		e.GuardFrom = cmp.Or(e.Rewind, d.snapshot)
	}
	if limit := d.spec.Budget.CostUSD; limit > 0 {
		e.CostUSD = spec.Dollars(pricing.AddCost(d.cost(), float64(limit)))
	}
	if limit := d.spec.Budget.Tokens; limit > 0 {
		e.Tokens = spec.Count(d.used.Tokens()) + limit
	}
	if !c.Agent.IsZero() {
		spec := d.spec.WithAgent(c.Agent)
		if err := spec.ValidateHandover(c.Agent, c.Server); err != nil {
			return err
		}
		kinds := c.Server.Agents.Kinds(&spec)
		e.Handover = &Handover{c.Agent, kinds, c.Server.SandboxRules().Confine(&spec, kinds)}
	}
	d.emit(&e)
	return nil
}
