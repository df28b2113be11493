package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

const countEvents = "SELECT coalesce(max(idx) + 1, 0) FROM events"

// warmStreams is more than one transaction meets, since the rows of new ones are written only at its end.
const warmStreams = 4096

// A writer is the one connection that writes.
type writer struct {
	conn          *sql.Conn
	sql           *Prepared
	names, events *Bulk
	streams       *simplelru.LRU[string, *stream]
	lastID        int64 // of any stream
	unsure        bool  // the last write failed
}

type stream struct {
	id  int64 // 0 until it has a row
	tip eventstore.Tip
}

func newWriter(ctx context.Context, db *sql.DB) (*writer, error) {
	var w writer
	var err error
	if w.streams, err = simplelru.NewLRU[string, *stream](warmStreams, nil); err != nil {
		return nil, err
	}
	if w.conn, err = db.Conn(ctx); err != nil {
		return nil, err
	}
	w.sql = &Prepared{On: w.conn}
	w.names = NewBulk(w.sql, "INSERT INTO streams (id, name)", 2, "")
	w.events = NewBulk(w.sql, "INSERT INTO events (idx, stream, version, record)", 4, "")
	return &w, nil
}

func (w *writer) close() error { return errors.Join(w.sql.Close(), w.conn.Close()) }

// findEnd reads where the log goes on, and returns how many events it has.
func (w *writer) findEnd(ctx context.Context) (count int64, err error) {
	err = w.conn.QueryRowContext(ctx, "SELECT ("+countEvents+"), coalesce(max(id), 0) FROM streams").Scan(&count, &w.lastID)
	w.unsure = err != nil
	return count, err
}

// write commits the group from index next. A conflict fails only its own call.
func (w *writer) write(ctx context.Context, next int64, group []*dense.Call) ([]eventstore.Entry, error) {
	entries := make([]eventstore.Entry, 0, 2*len(group))
	err := w.transact(ctx, func() error {
		for _, call := range group {
			s, err := w.stream(ctx, call.Stream)
			if err != nil {
				return err
			}
			if s.tip != call.Tip {
				call.Err = eventstore.ErrConflict
				continue
			}
			for i, record := range call.Records {
				e := eventstore.Entry{Index: next, Position: dense.Position(next), Stream: call.Stream, Version: call.Tip.Length + int64(i), Record: record}
				entries, next = append(entries, e), next+1
				w.add(s, e)
				if i == len(call.Records)-1 {
					s.tip = eventstore.Tip{Length: e.Version}.After(record)
				}
			}
		}
		return nil
	})
	return entries, err
}

// transact commits the rows that queue adds.
func (w *writer) transact(ctx context.Context, queue func() error) error {
	err := Transact(ctx, w.sql, func() error {
		if err := queue(); err != nil {
			return err
		} else if err := w.names.Flush(ctx); err != nil {
			return err
		}
		return w.events.Flush(ctx)
	})
	if err != nil {
		w.names.Reset()
		w.events.Reset()
		w.streams.Purge()
		w.unsure = true
	}
	return err
}

// add queues the rows for an entry of s, and leaves its tip as it is.
func (w *writer) add(s *stream, e eventstore.Entry) {
	if s.id == 0 {
		w.lastID++
		s.id = w.lastID
		w.names.Add(s.id, e.Stream)
	}
	w.events.Add(e.Index, s.id, e.Version, unsafe.String(unsafe.SliceData(e.Record), len(e.Record))) // a record never changes
}

func (w *writer) stream(ctx context.Context, name string) (*stream, error) {
	s, ok := w.streams.Get(name)
	if ok {
		return s, nil
	}
	s = &stream{}
	var version sql.Null[int64]
	var record []byte
	err := w.sql.ScanRow(ctx, `SELECT id, version, record FROM streams
		LEFT JOIN events ON idx = (SELECT idx FROM events WHERE stream = id ORDER BY version DESC LIMIT 1) WHERE name = ?`, []any{name}, &s.id, &version, &record)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	} else if version.Valid {
		s.tip = eventstore.Tip{Length: version.V}.After(record)
	}
	w.streams.Add(name, s)
	return s, nil
}
