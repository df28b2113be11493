package projections

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// The audit view finds events. What it returns is read from the log itself.
//
// A row or an index entry for each event would cost as much as the log's own. So it
// has a row for each block of events, and a query reads only those that can match:
//   - audit has a block's headings, and the position of its last event, to read the log on from there.
//   - audit_terms has the blocks of each stream, type, family and actor.
//   - audit_highs has the blocks with a time later than any before them, and
//     audit_lows those with a time earlier than any after them. Both are in the order of
//     the log, even where the events' own times are not. Neither has the last block.
var (
	auditTable = &table{
		name: "audit", columns: []string{"first", "last", "position", "headings"}, key: []string{"first"}, replaces: true,
		schema: `CREATE TABLE audit (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, position BLOB NOT NULL, headings BLOB NOT NULL);`,
	}
	termsTable = &table{
		name: "audit_terms", columns: []string{"term", "first"}, key: []string{"term"},
		schema: `CREATE TABLE audit_terms (term TEXT, first INTEGER, PRIMARY KEY (term, first)) WITHOUT ROWID;`,
	}
	highsTable = &table{
		name: "audit_highs", columns: []string{"time", "first"}, key: []string{"time"},
		schema: `CREATE TABLE audit_highs (time INTEGER PRIMARY KEY, first INTEGER NOT NULL);`,
	}
	lowsTable = &table{
		name: "audit_lows", columns: []string{"time", "last"}, key: []string{"time"},
		schema: `CREATE TABLE audit_lows (time INTEGER PRIMARY KEY, last INTEGER NOT NULL);`,
	}
)

// auditView gives the rows of the audit tables.
type auditView struct {
	open     *block // nil before the first event
	position eventstore.Position
	high     int64 // the latest time in audit_highs
	// lows has the times in audit_lows, in order, and newLows the rows that are to follow them.
	lows    []int64
	newLows []low
}

type low struct{ time, last int64 }

func newAuditView() *auditView { return &auditView{high: math.MinInt64} }

// readAuditView goes on from the tables, which stand at the cursor.
func readAuditView(ctx context.Context, conn *sql.Conn, at eventstore.Cursor) (*auditView, error) {
	a := newAuditView()
	open, openErr := readLastBlock(ctx, conn, at.Count)
	a.open, a.position = open, at.After
	rows, err := conn.QueryContext(ctx, "SELECT time FROM audit_lows ORDER BY time")
	a.lows, err = sqlite.Collect(rows, err, func(micros *int64) error { return rows.Scan(micros) })
	return a, errors.Join(openErr, err, conn.QueryRowContext(ctx, "SELECT coalesce(max(time), ?) FROM audit_highs", a.high).Scan(&a.high))
}

// readLastBlock takes how many events the views hold, and returns nil for none.
func readLastBlock(ctx context.Context, conn *sql.Conn, count int64) (*block, error) {
	if count == 0 {
		return nil, nil
	}
	var packed []byte
	err := conn.QueryRowContext(ctx, "SELECT (SELECT headings FROM audit WHERE first = ?)", blockStart(count-1)).Scan(&packed)
	headings, damage := unpack(packed)
	b := newBlock()
	for _, h := range headings {
		b.add(h, func(term) {})
	}
	if err = cmp.Or(err, damage); err == nil && (len(headings) == 0 || b.last.index != count-1) {
		err = fmt.Errorf("their table audit does not end with event %d", count-1)
	}
	return b, err
}

func (a *auditView) add(out *rows, e *Decoded) {
	index, r := e.Entry.Index, e.Record
	switch {
	case a.open == nil:
		a.open = newBlock()
	case index <= a.open.last.index:
		out.err = fmt.Errorf("event %d comes after event %d", index, a.open.last.index)
	case blockStart(index) > a.open.last.index:
		a.closeBlock(out)
	}
	a.position = e.Entry.Position
	a.open.add(heading{index, e.Entry.Version, r.Time.UnixMicro(), e.Entry.Stream, r.Type, r.Actor}, func(t term) {
		out.stream = ""
		if t == streamTerm(e.Entry.Stream) {
			out.stream = e.Entry.Stream
		}
		out.put(termsTable, t.String(), blockStart(index))
	})
}

func (a *auditView) putBlock(out *rows) {
	out.stream = ""
	out.put(auditTable, blockStart(a.open.last.index), a.open.last.index, []byte(a.position), a.open.packed)
}

func (a *auditView) closeBlock(out *rows) {
	a.putBlock(out)
	b := a.open
	a.open = newBlock()
	if b.high > a.high {
		a.high = b.high
		out.put(highsTable, b.high, blockStart(b.last.index))
	}
	for n := len(a.lows); n > 0 && a.lows[n-1] >= b.low; n-- {
		out.drop(lowsTable, a.lows[n-1])
		a.lows = a.lows[:n-1]
	}
	a.newLows = append(slices.DeleteFunc(a.newLows, func(l low) bool { return l.time >= b.low }), low{b.low, b.last.index})
}

// flush ends a batch.
func (a *auditView) flush(out *rows) {
	a.putBlock(out)
	for _, l := range a.newLows {
		out.put(lowsTable, l.time, l.last)
		a.lows = append(a.lows, l.time)
	}
	a.newLows = nil
}
