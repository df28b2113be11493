package projections

import (
	"bytes"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// The audit view finds events. What it returns is read from the log itself.
const auditSchema = `
CREATE TABLE audit (idx INTEGER PRIMARY KEY, stream TEXT NOT NULL, version INTEGER NOT NULL,
	type TEXT NOT NULL, actor TEXT NOT NULL, time INTEGER NOT NULL);
CREATE INDEX audit_by_stream ON audit (stream);`

type auditView struct {
	rows *sqlite.Bulk
}

func newAuditView(writer *sql.Conn) *auditView {
	return &auditView{sqlite.NewBulk(writer, "INSERT INTO audit (idx, stream, version, type, actor, time)", 6, "")}
}

func (a *auditView) add(entry eventstore.Entry, r *eventstore.Record) {
	a.rows.Add(entry.Index, entry.Stream, entry.Version, r.Type, r.Actor, r.Time.UnixMicro())
}

// An Event is a record in its place in the log.
type Event struct {
	Index int64
	eventstore.Record
}

// An EventFilter selects events. Its zero fields select all.
type EventFilter struct {
	Execution string
	// Type is a type, or a family such as "recovery.*".
	Type  string
	Actor string
	// Text is looked for in an event's data, in any letter case.
	Text string
	// Since and Until are inclusive.
	Since, Until time.Time
	// After is the index to start after.
	After *int64
	Limit int
}

// Events lists events, oldest first.
func (v *Views) Events(ctx context.Context, f EventFilter) (Page[Event], error) {
	if err := v.CatchUp(ctx); err != nil {
		return Page[Event]{}, err
	}
	var events []Event
	for len(events) <= f.Limit {
		want := f.Limit + 1
		if f.Text != "" {
			want = MaxPage
		}
		found, err := v.findEvents(ctx, f, want)
		if err != nil {
			return Page[Event]{}, err
		}
		for _, e := range found {
			if f.After = &e.Index; len(events) <= f.Limit && mentions(e.Data, f.Text) {
				events = append(events, e)
			}
		}
		if len(found) < want {
			break
		}
	}
	if len(events) > f.Limit {
		return Page[Event]{events[:f.Limit], &events[f.Limit-1].Index}, nil
	}
	return Page[Event]{Items: events}, nil
}

func (v *Views) findEvents(ctx context.Context, f EventFilter, limit int) ([]Event, error) {
	q := query{text: "SELECT idx, stream, version FROM audit WHERE idx > ?", args: []any{int64(-1)}}
	if f.After != nil {
		q.args[0] = *f.After
	}
	family, isFamily := strings.CutSuffix(f.Type, "*")
	q.and(f.Execution != "", "stream = ?", execution.Stream(f.Execution))
	q.and(isFamily, "substr(type, 1, ?) = ?", len(family), family)
	q.and(f.Type != "" && !isFamily, "type = ?", f.Type)
	q.and(f.Actor != "", "actor = ?", f.Actor)
	q.and(!f.Since.IsZero(), "time >= ?", f.Since.Add(time.Microsecond-1).UnixMicro())
	q.and(!f.Until.IsZero(), "time <= ?", f.Until.UnixMicro())
	rows, err := v.db.QueryContext(ctx, q.text+" ORDER BY idx LIMIT ?", append(q.args, limit)...)
	events, err := sqlite.Collect(rows, err, func(e *Event) error { return rows.Scan(&e.Index, &e.Stream, &e.Version) })
	for i := 0; i < len(events) && err == nil; i++ {
		err = v.readEvent(ctx, &events[i])
	}
	return events, err
}

// readEvent fills e from the log. A record that is gone or damaged is listed
// as such, so that the audit trail around it can still be read.
func (v *Views) readEvent(ctx context.Context, e *Event) error {
	stored, err := v.store.ReadStream(ctx, e.Stream, e.Version, 1)
	if err != nil {
		return err
	}
	if r := eventstore.Decode(bytes.Join(stored, nil)); !r.Damaged() && r.Version == e.Version {
		e.Record = *r
	} else {
		e.Type, e.Data = string(execution.StatusUnreadable), jsontext.Value("{}")
	}
	return nil
}

func mentions(data jsontext.Value, text string) bool {
	return text == "" || bytes.Contains(bytes.ToLower(data), bytes.ToLower(inJSON(text)))
}

// inJSON spells text as it stands inside a JSON string.
func inJSON(text string) []byte {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "")) // valid text always encodes
	return quoted[1 : len(quoted)-1]
}
