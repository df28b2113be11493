package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/patch"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/http/client"
	"github.com/turnlog/turnlog/projections/incident"
	"github.com/turnlog/turnlog/projections/timeline"
)

func (a *app) diffCommand() *cobra.Command {
	var turn int
	var stat bool
	var executionInFile string
	cmd := &cobra.Command{
		Use: "diff ID|INCIDENT_FILE", Short: "Show what an execution has changed, as a patch",
		Example: `  turnlog diff last
  turnlog diff fix-login --turn 2 --stat`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
	}
	cmd.Flags().IntVar(&turn, "turn", 0, "show only what this `turn` has changed")
	cmd.Flags().BoolVar(&stat, "stat", false, "show only the files, and how many lines each has gained and lost")
	cmd.Flags().StringVar(&executionInFile, "execution", "", "the `id` of the execution to show, in a plan's incident file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		show := func(patch io.Reader) error { return a.showDiff(patch, stat) }
		if cmd.Flags().Changed("turn") && turn < 1 {
			return refusal("--turn: want the number of a turn, from 1")
		} else if strings.Contains(name, "/") || executionInFile != "" {
			return diffOfIncident(ctx, name, executionInFile, turn, show)
		}
		// As in replay, an id in the log takes precedence over a file of the same name.
		var inLog bool
		err := a.withSession(ctx, service.ModeRequestsOnly, func(s *session) error {
			id, err := s.findExecution(ctx, "diff", name)
			if err != nil {
				return err
			}
			patch, err := s.Diff(ctx, id, client.DiffQuery{Turn: turn})
			inLog = fault.CodeOf(err) != fault.NotFound || id != name
			if err != nil {
				return err
			}
			defer patch.Close()
			return show(patch)
		})
		if !inLog && strings.HasSuffix(name, ".tar") && paths.Exists(name) {
			return diffOfIncident(ctx, name, executionInFile, turn, show)
		}
		return err
	}
	return cmd
}

func diffOfIncident(ctx context.Context, path, id string, turn int, show func(io.Reader) error) error {
	opened, err := incident.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	subject := opened.Subject()
	if id != "" {
		subject = timeline.Subject{ID: id}
	} else if subject.IsPlan {
		return refusal("%s is about a plan; name one of its executions with --execution", path)
	}
	recorded, err := timeline.Read(ctx, opened, subject)
	if err != nil {
		return err
	} else if recorded.Damage != nil {
		return refusal("%s is damaged; `turnlog replay %[1]s` says where", path)
	}
	var history execution.History
	for _, line := range recorded.Own {
		history.Add(line.Fact)
	}
	patches, err := history.Select(turn)
	if err != nil {
		return err
	}
	patch, out := io.Pipe()
	defer patch.Close()
	go func() {
		out.CloseWithError(execution.WriteRecorded(out, patches, func(blob string) (io.ReadCloser, error) { return opened.Open(ctx, blob) }))
	}()
	return show(io.MultiReader(strings.NewReader(execution.RecordedNote("an incident file has no snapshots")), patch))
}

// A diffOutput is what diff prints with --json.
type diffOutput struct {
	// Exact is false if the patch comes from the redacted diffs in the log, and not from snapshots.
	// Notes then says what is missing.
	Exact bool     `json:"exact"`
	Notes []string `json:"notes"`
	work.Changes
	Patch *string `json:"patch,omitzero"`
}

func (a *app) showDiff(patch io.Reader, stat bool) error {
	if !stat && !a.json {
		return a.copyPatch(patch)
	}
	var text strings.Builder
	if !stat {
		patch = io.TeeReader(patch, &text)
	}
	diff, err := countChanges(patch)
	if err != nil {
		return err
	} else if !stat {
		diff.Patch = new(strings.ToValidUTF8(text.String(), "\uFFFD"))
	}
	return a.print(diff, func() {
		table := newTable(a.stdout)
		for _, note := range diff.Notes {
			fmt.Fprintln(a.stdout, oneLine(note, 1000))
		}
		for _, file := range diff.Files {
			fmt.Fprintf(table, "%s\t%s\t+%d -%d\n", oneLine(file.Path, 1000), file.Status, file.Added, file.Removed)
		}
		_ = table.Flush()
		fmt.Fprintf(a.stdout, "%s changed, +%d -%d\n", account.Files(diff.FileCount), diff.Added, diff.Removed)
	})
}

// copyPatch writes the patch byte for byte, except to a terminal. There it adds color and escapes
// control characters, with which an agent could manipulate the display.
func (a *app) copyPatch(patch io.Reader) error {
	s := newScreen(a.stdout)
	if file, isFile := a.stdout.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		_, err := io.Copy(a.stdout, patch)
		return err
	}
	return eachLine(patch, func(line string) {
		line = texts.Printable(line)
		if lineColor, isChange := map[byte]color{'+': green, '-': red}[(line + " ")[0]]; isChange {
			line = s.paint(lineColor, line)
		}
		s.line(line)
	})
}

// countChanges counts the added and removed lines of each file. A patch made from the log's diffs
// can have several sections for one file, and those are added up.
func countChanges(text io.Reader) (diff diffOutput, err error) {
	var r patch.Reader
	var sections []*patch.File
	err = eachLine(text, func(line string) {
		switch r.Read(line).Kind {
		case patch.FileStart:
			sections = append(sections, r.File)
		case patch.Note, patch.Omission:
			diff.Notes = append(diff.Notes, line)
		}
	})
	indexByPath := map[string]int{}
	for _, f := range sections {
		section := work.ChangedFile{Path: strings.ToValidUTF8(f.Name(), "\uFFFD"), Status: f.Status(), Added: f.Added, Removed: f.Removed}
		diff.Added += section.Added
		diff.Removed += section.Removed
		if i, seen := indexByPath[section.Path]; seen {
			diff.Files[i].Added += section.Added
			diff.Files[i].Removed += section.Removed
		} else {
			indexByPath[section.Path] = len(diff.Files)
			diff.Files = append(diff.Files, section)
		}
	}
	diff.FileCount = len(diff.Files)
	diff.Exact = len(diff.Notes) == 0
	return diff, err
}
