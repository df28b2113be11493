package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/internal/dense"
)

// readEntries returns up to limit entries whose index is in [first, end).
func readEntries(ctx context.Context, db *sql.DB, first, end int64, limit int) ([]eventstore.Entry, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	const maxPreallocated = 2048
	entries := make([]eventstore.Entry, 0, max(0, min(end-first, int64(limit), maxPreallocated)))
	ids := make([]int64, 0, cap(entries))
	for row, err := range Rows(ctx, conn,
		"SELECT idx, stream, version, CAST(record AS BLOB) FROM events WHERE idx >= ? AND idx < ? ORDER BY idx LIMIT ?", first, end, int64(limit)) {
		if err != nil {
			return nil, err
		}
		index, hasIndex := row[0].(int64)
		id, _ := row[1].(int64) // an invalid value becomes 0, which is no stream's id
		version, hasVersion := row[2].(int64)
		record, _ := row[3].([]byte) // an invalid value becomes an empty record, which decodes as damaged
		if !hasIndex || !hasVersion {
			return nil, fmt.Errorf("the row with idx %v has no version", row[0])
		}
		entries = append(entries, eventstore.Entry{Index: index, Position: dense.Position(index), Version: version, Record: record})
		ids = append(ids, id)
	}
	names, err := readNames(ctx, conn, ids)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		entries[i].Stream = names[id]
	}
	return entries, nil
}

// readNames maps stream ids to names. It reads each name once, whereas a join would read it for every event.
// An unknown id gets the name "#ID", which matches no record, so that verification reports its entries.
func readNames(ctx context.Context, conn *sql.Conn, ids []int64) (map[int64]string, error) {
	list, err := json.Marshal(slices.Compact(slices.Sorted(slices.Values(ids))))
	if err != nil {
		return nil, err
	}
	names := map[int64]string{}
	rows, err := conn.QueryContext(context.WithoutCancel(ctx),
		"SELECT value, iif(typeof(name) = 'text', name, '#' || value) FROM json_each(?) LEFT JOIN streams ON streams.id = value AND value != 0", string(list))
	_, err = Collect(rows, err, func(id *int64) error {
		var name string
		err := rows.Scan(id, &name)
		names[*id] = name
		return err
	})
	return names, err
}

// StreamEntries yields all entries of a stream, in version order.
func (s *Snapshot) StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error] {
	return eventstore.StreamInPages(func(from int64, limit int) ([]eventstore.Entry, error) {
		rows, err := s.db.QueryContext(ctx,
			"SELECT idx, version, record "+fromStreamEvents+" AND version >= ? AND +idx < ? ORDER BY version LIMIT ?", stream, from, s.Count, limit)
		return Collect(rows, err, func(e *eventstore.Entry) error {
			err := rows.Scan(&e.Index, &e.Version, &e.Record)
			e.Stream = stream
			e.Position = dense.Position(e.Index)
			return err
		})
	})
}
