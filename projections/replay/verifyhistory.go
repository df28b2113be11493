package replay

import (
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/domain/reservation"
	"github.com/turnlog/turnlog/domain/subscription"
	"github.com/turnlog/turnlog/eventstore"
)

// streamKinds lists every aggregate, by how the names of its streams begin.
var streamKinds = []struct {
	prefix string
	start  func() history
}{
	{execution.Stream(""), historyOf[execution.State]},
	{access.Stream, historyOf[access.State]},
	{recovery.Stream, historyOf[recovery.State]},
	{"workspace-", historyOf[reservation.State]},
	{"ci-", historyOf[ci.State]},
	{subscription.Stream(""), historyOf[subscription.State]},
}

// A history takes the records of one stream in order, and returns the fact of
// each. An error says that the record is illegal there. It does not look at the chain.
type history func(*eventstore.Record) (event.Data, error)

// newHistory starts an empty stream.
func newHistory(stream string) history {
	for _, kind := range streamKinds {
		if strings.HasPrefix(stream, kind.prefix) {
			return kind.start()
		}
	}
	return func(*eventstore.Record) (event.Data, error) {
		return nil, fmt.Errorf("unknown kind of stream %.140q; a newer Turnlog may have written it", stream)
	}
}

func historyOf[S any, A event.Aggregate[S]]() history {
	state := A(new(S))
	rules, hasRules := any(state).(interface {
		Permits(event.Meta, event.Data) error
	})
	return func(r *eventstore.Record) (event.Data, error) {
		fact, err := state.Registry().Decode(r.Type, r.Schema, r.Data)
		if err != nil {
			return nil, err
		}
		m := event.Meta{Version: r.Version, Time: r.Time, Actor: r.Actor}
		if hasRules {
			if err := rules.Permits(m, fact); err != nil {
				return nil, fmt.Errorf("%s: %w", r.Type, err)
			}
		}
		return fact, event.ApplyFact(state, m, fact)
	}
}
