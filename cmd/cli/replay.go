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
	case subject.IsPlan:
		err = a.printSelected(r, r.selectPlan(ctx, log, subject, at))
	case at != "":
		err = a.printSelected(r, r.selectTurn(ctx, log, subject, at))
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

// printSelected prints r, unless selecting its events has failed with err.
func (a *app) printSelected(r *replayOutput, err error) error {
	if err != nil {
		return err
	}
	var showErr error
	printErr := a.print(r, func() { showErr = r.show(newScreen(a.stdout), true) })
	return errors.Join(printErr, showErr)
}

// setTimeline takes the damage and the last state from a timeline, and reports whether its subject exists.
func (r *replayOutput) setTimeline(t *timeline.Timeline) bool {
	r.timeline, r.Damage, r.DamagedExecutions = t, t.Damage, t.DamagedExecutions
	r.Plan, r.Execution = t.PlanAt(math.MaxInt64), t.Summary()
	return r.Plan != nil || r.Execution != nil
}

func (r *replayOutput) damaged() bool { return r.Damage != nil || len(r.DamagedExecutions) > 0 }

// selectPlan fills in r with a plan's events and its state, up to the point that at names, or to the end if it is "".
func (r *replayOutput) selectPlan(ctx context.Context, log verify.StreamReader, subject timeline.Subject, at string) error {
	t, err := timeline.Read(ctx, log, subject)
	if err != nil {
		return err
	}
	lines := t.Lines()
	if r.setTimeline(t) && at != "" {
		point, err := parsePoint(at)
		if err != nil {
			return err
		}
		r.At = new(t.IndexAt(point))
		r.Plan = t.PlanAt(*r.At)
		if r.Plan == nil {
			return tooEarly(t.ID, at, t.Own[slices.IndexFunc(t.Own, func(l timeline.Line) bool { return l.Record.Type != new(plan.Staged).EventType() })])
		}
		lines = slices.DeleteFunc(lines, func(l timeline.Line) bool { return l.Entry.Index > *r.At })
	}
	r.setEvents(lines)
	return nil
}

// selectTurn fills in r with an execution's state at the point that at names, and with the turn at that point.
func (r *replayOutput) selectTurn(ctx context.Context, log verify.StreamReader, subject timeline.Subject, at string) error {
	point, err := parsePoint(at)
	if err != nil {
		return err
	}
	t, turn, err := timeline.ReadTurn(ctx, log, subject, point)
	if err != nil || !r.setTimeline(t) {
		return err
	}
	if turn.Summary == nil {
		return tooEarly(t.ID, at, turn.First)
	}
	r.At, r.Execution = &turn.Index, turn.Summary
	r.setEvents(turn.Lines)
	if turn.Iteration > 0 {
		r.Turn, err = r.readTurn(ctx, turn.Iteration, turn.Lines)
	}
	return err
}

// parsePoint parses the value of --at.
func parsePoint(at string) (timeline.Point, error) {
	if index, err := strconv.ParseInt(at, 10, 64); err == nil {
		return timeline.Point{Index: index}, nil
	}
	moment, err := when.Parse(at, time.Now(), true)
	if err != nil {
		return timeline.Point{}, refusal("--at: want an index of the log, or a time such as 2h, 2026-12-01 or 2026-12-01T15:04:05Z; found %.60q", at)
	}
	return timeline.Point{Index: -1, Time: moment}, nil
}

func tooEarly(id, at string, first timeline.Line) error {
	return fault.New(fault.NotFound, "%s did not exist yet at %s; it starts at index %d, at %s", id, at, first.Entry.Index, first.Record.Time.Local().Format(time.RFC3339))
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
