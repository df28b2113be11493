package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

// A replayedTurn is one turn in full. It has one call of the agent, plus one for each time the turn
// was continued.
type replayedTurn struct {
	Iteration int            `json:"iteration"`
	Calls     []replayedCall `json:"calls"`
	// LargeArgs has the full arguments of the tool calls whose events hold only an excerpt.
	LargeArgs []replayedArgs `json:"large_args"`
}

type replayedArgs struct {
	Index int64      `json:"index"`
	Args  fullOutput `json:"args"`
}

type replayedCall struct {
	// Index is the log index of the event that ends the call.
	Index      int64      `json:"index"`
	Head       string     `json:"head,omitempty"`
	Request    fullOutput `json:"request"`
	Transcript fullOutput `json:"transcript"`
	Diff       fullOutput `json:"diff"`
}

// A fullOutput is an output with the content of its blob.
type fullOutput struct {
	Text string `json:"text"`
	Blob string `json:"blob,omitempty"`
	// Lost is "purged", "missing" or "altered" if the blob is unusable. Text is then only the excerpt
	// from the event.
	Lost string `json:"lost,omitempty"`
}

func (r *replayOutput) readTurn(ctx context.Context, iteration int, lines []timeline.Line) (turn *replayedTurn, err error) {
	turn = &replayedTurn{Iteration: iteration}
	for _, line := range lines {
		read := func(output texts.Output) fullOutput {
			full, readErr := r.readOutput(ctx, line.Entry.Index, output)
			err = errors.Join(err, readErr)
			return full
		}
		if call, ok := line.Fact.(*execution.ToolCalled); ok && call.LargeArgs.Blob != "" {
			turn.LargeArgs = append(turn.LargeArgs, replayedArgs{line.Entry.Index, read(call.LargeArgs)})
		}
		if trace := line.Trace(); trace != nil {
			turn.Calls = append(turn.Calls, replayedCall{line.Entry.Index, trace.Head, read(trace.Request), read(trace.Transcript), read(trace.Diff)})
		}
	}
	return turn, err
}

func (r *replayOutput) readOutput(ctx context.Context, index int64, output texts.Output) (fullOutput, error) {
	full := fullOutput{Text: output.Text, Blob: output.Blob}
	if output.Blob == "" {
		return full, nil
	}
	var text strings.Builder
	_, err := verify.CopyBlob(ctx, &text, r.blobs, output.Blob)
	switch {
	case err == nil:
		full.Text = strings.ToValidUTF8(text.String(), "\uFFFD")
	case errors.Is(err, blob.ErrAltered):
		full.Lost = "altered"
	case !errors.Is(err, blob.ErrNotFound):
		return full, err
	case r.timeline.IsPurged(index):
		full.Lost = "purged"
	default:
		full.Lost = "missing"
	}
	return full, nil
}

func (t *replayedTurn) show(s *screen) (err error) {
	for _, call := range t.LargeArgs {
		err = errors.Join(err, call.Args.show(s, fmt.Sprintf("Arguments of the tool call (event %d)", call.Index)))
	}
	if len(t.Calls) == 0 {
		s.line(fmt.Sprintf("\nTurn %d has no end on record, so its request, transcript and diff are not there.", t.Iteration))
	}
	for _, call := range t.Calls {
		which := fmt.Sprintf(" of turn %d (event %d)", t.Iteration, call.Index)
		err = errors.Join(err, call.Request.show(s, "Request"+which), call.Transcript.show(s, "Transcript"+which), call.Diff.show(s, "Diff"+which))
		if call.Head != "" {
			s.line("HEAD was then " + oneLine(call.Head, 100))
		}
	}
	return err
}

func (o fullOutput) show(s *screen, title string) error {
	switch {
	case o.Lost != "":
		s.line("\n" + s.paint(red, fmt.Sprintf("%s: blob %s is %s, so this is only the excerpt in the event:", title, oneLine(o.Blob, 64), o.Lost)))
	case o.Text == "":
		s.line("\n" + s.paint(bold, title+": none"))
	default:
		s.line("\n" + s.paint(bold, title+":"))
	}
	return s.quote(strings.NewReader(o.Text))
}
