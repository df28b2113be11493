package projections

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// A Difference is the first row by which a table is not what the log gives.
type Difference struct {
	Table string
	// Stream is the one that the row is about, where that can be told.
	Stream string
	What   string
}

// A Comparison holds stored views against the rows that their log gives. It
// writes nothing, and keeps a hash for each key of each table.
type Comparison struct {
	snapshot *Snapshot
	folder   *folder
	wanted   map[*table]*ledger

	stop    context.CancelFunc
	reading sync.WaitGroup
	stored  map[*table]storedSums // once reading is done
}

type storedSums struct {
	keys map[uint64]uint64
	err  error
}

// Compare begins to read the views, which must be usable, while the caller adds
// the log. The result must be closed before s is used again.
func (s *Snapshot) Compare(ctx context.Context, log eventstore.Reader) *Comparison {
	c := &Comparison{snapshot: s, folder: newFolder(log, zerolog.Nop(), newAuditView()), wanted: map[*table]*ledger{}, stored: map[*table]storedSums{}}
	for _, t := range tables {
		c.wanted[t] = newLedger(t)
	}
	c.enter(firstRows())
	ctx, c.stop = context.WithCancel(ctx)
	c.reading.Go(func() {
		for _, t := range tables {
			c.stored[t] = s.sums(ctx, t)
		}
	})
	return c
}

// Add takes the log's next events, and leaves out those that the views do not hold.
func (c *Comparison) Add(ctx context.Context, batch []Decoded) error {
	if end := slices.IndexFunc(batch, func(e Decoded) bool { return e.Entry.Index >= c.snapshot.Count }); end >= 0 {
		batch = batch[:end]
	}
	if len(batch) == 0 {
		return nil
	}
	u, err := c.folder.fold(ctx, batch)
	c.enter(u.rows)
	return err
}

func (c *Comparison) enter(r *rows) {
	for _, change := range r.drops {
		c.wanted[change.table].drop(change)
	}
	for _, change := range r.puts {
		c.wanted[change.table].put(change)
	}
}

// Differences returns at most one for each table, once the whole log has been added.
func (c *Comparison) Differences(ctx context.Context) (differences []Difference, err error) {
	c.reading.Wait()
	for _, t := range tables {
		d, err := c.difference(ctx, t)
		if err != nil {
			d.What = fmt.Sprintf("cannot be read (%v)", err)
		}
		if d.Table = t.name; d.What != "" {
			differences = append(differences, d)
		}
	}
	return differences, ctx.Err()
}

func (c *Comparison) difference(ctx context.Context, t *table) (Difference, error) {
	wanted, stored := c.wanted[t], c.stored[t]
	if stored.err != nil {
		return Difference{}, stored.err
	}
	for key, sum := range stored.keys {
		if a, ok := wanted.keys[key]; !ok || a.sum != sum {
			return c.firstWrongRow(ctx, t)
		}
	}
	var d Difference
	for key, a := range wanted.keys {
		// The least stream is named, so that each run says the same.
		if _, ok := stored.keys[key]; !ok && (d.What == "" || a.stream < d.Stream) {
			d = Difference{Stream: a.stream, What: "lacks a row that the log gives"}
		}
	}
	return d, nil
}

// firstWrongRow reads a table again, since a hash does not tell its key.
func (c *Comparison) firstWrongRow(ctx context.Context, t *table) (Difference, error) {
	wanted, d := c.wanted[t], Difference{What: "does not have the rows that the log gives"}
	for row, err := range c.snapshot.rows(ctx, t) {
		if err != nil {
			return d, err
		}
		key := wanted.keyOf(row)
		if a, ok := wanted.keys[key]; !ok || a.sum != c.stored[t].keys[key] {
			for i, at := range wanted.keyAt {
				d.What += fmt.Sprintf(", for %s %.140q", t.key[i], fmt.Sprint(row[at]))
			}
			d.Stream = a.stream
			break
		}
	}
	return d, nil
}

// Close stops the reading.
func (c *Comparison) Close() {
	c.stop()
	c.reading.Wait()
}

// sums returns for each key of a table the sum of the hashes of its rows.
func (s *Snapshot) sums(ctx context.Context, t *table) storedSums {
	d, keys := newDigester(t), map[uint64]uint64{}
	for row, err := range s.rows(ctx, t) {
		if err != nil {
			return storedSums{err: err}
		}
		keys[d.keyOf(row)] += d.hash(row)
	}
	return storedSums{keys: keys}
}

// rows yields a table's rows, each in the same slice. For a rank it gives the stream of that event.
func (s *Snapshot) rows(ctx context.Context, t *table) iter.Seq2[[]any, error] {
	all, at := sqlite.Rows(ctx, s.conn, "SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name), slices.Index(t.columns, rankColumn)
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

// rankedStreams returns the stream of each event that is a rank in t, as far as the audit view has it.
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
		headings, _ := unpack(packed) // the audit table's own comparison reports it
		for _, h := range headings {
			if _, ranked := streams[h.index]; ranked {
				streams[h.index] = h.stream
			}
		}
	}
	return streams, nil
}
