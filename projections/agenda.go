package projections

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// The agenda has a row for each execution or plan that needs something. Rank orders a
// pool by the index of the event that caused the need. Due is in microseconds.
var agendaTable = &table{
	name: "agenda", columns: []string{"id", "pool", "audience", "rank", "unless", "due", "awaits"}, key: []string{"id"}, replaces: true,
	schema: `
CREATE TABLE agenda (id TEXT PRIMARY KEY, pool TEXT NOT NULL, audience TEXT NOT NULL, rank INTEGER NOT NULL, unless TEXT NOT NULL,
	due INTEGER, awaits TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX agenda_by_pool ON agenda (pool, audience, unless, rank);
CREATE INDEX agenda_by_due ON agenda (due) WHERE due IS NOT NULL;
CREATE INDEX agenda_by_awaits ON agenda (awaits) WHERE awaits != '';
CREATE INDEX agenda_awaiting ON agenda (rank) WHERE awaits != '';`,
}

// An agendaRow is one stream's need, as the agenda has it.
type agendaRow struct{ need execution.Need }

// set takes the index of the stream's last event. A need that has not changed keeps its rank.
func (a *agendaRow) set(out *rows, id string, need execution.Need, last int64) {
	switch {
	case need == a.need:
	case need == execution.Need{}:
		a.clear(out, id)
	case need.Due.IsZero():
		out.put(agendaTable, id, string(need.Pool), out.json(need.Audience), last, need.Unless, nil, need.Awaits)
	default:
		// Rounded up, so that a tick never comes before its time.
		out.put(agendaTable, id, string(need.Pool), out.json(need.Audience), last, need.Unless, need.Due.Add(time.Microsecond-1).UnixMicro(), need.Awaits)
	}
	a.need = need
}

func (a *agendaRow) clear(out *rows, id string) {
	out.drop(agendaTable, id)
	a.need = execution.Need{}
}

// Audiences implements react.Agenda. It steps through the index, and so reads one row for each.
func (v *Views) Audiences(ctx context.Context, pool execution.Pool) ([]execution.Audience, error) {
	rows, err := v.usual.QueryContext(ctx, `WITH RECURSIVE each (audience) AS (SELECT min(audience) FROM agenda WHERE pool = ?1
		UNION ALL SELECT (SELECT min(audience) FROM agenda WHERE pool = ?1 AND audience > each.audience) FROM each WHERE audience IS NOT NULL)
		SELECT audience FROM each WHERE audience IS NOT NULL`, string(pool))
	return sqlite.Collect(rows, err, func(a *execution.Audience) error {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		return json.Unmarshal(text, a)
	})
}

// Ready implements react.Agenda. It reads none of the rows that it leaves out.
func (v *Views) Ready(ctx context.Context, pool execution.Pool, to execution.Audience, instance string, limit int) ([]string, error) {
	const part = "SELECT * FROM (SELECT replace(id, ?1, '') FROM agenda WHERE pool = ?2 AND audience = ?3 AND unless %s ?4 ORDER BY unless, rank LIMIT ?5)"
	return v.ids(ctx, fmt.Sprintf(part+" UNION ALL "+part+" LIMIT ?5", "<", ">"), planInAgenda, string(pool), new(rows).json(to), instance, limit)
}

// Due implements react.Agenda.
func (v *Views) Due(ctx context.Context, now time.Time) (ids []string, next time.Time, err error) {
	// Fewer than the caches hold, so that what a tick has loaded is still there for its turn and its rows.
	const atOnce = 768
	if ids, err = v.ids(ctx, "SELECT id FROM agenda WHERE due <= ? ORDER BY due LIMIT ?", now.UnixMicro(), atOnce); err != nil {
		return nil, next, err
	}
	var micros sql.Null[int64]
	err = v.usual.ScanRow(ctx, "SELECT min(due) FROM agenda WHERE due > ?", []any{now.UnixMicro()}, &micros)
	if micros.Valid {
		next = time.UnixMicro(micros.V)
	}
	return ids, next, err
}

// Stirred implements react.Agenda.
func (v *Views) Stirred(ctx context.Context, after int64) (ids []string, upTo int64, err error) {
	upTo = v.Cursor().Count - 1
	var grown []string
	// At start all that wait are new, and the log need not be searched.
	if after >= 0 {
		for _, awaited := range [...]string{"ci.reported", "runner.heartbeat"} {
			headings, err := v.headings(ctx, EventFilter{Type: awaited, Limit: math.MaxInt}, span{after + 1, upTo}, forward)
			if err != nil {
				return nil, after, err
			}
			for _, h := range headings {
				grown = append(grown, h.stream)
			}
		}
	}
	list, err := json.Marshal(grown, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, after, err
	}
	ids, err = v.ids(ctx, `SELECT id FROM agenda WHERE awaits != '' AND rank > ?
		UNION SELECT id FROM agenda WHERE awaits != '' AND awaits IN (SELECT value FROM json_each(?))`, after, string(list))
	return ids, upTo, err
}

// Awaited implements react.Agenda.
func (v *Views) Awaited(ctx context.Context) (map[string]string, error) {
	awaited := map[string]string{}
	rows, err := v.usual.QueryContext(ctx, "SELECT awaits, min(id) FROM agenda WHERE awaits != '' GROUP BY awaits")
	_, err = sqlite.Collect(rows, err, func(id *string) error {
		var stream string
		err := rows.Scan(&stream, id)
		awaited[stream] = *id
		return err
	})
	return awaited, err
}

func (v *Views) ids(ctx context.Context, text string, args ...any) ([]string, error) {
	rows, err := v.usual.QueryContext(ctx, text, args...)
	return sqlite.Collect(rows, err, func(id *string) error { return rows.Scan(id) })
}

// IDs lists all executions and plans.
func (v *Views) IDs(ctx context.Context) (executions, plans []string, err error) {
	if executions, err = v.ids(ctx, "SELECT id FROM executions ORDER BY seq"); err == nil {
		plans, err = v.ids(ctx, "SELECT id FROM plans ORDER BY seq")
	}
	return executions, plans, err
}
