package projections

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore/sqlite"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// spendingTable has a row for each launch of an agent whose cost is known, in billionths of a dollar.
// A row whose cost is NULL says that launches of unknown cost ended in that minute.
// id is that of the execution, and at is the end of the launch, in microseconds since 1970.
var spendingTable = &table{
	name: "spending", columns: []string{"id", "at", "agent", "owner", "repo", "nanodollars", "estimated"}, key: []string{"id"},
	schema: `
CREATE TABLE spending (id TEXT NOT NULL, at INTEGER NOT NULL, agent TEXT NOT NULL, owner TEXT NOT NULL, repo TEXT NOT NULL, nanodollars INTEGER, estimated INTEGER NOT NULL);
CREATE INDEX spending_by_time ON spending (at, nanodollars, estimated);`,
}

// spendingView produces the spending rows of one execution.
type spendingView struct {
	// lastUnknown describes the last row without a cost. An agent that never reports
	// a cost may take thousands of turns a minute, and those share one row.
	lastUnknown unknownCost
}

type unknownCost struct {
	minute       int64
	agent, owner string
}

func (v *spendingView) add(out *rows, id string, at time.Time, c execution.Charge) {
	var nanodollars any
	if c.CostUSD != nil {
		nanodollars = int64(math.Round(*c.CostUSD * 1e9))
	} else {
		unknown := unknownCost{at.Unix() / 60, c.Agent, c.Owner}
		if unknown == v.lastUnknown {
			return
		}
		v.lastUnknown = unknown
	}
	var estimated int64
	if c.Estimated {
		estimated = 1
	}
	out.put(spendingTable, id, at.UnixMicro(), c.Agent, c.Owner, c.Repo, nanodollars, estimated)
}

// SpentOn returns the dollars spent on a day by all executions
// other than except. It waits for the views to catch up first.
func (v *Views) SpentOn(ctx context.Context, day execution.Day, except string) (dollars float64, err error) {
	if err := v.CatchUp(ctx); err != nil {
		return 0, err
	}
	err = v.db.QueryRowContext(ctx, "SELECT total(nanodollars) / 1e9 FROM spending WHERE at >= ? AND at < ? AND id != ?",
		day.Start().UnixMicro(), (day + 1).Start().UnixMicro(), except).Scan(&dollars)
	return dollars, err
}

// spentInRange selects the rows from the time that spentRange is given. A row without a cost stands for its whole
// minute, so it counts if that time is in its minute.
const spentInRange = " WHERE at >= :minute AND (at >= :since OR nanodollars IS NULL)"

func spentRange(since time.Time) []any {
	return []any{sql.Named("since", since.UnixMicro()), sql.Named("minute", since.Truncate(time.Minute).UnixMicro())}
}

// spendKeys has the SQL for each grouping that is not a label.
var spendKeys = map[string]string{"day": "date(at / 1000000, 'unixepoch')", "agent": "agent", "repo": "repo", "owner": "owner"}

// Spend reports the cost of the launches that ended at or after since. By is day, agent, repo, owner,
// or else the name of a label. Days come in order, and other groups with the most expensive first.
func (v *Views) Spend(ctx context.Context, by string, since time.Time) (readmodel.Spend, error) {
	report, err := v.spend(ctx, by, since, "")
	return report.Spend, err
}

// SpendOverTime is Spend, with each sum also split by day. It splits by month if the launches span more than maxDays.
func (v *Views) SpendOverTime(ctx context.Context, by string, since time.Time, maxDays int) (readmodel.SpendOverTime, error) {
	if err := v.CatchUp(ctx); err != nil {
		return readmodel.SpendOverTime{}, err
	}
	var days int
	err := v.db.QueryRowContext(ctx, "SELECT coalesce((max(at) - min(at)) / 86400000000, 0) FROM spending WHERE at >= ?", since.UnixMicro()).Scan(&days)
	if err != nil {
		return readmodel.SpendOverTime{}, err
	}
	period := spendKeys["day"]
	if days > maxDays {
		period = "strftime('%Y-%m', at / 1000000, 'unixepoch')"
	}
	report, err := v.spend(ctx, by, since, period)
	report.Monthly = days > maxDays
	return report, err
}

// spend makes the report. period is the SQL for the period of a launch, or "" for a report without periods.
func (v *Views) spend(ctx context.Context, by string, since time.Time, period string) (report readmodel.SpendOverTime, err error) {
	if err := v.CatchUp(ctx); err != nil {
		return report, err
	}
	key, isBuiltIn := spendKeys[by]
	from := "spending"
	args := spentRange(since)
	if !isBuiltIn {
		if err := v.checkLabelExists(ctx, by); err != nil {
			return report, err
		}
		key = "coalesce(own.value, inherited.value, '')"
		from = "spending LEFT JOIN (" + ownLabels + ") AS own USING (id) LEFT JOIN (" + planLabels + ") AS inherited USING (id)"
		args = append(args, sql.Named("name", by))
	}
	order := "4 DESC, 3"
	if by == "day" {
		order = "3"
	}
	// All sums are rows of one statement, so that they are of the same moment. Each total precedes its groups.
	const sums = ", sum(nanodollars) / 1e9, count(DISTINCT id), coalesce(max(estimated), 0), count(*) > count(nanodollars) FROM "
	query := "SELECT '', 0, ''" + sums + "spending" + spentInRange + " UNION ALL SELECT '', 1, " + key + sums + from + spentInRange + " GROUP BY 3"
	if period != "" {
		query += " UNION ALL SELECT " + period + ", 0, ''" + sums + "spending" + spentInRange + " GROUP BY 1" +
			" UNION ALL SELECT " + period + ", 1, " + key + sums + from + spentInRange + " GROUP BY 1, 3"
	}
	type row struct {
		period  string
		isGroup bool
		readmodel.SpendGroup
	}
	rows, err := v.db.QueryContext(ctx, query+" ORDER BY 1, 2, "+order, args...)
	all, err := sqlite.Collect(rows, err, func(r *row) error {
		return rows.Scan(&r.period, &r.isGroup, &r.Key, &r.CostUSD, &r.Executions, &r.Estimated, &r.Incomplete)
	})
	if err != nil {
		return report, err
	}
	var periods []readmodel.SpendPeriod
	for _, r := range all {
		if r.isGroup {
			last := &periods[len(periods)-1]
			last.Items = append(last.Items, r.SpendGroup)
		} else {
			periods = append(periods, readmodel.SpendPeriod{Name: r.period, Spend: readmodel.Spend{By: by, Total: r.SpendSum, Items: []readmodel.SpendGroup{}}})
		}
	}
	return readmodel.SpendOverTime{Spend: periods[0].Spend, Periods: periods[1:]}, nil
}

// LabelNames returns the names of the labels that some work has, and at most limit of them.
func (v *Views) LabelNames(ctx context.Context, limit int) (names []string, err error) {
	// Each step skips all values of one name.
	for from := ""; len(names) < limit; from = names[len(names)-1] + ">" {
		var label sql.NullString
		if err := v.db.QueryRowContext(ctx, "SELECT min(label) FROM labels WHERE label >= ?", from).Scan(&label); err != nil || !label.Valid {
			return names, err
		}
		name, _, _ := strings.Cut(label.String, "=")
		names = append(names, name)
	}
	return names, nil
}

// hasLabelName selects the labels that start with ":name=". The character > follows = in ASCII.
const hasLabelName = "label >= :name || '=' AND label < :name || '>'"

// These give each execution's id with the value of the label :name, from its own spec or from its plan's.
const (
	labelValues = "(SELECT seq, substr(label, length(:name) + 2) AS value FROM labels WHERE " + hasLabelName + ")"
	ownLabels   = "SELECT id, value FROM " + labelValues + " JOIN executions USING (seq)"
	planLabels  = "SELECT executions.id, value FROM " + labelValues + " JOIN plans USING (seq) JOIN members ON members.plan = plans.id JOIN executions ON executions.seq = members.seq"
)

// checkLabelExists keeps a mistyped grouping from giving a report with one nameless group.
func (v *Views) checkLabelExists(ctx context.Context, name string) error {
	var exists bool
	err := v.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM labels WHERE "+hasLabelName+")", sql.Named("name", name)).Scan(&exists)
	if err == nil && (!exists || strings.Contains(name, "=")) {
		return fault.New(fault.Invalid, "cannot group by %.70q: want day, agent, repo, owner, or the name of a label that some work has", name)
	}
	return err
}
