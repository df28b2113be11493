package projections

import (
	"context"
	"database/sql"
	"errors"

	"github.com/turnlog/turnlog/eventstore"
)

// CursorAt returns the cursor after count events, or the head if there are fewer. It reads
// the log from the nearest place that the views know, since a position means nothing in another store.
func (v *Views) CursorAt(ctx context.Context, count int64) (cursor eventstore.Cursor, err error) {
	var position []byte
	err = v.db.QueryRowContext(ctx, "SELECT position, last + 1 FROM audit WHERE first < ?1 AND last < ?1 ORDER BY first DESC LIMIT 1", count).Scan(&position, &cursor.Count)
	if cursor.After = eventstore.Position(position); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return cursor, err
	}
	for cursor.Count < count {
		const page = 2048
		batch, err := v.store.ReadAll(ctx, cursor, int(min(page, count-cursor.Count)))
		if err != nil || len(batch) == 0 {
			return cursor, err
		}
		cursor = batch[len(batch)-1].Cursor()
	}
	return cursor, nil
}
