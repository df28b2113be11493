// Package projections maintains the views: SQLite tables that are derived from the log and answer
// queries. They hold nothing that is not in the log, so they can be deleted and rebuilt.
package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/feed"
	"github.com/turnlog/turnlog/eventstore/sqlite"
	"github.com/turnlog/turnlog/projections/search"
)

// layout is the version of the views' format. Raise it when a table or the
// content of a summary changes. Views with another layout are rebuilt.
const layout = 24

// MaxPage is the most rows that a query returns.
const MaxPage = 1000

// catchUpWait is the longest that a query waits for the views to catch up with the log.
const catchUpWait = 2 * time.Second

// Views keeps the tables up to date as a feed.Follower, and
// answers queries. Only the queries are safe for concurrent use.
type Views struct {
	// Discarded is the reason why Open deleted the existing views, or "" if it did not.
	Discarded string
	// OnUnreadable, if set, is called with each stream that cannot be folded, before the views show that.
	// Set it before the first batch.
	OnUnreadable func(stream string)

	store eventstore.Reader
	log   zerolog.Logger
	db    *sql.DB
	// prepared runs the frequent queries, whose SQL comes from a small, fixed set.
	prepared *sqlite.Prepared

	index *search.Index // nil until OpenSearch
	// searchTime limits one page of a search.
	searchTime time.Duration
	blobs      blob.Reader

	writer    *writer
	projector *projector // nil until it is needed, and after a failure

	// backlogged is set if the last batch was full, which suggests that more entries are waiting.
	backlogged atomic.Bool

	mu           sync.Mutex
	cursor       eventstore.Cursor
	changed      chan struct{}
	queryWaiting chan struct{}
}

// Open opens the views at an absolute path. If they are damaged, have another
// layout or belong to another log, it replaces them with empty ones.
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

// Discard deletes the views at path. They must not be open.
func Discard(path string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func open(ctx context.Context, path string, store eventstore.Reader, log zerolog.Logger) (*Views, error) {
	// With synchronous=NORMAL commits are not fsynced. A power cut
	// can lose the latest ones, but leaves a consistent file.
	db, err := sqlite.Connect(path, "synchronous(NORMAL)", "wal_autocheckpoint(4000)")
	if err != nil {
		return nil, err
	}
	const connections = 6
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	v := &Views{store: store, log: log, db: db, prepared: &sqlite.Prepared{On: db}, changed: make(chan struct{}), queryWaiting: make(chan struct{}, 1)}
	if err := v.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the views: %w", sqlite.Explain(err)), db.Close())
	}
	return v, nil
}

func (v *Views) prepare(ctx context.Context) error {
	conn, err := v.db.Conn(ctx)
	if err != nil {
		return err
	}
	v.writer = newWriter(conn)
	var schemaObjects int
	err = conn.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(&schemaObjects)
	if err == nil && schemaObjects == 0 {
		err = v.writer.create(ctx)
	}
	if err == nil {
		err = v.loadCursor(ctx)
	}
	if err != nil {
		return errors.Join(err, v.writer.close())
	}
	return nil
}

// loadCursor reads the stored cursor. It checks that the last
// record applied is in both the log and the audit view.
func (v *Views) loadCursor(ctx context.Context) (err error) {
	if v.cursor, err = readCursor(ctx, v.writer.conn, v.store); err != nil {
		return err
	}
	_, err = readLastBlock(ctx, v.writer.conn, v.cursor.Count)
	return err
}

// Close closes the views. The feed must have stopped.
func (v *Views) Close() error {
	return errors.Join(v.prepared.Close(), v.writer.close(), v.db.Close())
}

// Cursor implements feed.Follower.
func (v *Views) Cursor() eventstore.Cursor {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.cursor
}

// QueryWaiting implements feed.Queryable.
func (v *Views) QueryWaiting() <-chan struct{} { return v.queryWaiting }

// Changed returns a channel that is closed at the next commit.
func (v *Views) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

// Apply implements feed.Follower. It commits rows and cursor together.
func (v *Views) Apply(ctx context.Context, batch []eventstore.Entry) error {
	ctx = context.WithoutCancel(ctx) // a batch is quick to apply, so finish it even during shutdown
	v.backlogged.Store(len(batch) >= feed.BatchSize)
	return v.advance(ctx, func(p *projector) error {
		return v.commit(ctx, func(yield func(update, error) bool) { yield(p.fold(ctx, Decode(batch))) })
	})
}

// advance calls do with a projector whose state matches the tables.
func (v *Views) advance(ctx context.Context, do func(*projector) error) error {
	if v.projector == nil {
		audit, err := readAuditView(ctx, v.writer.conn, v.Cursor())
		if err != nil {
			return fmt.Errorf("read the views: %w", err)
		}
		v.projector = newProjector(v.store, v.reportUnreadable, audit)
	}
	if err := do(v.projector); err != nil {
		v.projector = nil // it has applied events that were not committed
		return fmt.Errorf("update the views: %w", err)
	}
	return nil
}

func (v *Views) reportUnreadable(stream string, why error) {
	v.log.Error().Err(why).Str("stream", stream).Msg("a stream cannot be read, and its work will not run")
	if v.OnUnreadable != nil {
		v.OnUnreadable(stream)
	}
}

// commit writes updates in one transaction.
func (v *Views) commit(ctx context.Context, updates iter.Seq2[update, error]) error {
	ctx = context.WithoutCancel(ctx) // watching ctx costs a goroutine per statement
	cursor := v.Cursor()
	err := sqlite.Transact(ctx, v.writer.sql, func() error {
		for u, err := range updates {
			if err == nil {
				err = v.writer.write(ctx, u.rows)
			}
			if err != nil {
				return err
			}
			cursor = u.cursor
		}
		return nil
	})
	if err == nil {
		v.setCursor(cursor)
	}
	return err
}

func (v *Views) setCursor(cursor eventstore.Cursor) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cursor = cursor
	close(v.changed)
	v.changed = make(chan struct{})
}

// Admit applies backpressure to new work. While the views are a full batch behind
// the log, it waits for them, and fails if they do not catch up in time.
func (v *Views) Admit(ctx context.Context) error {
	if !v.backlogged.Load() {
		return nil
	}
	return v.CatchUp(ctx)
}

// Lag returns the age of the oldest event that the views have not applied, or 0 if they are up to date.
func (v *Views) Lag(ctx context.Context) (time.Duration, error) {
	next, err := v.store.ReadAll(ctx, v.Cursor(), 1)
	if len(next) == 0 {
		return 0, err
	}
	return max(0, time.Since(eventstore.Decode(next[0].Record).Time)), err
}

// CatchUp waits until the views have applied everything that the log has now, so that a
// caller reads its own writes. It fails with fault.Unavailable after catchUpWait, because
// a stale answer could show an execution as ended after it has been reopened.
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
		case v.queryWaiting <- struct{}{}:
		default:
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
