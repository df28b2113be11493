package sqlite

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/eventstore"
)

// Copy durably writes the entries of a log with an index below end to a new file.
// Only rows are copied, so nothing else that a foreign file holds comes along.
func Copy(ctx context.Context, from eventstore.Reader, end int64, path string) (err error) {
	to, err := Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	for batch, err := range eventstore.Batches(ctx, from, eventstore.Cursor{}) {
		if err != nil {
			return err
		}
		if err := to.writer.transact(ctx, func() error { return to.writer.copy(ctx, batch, end) }); err != nil || batch[len(batch)-1].Index >= end {
			return err
		}
	}
	return nil
}

// copy queues the entries with an index below end, in their places.
func (w *writer) copy(ctx context.Context, batch []eventstore.Entry, end int64) error {
	for _, e := range batch {
		if len(e.Record) > eventstore.MaxAppendBytes {
			return fmt.Errorf("event %d is %w", e.Index, eventstore.ErrTooLarge)
		} else if e.Index >= end {
			continue
		}
		s, err := w.stream(ctx, e.Stream)
		if err != nil {
			return err
		}
		w.add(s, e)
	}
	return nil
}
