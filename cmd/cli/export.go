package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/projections/incident"
	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

func (a *app) exportCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use: "export ID -o FILE", Short: "Write the record of an execution or a plan to a file",
		Long: "Write the record of an execution or a plan to an incident file. Anybody who has the output of `turnlog key` can " +
			"check that file with `turnlog verify`, and read it with `turnlog replay`.",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			exported, err := a.export(cmd.Context(), args[0], path)
			if err != nil {
				return err
			}
			return a.print(exported, func() {
				for _, warning := range exported.Warnings {
					fmt.Fprintln(a.stderr, "Warning: "+oneLine(warning, 600))
				}
				fmt.Fprintf(a.stdout, "Wrote %s, with %d events and %d blobs.\n"+
					"Hand over the output of `turnlog key` by another way. Then, on any machine: turnlog verify --key KEY_FILE %[1]s\n", path, exported.Events, exported.Blobs)
			})
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to write, which must not exist")
	_ = cmd.MarkFlagRequired("output") // fails only for an unknown flag
	return cmd
}

func (a *app) export(ctx context.Context, name, path string) (exported incident.Exported, err error) {
	if a.folder().IsBackup() {
		return exported, refusal("%s is a backup, and has no signing key to vouch for an incident file; export from the data folder, or `turnlog replay` the backup", a.data)
	}
	if _, err := os.Lstat(path); err == nil || path == "" {
		return exported, refusal("-o: want a file that does not exist yet, found %q", path)
	}
	subject, err := a.resolveAndSeal(ctx, name)
	if err != nil {
		return exported, err
	}
	err = a.withSource(ctx, func(source verify.Source) error {
		return createAtomically(path, 0o600, func(file io.Writer) (err error) {
			exported, err = incident.Export(ctx, file, source, a.witnessFolder(), subject)
			return err
		})
	})
	return exported, err
}

// resolveAndSeal resolves a name to an execution or a plan. If the last checkpoint does not cover all
// of its events, it has a new one signed.
func (a *app) resolveAndSeal(ctx context.Context, name string) (subject timeline.Subject, err error) {
	var sealed bool
	err = a.withSource(ctx, func(source verify.Source) (err error) {
		if subject, err = timeline.Resolve(ctx, source, name); err != nil {
			return err
		}
		sealed, err = incident.Sealed(ctx, source, subject)
		if err == nil && source.Key == "" {
			err = refusal("the witness %s has no checkpoint, so nothing vouches for this log; pass --witness", a.witnessFolder())
		}
		return err
	})
	if err == nil && !sealed {
		_, err = a.checkpoint(ctx)
	}
	return subject, err
}
