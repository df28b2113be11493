package projections

import (
	"context"
	"database/sql"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// Paging selects a page of a list.
type Paging struct {
	// Cursor is the Next of the page before.
	Cursor *int64
	Limit  int
}

// A Page is part of a list. Next, if set, is the cursor for the rest.
type Page[T any] struct {
	Items []T
	Next  *int64
}

// A query is SQL whose WHERE clause is still growing.
type query struct {
	text string
	args []any
}

func (q *query) and(applies bool, condition string, args ...any) {
	if applies {
		q.text, q.args = q.text+" AND "+condition, append(q.args, args...)
	}
}

type order struct{ after, by string }

var (
	oldestFirst = order{"seq > ?", "seq"}
	newestFirst = order{"seq < ?", "seq DESC"}
)

// A row is a view in JSON, and its place in its list.
type row[T any] struct {
	seq  int64
	view T
}

func readViews[T any](rows *sql.Rows, err error) ([]row[T], error) {
	return sqlite.Collect(rows, err, func(r *row[T]) error {
		var text sql.RawBytes
		if err := rows.Scan(&r.seq, &text); err != nil {
			return err
		}
		return json.Unmarshal(text, &r.view)
	})
}

// list pages through a query that selects seq and a view.
func list[T any](ctx context.Context, v *Views, q query, p Paging, o order) (page Page[T], err error) {
	if err := v.CatchUp(ctx); err != nil {
		return page, err
	}
	q.and(p.Cursor != nil, o.after, p.Cursor)
	rows, err := readViews[T](v.db.QueryContext(ctx, q.text+" ORDER BY "+o.by+" LIMIT ?", append(q.args, p.Limit+1)...))
	if len(rows) > p.Limit {
		rows, page.Next = rows[:p.Limit], &rows[p.Limit-1].seq
	}
	for _, r := range rows {
		page.Items = append(page.Items, r.view)
	}
	return page, err
}
