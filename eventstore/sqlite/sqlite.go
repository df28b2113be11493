// Package sqlite is the embedded log: one SQLite file, written by one process.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

// format is the layout of the file, kept in its user_version.
const format = 2

// Streams are numbered as they begin, so those that are in use lie together
// in the index of events, and a commit writes few of its pages.
const schema = `
CREATE TABLE streams (
	id   INTEGER PRIMARY KEY,
	name TEXT NOT NULL UNIQUE
);
CREATE TABLE events (
	idx     INTEGER PRIMARY KEY,
	stream  INTEGER NOT NULL,
	version INTEGER NOT NULL,
	record  TEXT NOT NULL,
	UNIQUE (stream, version)
);
PRAGMA user_version = 2;`

// ofStream selects the events of the stream whose name is its argument.
const ofStream = "FROM events WHERE stream = (SELECT id FROM streams WHERE name = ?)"

// A Store is an eventstore.Store. Its caller makes sure that no other process
// writes the file.
type Store struct {
	path       string
	file, wal  fileID
	readers    *sql.DB
	readStream *sql.Stmt
	writer     *writer
	queue      *dense.Queue
	tail       dense.Tail
	size       atomic.Int64 // the largest that the file was seen to be
	lost       atomic.Bool
}

// Connect opens a SQLite file in WAL mode, with further pragmas. It creates the file
// now if it must; a later connection of the pool never puts one where it was taken away.
func Connect(path string, pragmas ...string) (*sql.DB, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	query := url.Values{"mode": {"rw"}, "_pragma": append([]string{"busy_timeout(5000)", "journal_mode(WAL)", "temp_store(MEMORY)"}, pragmas...)}
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
}

// Open opens the log at an absolute path, and creates it if it is not there.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := Connect(path, "synchronous(FULL)", "fullfsync(1)", "wal_autocheckpoint(2000)")
	if err != nil {
		return nil, err
	}
	const readers = 4
	db.SetMaxOpenConns(readers + 1)
	db.SetMaxIdleConns(readers + 1)
	s := &Store{path: path, readers: db}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the log %s: %w", path, Explain(err)), db.Close())
	}
	s.queue = dense.NewQueue(s.serve)
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	found, err := formatOf(ctx, s.readers)
	if err != nil {
		return err
	}
	if found == 0 {
		if _, err := s.readers.ExecContext(ctx, "BEGIN;"+schema+"COMMIT"); err != nil {
			return err
		}
	}
	if err := checkRows(ctx, s.readers); err != nil {
		return err
	}
	var size int64
	if s.file, size, err = stat(s.path); err != nil {
		return err
	}
	s.size.Store(size)
	if s.wal, err = identify(s.path + "-wal"); err != nil {
		return err
	}
	if s.readStream, err = s.readers.PrepareContext(ctx,
		"SELECT record "+ofStream+" AND version >= ? ORDER BY version LIMIT ?"); err != nil {
		return err
	}
	if s.writer, err = newWriter(ctx, s.readers); err != nil {
		return err
	}
	count, err := s.writer.findEnd(ctx)
	s.tail.Reset(count)
	return err
}

// checkRows refuses a file whose streams would mislead without a sign.
func checkRows(ctx context.Context, db *sql.DB) error {
	var strays, unnamed int64
	// Ids count from 1 with no gap. In SQLite's order, numbers come before any text.
	err := db.QueryRowContext(ctx, `SELECT (SELECT count(*) FROM events WHERE idx < 0),
		max((SELECT coalesce(max(id), 0) FROM streams), (SELECT coalesce(max(stream), 0) FROM events WHERE stream < '')) - (SELECT count(*) FROM streams)`).Scan(&strays, &unnamed)
	switch {
	case err != nil:
		return err
	case strays > 0: // a stream would have such a row, and no tree
		return fmt.Errorf("%d rows of the table events have an idx below 0, which Turnlog never writes; find out who did, and delete them", strays)
	case unnamed > 0: // their streams would seem new, and their work run again
		return fmt.Errorf("the table streams lacks %d rows, which Turnlog never deletes; find out who did, and restore a backup, "+
			"or put each back with the id that its events have and the name that is in their records", unnamed)
	}
	return nil
}

// formatOf returns 0 for a file that is no log yet.
func formatOf(ctx context.Context, db *sql.DB) (found int, err error) {
	switch err = db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found); {
	case found > format:
		err = fmt.Errorf("it has format %d, and this Turnlog knows up to %d; upgrade Turnlog", found, format)
	case found != format && found != 0:
		err = fmt.Errorf("it has format %d, which no release has written; open it with the build that wrote it, or use another data folder", found)
	}
	return found, err
}

// Close finishes the appends that were accepted, and closes the file.
func (s *Store) Close() error {
	if !s.queue.Close() {
		return nil
	}
	s.tail.Stop(eventstore.ErrClosed)
	return errors.Join(s.writer.close(), s.readers.Close())
}

// ReadStream implements eventstore.Store.
func (s *Store) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	if err := s.lostError(); err != nil {
		return nil, err
	}
	// The query is short, and watching its context would cost a goroutine.
	rows, err := s.readStream.QueryContext(context.WithoutCancel(ctx), stream, from, limit)
	return Collect(rows, err, func(record *[]byte) error { return rows.Scan(record) })
}

// ReadAll implements eventstore.Store.
func (s *Store) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	next := dense.IndexAfter(from.After)
	if entries, ok := s.tail.Read(next, limit); ok {
		return entries, nil
	}
	count := s.tail.Count()
	return readEntries(ctx, s.readers, next, count, limit)
}

// Head implements eventstore.Store.
func (s *Store) Head(context.Context) (eventstore.Position, error) {
	count := s.tail.Count()
	return dense.Position(count - 1), nil
}

// Await implements eventstore.Store.
func (s *Store) Await(ctx context.Context, after eventstore.Position) error {
	return s.tail.Await(ctx, after)
}
