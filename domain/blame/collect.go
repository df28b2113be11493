package blame

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// A Collector folds the events of one execution into what it has done to one file.
type Collector struct {
	// Files are the file's absolute paths.
	Files []string
	Load  Loader
	// Notes says what could not be read.
	Notes []string

	state   execution.State
	work    Contribution
	touches TouchFinder
	moves   moveFinder
	reach   reach
	calls   []toolCall

	// began is when the current launch began, and reviewing says that it is a reviewer's.
	began     time.Time
	turn      int
	reviewing bool
	approvals []approval
}

// An approval is a person's yes to a tool call of one turn, or else to all turns up to that one.
type approval struct {
	by     string
	turn   int
	isCall bool
}

// Add takes the execution's next event, with the schema number of its record.
func (c *Collector) Add(m event.Meta, schema int, fact event.Data) error {
	charge, _ := c.state.ChargeOf(fact)
	if err := event.ApplyFact(&c.state, m, schema, fact); err != nil {
		return err
	}
	touches := c.touches.Next(fact)
	c.reach.follow(m.Time, fact)
	c.noteApproval(m, fact)
	switch e := fact.(type) {
	case *execution.Created:
		c.work.Attached = e.Source != nil
	case *execution.WorkspacePrepared:
		c.work.Changes = nil // after a takeover the work starts over
	case *execution.TurnStarted:
		c.beginLaunch(m.Time, e)
	case *execution.TurnContinued:
		c.beginLaunch(m.Time, (*execution.TurnStarted)(e))
	case *execution.WorkspaceChanged:
		c.addLook(Change{Began: m.Time, Ended: m.Time}, &work.Trace{Look: e.Look}, touches)
	case *execution.GateEvaluated:
		c.noteVerdict(e)
	case *work.DeliveryFinished:
		c.addCommit(e.Commit)
	case *execution.ToolCalled:
		if c.work.Attached && mayRun(e) && Writes(e.Tool) {
			c.calls = append(c.calls, toolCall{ToolCall: e.ToolCall, at: m.Time, approver: e.Approver})
		}
	}
	if trace := execution.TraceOf(fact); trace != nil {
		change := Change{Began: c.began, Ended: m.Time}
		if c.isAgents(fact) {
			change.Turn, change.Agent, change.Model = c.turn, charge.Agent, charge.Model
		}
		c.addLook(change, trace, touches)
	}
	return nil
}

func (c *Collector) beginLaunch(at time.Time, e *execution.TurnStarted) {
	c.began, c.turn, c.reviewing = at, e.Iteration, e.Review
	if !e.Review {
		c.work.Checks = nil
	}
}

// isAgents reports whether the diff at the end of a launch is the agent's own work. A reviewer writes nothing.
// After a crash the snapshot is taken at recovery, and by then a person may have worked in their own folder.
func (c *Collector) isAgents(end event.Data) bool {
	interrupted, ok := end.(*execution.TurnInterrupted)
	hasCrashed := ok && (interrupted.Cause == work.CauseCrash || interrupted.Cause == work.CauseTakeover)
	return !c.reviewing && (!hasCrashed || c.state.Spec().Workspace.Kind() != spec.InPlace)
}

func (c *Collector) noteApproval(m event.Meta, fact event.Data) {
	switch e := fact.(type) {
	case *execution.ToolCalled:
		if mayRun(e) && e.Approver != "" && !c.work.Attached {
			c.approvals = append(c.approvals, approval{e.Approver, c.turn, true})
		}
	case *execution.ApprovalDecided:
		if e.Action.Status() == execution.Approved && !c.work.Attached {
			c.approvals = append(c.approvals, approval{m.Actor, c.turn, c.state.Approval(e.ID).Kind != execution.ApprovalOfSignoff})
		}
	case *execution.Accepted:
		c.approvals = append(c.approvals, approval{m.Actor, c.turn, false})
	}
}

func (c *Collector) noteVerdict(e *execution.GateEvaluated) {
	steps := c.state.Spec().Steps
	i := slices.IndexFunc(steps, func(s spec.Step) bool { return s.Name == e.Step })
	if e.Verdict != execution.VerdictPassed || i < 0 || steps[i].Gate == nil {
		return
	}
	switch e.Kind {
	case execution.GateCheck:
		c.work.Checks = appendNew(c.work.Checks, steps[i].Gate.Check.String())
	case execution.GateCI:
		for _, result := range e.Results {
			c.work.Checks = appendNew(c.work.Checks, "ci: "+result.Name)
		}
	case execution.GateCommit, execution.GateMerge:
		c.addCommit(e.SHA)
	}
}

func (c *Collector) addCommit(id string) {
	if id != "" {
		c.work.Commits = appendNew(c.work.Commits, id)
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// addLook adds the changes of the file that one diff shows.
func (c *Collector) addLook(change Change, trace *work.Trace, touches []Touch) {
	change.launch = c.reach.add(change.Began, trace.Snapshot)
	c.work.Commits = append(c.work.Commits, trace.Commits...)
	diff, hasDiff := c.Load(trace.Diff)
	imported, hasImported := c.Load(trace.Imported)
	if !hasDiff || !hasImported || IsFailedDiff(diff) || IsFailedDiff(imported) || trace.Snapshot == "" {
		if slices.ContainsFunc(touches, c.mayBeOfFile) {
			c.note(change.Turn, c.whyUnreadable(trace))
		}
		return
	}
	c.moves.addImported(FileDiffs(imported))
	for _, d := range FileDiffs(diff) {
		change.File, change.OldFile = path.Join(c.touches.place.Folder, cmp.Or(d.NewName, d.OldName)), ""
		if d.OldName != "" && d.NewName != "" && d.OldName != d.NewName {
			change.OldFile = path.Join(c.touches.place.Folder, d.OldName)
		}
		change.Before, change.After, change.Hunks = d.Before, d.After, d.Hunks
		if d.Hidden && slices.Contains(c.Files, change.File) {
			c.note(change.Turn, "the record does not show its change to this file, which is named like a file of secrets, was binary or too large, or had a secret of several lines")
		} else {
			c.addChange(change)
		}
	}
}

// addChange takes a change of any file, since a line may be moved from one file to another.
func (c *Collector) addChange(change Change) {
	c.moves.add(&change)
	if slices.Contains(c.Files, change.File) {
		c.work.Changes = append(c.work.Changes, change)
	}
}

func (c *Collector) mayBeOfFile(t Touch) bool {
	return slices.ContainsFunc(c.Files, func(file string) bool { return file == t.File || t.Name == AnyName && Relative(t.File, file) != "" })
}

func (c *Collector) whyUnreadable(trace *work.Trace) string {
	if trace.Snapshot == "" {
		return "it has no snapshot, so its diff may hold a person's work"
	}
	return "its diff was purged, is over 64 MiB, or could not be made or read"
}

func (c *Collector) note(turn int, why string) {
	if turn > 0 {
		c.Notes = appendNew(c.Notes, fmt.Sprintf("Turn %d of %s is left out: %s.", turn, c.state.Spec().ID, why))
	}
}

// Contribution returns the result. Call it once, after the last event.
func (c *Collector) Contribution() Contribution {
	const maxGoal = 200
	view := c.state.Summary()
	if c.work.Attached {
		c.addCalls(view.Source)
	}
	w := c.work
	w.Execution, w.Goal, w.Place = view.ID, texts.Cut(view.Goal, maxGoal), c.touches.place
	w.Verified = view.Verified
	w.InPlace = !w.Attached && c.state.Spec().Workspace.Kind() == spec.InPlace
	switch {
	case w.Attached:
		w.Unverified = "attached"
	case !w.Verified:
		w.Unverified = cmp.Or(view.Unverified, string(view.Status))
	}
	c.moves.mark(w.Changes)
	for i := range w.Changes {
		change := &w.Changes[i]
		if !w.Attached {
			change.InFolder, change.OnBranch = c.reach.of(change.launch)
		}
		for _, a := range c.approvals {
			if a.turn == change.Turn || a.turn > change.Turn && !a.isCall {
				change.Approvers = appendNew(change.Approvers, a.by)
			}
		}
	}
	return w
}

// Inherited returns the changes that this execution, a fork, started with. It takes those of its parent.
func (c *Collector) Inherited(changes []Change) []Change {
	origin := c.reach.fork
	if origin == nil || origin.Turn == 0 {
		return nil
	}
	if end := slices.IndexFunc(changes, func(change Change) bool { return change.Turn > origin.Turn }); end >= 0 {
		return changes[:end]
	}
	return changes
}

// Carry adds to changes that this execution has inherited the places to which it has taken them.
func (c *Collector) Carry(inherited []Change) {
	if len(c.reach.looks) == 0 {
		return
	}
	inFolder, onBranch := c.reach.of(0)
	for i := range inherited {
		change := &inherited[i]
		change.InFolder, change.OnBranch = slices.Concat(change.InFolder, inFolder), slices.Concat(change.OnBranch, onBranch)
		change.Forks = append(change.Forks, c.state.Spec().ID)
	}
}
