package projections

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

const (
	// Each commit writes again the index pages that it has touched, so a fill makes few.
	fillBytes = 4 << 20

	fillPragmas  = "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY"
	usualPragmas = "PRAGMA cache_size = -2000; PRAGMA temp_store = DEFAULT"
)

// Fill applies the log up to its head. The feed must not be running.
func (v *Views) Fill(ctx context.Context) (err error) {
	if _, err := v.writer.ExecContext(ctx, fillPragmas); err != nil {
		return err
	}
	defer func(ctx context.Context) {
		_, undoErr := v.writer.ExecContext(ctx, usualPragmas)
		err = errors.Join(err, undoErr)
	}(context.WithoutCancel(ctx))
	return v.fill(ctx)
}

// A decoded batch is one commit.
type decoded struct {
	batch   []eventstore.Entry
	records []*eventstore.Record
	err     error
}

func (v *Views) fill(ctx context.Context) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The next batch is read and decoded while this one is written.
	ahead := make(chan decoded)
	reader.Go(func() {
		defer close(ahead)
		for next := range v.readAhead(ctx) {
			select {
			case ahead <- next:
			case <-ctx.Done():
				return
			}
		}
	})
	for next := range ahead {
		if next.err != nil {
			return next.err
		}
		if err := v.apply(ctx, next.batch, next.records); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readAhead yields the rest of the log in batches of about fillBytes.
func (v *Views) readAhead(ctx context.Context) iter.Seq[decoded] {
	return func(yield func(decoded) bool) {
		var next decoded
		size := 0
		for batch, err := range eventstore.Batches(ctx, v.store, v.Cursor()) {
			next = decoded{append(next.batch, batch...), append(next.records, decode(batch)...), err}
			for _, entry := range batch {
				size += len(entry.Record)
			}
			if size >= fillBytes {
				if !yield(next) {
					return
				}
				next, size = decoded{}, 0
			}
		}
		if len(next.batch) > 0 || next.err != nil {
			yield(next)
		}
	}
}

func decode(batch []eventstore.Entry) []*eventstore.Record {
	records := make([]*eventstore.Record, len(batch))
	for i, entry := range batch {
		records[i] = eventstore.Decode(entry.Record)
	}
	return records
}
