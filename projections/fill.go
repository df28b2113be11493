package projections

import (
	"context"

	"github.com/turnlog/turnlog/eventstore"
)

// Fill applies the log up to its head. No feed may be running.
func (v *Views) Fill(ctx context.Context) error {
	for batch, err := range eventstore.Batches(ctx, v.store, v.Cursor()) {
		if err == nil {
			err = v.Apply(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
