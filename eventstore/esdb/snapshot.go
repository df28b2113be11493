package esdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

// A Snapshot is a read-only view of a log as it was when the snapshot was opened. It implements
// eventstore.Reader. It does not reconnect, because the server might have been restored in the meantime.
type Snapshot struct {
	conn *conn
	head eventstore.Position

	mu      sync.Mutex
	counted eventstore.Cursor
	indexes map[eventstore.Position]int64 // of the entries up to counted
}

// OpenSnapshot opens the log at a URL. If it has no entry, the error wraps fs.ErrNotExist.
func OpenSnapshot(ctx context.Context, url string) (*Snapshot, error) {
	a, err := parse(url)
	if err != nil {
		return nil, err
	}
	c, err := dial(ctx, context.Background(), a)
	if err != nil {
		return nil, fmt.Errorf("open the log %s: %w", a, err)
	}
	last, _, err := c.lastEvents(ctx)
	if err == nil && last == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		c.end(err)
		return nil, fmt.Errorf("open the log %s: %w", a, err)
	}
	return &Snapshot{conn: c, head: eventPosition(last), indexes: map[eventstore.Position]int64{}}, nil
}

// ReadStream implements eventstore.Reader. It returns the same errors as Store.ReadStream.
func (s *Snapshot) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	events, err := s.events(ctx, stream, from, limit)
	return recordsOf(events), err
}

func (s *Snapshot) events(ctx context.Context, stream string, from int64, limit int) ([]*event, error) {
	events, err := s.conn.events(ctx, stream, from, limit)
	if len(events) > 0 && events[0].Position.Commit == math.MaxUint64 {
		return nil, errors.New("this EventStoreDB gives no positions when a stream is read: use 22.10 or later")
	}
	return slices.DeleteFunc(events, func(e *event) bool { return eventPosition(e) > s.head }), err
}

// ReadAll implements eventstore.Reader.
func (s *Snapshot) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	return s.conn.entries(ctx, from, s.head, limit)
}

// Head implements eventstore.Reader.
func (s *Snapshot) Head(context.Context) (eventstore.Position, error) { return s.head, nil }

// StreamEntries yields all entries of a stream, in version order.
// Finding their indexes takes a scan of the log, which all calls share.
func (s *Snapshot) StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error] {
	return eventstore.StreamInPages(func(from int64, limit int) (entries []eventstore.Entry, _ error) {
		page, err := s.events(ctx, stream, max(0, from), limit)
		if err != nil {
			return nil, err
		}
		for _, e := range page {
			entry := s.conn.entry(e)
			if entry.Index, err = s.index(ctx, entry.Position); err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
		return entries, nil
	})
}

// index returns the index of the entry at p, counting entries as far as necessary.
func (s *Snapshot) index(ctx context.Context, p eventstore.Position) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.counted.After < p {
		batch, err := s.ReadAll(ctx, s.counted, maxPage)
		if err != nil {
			return 0, err
		}
		if len(batch) == 0 {
			break
		}
		for _, e := range batch {
			s.indexes[e.Position] = e.Index
			s.counted = e.Cursor()
		}
	}
	index, found := s.indexes[p]
	if !found {
		return 0, fmt.Errorf("$all has no entry at %s, where a stream has one", p)
	}
	return index, nil
}

// Hidden returns why the server hides any of the stream's first length events from a read of that
// stream, or "" if it hides none. The server only ever hides the start of a stream, so Hidden reads
// just the first few events and the last one. Any other gap is also visible in ReadAll.
func (s *Snapshot) Hidden(ctx context.Context, stream string, length int64) (why string, err error) {
	const few = 16
	err = s.checkVisible(ctx, stream, 0, min(length, few))
	if err == nil && length > few {
		err = s.checkVisible(ctx, stream, length-1, 1)
	}
	if hidden, ok := errors.AsType[*hiddenError](err); ok {
		return hidden.why, nil
	}
	return "", err
}

func (s *Snapshot) checkVisible(ctx context.Context, stream string, from, count int64) error {
	events, err := s.conn.events(ctx, stream, from, int(count))
	if n := int64(len(events)); err == nil && n < count {
		return scavenged(stream, from+n)
	}
	return err
}

// Live returns a reader whose ReadStream also sees records
// appended after s was opened. It is valid until s is closed.
func (s *Snapshot) Live() eventstore.Reader { return live{s} }

type live struct{ *Snapshot }

func (l live) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	events, err := l.conn.events(ctx, stream, from, limit)
	return recordsOf(events), err
}

// Close ends the connection.
func (s *Snapshot) Close() error {
	s.conn.end(eventstore.ErrClosed)
	return nil
}
