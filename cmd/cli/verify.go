package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/eventstore/sqlite"
	"github.com/turnlog/turnlog/projections/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var checkpointFile, keyFile string
	cmd := &cobra.Command{
		Use: "verify [INCIDENT_FILE]", Short: "Check that the record, or an incident file, is whole and unchanged", Args: cobra.MaximumNArgs(1),
		Example: `  turnlog verify
  turnlog verify --data BACKUP --checkpoint monday.checkpoint --key turnlog.pub
  turnlog verify --key turnlog.pub incident.tar`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var result verify.Result
			if len(args) == 0 {
				result, err = a.verifyFolder(cmd.Context(), keyFile, checkpointFile)
			} else {
				result, err = a.verifyIncident(cmd.Context(), args[0], keyFile, checkpointFile)
			}
			if err == nil {
				err = a.print(result, func() { printVerifyResult(a.stdout, result) })
			}
			if err == nil && !result.OK {
				err = exitCode(exitFailed)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&checkpointFile, "checkpoint", "", "a `file` with an earlier checkpoint, which the log must extend")
	cmd.Flags().StringVar(&keyFile, "key", "", "a `file` with the public key (default: the witness's)")
	return cmd
}

// verifyFolder verifies the data folder. A closed SQLite file is read without locks, so if a service
// writes to it meanwhile, the read may be inconsistent. A failure in that case is retried.
func (a *app) verifyFolder(ctx context.Context, keyFile, checkpointFile string) (verify.Result, error) {
	for range 3 {
		logWritten := sqlite.WatchClosed(a.folder().Path(datadir.Log))
		viewsWritten := sqlite.WatchClosed(a.folder().Path(datadir.Views))
		result, err := a.verifyOnce(ctx, keyFile, checkpointFile)
		if result.OK && err == nil || !logWritten() && !viewsWritten() {
			return result, err
		}
	}
	return verify.Result{}, refusal("other commands keep opening and closing %s; verify it beside `turnlog serve`, or verify a backup", a.data)
}

func (a *app) verifyOnce(ctx context.Context, keyFile, checkpointFile string) (result verify.Result, err error) {
	err = a.withSource(ctx, func(source verify.Source) (err error) {
		options := verify.Options{Progress: verifyProgress(a.stderr, time.Now)}
		if options.Kept, err = keptCheckpoint(source, keyFile, checkpointFile); err != nil {
			return err
		}
		if source.Log == nil && source.Checkpoint.Note == "" && options.Kept == nil && !a.mayHaveLog() && !a.folder().IsBackup() {
			return refusal("%s has no log and no witness, so there is nothing to verify; pass --data", a.data)
		}
		result, err = verify.Run(ctx, source, options)
		return err
	})
	if sqlite.Damaged(err) {
		return verify.DamagedLog(err), nil
	}
	return result, err
}

// keptCheckpoint returns the checkpoint in checkpointFile, or nil if none is given. If only keyFile is
// given, it checks that this key has signed the witness's checkpoint.
func keptCheckpoint(source verify.Source, keyFile, checkpointFile string) (*seal.Checkpoint, error) {
	key := source.Key
	if keyFile != "" {
		var err error
		if key, err = readKeyOrCheckpoint(keyFile); err != nil {
			return nil, err
		}
	}
	switch {
	case checkpointFile == "" && keyFile != "" && source.Checkpoint.Note != "":
		if _, err := seal.ParseCheckpoint(source.Checkpoint.Note, key); err != nil {
			return nil, refusal("--key %s does not fit the witness's checkpoint: %v", keyFile, err)
		}
		return nil, nil
	case checkpointFile == "":
		return nil, nil
	case key == "":
		return nil, refusal("there is no witness with a key to check %s by; pass --key", checkpointFile)
	}
	signed, err := readKeyOrCheckpoint(checkpointFile)
	if err != nil {
		return nil, err
	}
	c, err := seal.ParseCheckpoint(signed, key)
	if err != nil {
		return nil, refusal("--checkpoint %s: %v", checkpointFile, err)
	}
	return &c, nil
}

// verifyProgress returns a callback that prints progress every two seconds, and so prints nothing for
// a small log.
func verifyProgress(out io.Writer, now func() time.Time) func(int64) {
	const every = 2 * time.Second
	last := now()
	return func(events int64) {
		if now().Sub(last) >= every {
			last = now()
			fmt.Fprintf(out, "verifying: %d events so far\n", events)
		}
	}
}

func printVerifyResult(out io.Writer, result verify.Result) {
	escape := func(text string) string { return texts.Printable(strings.ReplaceAll(text, "\n", `\n`)) }
	for _, f := range result.Findings {
		head := f.Kind
		if f.Index != nil {
			head += fmt.Sprintf(" at event %d", *f.Index)
		}
		if f.Stream != "" {
			head += fmt.Sprintf(" in %.200s", f.Stream)
		}
		fmt.Fprintf(out, "%s\n  %s\n", escape(head), escape(f.Detail))
	}
	if result.OK {
		fmt.Fprintf(out, "ok: %d events, no findings\n", result.Events)
	} else {
		fmt.Fprintf(out, "FAILED: %d events, findings: %d\n", result.Events, len(result.Findings))
	}
}

// readKeyOrCheckpoint reads a key or a checkpoint from a file, or returns "" if path is empty. It
// undoes what mail programs and editors do to text: byte order marks, UTF-16, CRLF and surrounding
// white space.
func readKeyOrCheckpoint(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, 64<<10), unicode.BOMOverride(transform.Nop)))
	if err == nil && len(text) == 0 {
		err = refusal("%s is empty", path)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")) + "\n", err
}
