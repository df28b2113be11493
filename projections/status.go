package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// seq is the index of the execution's first event.
const statusSchema = `
CREATE TABLE executions (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, summary TEXT NOT NULL);
CREATE INDEX executions_by_status ON executions (status, seq);
CREATE TABLE labels (label TEXT, seq INTEGER, PRIMARY KEY (label, seq)) WITHOUT ROWID;`

// statusView folds executions, and writes one row per touched stream and batch.
type statusView struct {
	*Views
	warm    *simplelru.LRU[string, *folded]
	touched map[string]*folded
	order   []*folded

	rows, labels *sqlite.Bulk
	agenda       *agendaView
	calls        *callsView
	byID         *sql.Stmt
}

type folded struct {
	id     string
	state  execution.State
	tip    eventstore.Tip
	damage string // why it cannot be folded

	first, last int64           // indexes of the entries that were seen
	fresh       bool            // created in this batch
	need        *execution.Need // as the agenda has it; nil if that is not known
}

func newStatusView(ctx context.Context, v *Views) (*statusView, error) {
	const warmStreams = 2048
	s := &statusView{
		Views: v, touched: map[string]*folded{}, agenda: newAgendaView(v.writer), calls: newCallsView(v.writer),
		rows: sqlite.NewBulk(v.writer, "INSERT INTO executions (seq, id, status, summary)", 4,
			"ON CONFLICT (id) DO UPDATE SET status = excluded.status, summary = excluded.summary"),
		labels: sqlite.NewBulk(v.writer, "INSERT INTO labels (label, seq)", 2, ""),
	}
	var err error
	if s.warm, err = simplelru.NewLRU[string, *folded](warmStreams, nil); err != nil {
		return nil, err
	}
	s.byID, err = v.db.PrepareContext(ctx, "SELECT summary FROM executions WHERE id = ?")
	return s, err
}

func (s *statusView) close() error {
	return errors.Join(s.rows.Close(), s.labels.Close(), s.agenda.close(), s.calls.close(), s.byID.Close())
}

// add folds one entry. A stream that cannot be folded is shown as unreadable,
// and holds up no other.
func (s *statusView) add(ctx context.Context, entry eventstore.Entry, record *eventstore.Record) error {
	id, ok := execution.IDOf(entry.Stream)
	if !ok {
		return nil
	}
	f := s.touch(id, entry)
	if f.damage != "" {
		return nil
	}
	err := f.tip.CatchUp(ctx, s.store, entry.Stream, entry.Version, f.apply)
	if err == nil {
		err = f.tip.Follow(entry.Stream, record, f.apply)
	}
	if errors.Is(err, eventstore.ErrUnreadable) {
		s.log.Error().Err(err).Str("execution", id).Msg("an execution cannot be read, and will not run")
		f.damage = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	return s.calls.add(ctx, entry.Index, record, id, &f.state)
}

func (s *statusView) touch(id string, entry eventstore.Entry) *folded {
	f, ok := s.touched[id]
	if !ok {
		if f, ok = s.warm.Get(id); !ok {
			f = &folded{id: id, first: entry.Index, fresh: entry.Version == 0}
		}
		s.touched[id], s.order = f, append(s.order, f)
	}
	f.last = entry.Index
	return f
}

func (f *folded) apply(r *eventstore.Record) error {
	return event.Apply(&f.state, event.Meta{Version: r.Version, Time: r.Time, Actor: r.Actor}, r.Type, r.Schema, r.Data)
}

func (f *folded) view() (summary execution.Summary, need execution.Need) {
	if f.damage == "" {
		// A forged history can fold into a state that has no meaning.
		defer func() {
			if cause := recover(); cause != nil {
				f.damage = fmt.Sprint("its events make no sense together: ", cause)
				summary, need = f.view()
			}
		}()
		return f.state.Summary(), f.state.Need()
	}
	return execution.Summary{
		ID: f.id, Status: execution.StatusUnreadable, Version: f.tip.Length - 1,
		Error: &execution.Failure{Code: string(fault.Unreadable), Message: f.damage},
	}, execution.Need{}
}

// flush writes the touched executions, and returns those that are over.
func (s *statusView) flush(ctx context.Context) (ended []string, err error) {
	for _, f := range s.order {
		summary, need := f.view()
		text, err := json.Marshal(&summary, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		s.rows.Add(f.first, f.id, string(summary.Status), string(text))
		if f.fresh {
			for name, value := range summary.Labels {
				s.labels.Add(name+"="+value, f.first)
			}
			f.fresh, f.need = false, &execution.Need{}
		}
		if f.need == nil || *f.need != need {
			s.agenda.set(f.id, need, f.last)
			f.need = &need
		}
		if summary.Over() {
			ended = append(ended, f.id)
			s.warm.Remove(f.id)
		} else {
			s.warm.Add(f.id, f)
		}
	}
	clear(s.touched)
	s.order = slices.Delete(s.order, 0, len(s.order))
	return ended, errors.Join(s.rows.Flush(ctx), s.labels.Flush(ctx), s.agenda.flush(ctx), s.calls.flush(ctx))
}

// reset forgets all that is ahead of the tables, after a failed batch.
func (s *statusView) reset() {
	s.warm.Purge()
	clear(s.touched)
	s.order = nil
	s.rows.Reset()
	s.labels.Reset()
	s.agenda.reset()
	s.calls.reset()
}
