package projections

import (
	"context"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

// Fill applies the log up to its head. The feed must not be running.
func (v *Views) Fill(ctx context.Context) error {
	type decoded struct {
		batch   []eventstore.Entry
		records []*eventstore.Record
		err     error
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The next batch is read and decoded while this one is written.
	ahead := make(chan decoded)
	reader.Go(func() {
		defer close(ahead)
		for batch, err := range eventstore.Batches(ctx, v.store, v.Cursor()) {
			select {
			case ahead <- decoded{batch, decode(batch), err}:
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

func decode(batch []eventstore.Entry) []*eventstore.Record {
	records := make([]*eventstore.Record, len(batch))
	for i, entry := range batch {
		records[i] = eventstore.Decode(entry.Record)
	}
	return records
}
