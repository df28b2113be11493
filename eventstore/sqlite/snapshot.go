package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

// A Snapshot is an eventstore.Reader of a log as it was when it was opened. It
// changes nothing, and a service may be writing the file.
type Snapshot struct {
	db *sql.DB
	// Count is the index after its last entry. Lowering it hides the later ones.
	Count int64
	// Strays counts the rows before index 0, which ReadStream returns and ReadAll does not. No append makes one.
	Strays int64
}

// ConnectReadOnly opens a SQLite file that is there, and creates nothing beside it.
func ConnectReadOnly(path string) (*sql.DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	query := url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(5000)", "trusted_schema(0)"}}
	// A file that was closed has no WAL, and SQLite would make one to read it.
	if _, err := os.Stat(path + "-wal"); errors.Is(err, fs.ErrNotExist) {
		query.Set("immutable", "1")
	}
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
}

// WatchClosed returns a function that reports whether a file that is closed now
// has been written since. ConnectReadOnly cannot lock such a file against that.
func WatchClosed(path string) (written func() bool) {
	before, err := os.Stat(path)
	_, walErr := os.Stat(path + "-wal")
	return func() bool {
		after, afterErr := os.Stat(path)
		return err == nil && walErr != nil && (afterErr != nil || !after.ModTime().Equal(before.ModTime()))
	}
}

// OpenSnapshot opens the log at an absolute path. If there is none, the error wraps fs.ErrNotExist.
func OpenSnapshot(ctx context.Context, path string) (*Snapshot, error) {
	db, err := ConnectReadOnly(path)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{db: db}
	found, err := formatOf(ctx, db)
	if err == nil && found == 0 {
		err = fs.ErrNotExist
	} else if err == nil {
		err = db.QueryRowContext(ctx, "SELECT ("+countEvents+"), count(*) FROM events WHERE idx < 0").Scan(&s.Count, &s.Strays)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the log %s: %w", path, err), db.Close())
	}
	return s, nil
}

// ReadStream implements eventstore.Reader.
func (s *Snapshot) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	rows, err := s.db.QueryContext(ctx,
		"SELECT record "+ofStream+" AND version >= ? AND +idx < ? ORDER BY version LIMIT ?", stream, from, s.Count, limit)
	return Collect(rows, err, func(record *[]byte) error { return rows.Scan(record) })
}

// ReadAll implements eventstore.Reader.
func (s *Snapshot) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	return readEntries(ctx, s.db, dense.IndexAfter(from.After), s.Count, limit)
}

// Head implements eventstore.Reader.
func (s *Snapshot) Head(context.Context) (eventstore.Position, error) {
	return dense.Position(s.Count - 1), nil
}

// Live returns a reader whose ReadStream also sees what was appended since, for as long as s is open.
func (s *Snapshot) Live() eventstore.Reader { return &Snapshot{db: s.db, Count: eventstore.ToEnd} }

// Close closes the file.
func (s *Snapshot) Close() error { return s.db.Close() }
