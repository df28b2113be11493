package plan

import (
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/pricing"
)

// A TaskStatus is the state of a task in its plan.
type TaskStatus string

// The statuses of a task. Blocked is never stored. Views show it for a pending task that depends on a failed,
// interrupted or canceled task.
const (
	Pending         TaskStatus = "pending"
	WaitingApproval TaskStatus = "waiting_approval"
	Queued          TaskStatus = "queued"
	Running         TaskStatus = "running"
	Interrupted     TaskStatus = "interrupted"
	Done            TaskStatus = "done"
	Failed          TaskStatus = "failed"
	Blocked         TaskStatus = "blocked"
	TaskCanceled    TaskStatus = "canceled"
)

// A task is the state of one task. Copies of the plan's state share the tasks in a taskSet, so those are never
// modified. Use taskSet.change to replace one.
type task struct {
	*Routed
	dependents []string
	unmet      int // the number of dependencies that are not done
	status     TaskStatus
	dropped    bool // a revision has removed the task
	// location identifies the task's workspace. It is set only if the plan has a cost cap and another task could use
	// the same workspace.
	location string

	// approval is the id of the task's approval, while that is pending or is granted but not yet used.
	approval string
	// attempt is the number of the task's last execution. tries counts its executions since a revision last changed the
	// task.
	attempt, tries int
	// open says that the last execution still represents the task. The plan accepts that execution's updates, and
	// admitting the task again continues it instead of creating another.
	open bool
	// run is the run of the execution that is admitted. nextRun is the run that the next admission is for.
	run, nextRun int
	// lastUpdate is the execution's version in the last update that the plan recorded.
	lastUpdate int64
	account

	verified bool
	// unverified says why the task is not verified. It is set only if the task is done.
	unverified string
	// notApplied says that the task's result was left for `turnlog apply` when the task ended.
	notApplied bool
	failure    *execution.Failure
	note       string
}

func (t *task) isOrchestrator() bool { return t.ID == orchestratorID }

func (t *task) needsApproval() bool { return t.RequiresApproval || t.Route.RequiresApproval }

// holdsLocks reports whether t holds its locks. An interrupted task keeps them, because its job may still be running.
func (t *task) holdsLocks() bool { return t.status == Running || t.status == Interrupted && !t.dropped }

// enqueue resets t to wait for its dependencies, for an approval, or for a slot. It forgets any earlier approval,
// because each admission needs its own.
func (t *task) enqueue() {
	t.approval = ""
	t.verified = false
	t.note = ""
	switch {
	case t.unmet > 0:
		t.status = Pending
	case t.needsApproval():
		t.status = WaitingApproval
	default:
		t.status = Queued
	}
}

// rank returns the task's sort key. The orchestrator comes first, and then the tasks by priority and id.
func (t *task) rank() string {
	if t.isOrchestrator() {
		return ""
	}
	return fmt.Sprintf("%010d %s", int64(t.Priority)+MaxPriority, t.ID)
}

// A taskSet holds the plan's tasks, with the indexes and counters that let a decision avoid scanning them all.
type taskSet struct {
	order []string // the task ids of the current revision, in the spec's order
	tasks table[string, *task]

	// lanes groups the queued tasks by what could block them, and sorts each group by rank. inLanes counts those tasks,
	// including the orchestrator.
	lanes   table[string, table[string, *task]]
	inLanes int

	// These are keyed by rank. unasked holds the tasks whose approval has not been requested yet, queue the first task
	// of each lane, active the admitted tasks, and outOfFunds the admitted tasks that have spent their share.
	unasked, queue, active, outOfFunds table[string, *task]
	// These map each lock and each workspace location to the task that holds it.
	locks, locations table[string, *task]

	// These count the current revision's tasks by status. waiting is for an approval, and failed includes interrupted.
	queued, waiting, done, failed int
	// slots counts the admitted tasks, including dropped ones. runningAlone counts those of them that must run alone.
	slots, runningAlone int
	// reserved is the amount that admitted executions may still spend.
	reserved float64
}

// listed returns the task with this id if it is in the current revision, and otherwise nil.
func (ts *taskSet) listed(id string) *task {
	if t := ts.tasks.get(id); t != nil && !t.dropped && !t.isOrchestrator() {
		return t
	}
	return nil
}

// change replaces a task by a modified copy, and updates the indexes.
func (ts *taskSet) change(id string, change func(*task)) {
	t := *ts.tasks.get(id)
	change(&t)
	ts.put(&t)
}

func (ts *taskSet) put(t *task) {
	if old := ts.tasks.get(t.ID); old != nil {
		ts.index(old, -1)
	}
	ts.tasks.set(t.ID, t)
	ts.index(t, +1)
}

// index adds t to all indexes and counters if sign is +1, and removes it if sign is -1.
func (ts *taskSet) index(t *task, sign int) {
	enter := func(in *table[string, *task], key string) {
		if sign > 0 {
			in.set(key, t)
		} else if in.get(key) == t {
			in.delete(key)
		}
	}
	count := func(n *int) {
		if !t.isOrchestrator() {
			*n += sign
		}
	}
	switch {
	case t.status == Running:
		enter(&ts.active, t.rank())
		count(&ts.slots)
		if t.alone() {
			count(&ts.runningAlone)
		}
		if t.outOfFunds {
			enter(&ts.outOfFunds, t.rank())
		}
		if t.location != "" {
			enter(&ts.locations, t.location)
		}
		ts.reserved = pricing.AddCost(ts.reserved, float64(sign)*t.unspent())
	case t.dropped:
	case t.status == Queued:
		ts.indexInLane(t, sign)
		count(&ts.queued)
	case t.status == WaitingApproval:
		count(&ts.waiting)
		if t.approval == "" {
			enter(&ts.unasked, t.rank())
		}
	case t.status == Done:
		count(&ts.done)
	case t.status == Failed || t.status == Interrupted:
		count(&ts.failed)
	}
	if t.holdsLocks() {
		for _, lock := range t.Locks {
			enter(&ts.locks, lock)
		}
	}
}

// indexInLane adds a queued task to its lane, or removes it. Tasks in one lane are blocked by the same things, so
// nextInQueue only has to look at the first task of each.
func (ts *taskSet) indexInLane(t *task, sign int) {
	name := fmt.Sprintf("%q %q %t", t.Locks, t.location, t.kind() == KindCapability)
	lane := ts.lanes.get(name)
	before := lane.first()
	ts.inLanes += sign
	if sign > 0 {
		lane.set(t.rank(), t)
	} else {
		lane.delete(t.rank())
	}
	ts.lanes.set(name, lane)
	if first := lane.first(); first != before {
		if before != nil {
			ts.queue.delete(before.rank())
		}
		if first != nil {
			ts.queue.set(first.rank(), first)
		}
	}
}

// finish marks a task as done, and enqueues the tasks whose last unmet dependency it was.
func (ts *taskSet) finish(id string) {
	ts.change(id, func(t *task) { t.status, t.failure = Done, nil })
	for _, dependent := range ts.tasks.get(id).dependents {
		ts.change(dependent, func(t *task) {
			t.unmet--
			if t.status == Pending {
				t.enqueue()
			}
		})
	}
}

// lockHolder returns a lock that t needs and that is held, with the task that holds it. It returns nil if all are free.
func (ts *taskSet) lockHolder(t *task) (lock string, holder *task) {
	i := slices.IndexFunc(t.Locks, func(lock string) bool { return ts.locks.get(lock) != nil })
	if i < 0 {
		return "", nil
	}
	return t.Locks[i], ts.locks.get(t.Locks[i])
}
