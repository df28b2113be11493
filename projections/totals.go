package projections

import (
	"context"
	"database/sql"
	"time"

	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/work"
)

// MaxCounted is where a count stops, so that its cost does not grow with the log.
const MaxCounted = 1000

// plainParameter is a parameter whose value SQLite does not look at when it plans a query. With a bare ? as a limit, or
// beside a partial index, it would parse the statement again for each run.
const plainParameter = "+?"

// countUpTo counts the rows of a query that begins at its FROM, and stops at limit.
func (v *Views) countUpTo(ctx context.Context, limit int, q query) (n int, err error) {
	err = v.prepared.ScanRow(ctx, "SELECT count(*) FROM (SELECT 1"+q.text+" LIMIT "+plainParameter+")", append(q.args, limit), &n)
	return n, err
}

// SpentSince returns the cost of the launches that ended at or after since, like the total of Spend. It adds up
// only the newest 5,000, and is incomplete if there may be more.
func (v *Views) SpentSince(ctx context.Context, since time.Time) (cost account.Cost, err error) {
	const maxAdded = 5000
	err = v.prepared.ScanRow(ctx, `SELECT iif(count(*) = 0, 0, sum(nanodollars) / 1e9), coalesce(max(estimated), 0), count(*) > count(nanodollars) OR count(*) = :most
		FROM (SELECT nanodollars, estimated FROM spending`+spentInRange+` ORDER BY at DESC LIMIT +:most)`,
		append(spentRange(since), sql.Named("most", maxAdded)), &cost.USD, &cost.Estimated, &cost.Incomplete)
	return cost, err
}

// PlanChanges adds up the sizes of the changes of a plan's tasks that are done. It lists no files. It returns nil
// if no such task has snapshots, or if the plan has MaxCounted executions or more.
func (v *Views) PlanChanges(ctx context.Context, id string) (*work.Changes, error) {
	if n, err := v.countUpTo(ctx, MaxCounted, query{" FROM members WHERE plan = ?", []any{id}}); err != nil || n == MaxCounted {
		return nil, err
	}
	var c work.Changes
	var known int
	err := v.db.QueryRowContext(ctx, `SELECT count(changes), coalesce(sum(changes ->> 'file_count'), 0), coalesce(sum(changes ->> 'added'), 0), coalesce(sum(changes ->> 'removed'), 0)
		FROM (SELECT summary -> 'changes' AS changes FROM members CROSS JOIN executions USING (seq) WHERE plan = ? AND status = 'done')`, id).
		Scan(&known, &c.FileCount, &c.Added, &c.Removed)
	if err != nil || known == 0 {
		return nil, err
	}
	return &c, nil
}
