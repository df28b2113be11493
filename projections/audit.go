package projections

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// The audit view finds events. What it returns is read from the log itself.
//
// An index by type, actor or time would cost each event a write. So each full
// block of events is summed up instead, and a query reads only the rows that
// the summaries cannot rule out:
//   - audit_terms has the first and last place of each type, family and actor in a block.
//   - audit_highs has the blocks with a time later than any before them, and
//     audit_lows those with a time earlier than any after them. Both are in the
//     order of the log, even where the events' own times are not.
//   - audit_blocks has the position of a block's last event, to read the log on from there.
const auditSchema = `
CREATE TABLE audit (idx INTEGER PRIMARY KEY, stream TEXT NOT NULL, version INTEGER NOT NULL,
	type TEXT NOT NULL, actor TEXT NOT NULL, time INTEGER NOT NULL);
CREATE INDEX audit_by_stream ON audit (stream);
CREATE TABLE audit_terms (term TEXT, last INTEGER, first INTEGER NOT NULL, PRIMARY KEY (term, last)) WITHOUT ROWID;
CREATE TABLE audit_highs (time INTEGER PRIMARY KEY, first INTEGER NOT NULL);
CREATE TABLE audit_lows (time INTEGER PRIMARY KEY, last INTEGER NOT NULL);
CREATE TABLE audit_blocks (last INTEGER PRIMARY KEY, position BLOB NOT NULL);`

const blockSize = 256

func blockStart(index int64) int64 { return index - index%blockSize }

// A term is a value that events are looked up by.
type term struct{ kind, value string }

func (t term) String() string { return t.kind + ":" + t.value }

func typeTerm(eventType string) term { return term{"type", eventType} }
func actorTerm(actor string) term    { return term{"actor", actor} }

func familyTerm(eventType string) term {
	family, _, _ := strings.Cut(eventType, ".")
	return term{"family", family}
}

// A span is the indexes from first to last.
type span struct{ first, last int64 }

// A block is the summary of the events since the last full one.
type block struct {
	terms     map[term]*span
	low, high int64
}

func newBlock() *block { return &block{map[term]*span{}, math.MaxInt64, math.MinInt64} }

func (b *block) add(index int64, eventType, actor string, micros int64) {
	b.low, b.high = min(b.low, micros), max(b.high, micros)
	for _, t := range [...]term{typeTerm(eventType), familyTerm(eventType), actorTerm(actor)} {
		if s := b.terms[t]; s != nil {
			s.last = index
		} else {
			b.terms[t] = &span{index, index}
		}
	}
}

type auditView struct {
	writer      *statements
	rows, terms *sqlite.Bulk
	open        *block // nil until it is read back from the rows
}

func newAuditView(writer *sql.Conn) *auditView {
	return &auditView{
		writer: newStatements(writer),
		rows:   sqlite.NewBulk(writer, "INSERT INTO audit (idx, stream, version, type, actor, time)", 6, ""),
		terms:  sqlite.NewBulk(writer, "INSERT INTO audit_terms (term, last, first)", 3, ""),
	}
}

func (a *auditView) add(ctx context.Context, entry eventstore.Entry, r *eventstore.Record) error {
	if a.open == nil {
		if err := a.reopen(ctx, blockStart(entry.Index)); err != nil {
			return err
		}
	}
	a.rows.Add(entry.Index, entry.Stream, entry.Version, r.Type, r.Actor, r.Time.UnixMicro())
	a.open.add(entry.Index, r.Type, r.Actor, r.Time.UnixMicro())
	if entry.Index%blockSize == blockSize-1 {
		return a.sumUp(ctx, entry)
	}
	return nil
}

func (a *auditView) reopen(ctx context.Context, first int64) error {
	a.open = newBlock()
	rows, err := a.writer.QueryContext(ctx, "SELECT idx, type, actor, time FROM audit WHERE idx >= ? ORDER BY idx", first)
	_, err = sqlite.Collect(rows, err, func(index *int64) error {
		var eventType, actor string
		var micros int64
		err := rows.Scan(index, &eventType, &actor, &micros)
		a.open.add(*index, eventType, actor, micros)
		return err
	})
	return err
}

// sumUp writes the summary of the block that ends with last.
func (a *auditView) sumUp(ctx context.Context, last eventstore.Entry) (err error) {
	b := a.open
	a.open = newBlock()
	for t, s := range b.terms {
		a.terms.Add(t.String(), s.last, s.first)
	}
	exec := func(text string, args ...any) {
		if err == nil {
			_, err = a.writer.ExecContext(ctx, text, args...)
		}
	}
	exec("INSERT INTO audit_highs SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM audit_highs WHERE time >= ?1)", b.high, blockStart(last.Index))
	exec("DELETE FROM audit_lows WHERE time >= ?", b.low)
	exec("INSERT INTO audit_lows VALUES (?, ?)", b.low, last.Index)
	exec("INSERT INTO audit_blocks VALUES (?, ?)", last.Index, []byte(last.Position))
	return err
}

func (a *auditView) flush(ctx context.Context) error {
	return errors.Join(a.rows.Flush(ctx), a.terms.Flush(ctx))
}

// reset forgets all that is ahead of the tables, after a failed batch.
func (a *auditView) reset() {
	a.rows.Reset()
	a.terms.Reset()
	a.open = nil
}

func (a *auditView) close() error {
	return errors.Join(a.rows.Close(), a.terms.Close(), a.writer.close())
}
