package projections

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/eventstore"
)

// cursorTable has one row. It holds the views' layout and cursor, and identifies the last
// record applied, so that Open can tell whether the views belong to the log. Every layout must
// keep the table's name and its columns, because they are read before the layout is known.
var cursorTable = &table{
	name: "place", columns: []string{"layout", "after", "count", "stream", "version", "hash"}, key: []string{"layout"},
	schema: `CREATE TABLE place (layout INTEGER, after BLOB, count INTEGER, stream TEXT, version INTEGER, hash BLOB);`,
}

// initialRows returns the rows of the views of an empty log.
func initialRows() *rows {
	out := &rows{}
	out.put(cursorTable, int64(layout), "", int64(0), "", int64(0), "")
	return out
}

func putCursor(out *rows, last eventstore.Entry) {
	hash := sha256.Sum256(last.Record)
	out.drop(cursorTable, int64(layout))
	out.put(cursorTable, int64(layout), []byte(last.Position), last.Index+1, last.Stream, last.Version, hash[:])
}

// readCursor returns the stored cursor. It fails unless the views have this layout, and the log has the last record
// that they applied.
func readCursor(ctx context.Context, conn *sql.Conn, log eventstore.Reader) (cursor eventstore.Cursor, err error) {
	var found int
	var last eventstore.Entry
	var after, hash []byte
	if err := conn.QueryRowContext(ctx, "SELECT layout, after, count, stream, version, hash FROM place").
		Scan(&found, &after, &cursor.Count, &last.Stream, &last.Version, &hash); err != nil {
		return cursor, err
	}
	cursor.After = eventstore.Position(after)
	if found != layout {
		return cursor, errors.New("another version of Turnlog wrote them")
	}
	if cursor.Count == 0 {
		return cursor, nil
	}
	records, err := log.ReadStream(ctx, last.Stream, last.Version, 1)
	if err != nil {
		return cursor, err
	}
	if sum := sha256.Sum256(bytes.Join(records, nil)); !bytes.Equal(sum[:], hash) {
		return cursor, fmt.Errorf("they hold event %d, which the log does not have", cursor.Count-1)
	}
	return cursor, nil
}

// CursorAt returns the cursor after the first count events, or at the head if the
// log has fewer. A position is specific to a store and cannot be computed from an
// index, so it reads the log from the nearest position in the audit view.
func (v *Views) CursorAt(ctx context.Context, count int64) (cursor eventstore.Cursor, err error) {
	var position []byte
	err = v.db.QueryRowContext(ctx, "SELECT position, last + 1 FROM audit WHERE first < ?1 AND last < ?1 ORDER BY first DESC LIMIT 1", count).Scan(&position, &cursor.Count)
	cursor.After = eventstore.Position(position)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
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
