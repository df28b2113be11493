package replay

import (
	"context"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/eventstore"
)

// addOutside adds the results of its commits, the tokens of its actors, and the recoveries during its life.
func (t *Timeline) addOutside(ctx context.Context, log StreamReader) error {
	if len(t.Own) == 0 {
		return nil
	}
	born, ended := t.Own[0].Entry.Index, int64(math.MaxInt64)
	if t.Damage == nil && t.view.Over() {
		ended = t.Own[len(t.Own)-1].Entry.Index
	}
	actors := map[string]bool{}
	wanted := map[string]func(Line) bool{
		recovery.Stream: func(l Line) bool { return born < l.Entry.Index && l.Entry.Index < ended },
		access.Stream: func(l Line) bool {
			var token struct {
				Name string `json:"name"`
			}
			return json.Unmarshal(l.Record.Data, &token) == nil && actors[token.Name]
		},
	}
	for _, line := range t.Own {
		actors[line.Record.Actor] = true
		if commit := line.commit(); commit.SHA != "" {
			wanted[commit.Stream()] = func(Line) bool { return true }
		}
	}
	for stream, wants := range wanted {
		entries, err := log.StreamEntries(ctx, stream)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if line := (Line{Entry: entry, Record: eventstore.Decode(entry.Record)}); wants(line) {
				t.Outside = append(t.Outside, line)
			}
		}
	}
	return nil
}

// commit returns the one whose results the event awaits or goes by, if any.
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
