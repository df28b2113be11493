package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections/replay"
)

func (a *app) replayCommand() *cobra.Command {
	var at, keyFile string
	cmd := &cobra.Command{
		Use: "replay ID|INCIDENT_FILE", Short: "Show what an execution did, or its state and its turn at one point",
		Example: `  turnlog replay fix-login
  turnlog replay fix-login --at 42
  turnlog replay fix-login.tar --key key.pub`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error { return a.replay(cmd.Context(), args[0], at, keyFile) },
	}
	cmd.Flags().StringVar(&at, "at", "", "an index of the log, or a time such as 2h, 2026-12-01 or RFC 3339: the `point` to show")
	cmd.Flags().StringVar(&keyFile, "key", "", "the `file` with the public key to verify an incident file with")
	return cmd
}

// replay prefers the log to a file of the same name, which an agent could have left.
func (a *app) replay(ctx context.Context, name, at, keyFile string) error {
	if strings.Contains(name, "/") || keyFile != "" {
		return a.replayIncident(ctx, name, at, keyFile)
	}
	inLog := false
	err := a.withSource(ctx, func(source replay.Source) error {
		t, err := replay.ReadTimeline(ctx, source.Streams, name)
		if inLog = fault.CodeOf(err) != fault.NotFound; err != nil {
			return err
		}
		return a.review(ctx, &review{timeline: t, blobs: source.Blobs}, at)
	})
	if info, statErr := os.Stat(name); !inLog && statErr == nil && !info.IsDir() {
		return a.replayIncident(ctx, name, at, keyFile)
	}
	return err
}

func (a *app) replayIncident(ctx context.Context, path, at, keyFile string) error {
	incident, err := replay.OpenIncident(path)
	if err != nil {
		return err
	}
	defer incident.Close()
	report, err := a.checkIncident(ctx, incident, keyFile, "")
	if err != nil && !errors.Is(err, errNoIncidentKey) {
		return err
	}
	r := &review{blobs: incident, Incident: &incidentVerdict{Checked: err == nil, Verified: report.OK, Findings: report.Findings}}
	if r.timeline, err = replay.ReadTimeline(ctx, incident, incident.Execution()); fault.CodeOf(err) == fault.NotFound {
		return refusal("%s has no event of its execution, so it has been changed", path)
	} else if err != nil {
		return err
	}
	return a.review(ctx, r, at)
}

// A review is what replay shows.
type review struct {
	// Execution is the view at the point, or at the end. It is null if not even the first event can be read.
	Execution *execution.Summary `json:"execution"`
	At        *int64             `json:"at,omitzero"`
	// Events are all, or with a point those of its turn.
	Events   []reviewedEvent  `json:"events"`
	Turn     *reviewedTurn    `json:"turn,omitzero"`
	Damage   *replay.Finding  `json:"damage"`
	Incident *incidentVerdict `json:"incident,omitzero"`

	timeline *replay.Timeline
	blobs    blob.Reader
}

type incidentVerdict struct {
	// Checked is false without the key.
	Checked  bool             `json:"checked"`
	Verified bool             `json:"verified"`
	Findings []replay.Finding `json:"findings"`
}

type reviewedEvent struct {
	api.Event
	Text     string `json:"text"`
	WaitedMS int64  `json:"waited_ms,omitzero"`
	color    color
}

func (a *app) review(ctx context.Context, r *review, at string) (err error) {
	t := r.timeline
	lines := t.Lines()
	r.Execution, r.Damage = t.SummaryAt(math.MaxInt64), t.Damage
	if at != "" && r.Execution != nil {
		if lines, err = r.turnTo(ctx, at); err != nil {
			return err
		}
	}
	for _, line := range lines {
		r.Events = append(r.Events, reviewEvent(line))
	}
	var showErr error
	if err := errors.Join(a.print(r, func() { showErr = r.show(newScreen(a.stdout)) }), showErr); err != nil {
		return err
	}
	if r.Damage != nil || r.Incident != nil && len(r.Incident.Findings) > 0 {
		return exitCode(exitFailed)
	}
	return nil
}

// turnTo narrows the review to a point, and returns the events to show.
func (r *review) turnTo(ctx context.Context, at string) ([]replay.Line, error) {
	t := r.timeline
	index, err := strconv.ParseInt(at, 10, 64)
	if err != nil {
		when, err := parseWhen(at, time.Now(), true)
		if err != nil {
			return nil, refusal("--at: want an index of the log, or a time such as 2h, 2026-12-01 or 2026-12-01T15:04:05Z; found %.60q", at)
		}
		index = t.IndexAt(when)
	}
	if r.Execution, r.At = t.SummaryAt(index), &index; r.Execution == nil {
		first := t.Own[0]
		return nil, fault.New(fault.NotFound, "%s did not exist yet at %s; it starts at index %d, at %s", t.ID, at, first.Entry.Index, first.Record.Time.Local().Format(time.RFC3339))
	}
	iteration, lines := t.TurnAt(index)
	if iteration == 0 {
		return t.UpTo(index), nil
	}
	r.Turn, err = r.readTurn(ctx, iteration, lines)
	return lines, err
}

func reviewEvent(line replay.Line) reviewedEvent {
	r := line.Record
	e := api.Event{Index: line.Entry.Index, Stream: line.Entry.Stream, Version: line.Entry.Version, Type: r.Type, Schema: r.Schema,
		Time: r.Time, Actor: r.Actor, Request: r.Request, Data: r.Data}
	if r.Damaged() {
		e.Type, e.Data = string(execution.StatusUnreadable), []byte("{}")
	}
	told := narrate(e)
	if line.Waited > 0 {
		told.text += " (waited " + elapsed(line.Waited) + ")"
	} else if gate, ok := line.Fact.(*execution.GateEvaluated); ok && gate.DurationMS > 0 {
		told.text += " (took " + milliseconds(gate.DurationMS) + ")"
	}
	return reviewedEvent{e, told.text, line.Waited.Milliseconds(), told.color}
}
