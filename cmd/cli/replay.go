package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/when"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/sqlite"
	"github.com/turnlog/turnlog/projections/incident"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

type replayFlags struct{ at, keyFile, execution string }

func (a *app) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use: "replay ID|INCIDENT_FILE", Short: "Show what an execution or a plan did, or its state at one point",
		Example: `  turnlog replay fix-login
  turnlog replay fix-login --at 42
  turnlog replay plan:release-42
  turnlog replay fix-login.tar --key key.pub`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error { return a.replay(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringVar(&f.at, "at", "", "an index of the log, or a time such as 2h, 2026-12-01 or RFC 3339: the `point` to show")
	cmd.Flags().StringVar(&f.keyFile, "key", "", "the `file` with the public key to verify an incident file with")
	cmd.Flags().StringVar(&f.execution, "execution", "", "the `id` of the execution to show, in a plan's incident file")
	return cmd
}

// replay shows an execution or a plan from the log, or an incident file. If the name could mean
// either, an exact id or "last" wins over the file, since an agent could have planted that. The file
// wins over an id that only starts with the name.
func (a *app) replay(ctx context.Context, name string, f replayFlags) error {
	if strings.Contains(name, "/") || f.keyFile != "" || f.execution != "" {
		return a.replayIncident(ctx, name, f)
	}
	info, statErr := os.Stat(name)
	isFile := statErr == nil && !info.IsDir()
	var inLog bool
	written := sqlite.WatchClosed(a.folder().Path(datadir.Log))
	err := a.withSource(ctx, func(source verify.Source) error {
		r := &replayOutput{blobs: source.Blobs, executionCommand: "turnlog replay "}
		if a.folder().IsBackup() {
			r.executionCommand += "--data " + a.data + " "
		}
		var subject timeline.Subject
		var err error
		if isFile && name != naming.Last {
			subject, err = timeline.ResolveExact(ctx, source.Streams, name)
		} else {
			subject, err = timeline.Resolve(ctx, source, name)
		}
		inLog = fault.CodeOf(err) != fault.NotFound
		if err != nil {
			return err
		}
		return a.printReplay(ctx, r, source.Streams, subject, f.at)
	})
	if isFile && !inLog {
		return a.replayIncident(ctx, name, f)
	}
	if err != nil && ctx.Err() == nil && written() {
		return refusal("a service wrote to the log while it was being read, so what seemed wrong with it may not be; run the command again")
	}
	return err
}

func (a *app) replayIncident(ctx context.Context, path string, f replayFlags) error {
	opened, err := incident.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	result, err := a.verifyOpenIncident(ctx, opened, f.keyFile, "")
	if err != nil && !errors.Is(err, errNoIncidentKey) {
		return err
	}
	r := &replayOutput{blobs: opened, Incident: &incidentVerdict{Checked: err == nil, Verified: result.OK, Findings: result.Findings}}
	r.executionCommand = "turnlog replay " + path
	if f.keyFile != "" {
		r.executionCommand += " --key " + f.keyFile
	}
	r.executionCommand += " --execution "
	subject := opened.Subject()
	if f.execution != "" {
		subject, err = opened.ResolveExecution(f.execution)
		if fault.CodeOf(err) == fault.NotFound {
			return refusal("%s has no execution %.140q", path, f.execution)
		} else if err != nil {
			return err
		}
	}
	err = a.printReplay(ctx, r, opened, subject, f.at)
	if r.timeline == nil && fault.CodeOf(err) == fault.NotFound {
		return refusal("%s has no event of its %s, so it has been changed", path, subject.Kind())
	}
	return err
}

// A replayOutput is what replay prints, as text or as JSON.
type replayOutput struct {
	// Execution or Plan is the state at the index At, or at the end without --at. Both are nil if even
	// the first event is unreadable.
	Execution *execution.Summary `json:"execution"`
	Plan      *plan.Summary      `json:"plan,omitzero"`
	At        *int64             `json:"at,omitzero"`
	// Events has all events without --at. With it, it has the events of the turn at that point, or if
	// there is no such turn, the events up to that point.
	Events            []replayedEvent  `json:"events"`
	Turn              *replayedTurn    `json:"turn,omitzero"`
	Damage            *verify.Finding  `json:"damage"`
	DamagedExecutions []verify.Finding `json:"damaged_executions,omitempty"`
	Incident          *incidentVerdict `json:"incident,omitzero"`

	timeline *timeline.Timeline
	blobs    blob.Reader
	// executionCommand is the command that replays one of the plan's executions, without the id at its
	// end.
	executionCommand string
	// lastOrder is the text of the last order from a plan that setEvents has seen.
	lastOrder string
}

type incidentVerdict struct {
	// Checked is false if there was no key to verify the file with.
	Checked  bool             `json:"checked"`
	Verified bool             `json:"verified"`
	Findings []verify.Finding `json:"findings"`
}

type replayedEvent struct {
	readmodel.Event
	Text     string `json:"text"`
	WaitedMS int64  `json:"waited_ms,omitzero"`
	TookMS   int64  `json:"took_ms,omitzero"`
	color    color
	fact     event.Data
}

// printReplay fills in r from the subject's timeline, and prints it. at is the value of --at.
func (a *app) printReplay(ctx context.Context, r *replayOutput, log verify.StreamReader, subject timeline.Subject, at string) (err error) {
	switch {
	case subject.IsPlan || at != "":
		err = a.printWhole(ctx, r, log, subject, at)
	case a.json:
		err = a.printPartsAsJSON(ctx, r, log, subject)
	default:
		err = a.printParts(ctx, r, log, subject)
	}
	if err == nil && (r.damaged() || r.Incident != nil && len(r.Incident.Findings) > 0) {
		return exitCode(exitFailed)
	}
	return err
}

// printWhole reads all of a timeline before it prints.
func (a *app) printWhole(ctx context.Context, r *replayOutput, log verify.StreamReader, subject timeline.Subject, at string) error {
	t, err := timeline.Read(ctx, log, subject)
	if err != nil {
		return err
	}
	lines := t.Lines()
	if r.setTimeline(t) && at != "" {
		if lines, err = r.seek(ctx, at); err != nil {
			return err
		}
	}
	r.setEvents(lines)
	var showErr error
	return errors.Join(a.print(r, func() { showErr = r.show(newScreen(a.stdout), true) }), showErr)
}

// setTimeline takes the damage and the last state from a timeline, and reports whether its subject exists.
func (r *replayOutput) setTimeline(t *timeline.Timeline) bool {
	r.timeline, r.Damage, r.DamagedExecutions = t, t.Damage, t.DamagedExecutions
	return r.setStateAt(math.MaxInt64)
}

func (r *replayOutput) damaged() bool { return r.Damage != nil || len(r.DamagedExecutions) > 0 }

// setStateAt sets Plan or Execution to the state at an index of the log, and reports whether the plan
// or execution existed by then.
func (r *replayOutput) setStateAt(index int64) bool {
	if r.timeline.IsPlan {
		r.Plan = r.timeline.PlanAt(index)
	} else {
		r.Execution = r.timeline.SummaryAt(index)
	}
	return r.Plan != nil || r.Execution != nil
}

// seek moves the output to the point that --at names, and returns the events to show.
func (r *replayOutput) seek(ctx context.Context, at string) ([]timeline.Line, error) {
	t := r.timeline
	index, err := strconv.ParseInt(at, 10, 64)
	if err != nil {
		moment, err := when.Parse(at, time.Now(), true)
		if err != nil {
			return nil, refusal("--at: want an index of the log, or a time such as 2h, 2026-12-01 or 2026-12-01T15:04:05Z; found %.60q", at)
		}
		index = t.IndexAt(moment)
	}
	r.At = &index
	if !r.setStateAt(index) {
		first := t.Own[slices.IndexFunc(t.Own, func(l timeline.Line) bool { return l.Record.Type != new(plan.Staged).EventType() })]
		return nil, fault.New(fault.NotFound, "%s did not exist yet at %s; it starts at index %d, at %s", t.ID, at, first.Entry.Index, first.Record.Time.Local().Format(time.RFC3339))
	}
	if t.IsPlan {
		return slices.DeleteFunc(t.Lines(), func(l timeline.Line) bool { return l.Entry.Index > index }), nil
	}
	iteration, lines := t.TurnAt(index)
	if iteration == 0 {
		return t.UpTo(index), nil
	}
	r.Turn, err = r.readTurn(ctx, iteration, lines)
	return lines, err
}

// setEvents sets Events to the lines. It leaves out bookkeeping events, and an order from a plan
// that reads the same as the order before it.
func (r *replayOutput) setEvents(lines []timeline.Line) {
	r.Events = r.Events[:0]
	for _, line := range lines {
		e := eventOf(line)
		narration := narrate.Event(e)
		if _, isOrder := line.Fact.(*execution.Directed); isOrder && !narration.Silent {
			narration.Silent = narration.Text == r.lastOrder
			r.lastOrder = narration.Text
		}
		if id, ofExecution := execution.IDOf(e.Stream); ofExecution && r.timeline.IsPlan {
			narration.Text = id + ": " + narration.Text
		}
		if !narration.Silent {
			r.Events = append(r.Events, replayedEvent{e, narration.Text + contextSuffix(line), line.Waited.Milliseconds(), line.Took.Milliseconds(), toneColors[narration.Tone], line.Fact})
		}
	}
}

func eventOf(line timeline.Line) readmodel.Event {
	r := line.Record
	e := readmodel.Event{Index: line.Entry.Index, Stream: line.Entry.Stream, Version: line.Entry.Version, Type: r.Type, Schema: r.Schema,
		Time: r.Time, Actor: r.Actor, Request: r.Request, Data: r.Data}
	if r.Damaged() {
		e.Type, e.Data = string(execution.StatusUnreadable), []byte("{}")
	}
	return e
}

// contextSuffix returns what earlier events add to a line's text: what it refers to, and how long the
// wait or the work lasted.
func contextSuffix(line timeline.Line) (text string) {
	if line.About != "" {
		text = " (for " + line.About + ")"
	}
	if line.Waited > 0 {
		return text + " (waited " + narrate.Elapsed(line.Waited) + ")"
	} else if line.Took > 0 {
		return text + " (took " + narrate.Elapsed(line.Took) + ")"
	}
	return text
}
