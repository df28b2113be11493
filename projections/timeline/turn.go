package timeline

import (
	"context"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/projections/verify"
)

// A Point is a place in a timeline: just before the first event that is later than Time, or if Time is zero, just after
// the event with the log index Index.
type Point struct {
	Index int64
	Time  time.Time
}

func (p Point) precedes(l Line) bool {
	if p.Time.IsZero() {
		return l.Entry.Index > p.Index
	}
	return l.Record.Time.After(p.Time)
}

// A Turn is the last turn of an execution that started at or before a point.
type Turn struct {
	// Iteration is its number, or 0 if no turn had started.
	Iteration int
	// Lines run past the point, up to the start of the next turn. Without a turn, they are all lines up to the point.
	Lines []Line
	// Summary is the execution at the point, or nil if it did not exist yet. First is its very first line.
	Summary *execution.Summary
	First   Line
	// Index is the point as a log index. For a time, it is that of the last event before it, or -1.
	Index int64
}

// ReadTurn reads an execution's stream, and keeps only the lines of one turn. The timeline has no lines, but it has the last
// state and any damage.
func ReadTurn(ctx context.Context, log verify.StreamReader, subject Subject, at Point) (*Timeline, Turn, error) {
	t, turn := &Timeline{Subject: subject}, Turn{Index: -1}
	var isPast, isOver bool // the point, and the turn
	err := t.fold(ctx, log, func() error {
		line := t.Own[0]
		t.Own = t.Own[:0]
		if line.Record.Version == 0 {
			turn.First = line
		}
		started, startsTurn := line.Fact.(*execution.TurnStarted)
		isPast = isPast || at.precedes(line)
		if isPast {
			isOver = isOver || startsTurn || turn.Iteration == 0
		} else {
			turn.Summary, turn.Index = t.summary, line.Entry.Index
			if startsTurn {
				turn.Iteration, turn.Lines = started.Iteration, nil
			}
		}
		if !isOver {
			turn.Lines = append(turn.Lines, line)
		}
		return nil
	})
	if at.Time.IsZero() {
		turn.Index = at.Index
	}
	return t, turn, err
}

// Trace returns the trace of the agent call that the event ends, or nil. A turn that was continued has
// several calls.
func (l Line) Trace() *work.Trace { return execution.TraceOf(l.Fact) }

// IsPurged reports whether a purge has followed the event with a log index, so that its blobs may be gone.
func (t *Timeline) IsPurged(index int64) bool { return index < t.afterPurge }

// KeptBlobs maps each blob that was named after the last purge to the index of an event that names it.
func (t *Timeline) KeptBlobs() map[string]int64 {
	named := map[string]int64{}
	for _, line := range t.Own {
		if !t.IsPurged(line.Entry.Index) {
			for _, name := range execution.BlobsOf(line.Fact) {
				named[name] = line.Entry.Index
			}
		}
	}
	return named
}
