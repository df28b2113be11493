package execution

import (
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// An Order is a plan's complete instruction to one of its executions. The plan and the execution are separate
// streams, so each repeats its message until the other has acknowledged it: the plan its Order, and the
// execution its News.
type Order struct {
	// Serial is the version of the plan. An older order changes nothing.
	Serial int64 `json:"serial"`
	// Run is the run that is allowed to work. A reopened execution waits until the plan admits its new run.
	Run int `json:"run,omitzero"`
	// CostUSD is the execution's share of the plan's cost cap, including what it has spent. It is 0 if the
	// plan has no cap.
	CostUSD float64 `json:"cost_usd,omitzero"`
	Paused  bool    `json:"paused,omitzero"`
	// Dismissed cancels the execution. If that has already ended, it can no longer be reopened.
	Dismissed bool `json:"dismissed,omitzero"`
}

// planMembership is the part for an execution that works on a task of a plan.
type planMembership struct {
	parent *work.Parent
	order  Order
	// newsAt is the version of the last end or parking. acknowledgedAt is the version of the last one that the
	// plan has acknowledged.
	newsAt, acknowledgedAt int64
}

// Directed records the plan's order. Heard is the version of the last News that the plan has acknowledged.
type Directed struct {
	Order
	Acknowledged int64 `json:"heard,omitzero"`
}

func (*Directed) EventType() string { return "execution.directed" }

func (e *Directed) apply(s *State, _ event.Meta) { s.order, s.acknowledgedAt = e.Order, e.Acknowledged }

func (s *State) joinPlan(p *work.Parent) {
	s.parent = p
	s.setHome(p.Home)
	if p.Resume != nil {
		s.setSession(s.sessionKey(), *p.Resume)
	}
}

// noteNews records the version of an end or a parking, which the plan may have to be told about.
func (p *planMembership) noteNews(version int64) { p.newsAt = version }

// Parent returns the plan's task that the execution works on, or nil.
func (s *State) Parent() *work.Parent { return s.parent }

func (s *State) admitted() bool { return s.parent == nil || s.order.Run == s.run }

// AdmittedRun returns the last run that is allowed to work. That is the current run, unless the plan has yet
// to admit it.
func (s *State) AdmittedRun() int {
	if s.admitted() {
		return s.run
	}
	return s.order.Run
}

// shareSpent reports whether the execution has spent its share of its plan's cost cap.
func (s *State) shareSpent() bool { return s.order.CostUSD > 0 && s.cost() >= s.order.CostUSD }

func (d settler) awaitPlan(what string) bool {
	return d.park(work.Barrier{Kind: work.BarrierPlan, Holder: what})
}

func (d settler) wakeByPlan() bool {
	return d.admitted() && (!d.shareSpent() || d.waiverDue()) && d.resume(resumedReady)
}

func (s *State) hasNews() bool {
	return s.parent != nil && s.newsAt > s.acknowledgedAt && (s.ended != nil || s.barrier != nil && s.barrier.Kind == work.BarrierPlan)
}

// News is what an execution has to tell its plan: that it has ended, or else that
// it waits to be admitted or funded.
type News struct {
	Execution string
	Parent    *work.Parent
	Version   int64
	Run       int
	End       *Ended
	CostUSD   *float64
	// Estimated is true if some of the cost was computed from prices.
	Estimated bool
	// Unpriced is true if the last turn reported no cost.
	Unpriced bool
	// InDoubt is true if it is unknown whether the execution's job has run.
	InDoubt bool
	// NotApplied says why the result of work that is done has not reached the user's checkout or its branch.
	NotApplied string

	Session work.Session
	Answer  texts.Output
}

// News returns the news that the plan has not acknowledged yet, or nil.
func (s *State) News() *News {
	if !s.hasNews() {
		return nil
	}
	return &News{
		Execution: s.spec.ID, Parent: s.parent, Version: s.newsAt, Run: s.run, End: s.ended, CostUSD: s.used.CostUSD,
		Estimated: s.used.Estimated, Unpriced: s.costUnknown, InDoubt: s.doubtReason != "", Session: s.sessions[s.sessionKey()], Answer: s.lastAnswer,
		NotApplied: s.notAppliedReason,
	}
}

// Direct gives an execution its plan's order, and creates it if need be.
// Sending it again, or late, changes nothing.
type Direct struct {
	// Create has the Parent and the plan's owner. Its spec is needed only for a new execution.
	Create
	Directed
}

func (c Direct) decide(d *decision) error {
	first := !d.Exists()
	if first {
		if err := c.Create.decide(d); err != nil {
			return err
		}
	} else if p := d.parent; p == nil || p.Plan != c.Parent.Plan || p.Task != c.Parent.Task {
		return fault.New(fault.SpecMismatch, "the id %s belongs to an execution that the plan did not start", d.spec.ID)
	}
	before := Directed{d.order, d.acknowledgedAt}
	next := Directed{before.Order, max(c.Acknowledged, d.acknowledgedAt)}
	if c.Serial > d.order.Serial {
		next.Order = c.Order
	}
	if next.Dismissed {
		// Keep the share: a running turn may be sent to its runner again, and 0 would mean no cap.
		next.CostUSD = before.CostUSD
	}
	if next != before {
		d.emit(&next)
	}
	switch {
	case d.ended != nil || d.canceled:
	case d.order.Dismissed:
		return Cancel{Reason: "its plan no longer wants it"}.decide(d)
	case d.order.Paused && !before.Paused && !d.paused:
		d.emit(&Paused{Reason: "its plan is paused", ByPlan: true})
	case !d.order.Paused && d.paused && d.planPaused:
		d.emit(&Resumed{Owner: c.Owner, Reason: "its plan was resumed"})
	}
	return nil
}

// A RoleSession pairs the id that a plan gave an agent session with the agent's own id for it.
type RoleSession struct {
	ID     string `json:"id"`
	Vendor string `json:"vendor_id,omitempty"`
}

func (s *State) roleSessions() map[string]RoleSession {
	sessions := make(map[string]RoleSession, len(s.parent.Sessions))
	for i, step := range s.spec.Steps {
		if id := s.parent.Sessions[step.Role]; id != "" {
			key, _ := s.spec.AgentOf(i)
			sessions[step.Role] = RoleSession{id, s.sessions[sessionKey{agent: key, role: step.Role}].ID}
		}
	}
	return sessions
}
