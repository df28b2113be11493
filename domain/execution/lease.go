package execution

import (
	"fmt"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/work"
)

// leasing is the part that knows which runner holds the execution, and what that runner is doing.
type leasing struct {
	runner work.Runner // the owner of the lease, or its last owner
	epoch  int
	claim  int64
	leased bool
	// expired is true if the owner's heartbeats have stopped. Its agent may still be running.
	expired bool
	running *operation // what the owner is running
	// runningSince is when that operation began.
	runningSince time.Time
	home         work.Home
	// folder is where the owner runs programs, if there is no workspace.
	folder string
	// exposure is the worst exposure of all owners so far.
	exposure work.Exposure
	// staleBefore is a version. A report on work that was offered before it starts and wakes nothing.
	staleBefore int64
}

// An operation identifies a piece of work for a runner. Its serial is the version of the event that began it.
type operation struct {
	kind   work.Operation
	serial int64
}

// LeaseAcquired makes a runner the owner. Parking and ending release the lease.
type LeaseAcquired struct {
	Runner work.Runner `json:"runner"`
	Epoch  int         `json:"epoch"`
	Claim  int64       `json:"claim"`
	// Folder is the empty folder in which this runner starts the programs of an execution that has no
	// workspace.
	Folder string `json:"folder,omitempty"`
}

// LeaseReleased gives up the lease although work is left. It also ends a running operation without a result.
type LeaseReleased struct{}

// LeaseReclaimed moves the lease to a restarted runner, which has proved that the processes of its earlier
// instance are dead. Found is the operation that the restart interrupted.
type LeaseReclaimed struct {
	LeaseAcquired
	Found     work.Operation `json:"found"`
	Step      string         `json:"step"`
	Iteration int            `json:"iteration"`
	Killed    int            `json:"killed"`
	Detail    string         `json:"detail"`
}

func (*LeaseAcquired) EventType() string  { return "lease.acquired" }
func (*LeaseReleased) EventType() string  { return "lease.released" }
func (*LeaseReclaimed) EventType() string { return "recovery.reclaimed" }

func (e *LeaseAcquired) apply(s *State, _ event.Meta) {
	s.runner, s.epoch, s.claim = e.Runner, e.Epoch, e.Claim
	s.leased = true
	s.expired = false
	s.folder = e.Folder
	s.exposure = s.exposure.Worse(e.Runner.Exposure)
}

func (*LeaseReleased) apply(s *State, m event.Meta) {
	s.releaseLease()
	s.endOperation()
	s.expired = false
	s.outdateOffers(m.Version) // the runner has left, so a late copy of its report must start nothing
}

// startOperation records what the lease's owner runs. m is that of the event that starts it.
func (l *leasing) startOperation(kind work.Operation, m event.Meta) {
	l.running, l.runningSince = &operation{kind, m.Version}, m.Time
}

func (l *leasing) endOperation()           { l.running = nil }
func (l *leasing) releaseLease()           { l.leased = false }
func (l *leasing) setExpired(expired bool) { l.expired = expired }
func (l *leasing) setHome(h work.Home)     { l.home = h }

// outdateOffers keeps reports on work that was offered before this version from starting or waking anything.
func (l *leasing) outdateOffers(version int64) { l.staleBefore = version }

// revokeLease leaves the execution without an owner, at a new epoch.
func (l *leasing) revokeLease(epoch int, version int64) {
	*l = leasing{epoch: epoch, home: l.home, exposure: l.exposure, staleBefore: version}
}

func (d settler) acquireLease() {
	if d.leased {
		return
	}
	epoch := d.epoch
	// A new owner gets a new epoch. After a takeover there is no last owner, and the epoch has already been
	// raised.
	if d.reporter.Runner != d.runner && (d.runner != work.Runner{} || epoch == 0) {
		epoch++
	}
	d.emit(&LeaseAcquired{d.reporter.Runner, epoch, d.reporter.Claim, d.ready.Folder})
}

// orphanedBy reports whether r has restarted while it held the lease.
func (s *State) orphanedBy(r work.Runner) bool {
	return s.leased && s.runner.Who() == r.Who() && s.runner.Instance != r.Instance
}

// reclaim gives the lease to the restarted runner that sent the report, and ends the interrupted operation.
func (d *decision) reclaim(r *work.Report) {
	kind, found := d.running.kind, r.Sweep
	d.recordFound(r)
	what := "the gate"
	switch kind {
	case work.OpTurn:
		what = fmt.Sprintf("turn %d", d.turnsStarted)
	case work.OpProvision:
		what = "the making of the workspace"
	}
	d.emit(&LeaseReclaimed{
		LeaseAcquired: LeaseAcquired{Runner: d.reporter.Runner, Epoch: d.epoch + 1, Claim: d.reporter.Claim},
		Found:         kind, Step: d.current().Name, Iteration: d.turnsStarted, Killed: found.Killed,
		Detail: fmt.Sprintf("The runner stopped during %s of step %s. Processes still alive, and now ended: %d.", what, d.current().Name, found.Killed),
	})
	if d.running != nil { // recordFound may have ended it by restarting the gate
		d.interrupt(work.CauseCrash, work.Trace{Request: found.Request, Transcript: found.Output, Look: found.Look, Usage: found.Usage})
	}
}

// interrupt ends the running operation, whose outcome is unknown.
func (d *decision) interrupt(cause string, trace work.Trace) {
	if d.running.kind == work.OpTurn {
		d.recordTurn(work.TurnResult{Interrupted: cause, Trace: trace})
	} else {
		d.emit(&LeaseReleased{})
	}
}

// Fence returns an error unless l is the lease of the current owner at the current epoch.
func (s *State) Fence(l work.Lease) error {
	if l.Runner != s.runner || l.Epoch != s.epoch {
		return fault.New(fault.StaleEpoch, "%s is at epoch %d; runner %s had it at epoch %d, which is over", s.spec.ID, s.epoch, l.Runner.Name, l.Epoch)
	}
	return nil
}

// Stop returns whether the operation with this serial has to stop. A state from before the operation began
// lets it run. A turn that has to be suspended is stopped only once its allowed tool calls have finished.
func (s *State) Stop(kind work.Operation, serial int64) work.StopOrder {
	switch {
	case s.canceled:
		return work.StopNow
	case s.version < serial || kind == work.OpPrepare:
		return work.KeepRunning
	case s.running == nil || s.running.serial != serial || s.fatal != nil || s.waived && !s.runs(work.OpTurn) && !s.runs(work.OpProvision):
		return work.StopNow
	case s.mustSuspend && s.openCalls == 0 && s.runnerStopsAgent():
		return work.StopSoon
	}
	return work.KeepRunning
}

// NoLaunch is the serial for a tool call of an attached execution, which has no launches.
const NoLaunch = -1

// Launch returns when the last launch began, in microseconds. That tells it apart from a launch with the same
// serial whose events were lost. It is 0 after a Voided event.
func (s *State) Launch() int64 { return s.launchedAt }

// Owner is the runner that holds the lease, or last did.
func (s *State) Owner() work.Runner { return s.runner }

// InTurn reports whether the launch with this serial is running, and may still make tool calls.
func (s *State) InTurn(serial int64) bool {
	if s.source != nil {
		return serial == NoLaunch
	}
	return s.running != nil && *s.running == operation{work.OpTurn, serial} && !s.canceled && s.fatal == nil
}
