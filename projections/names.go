package projections

import (
	"context"
	"database/sql"
	"errors"

	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// IDs lists the ids of all executions and plans, oldest first.
func (v *Views) IDs(ctx context.Context) (executions, plans []string, err error) {
	if executions, err = v.queryIDs(ctx, "SELECT id FROM executions ORDER BY seq"); err == nil {
		plans, err = v.queryIDs(ctx, "SELECT id FROM plans ORDER BY seq")
	}
	return executions, plans, err
}

// Resolve returns the work that a name stands for, by the rules of naming.Choose.
func (v *Views) Resolve(ctx context.Context, kind naming.Kind, name string) (naming.Work, error) {
	if err := v.CatchUp(ctx); err != nil {
		return naming.Work{}, err
	}
	candidates, err := findCandidates(ctx, v.db, kind, name)
	if err != nil {
		return naming.Work{}, err
	}
	return naming.Choose(kind, name, candidates)
}

// Candidates returns the work that a name, which may start with its kind, could stand for in the log up to the returned
// cursor. If the views cannot be read or belong to another log, that is the log's start.
func (s *Snapshot) Candidates(ctx context.Context, log eventstore.Reader, name string) ([]naming.Candidate, eventstore.Cursor) {
	if s.Unusable != "" {
		return nil, eventstore.Cursor{}
	}
	cursor, cursorErr := readCursor(ctx, s.conn, log)
	kind, name := naming.CutKind(name)
	candidates, err := findCandidates(ctx, s.conn, kind, name)
	if cursorErr != nil || err != nil {
		return nil, eventstore.Cursor{}
	}
	return candidates, cursor
}

// A querier is a sql.DB or a sql.Conn.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func findCandidates(ctx context.Context, db querier, kind naming.Kind, name string) ([]naming.Candidate, error) {
	q := startingWith(kind, name)
	if name == naming.Last {
		q = query{text: namedLastOrNewest}
	}
	rows, err := db.QueryContext(ctx, q.text, q.args...)
	return sqlite.Collect(rows, err, func(c *naming.Candidate) error {
		var seq int64
		return rows.Scan(&seq, &c.Kind, &c.ID)
	})
}

// namedLastOrNewest selects the candidates for the name naming.Last: any work with that id, the newest
// execution and the newest plan. It skips plans' tasks and attached executions, as naming.Choose does.
const namedLastOrNewest = `
SELECT seq, 'execution', id FROM executions WHERE id = '` + naming.Last + `' OR seq = (
	SELECT seq FROM executions WHERE summary ->> 'plan' IS NULL AND NOT summary ->> 'attached' ORDER BY seq DESC LIMIT 1)
UNION ALL
SELECT seq, 'plan', id FROM plans WHERE id = '` + naming.Last + `' OR seq = (SELECT max(seq) FROM plans)
ORDER BY seq`

// startingWith selects the executions and plans whose id starts with prefix. It selects one more of each
// than naming.MaxShown, to detect that there are too many to show. An exact match sorts first, so it is
// always included. For naming.Any it skips the tasks of plans that match too, as naming.Choose does.
func startingWith(kind naming.Kind, prefix string) query {
	const afterAnyID = "\x7f"
	return query{`
SELECT * FROM (SELECT seq, 'execution', id FROM executions WHERE id >= ?1 AND id < ?2
	AND NOT (?3 AND seq IN (SELECT seq FROM members WHERE plan >= ?1 AND plan < ?2)) ORDER BY id LIMIT ?4)
UNION ALL
SELECT * FROM (SELECT seq, 'plan', id FROM plans WHERE id >= ?1 AND id < ?2 ORDER BY id LIMIT ?4)
ORDER BY seq`, []any{prefix, prefix + afterAnyID, kind == naming.Any, naming.MaxShown + 1}}
}

// idSuffix is the SQL for the end of a generated id: a dash and 8
// characters. The indexes on it cover only ids that satisfy hasIDSuffix.
const (
	idSuffix    = "substr(id, -9)"
	hasIDSuffix = "substr(id, -9, 1) = '-'"
)

// IDWithSuffix returns the id of the oldest execution or plan, depending on
// kind, that has the given idSuffix. It returns "" if there is none.
func (v *Views) IDWithSuffix(ctx context.Context, kind naming.Kind, suffix string) (id string, err error) {
	if err := v.CatchUp(ctx); err != nil {
		return "", err
	}
	table := executionsTable
	if kind == naming.Plan {
		table = plansTable
	}
	text := "SELECT id FROM " + table.name + " WHERE " + hasIDSuffix + " AND " + idSuffix + " = ? ORDER BY seq LIMIT 1"
	err = v.prepared.ScanRow(context.WithoutCancel(ctx), text, []any{suffix}, &id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return id, err
}
