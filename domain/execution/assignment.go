package execution

import (
	"cmp"

	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// Offer returns the work in a pool that this runner may take, or nil. Taking it appends no event: the runner
// gets the lease with its first report.
func (s *State) Offer(p work.Profile, pool work.Pool) *work.Assignment {
	r := p.Runner
	if need := s.Need(); need.Pool != pool || !need.Audience.Includes(p) || s.leased && !s.orphanedBy(r) {
		return nil
	}
	kind := work.OpPrepare
	switch pool {
	case work.PoolWatch, work.PoolJob:
		kind = work.OpWatch
	case work.PoolSweep:
		kind = work.OpSweep
	case work.PoolDeliver:
		a := s.assignment(work.Lease{Execution: s.spec.ID, Runner: r, Epoch: s.epoch}, operation{work.OpDeliver, s.deliverySerial}, pool)
		a.Delivery = s.delivery
		a.Unwanted = s.canceled && s.delivery.Action == work.ActionFinish
		return a
	}
	return s.assignment(work.Lease{Execution: s.spec.ID, Runner: r, Epoch: s.epoch}, operation{kind, s.version}, pool)
}

// Running returns the operation that was started under the lease's claim, or nil.
func (s *State) Running(l work.Lease) *work.Assignment {
	if s.running == nil || s.runner != l.Runner || s.claim != l.Claim {
		return nil
	}
	l.Epoch = s.epoch
	a := s.assignment(l, *s.running, s.pool())
	a.Unwanted = s.Stop(a.Operation, a.Serial) == work.StopNow
	return a
}

func (s *State) assignment(l work.Lease, op operation, pool work.Pool) *work.Assignment {
	a := &work.Assignment{
		Lease: l, Operation: op.kind, Serial: op.serial, Pool: pool,
		Spec: s.spec, Definition: s.definition, Created: s.created, Location: s.location, Step: s.currentIndex(), Barrier: s.barrier,
		Parent: s.parent, Job: s.jobWatch(), Commit: s.commit, Merge: s.merge, Confinement: s.confinement, Hosts: s.openedHosts(),
		Snapshot: s.snapshot, Base: s.base(), Fork: s.fork, Rewind: s.rewind, Strict: s.strict, GuardFrom: cmp.Or(s.guardFrom, s.base()),
	}
	if op.kind == work.OpCheck {
		a.Passes = s.passesToAsk()
	}
	if op.kind == work.OpPush {
		a.Push = &work.PushOrder{Base: s.spec.PullRequest().Base, IsOpen: s.request != nil}
	}
	if s.running != nil && s.running.kind == work.OpTurn {
		a.Turn = &work.TurnOrder{
			Iteration: s.turnsStarted, MaxTurns: int(s.budget.Turns), Feedback: s.turn.feedback, Decisions: s.turn.decisions,
			CostLeft: s.launchCostLeft(), DayLeft: s.dayLeft, Timeout: s.budget.TurnTimeout, TimeLeft: max(1, s.budget.TurnTimeout-spec.Duration(s.turn.ran)),
			JobKey: s.jobKey(), TokensLeft: s.tokensLeft(), Call: s.running.serial, Renewals: s.renewals[s.sessionKey()], Silence: cmp.Or(s.budget.SilenceTimeout, spec.DefaultSilenceTimeout),
		}
		if s.turn.duty.IsFallback {
			a.Turn.Fallback = s.turn.duty.Key
		}
		if s.needsRecap() {
			a.Turn.Recap = s.recap()
		}
		if s.reviewing() {
			a.Turn.Review = s.reviewOrder()
		}
		if s.sandboxed() {
			a.Turn.Sandbox = new(s.launchPolicy.And(spec.Access{Hosts: a.Hosts}))
		}
		if session, ok := s.sessions[s.sessionKey()]; ok {
			a.Turn.Session = &session
		}
	}
	return a
}
