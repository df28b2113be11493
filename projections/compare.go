package projections

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// A Difference describes the first mismatch found between a stored table and the rows derived from the log.
type Difference struct {
	Table string
	// Stream is the stream that the row belongs to, or "" if that is unknown.
	Stream string
	What   string
}

// A Comparison checks stored views against the rows derived from their log. It
// writes nothing, and keeps one hash in memory for each key of each table.
type Comparison struct {
	snapshot  *Snapshot
	projector *projector
	expected  map[*table]*expectedTable

	stop    context.CancelFunc
	reading sync.WaitGroup
	stored  map[*table]storedSums // may be used only after reading is done
}

type storedSums struct {
	keys map[uint64]uint64
	err  error
}

// Compare starts hashing the stored views in the background, while the caller passes the log to
// Add. s must not be Unusable, and must not be used again until the Comparison is closed.
func (s *Snapshot) Compare(ctx context.Context, log eventstore.Reader) *Comparison {
	c := &Comparison{snapshot: s, projector: newProjector(log, func(string, error) {}, newAuditView()), expected: map[*table]*expectedTable{}, stored: map[*table]storedSums{}}
	for _, t := range tables {
		c.expected[t] = newExpectedTable(t)
	}
	c.expect(initialRows())
	ctx, c.stop = context.WithCancel(ctx)
	c.reading.Go(func() {
		for _, t := range tables {
			c.stored[t] = s.sums(ctx, t)
		}
	})
	return c
}

// Add processes the next events of the log. It ignores events that the stored views had not applied yet.
func (c *Comparison) Add(ctx context.Context, batch []Decoded) error {
	if end := slices.IndexFunc(batch, func(e Decoded) bool { return e.Entry.Index >= c.snapshot.Count }); end >= 0 {
		batch = batch[:end]
	}
	if len(batch) == 0 {
		return nil
	}
	u, err := c.projector.fold(ctx, batch)
	c.expect(u.rows)
	return err
}

func (c *Comparison) expect(r *rows) {
	for _, change := range r.drops {
		c.expected[change.table].drop(change)
	}
	for _, change := range r.puts {
		c.expected[change.table].put(change)
	}
}

// Differences returns at most one Difference for each table. Call it after the whole log has been added.
func (c *Comparison) Differences(ctx context.Context) (differences []Difference, err error) {
	c.reading.Wait()
	for _, t := range tables {
		d, err := c.difference(ctx, t)
		if err != nil {
			d.What = fmt.Sprintf("cannot be read (%v)", err)
		}
		d.Table = t.name
		if d.What != "" {
			differences = append(differences, d)
		}
	}
	return differences, ctx.Err()
}

func (c *Comparison) difference(ctx context.Context, t *table) (Difference, error) {
	expected, stored := c.expected[t], c.stored[t]
	if stored.err != nil {
		return Difference{}, stored.err
	}
	for key, sum := range stored.keys {
		if entry, ok := expected.keys[key]; !ok || entry.sum != sum {
			return c.firstWrongRow(ctx, t)
		}
	}
	var d Difference
	for key, entry := range expected.keys {
		// Name the stream that sorts first, so that the result does not depend on map order.
		if _, ok := stored.keys[key]; !ok && (d.What == "" || entry.stream < d.Stream) {
			d = Difference{Stream: entry.stream, What: "lacks a row that the log gives"}
		}
	}
	return d, nil
}

// firstWrongRow reads the table again to find a mismatching row, because only the hashes of its keys were kept.
func (c *Comparison) firstWrongRow(ctx context.Context, t *table) (Difference, error) {
	expected := c.expected[t]
	d := Difference{What: "does not have the rows that the log gives"}
	for row, err := range c.snapshot.rows(ctx, t) {
		if err != nil {
			return d, err
		}
		key := expected.keyOf(row)
		if entry, ok := expected.keys[key]; !ok || entry.sum != c.stored[t].keys[key] {
			for i, at := range expected.keyAt {
				d.What += fmt.Sprintf(", for %s %.140q", t.key[i], fmt.Sprint(row[at]))
			}
			d.Stream = entry.stream
			break
		}
	}
	return d, nil
}

// Close stops the background hashing, and waits for it.
func (c *Comparison) Close() {
	c.stop()
	c.reading.Wait()
}

// sums returns, for each key of a table, the sum of the hashes of the rows with that key.
func (s *Snapshot) sums(ctx context.Context, t *table) storedSums {
	h := newRowHasher(t)
	keys := map[uint64]uint64{}
	for row, err := range s.rows(ctx, t) {
		if err != nil {
			return storedSums{err: err}
		}
		keys[h.keyOf(row)] += h.hash(row)
	}
	return storedSums{keys: keys}
}

// rows yields a table's rows, reusing one slice. It replaces a rank with the name of the stream
// of the event at that index, because the rank itself is not reproducible: see rankColumn.
func (s *Snapshot) rows(ctx context.Context, t *table) iter.Seq2[[]any, error] {
	all := sqlite.Rows(ctx, s.conn, "SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name)
	at := slices.Index(t.columns, rankColumn)
	if at < 0 {
		return all
	}
	return func(yield func([]any, error) bool) {
		streams, err := s.rankedStreams(ctx, t)
		if err != nil {
			yield(nil, err)
			return
		}
		for row, err := range all {
			if err == nil {
				rank, isIndex := row[at].(int64)
				row[at] = nil
				if isIndex {
					row[at] = streams[rank]
				}
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// rankedStreams maps each rank in t to the stream of the event with
// that index, or to "" if the audit view lacks that event.
func (s *Snapshot) rankedStreams(ctx context.Context, t *table) (map[int64]string, error) {
	streams := map[int64]string{}
	for row, err := range sqlite.Rows(ctx, s.conn, "SELECT CAST(rank AS INTEGER) FROM "+t.name) {
		if err != nil {
			return nil, err
		}
		rank, _ := row[0].(int64)
		streams[rank] = ""
	}
	for row, err := range sqlite.Rows(ctx, s.conn, "SELECT headings FROM audit WHERE first IN (SELECT rank - rank % ? FROM "+t.name+")", blockSize) {
		if err != nil {
			return nil, err
		}
		packed, _ := row[0].([]byte)
		headings, _ := unpack(packed) // damage is reported when the audit table itself is compared
		for _, h := range headings {
			if _, ranked := streams[h.index]; ranked {
				streams[h.index] = h.stream
			}
		}
	}
	return streams, nil
}
