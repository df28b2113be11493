package changes

import "github.com/turnlog/turnlog/domain/work"

// A checkWritesNote pairs the snapshot that a check judged with the Snapshot that it left behind.
// The files that a check writes are not part of the result, except for the spec's outputs, which Checked includes.
type checkWritesNote struct{ Checked, Snapshot string }

const checkWritesNoteName = "litter"

// NoteCheckWrites records what a check of the snapshot checked has written to the workspace.
// If the check has changed the spec's outputs, built describes the snapshot that has them.
func (t *Tracker) NoteCheckWrites(checked string) (built *work.Look, _ error) {
	after, err := t.Snapshot(t.Reporting)
	if err != nil || after == checked {
		return nil, err
	}
	// Without the new outputs, the result would keep those that an earlier check built from other code.
	result, err := t.Tree.Files.WithOutputs(t.Reporting, checked)
	if err != nil {
		return nil, err
	}
	if result != checked {
		look, _ := t.Describe(checked, result)
		built = &look
	}
	return built, t.Tree.Store.SaveNote(checkWritesNoteName, checkWritesNote{result, after})
}

// WithCheckWrites returns the snapshot that the last check left behind, if it judged the snapshot id. Otherwise it returns id.
func (t *Tracker) WithCheckWrites(id string) string {
	var note checkWritesNote
	if t.ReadNote(checkWritesNoteName, &note) && note.Checked == id {
		return note.Snapshot
	}
	return id
}

// revertsCheckWrites reports whether a check's writes are taken back when it ends. In a private workspace they would otherwise be in the
// next turn's snapshot, and so reach the user's checkout. Any other workspace is itself the result, and keeps them.
func (t *Tracker) revertsCheckWrites(a *work.Assignment) bool {
	return a.Strict && t.Tree.Origin != nil && t.Spec.Workspace.Kind().HasCheckout()
}

// BeforeCheck is called before a check of the snapshot checked runs, so that its writes are taken back even after a crash.
func (t *Tracker) BeforeCheck(a *work.Assignment, checked string) error {
	if !t.revertsCheckWrites(a) {
		return nil
	}
	return t.ScheduleRestore(checked)
}

// RevertCheckWrites takes a check's writes out of a private workspace, except for the spec's outputs, and reports whether there were any.
// Call it only after NoteCheckWrites has succeeded, since it needs that snapshot. Otherwise the next operation takes them back.
func (t *Tracker) RevertCheckWrites(a *work.Assignment, checked string) (reverted bool, _ error) {
	if !t.revertsCheckWrites(a) {
		return false, nil
	}
	written := t.Tree.Files.Last()
	if err := t.RestoreExceptOutputs(checked); err != nil {
		return false, err
	}
	return t.Tree.Files.Last() != written, t.Tree.Store.DeleteNote(checkWritesNoteName)
}
