package sqlite

import (
	"context"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

// StreamEntries returns all of a stream with its places in the log, by version.
func (s *Snapshot) StreamEntries(ctx context.Context, stream string) ([]eventstore.Entry, error) {
	rows, err := s.db.QueryContext(ctx,
		"SELECT idx, version, record "+ofStream+" AND +idx < ? ORDER BY version", stream, s.Count)
	return Collect(rows, err, func(e *eventstore.Entry) error {
		err := rows.Scan(&e.Index, &e.Version, &e.Record)
		e.Stream, e.Position = stream, dense.Position(e.Index)
		return err
	})
}
