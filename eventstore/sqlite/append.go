package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

const countEvents = "SELECT coalesce(max(idx) + 1, 0) FROM events"

// Append implements eventstore.Store.
func (s *Store) Append(ctx context.Context, stream string, tip eventstore.Tip, records [][]byte) error {
	return s.queue.Append(ctx, stream, tip, records)
}

func (s *Store) serve(group []*dense.Call) {
	if err := s.commit(context.Background(), group); err != nil {
		dense.Fail(group, fmt.Errorf("write the log: %w", Explain(err)))
	}
}

func (s *Store) commit(ctx context.Context, group []*dense.Call) error {
	if err := s.lostError(); err != nil {
		return err
	}
	if s.writer.unsure {
		// The commit that failed may have reached the disk all the same.
		count, err := s.writer.count(ctx)
		if err != nil {
			return err
		}
		s.tail.Reset(count)
	}
	count := s.tail.Count()
	entries, err := s.writer.write(ctx, count, group)
	if err != nil {
		return err
	}
	if err := s.Intact(); err != nil {
		return err
	}
	s.tail.Add(entries)
	return nil
}

// A writer is the one connection that writes.
type writer struct {
	conn   *sql.Conn
	sql    *Prepared
	insert *Bulk
	tips   *simplelru.LRU[string, eventstore.Tip]
	unsure bool // the last write failed
}

func newWriter(ctx context.Context, db *sql.DB) (*writer, error) {
	const warmStreams = 4096
	var w writer
	var err error
	if w.tips, err = simplelru.NewLRU[string, eventstore.Tip](warmStreams, nil); err != nil {
		return nil, err
	}
	if w.conn, err = db.Conn(ctx); err != nil {
		return nil, err
	}
	w.sql = &Prepared{On: w.conn}
	// A failure ends the transaction anyway. OR FAIL spares SQLite a journal to undo one statement with.
	w.insert = NewBulk(w.sql, "INSERT OR FAIL INTO events (idx, stream, version, record)", 4, "")
	return &w, nil
}

func (w *writer) close() error { return errors.Join(w.sql.Close(), w.conn.Close()) }

func (w *writer) count(ctx context.Context) (count int64, err error) {
	err = w.conn.QueryRowContext(ctx, countEvents).Scan(&count)
	w.unsure = err != nil
	return count, err
}

// write commits the group from index next. A conflict fails only its own call.
func (w *writer) write(ctx context.Context, next int64, group []*dense.Call) ([]eventstore.Entry, error) {
	entries := make([]eventstore.Entry, 0, 2*len(group))
	err := Transact(ctx, w.sql, func() error {
		for _, call := range group {
			tip, err := w.tip(ctx, call.Stream)
			if err != nil {
				return err
			}
			if tip != call.Tip {
				call.Err = eventstore.ErrConflict
				continue
			}
			for i, record := range call.Records {
				e := eventstore.Entry{Index: next, Position: dense.Position(next), Stream: call.Stream, Version: tip.Length + int64(i), Record: record}
				entries, next = append(entries, e), next+1
				w.add(e)
				if i == len(call.Records)-1 {
					w.tips.Add(e.Stream, eventstore.Tip{Length: e.Version}.After(record))
				}
			}
		}
		return w.insert.Flush(ctx)
	})
	if err != nil {
		w.insert.Reset()
		w.tips.Purge()
		w.unsure = true
	}
	return entries, err
}

// add queues an entry's row.
func (w *writer) add(e eventstore.Entry) {
	w.insert.Add(e.Index, e.Stream, e.Version, unsafe.String(unsafe.SliceData(e.Record), len(e.Record))) // a record never changes
}

func (w *writer) tip(ctx context.Context, stream string) (eventstore.Tip, error) {
	if tip, ok := w.tips.Get(stream); ok {
		return tip, nil
	}
	var version int64
	var record []byte
	err := w.sql.ScanRow(ctx, "SELECT version, record FROM events WHERE stream = ? ORDER BY version DESC LIMIT 1", []any{stream}, &version, &record)
	if errors.Is(err, sql.ErrNoRows) {
		return eventstore.Tip{}, nil
	}
	return eventstore.Tip{Length: version}.After(record), err
}
