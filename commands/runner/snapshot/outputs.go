package snapshot

import (
	"context"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// WithOutputs returns the snapshot `earlier`, with its output files replaced by those of the folder's last snapshot.
func (f *Folder) WithOutputs(ctx context.Context, earlier string) (string, error) {
	if len(f.Rules.Outputs) == 0 || earlier == f.Last() {
		return earlier, nil
	}
	changes, err := f.store.Changes(ctx, earlier, f.Last())
	if err != nil {
		return "", err
	}
	entries := map[string]git.Entry{}
	for _, change := range changes {
		if f.filter.isOutput(change.Path) {
			entries[change.Path] = change.New
		}
	}
	switch len(entries) {
	case 0:
		return earlier, nil
	case len(changes):
		return f.Last(), nil
	}
	return f.store.Edit(ctx, earlier, entries)
}
