package execution

import (
	"fmt"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
)

// A Runner is one life of the part that starts agents and checks. Name lasts
// across restarts, and Instance does not.
type Runner struct {
	Name     string `json:"name"`
	Instance string `json:"instance"`
}

type leasing struct {
	runner Runner // the owner, or the last one
	epoch  int
	claim  int64
	leased bool
	task   *task // what the owner is running
	// staleBefore is the version before which what a runner saw no longer counts.
	staleBefore int64
}

// A task is a running turn or check. Its serial is the version of the event that began it.
type task struct {
	kind   TaskKind
	serial int64
}

// LeaseAcquired makes a runner the owner. Parking and ending release the lease.
type LeaseAcquired struct {
	Runner Runner `json:"runner"`
	Epoch  int    `json:"epoch"`
	Claim  int64  `json:"claim"`
}

// LeaseReleased gives the execution up with work left.
type LeaseReleased struct{}

// LeaseReclaimed is what a restarted runner found of its earlier life, whose
// processes it has proved dead.
type LeaseReclaimed struct {
	LeaseAcquired
	Found     TaskKind `json:"found"`
	Step      string   `json:"step"`
	Iteration int      `json:"iteration"`
	Killed    int      `json:"killed"`
	Detail    string   `json:"detail"`
}

func (*LeaseAcquired) EventType() string  { return "lease.acquired" }
func (*LeaseReleased) EventType() string  { return "lease.released" }
func (*LeaseReclaimed) EventType() string { return "recovery.reclaimed" }

func (e *LeaseAcquired) apply(s *State, _ event.Meta) {
	s.runner, s.epoch, s.claim, s.leased = e.Runner, e.Epoch, e.Claim, true
}

func (*LeaseReleased) apply(s *State, _ event.Meta) { s.leased, s.task = false, nil }

func (d *decision) acquireLease() {
	if d.leased {
		return
	}
	epoch := d.epoch
	if d.reporter.Runner != d.runner {
		epoch++
	}
	d.emit(&LeaseAcquired{d.reporter.Runner, epoch, d.reporter.Claim})
}

// orphanedBy reports whether r has restarted while it held the lease.
func (s *State) orphanedBy(r Runner) bool {
	return s.leased && s.runner.Name == r.Name && s.runner.Instance != r.Instance
}

func (d *decision) reclaim(found *Sweep) {
	kind := d.task.kind
	what := "the gate"
	if kind == TaskTurn {
		what = fmt.Sprintf("turn %d", d.started)
	}
	d.emit(&LeaseReclaimed{
		LeaseAcquired: LeaseAcquired{d.reporter.Runner, d.epoch + 1, d.reporter.Claim},
		Found:         kind, Step: d.current().Name, Iteration: d.started, Killed: found.Killed,
		Detail: fmt.Sprintf("The runner stopped during %s of step %s. Processes still alive, and now ended: %d.", what, d.current().Name, found.Killed),
	})
	if kind == TaskTurn {
		d.recordTurn(TurnResult{Interrupted: CauseCrash, Trace: Trace{Request: found.Request, Transcript: found.Output}})
	} else {
		d.recordCheck(&CheckResult{Interrupted: true})
	}
}

// A Lease is a runner's hold on an execution.
type Lease struct {
	Execution string `json:"execution"`
	Runner    Runner `json:"runner"`
	Epoch     int    `json:"epoch"`
	// Claim is the version at which the work was offered. It tells apart two
	// offers that one runner has taken.
	Claim int64 `json:"claim"`
}

// fence refuses any write of a runner that is no longer the owner.
func (s *State) fence(l Lease) error {
	if l.Runner != s.runner || l.Epoch != s.epoch {
		return fault.New(fault.StaleEpoch, "%s is at epoch %d, owned by %s; epoch %d is over", s.spec.ID, s.epoch, s.runner.Name, l.Epoch)
	}
	return nil
}

// A Stop says whether a running turn or check has to end.
type Stop int

// StopSoon gives an agent that was told to end its turn a moment to do so.
const (
	GoOn Stop = iota
	StopSoon
	StopNow
)

// Stop says what the task with this serial has to do. A snapshot from before it
// began knows nothing of it. A cut waits for the calls that are still running.
func (s *State) Stop(kind TaskKind, serial int64) Stop {
	switch {
	case s.canceled:
		return StopNow
	case s.version < serial || kind == TaskPrepare:
		return GoOn
	case s.task == nil || s.task.serial != serial || s.fatal != nil || s.waived && s.task.kind != TaskTurn:
		return StopNow
	case s.cut && s.open == 0 && s.stoppable():
		return StopSoon
	}
	return GoOn
}

// NoLaunch is the serial of a tool call on an attached execution.
const NoLaunch = -1

// InTurn reports whether the call of the agent with this serial is still under way.
func (s *State) InTurn(serial int64) bool {
	if s.source != nil {
		return serial == NoLaunch
	}
	return s.task != nil && *s.task == task{TaskTurn, serial} && !s.canceled && s.fatal == nil
}
