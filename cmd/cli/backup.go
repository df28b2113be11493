package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/backup"
	"github.com/turnlog/turnlog/eventstore/seal"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup DIR", Short: "Copy the whole record to a new folder, also while the service runs", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), args[0]) },
	}
}

func (a *app) backup(ctx context.Context, dir string) error {
	if a.url != "" {
		return errNeedsFolder
	}
	sealed, err := a.checkpoint(ctx)
	if err != nil {
		return err
	}
	c, err := seal.ParseCheckpoint(sealed.Note, sealed.Key)
	path, pathErr := filepath.Abs(dir)
	if err := errors.Join(err, pathErr); err != nil {
		return err
	}
	manifest, err := backup.Take(ctx, a.storeAddress(), a.folder(), c, sealed.Key, path)
	if err != nil {
		return err
	}
	if manifest.LostBlobs > 0 {
		fmt.Fprintf(a.stderr, "Warning: blobs that the data folder has lost are not in this backup: %d. `turnlog verify` tells more; keep the older backups.\n", manifest.LostBlobs)
	}
	return a.print(manifest, func() {
		fmt.Fprintf(a.stdout, "Backed up %d events to %s. It holds the admin token, so keep it private.\n", manifest.Events, dir)
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore DIR", Short: "Restore a backup into a new data folder", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.restore(cmd.Context(), args[0]) },
	}
}

func (a *app) restore(ctx context.Context, dir string) error {
	path, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	b, err := backup.Open(path)
	if err != nil {
		return err
	}
	witness := a.witnessFolder()
	last, err := witness.Checkpoint()
	if key, _ := witness.Key(); err == nil && key != strings.TrimSpace(b.Key) {
		return refusal("%s is a backup of another log than the one that %s has had; pass another --data, or move its witness %s away", dir, a.data, witness)
	}
	if !a.folder().IsEmpty() {
		return refusal("%s is not empty, and restore overwrites nothing; move it away, or pass another --data", a.data)
	}
	lock, err := a.lockWithoutService(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(b.Restore(ctx, a.storeAddress(), lock), lock.Release()); err != nil {
		return err
	}
	return a.print(b.Manifest, func() {
		fmt.Fprintf(a.stdout, "Restored %d events to %s.\n%s\n", b.Checkpoint.Size, cmp.Or(a.location, a.data), adviceAfterRestore(b.Checkpoint, last, witness))
	})
}

// adviceAfterRestore tells the user what to do next, given the backup's checkpoint and the witness's
// last one.
func adviceAfterRestore(restored, last seal.Checkpoint, witness seal.Witness) string {
	const accept = "Next: turnlog accept-loss --reason TEXT"
	switch {
	case last.Note == "" || last.Size < restored.Size && last.Generation() <= restored.Generation():
		return fmt.Sprintf("No witness says that nothing came after the backup. Copy the newest files of the old witness into %s, or else:\n%s", witness, accept)
	case last.Size > restored.Size || last.Origin != restored.Origin:
		return fmt.Sprintf("The log had gone on to %d events since the backup.\n%s", last.Size, accept)
	}
	return "Next: turnlog serve"
}
