package execution

import (
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// snapshots is the part that follows the workspace's files. A snapshot is named by the id of its git tree.
// Only the runner's machine has its content.
type snapshots struct {
	// snapshot is the latest snapshot. The first is in setup.location.
	snapshot string
	changes  *work.Changes
	// edits counts the launches that have changed files, and start is the snapshot before the first of them.
	edits int
	start string
	// failedAtStart is true if a check has failed on the files at start, and had not passed as the baseline.
	failedAtStart bool
	// wholeDiff is the redacted diff from the first snapshot.
	wholeDiff texts.Output
}

// beginSnapshots starts the history of a new workspace. The changes that a fork inherits count as one edit.
func (p *snapshots) beginSnapshots(first string, fork *work.Fork) {
	*p = snapshots{snapshot: first, start: first}
	if fork != nil && fork.Snapshot != fork.Base {
		p.start = fork.Base
		p.edits = 1
	}
}

// resetStart sets the snapshot from which further work has to differ in order to be verified.
func (p *snapshots) resetStart(snapshot string) {
	p.start = snapshot
	p.failedAtStart = false
}

func (p *snapshots) markFailedAtStart() { p.failedAtStart = true }
func (p *snapshots) countEdit()         { p.edits++ }

// WorkspaceChanged records a change that no turn has made. It comes from a person, a check, or a merge of the
// base branch. It precedes the result of the operation that found it.
type WorkspaceChanged struct {
	work.Look
	// RestartsGate is true if the change outdates the gate's evidence, so that the gate starts over.
	RestartsGate bool `json:"restarts_gate,omitzero"`
	// CheckFailed is true if the restart ends a check that has failed on the new files. That check gets no
	// verdict, but its failure is remembered.
	CheckFailed bool `json:"check_failed,omitzero"`
	// ByCheck is true if the running check has built the spec's outputs. That outdates no evidence.
	ByCheck bool `json:"by_check,omitzero"`
}

func (*WorkspaceChanged) EventType() string { return "workspace.changed" }

func (e *WorkspaceChanged) apply(s *State, _ event.Meta) {
	s.applyLook(e.Look)
	if s.edits == 0 {
		s.start = s.snapshot
	}
	if e.CheckFailed {
		s.noteFailedRun()
	}
	switch {
	case e.RestartsGate:
		if !s.runs(work.OpTurn) {
			s.endOperation()
		}
		s.dropEvidence()
	case !e.ByCheck && s.hasEvidence():
		s.setEvidenceOutdated(true)
	}
}

// filesAreAsAtStart reports whether there is a workspace, and the turns have left its files as they were.
func (s *State) filesAreAsAtStart() bool {
	return s.snapshot != "" && (s.edits == 0 || s.snapshot == s.start)
}

// WholeDiff returns the redacted difference of the first and the last snapshot. Older records have it only for work with a
// signoff.
func (s *State) WholeDiff() texts.Output { return s.wholeDiff }

// WholeSpan returns the first and the last snapshot. They are "" if the execution has none.
func (s *State) WholeSpan() Patch { return Patch{From: s.location.Snapshot, To: s.snapshot} }

func (s *State) applyLook(l work.Look) {
	if l.Snapshot != "" {
		s.snapshot = l.Snapshot
		s.setRewind("")
	}
	if l.Changes != nil {
		s.changes = l.Changes
	}
	// If the comparison has failed, there are no Changes, and the diff says so. The older diff must not stand in for it.
	if l.Changes != nil || l.WholeDiff.Text != "" {
		s.wholeDiff = l.WholeDiff
	}
}

// recordFound records a change that an operation found when it started. If the change outdates evidence, the
// gate restarts. That also ends the operation, unless it is a turn.
func (d *decision) recordFound(r *work.Report) {
	switch found := r.Found; {
	case found == nil || found.Snapshot == d.snapshot:
	case d.runs(work.OpLook) || d.hasEvidence() && !d.runs(work.OpBaseline): // a turn follows the baseline, and drops the evidence anyway
		d.restartGate(WorkspaceChanged{Look: *found, CheckFailed: r.Operation == work.OpCheck && !r.Check.Interrupted && !r.Check.Passed()})
	default:
		d.emit(&WorkspaceChanged{Look: *found})
	}
}

// base returns the snapshot from before any agent had worked on the files. A fork has the base of the
// execution that it was forked from.
func (s *State) base() string {
	if s.fork != nil {
		return s.fork.Base
	}
	return s.location.Snapshot
}

// Created returns when the execution was created. Together with the id, it names the store of its snapshots.
func (s *State) Created() time.Time { return s.created }
