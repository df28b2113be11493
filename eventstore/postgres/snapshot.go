package postgres

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

// A Snapshot is a read-only view of a log as it was when the snapshot was opened. It implements
// eventstore.Reader. It holds no transaction open, and nodes may be writing to the log at the same time.
type Snapshot struct {
	pool *pgxpool.Pool
	seen logState
	// Count is one more than the index of the last entry. The caller may lower it to hide later entries.
	Count int64
	// NegativeRows is the number of rows with a negative index, which Turnlog
	// never writes. ReadStream returns such rows, but ReadAll does not.
	NegativeRows int64
}

const countStrays = "SELECT count(*) FROM events WHERE idx < 0"

// OpenSnapshot opens the log at url. If there is none, the error wraps fs.ErrNotExist.
func OpenSnapshot(ctx context.Context, url string) (*Snapshot, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{}
	if s.pool, err = newPool(config, maxReaders); err != nil {
		return nil, err
	}
	if s.seen, _, err = findEnd(ctx, s.pool); err == nil {
		s.Count = s.seen.count
		err = query(ctx, s.pool, countStrays, nil, []any{&s.NegativeRows}, nil)
	}
	if err != nil {
		s.pool.Close()
		return nil, fmt.Errorf("open the log %s: %w", locationOf(config), err)
	}
	return s, nil
}

// ReadStream implements eventstore.Reader.
func (s *Snapshot) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	return readStream(ctx, s.pool, s.seen, stream, from, s.Count, limit)
}

// ReadAll implements eventstore.Reader.
func (s *Snapshot) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	entries, _, err := readEntries(ctx, s.pool, s.seen, dense.IndexAfter(from.After), s.Count, limit)
	return entries, err
}

// Head implements eventstore.Reader.
func (s *Snapshot) Head(context.Context) (eventstore.Position, error) {
	return dense.Position(s.Count - 1), nil
}

// StreamEntries yields all entries of a stream, in version order.
func (s *Snapshot) StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error] {
	return eventstore.StreamInPages(func(from int64, limit int) ([]eventstore.Entry, error) {
		entries, _, err := selectEntries(ctx, s.pool, "stream = $4 AND version >= $5 AND idx + 0 < $6 ORDER BY version LIMIT $7", s.seen.args(stream, from, s.Count, limit))
		return entries, err
	})
}

// Live returns a reader whose ReadStream also sees records
// appended after s was opened. It is valid until s is closed.
func (s *Snapshot) Live() eventstore.Reader {
	return &Snapshot{pool: s.pool, seen: s.seen, Count: eventstore.ToEnd}
}

// Blobs returns a reader of the log's current blobs, which are not part of the snapshot.
func (s *Snapshot) Blobs() blob.Reader { return blobReader{s.pool} }

// BlobSpace returns the bytes that the tables of the blobs take, with their indexes.
// That includes the room of deleted blobs, which PostgreSQL keeps for new ones.
func (s *Snapshot) BlobSpace(ctx context.Context) (space int64, err error) {
	err = query(ctx, s.pool, "SELECT pg_total_relation_size('blobs') + pg_total_relation_size('blob_chunks')", nil, []any{&space}, nil)
	return space, err
}

// EventSpace returns the bytes that the table of the events takes, with its indexes.
func (s *Snapshot) EventSpace(ctx context.Context) (space int64, err error) {
	err = query(ctx, s.pool, "SELECT pg_total_relation_size('events')", nil, []any{&space}, nil)
	return space, err
}

// Key returns the log's secret key. If there is none, the error wraps fs.ErrNotExist.
func (s *Snapshot) Key(ctx context.Context) ([]byte, error) { return readKey(ctx, s.pool, s.seen) }

// Close disconnects.
func (s *Snapshot) Close() error {
	s.pool.Close()
	return nil
}
