// Package projections keeps the views: tables that follow the log and answer
// queries. They hold no truth of their own, and can be deleted at any time.
package projections

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// layout changes with the tables, or with what a summary holds. Views of
// another layout are rebuilt.
const layout = 4

const placeSchema = `
CREATE TABLE place (layout INTEGER, after BLOB, count INTEGER, stream TEXT, version INTEGER, hash BLOB);`

// MaxPage is the most rows that a query returns.
const MaxPage = 1000

// catchUpWait is how long a query waits for the views to reach the head that it saw.
const catchUpWait = 2 * time.Second

// Views is a feed.Follower, and answers queries. Only queries are safe for concurrent use.
type Views struct {
	// Discarded says why Open started from nothing, if there was something.
	Discarded string

	store eventstore.Reader
	log   zerolog.Logger
	db    *sql.DB

	writer   *sql.Conn
	setPlace *sql.Stmt
	audit    *auditView
	status   *statusView

	mu      sync.Mutex
	cursor  eventstore.Cursor
	changed chan struct{}
	ends    map[string]map[chan struct{}]bool // who waits for which execution
}

// Open opens the views at an absolute path. If they are damaged, of another
// layout or not of this log, it starts them again from nothing.
func Open(ctx context.Context, path string, store eventstore.Reader, log zerolog.Logger) (*Views, error) {
	v, err := open(ctx, path, store, log)
	if err == nil || ctx.Err() != nil {
		return v, err
	}
	discarded := err
	if err = Discard(path); err == nil {
		v, err = open(ctx, path, store, log)
	}
	if err == nil {
		v.Discarded = discarded.Error()
	}
	return v, err
}

// Discard deletes views that are not open.
func Discard(path string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func open(ctx context.Context, path string, store eventstore.Reader, log zerolog.Logger) (*Views, error) {
	// NORMAL syncs no commit, and a power cut still leaves an earlier whole state.
	db, err := sqlite.Connect(path, "synchronous(NORMAL)", "wal_autocheckpoint(4000)")
	if err != nil {
		return nil, err
	}
	const connections = 6
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	v := &Views{store: store, log: log, db: db, changed: make(chan struct{}), ends: map[string]map[chan struct{}]bool{}}
	if err := v.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the views: %w", err), db.Close())
	}
	return v, nil
}

func (v *Views) prepare(ctx context.Context) error {
	var tables int
	err := v.db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(&tables)
	if err == nil && tables == 0 {
		_, err = v.db.ExecContext(ctx, "BEGIN;"+placeSchema+auditSchema+statusSchema+agendaSchema+callsSchema+
			fmt.Sprintf("INSERT INTO place VALUES (%d, '', 0, '', 0, ''); COMMIT", layout))
	}
	if err == nil {
		err = v.findPlace(ctx)
	}
	if err == nil {
		v.writer, err = v.db.Conn(ctx)
	}
	if err != nil {
		return err
	}
	v.audit = newAuditView(v.writer)
	if v.status, err = newStatusView(ctx, v); err != nil {
		return err
	}
	v.setPlace, err = v.writer.PrepareContext(ctx, "UPDATE place SET after = ?, count = ?, stream = ?, version = ?, hash = ?")
	return err
}

// findPlace reads the cursor, and makes sure that the log has the record before it.
func (v *Views) findPlace(ctx context.Context) error {
	var found int
	var last eventstore.Entry
	var after, hash []byte
	if err := v.db.QueryRowContext(ctx, "SELECT layout, after, count, stream, version, hash FROM place").
		Scan(&found, &after, &v.cursor.Count, &last.Stream, &last.Version, &hash); err != nil {
		return err
	}
	v.cursor.After = eventstore.Position(after)
	if found != layout {
		return errors.New("another version of Turnlog wrote them")
	}
	if v.cursor.Count == 0 {
		return nil
	}
	records, err := v.store.ReadStream(ctx, last.Stream, last.Version, 1)
	if err != nil {
		return err
	}
	if sum := sha256.Sum256(bytes.Join(records, nil)); !bytes.Equal(sum[:], hash) {
		return fmt.Errorf("they hold event %d, which the log does not have", v.cursor.Count-1)
	}
	return nil
}

// Close closes the views. The feed must have stopped.
func (v *Views) Close() error {
	return errors.Join(v.setPlace.Close(), v.audit.close(), v.status.close(), v.writer.Close(), v.db.Close())
}

// Cursor implements feed.Follower.
func (v *Views) Cursor() eventstore.Cursor {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.cursor
}

// Changed returns a channel that is closed at the next commit.
func (v *Views) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

// Apply implements feed.Follower. It commits rows and cursor together.
func (v *Views) Apply(ctx context.Context, batch []eventstore.Entry) error {
	return v.apply(ctx, batch, decode(batch))
}

func (v *Views) apply(ctx context.Context, batch []eventstore.Entry, records []*eventstore.Record) error {
	ctx = context.WithoutCancel(ctx) // a batch is short, and watching ctx costs a goroutine per statement
	last := batch[len(batch)-1]
	var ended []string
	err := sqlite.Transact(ctx, v.writer, func() (err error) {
		for i, entry := range batch {
			if err := v.audit.add(ctx, entry, records[i]); err != nil {
				return err
			}
			if err := v.status.add(ctx, entry, records[i]); err != nil {
				return err
			}
		}
		if ended, err = v.status.flush(ctx); err != nil {
			return err
		}
		if err := v.audit.flush(ctx); err != nil {
			return err
		}
		hash := sha256.Sum256(last.Record)
		_, err = v.setPlace.ExecContext(ctx, []byte(last.Position), last.Index+1, last.Stream, last.Version, hash[:])
		return err
	})
	if err != nil {
		v.audit.reset()
		v.status.reset()
		return fmt.Errorf("update the views: %w", err)
	}
	v.announce(last.Cursor(), ended)
	return nil
}

func (v *Views) announce(cursor eventstore.Cursor, ended []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cursor = cursor
	close(v.changed)
	v.changed = make(chan struct{})
	for _, id := range ended {
		for waiter := range v.ends[id] {
			close(waiter)
		}
		delete(v.ends, id)
	}
}

// CatchUp waits until the views hold all that the log has now, so that a caller
// reads its own writes. If they are too far behind, it refuses: an answer from
// an old state could report an end that has been taken back.
func (v *Views) CatchUp(ctx context.Context) error {
	head, err := v.store.Head(ctx)
	if err != nil {
		return fault.New(fault.Unavailable, "cannot read the log: %v", err)
	}
	var timeout <-chan time.Time
	for {
		changed := v.Changed()
		if v.Cursor().After >= head {
			return nil
		}
		if timeout == nil {
			timeout = time.After(catchUpWait)
		}
		select {
		case <-changed:
		case <-timeout:
			return fault.New(fault.Unavailable, "the views are catching up with the log, at event %d; try again", v.Cursor().Count)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
