package changes

import "context"

// Some programs must leave the files of a private workspace as they found them: an install, a check, and a reviewer.

// restoreNoteName names the note that has the snapshot which such a program began with. The note is removed once the files are restored.
const restoreNoteName = "restore"

// ScheduleRestore is called before such a program runs. If nothing has restored
// the files to the snapshot id by the next operation, as after a crash, Begin does.
func (t *Tracker) ScheduleRestore(id string) error { return t.Tree.Store.SaveNote(restoreNoteName, id) }

// RestoreScheduled carries out the scheduled restore, if there is one.
func (t *Tracker) RestoreScheduled(ctx context.Context) error {
	var id string
	if found, err := t.Tree.Store.LoadNote(restoreNoteName, &id); !found || err != nil {
		return err
	}
	if _, err := t.Snapshot(ctx); err != nil {
		return err
	}
	return t.RestoreTo(ctx, id)
}

// RestoreExceptOutputs is like RestoreTo, but leaves the spec's outputs as they are now.
func (t *Tracker) RestoreExceptOutputs(id string) error {
	target, err := t.Tree.Files.WithOutputs(t.Reporting, id)
	if err != nil {
		return err
	}
	return t.RestoreTo(t.Reporting, target)
}

// RestoreTo makes the files match the snapshot id, and drops any scheduled restore. The caller must just have taken a snapshot.
func (t *Tracker) RestoreTo(ctx context.Context, id string) error {
	if t.Tree.Files.Last() != id {
		if err := t.Tree.Restore(ctx, id); err != nil {
			return err
		}
		if _, err := t.Snapshot(ctx); err != nil {
			return err
		}
	}
	return t.Tree.Store.DeleteNote(restoreNoteName)
}
