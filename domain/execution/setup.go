package execution

import (
	"fmt"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// setup is the part that keeps what was fixed before the first turn: the workspace and the agents' identities.
type setup struct {
	location work.Location
	agents   map[string]work.Identity // by the keys of Spec.AgentOf
}

func (p *setup) setLocation(l work.Location) { p.location = l }
func (p *setup) unbindAgents()               { p.agents = nil }

// Provisioning is on disk before a runner makes a workspace, or runs the spec's setup command.
type Provisioning struct{}

// Provisioned records that the runner has finished what Provisioning began.
type Provisioned struct {
	// Setup is what the set-up command printed.
	Setup texts.Output `json:"setup,omitzero"`
}

// WorkspacePrepared fixes the directory and the first snapshot.
type WorkspacePrepared struct {
	work.Location
}

// AgentBound fixes the identity of a command agent.
type AgentBound struct {
	Agent string `json:"agent"`
	work.Identity
}

func (*Provisioning) EventType() string      { return "workspace.provisioning" }
func (*Provisioned) EventType() string       { return "workspace.provisioned" }
func (*WorkspacePrepared) EventType() string { return "workspace.prepared" }
func (*AgentBound) EventType() string        { return "agent.bound" }

func (*Provisioning) apply(s *State, m event.Meta) {
	s.startOperation(work.OpProvision, m)
}

func (*Provisioned) apply(s *State, _ event.Meta) { s.endOperation() }

func (e *WorkspacePrepared) apply(s *State, m event.Meta) {
	s.location = e.Location
	s.setHome(e.Home)
	s.beginSnapshots(e.Snapshot, s.fork)
	s.restartStallDetection(s.edits, s.turnsStarted)
	s.clearStandingEvidence()
	s.outdateOffers(m.Version) // a runner with an earlier offer would take another first snapshot
}

func (d *decision) recordProvision() {
	switch {
	case d.ready == nil:
		d.emit(&LeaseReleased{})
	case d.ready.Failure != nil:
		d.emit(&work.SetupFailed{Phase: d.ready.Failure.Phase, Code: CodeSetup, Message: texts.Cut(d.ready.Failure.Message, texts.MaxSummary)})
	default:
		d.emit(&Provisioned{d.ready.Setup})
		// Record the workspace at once, so that the log names it even if the execution has been paused or
		// canceled.
		if d.ready.Obstacle == nil && d.location.Dir == "" && d.ready.Location.Snapshot != "" {
			d.emit(&WorkspacePrepared{d.ready.Location})
		}
	}
}

func (e *AgentBound) apply(s *State, _ event.Meta) { s.agents = with(s.agents, e.Agent, e.Identity) }

func (s *State) applySetupFailed(e *work.SetupFailed) {
	s.endOperation()
	s.fail(e.Phase, Failure{e.Code, e.Message, false})
}

// prepare records the runner's readiness and gives it the lease. It reports whether work may start. If not, it
// has emitted the reason. duty is nil unless the work is a turn.
func (d settler) prepare(duty *spec.Duty) bool {
	ready := d.ready
	forTurn := duty != nil
	// A runner that already has the lease can run a check even if the agent cannot be started.
	if ready.Failure != nil && (forTurn || !d.leased) {
		d.emit(&work.SetupFailed{Phase: ready.Failure.Phase, Code: CodeSetup, Message: texts.Cut(ready.Failure.Message, texts.MaxSummary)})
		return false
	}
	if ready.Unprovisioned && ready.Obstacle != nil {
		d.park(*ready.Obstacle)
		return false
	}
	if ready.Unprovisioned {
		d.acquireLease()
		d.emit(&Provisioning{})
		return false
	}
	if forTurn && !d.agentUnchanged(duty.Key) {
		return false
	}
	d.bindAgents()
	if ready.Obstacle != nil {
		d.park(*ready.Obstacle)
		return false
	}
	if d.location == (work.Location{}) && ready.Location != (work.Location{}) {
		d.emit(&WorkspacePrepared{ready.Location})
	}
	if ready.Failure == nil {
		d.recordSandbox(ready.Sandbox)
	}
	d.acquireLease()
	return true
}

func (d *decision) bindAgents() {
	for _, key := range slices.Sorted(maps.Keys(d.ready.Agents)) {
		if _, bound := d.agents[key]; !bound {
			d.emit(&AgentBound{key, d.ready.Agents[key]})
		}
	}
}

// agentUnchanged reports whether the agent still has its bound identity. If not, it emits a SetupFailed.
func (d *decision) agentUnchanged(key string) bool {
	bound, isBound := d.agents[key]
	if !isBound {
		return true
	}
	difference := bound.Difference(d.ready.Agents[key])
	if difference != "" {
		d.emit(&work.SetupFailed{Phase: work.PhaseResolveAgent, Code: CodeAgentChanged, Message: texts.Cut(fmt.Sprintf(
			"the agent has changed: %s. Put it back and recover, or accept it with `turnlog recover %s --rebind`", difference, d.spec.ID), texts.MaxSummary)})
	}
	return difference == ""
}

// IsSeenElsewhere reports whether the execution's programs see the workspace at a different path than its real
// one. Only its runner can then resolve their symbolic links.
func (s *State) IsSeenElsewhere() bool { return s.location.SeenAt != "" }
