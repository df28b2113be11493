package timeline

import (
	"context"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/verify"
)

// OutsideEvents selects the events of other streams that are needed to understand some timelines: the
// CI results of their commits, the tokens of their actors, and the recoveries that happened while they
// ran.
type OutsideEvents struct {
	actors  map[string]bool
	commits map[string]bool // by stream
	// first and last are the log indexes between which the timelines ran.
	first, last int64
}

// NewOutsideEvents returns an empty selection.
func NewOutsideEvents() *OutsideEvents {
	return &OutsideEvents{actors: map[string]bool{}, commits: map[string]bool{}, first: math.MaxInt64}
}

// Add extends the selection by what t needs.
func (o *OutsideEvents) Add(t *Timeline) {
	if t.tip.Length == 0 {
		return
	}
	if len(t.Own) > 0 {
		o.first = min(o.first, t.Own[0].Entry.Index)
		o.last = max(o.last, t.Own[len(t.Own)-1].Entry.Index)
	}
	if !t.HasMore && !t.ended() {
		o.last = math.MaxInt64
	}
	for _, line := range slices.Concat(t.Own, t.FromExecutions) {
		o.actors[line.Record.Actor] = true
		if created, ok := line.Fact.(*execution.Created); ok && created.Parent != nil {
			o.actors[created.Owner.Name] = true // the plan is the actor, on behalf of this owner
		}
		if commit := line.commit(); commit.SHA != "" {
			o.commits[commit.Stream()] = true
		}
	}
}

// Read visits each selected event once, in no particular order of streams.
func (o *OutsideEvents) Read(ctx context.Context, log verify.StreamReader, visit func(Line)) error {
	wanted := map[string]func(Line) bool{
		recovery.Stream: func(l Line) bool { return o.first < l.Entry.Index && l.Entry.Index < o.last },
		access.Stream: func(l Line) bool {
			var token struct {
				Name string `json:"name"`
			}
			return json.Unmarshal(l.Record.Data, &token) == nil && o.actors[token.Name]
		},
	}
	for stream := range o.commits {
		wanted[stream] = func(Line) bool { return true }
	}
	for stream, wants := range wanted {
		for entry, err := range log.StreamEntries(ctx, stream) {
			if err != nil {
				return err
			}
			line := Line{Entry: entry, Record: eventstore.Decode(entry.Record)}
			if wants(line) {
				visit(line)
			}
		}
	}
	return nil
}

// commit returns the commit whose CI results the event waits for or is based on, or the zero Commit.
func (l Line) commit() ci.Commit {
	switch f := l.Fact.(type) {
	case *execution.BarrierParked:
		return f.Commit
	case *execution.GateEvaluated:
		return f.Commit
	case *execution.CommitPinned:
		return f.Commit
	case *execution.TurnFinished:
		if f.Barrier != nil {
			return f.Barrier.Commit
		}
	}
	return ci.Commit{}
}
