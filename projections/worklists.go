package projections

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// A List is a set of executions and plans that can be counted and read, at a cost that does not grow with the log.
// None of its queries waits for the views to catch up.
type List string

// These say what a person has to do. Work is in at most one of them.
const (
	ListToAccept List = "to-accept"
	ListToApply  List = "to-apply"
	// ListFailed includes work that has spent its budget. A failed task is there through its plan.
	ListFailed List = "failed"
	// ListStopped has all other work that needs a person, such as what is paused.
	ListStopped List = "stopped"
)

// These say how far the work has come. Work is in at most one of them.
const (
	ListRunning    List = "running"
	ListParked     List = "parked"
	ListVerified   List = "verified"
	ListUnverified List = "not-verified"
	ListNotDone    List = "not-done"
)

// ListOpenRequests has the executions whose pull request is open.
const ListOpenRequests List = "pull-requests"

// A ListFilter selects a list, or a part of it.
type ListFilter struct {
	List List
	// Since, unless it is zero, leaves out work that ended before it. It is for lists of work that has ended or failed.
	Since time.Time
	// Labels have the form name=value, and all must match.
	Labels []string
}

// A ListCursor is the place of an item in a list.
type ListCursor struct{ At, Seq int64 }

// A ListItem is an execution or a plan.
type ListItem struct {
	Execution *execution.Summary
	Plan      *plan.Overview
	// Evidence names the gates that verified an execution.
	Evidence string
	Cursor   ListCursor
}

// listQueries returns the FROM and WHERE clauses of a list for the executions and for the plans, and the column of
// the time by which it is sorted. Counting and reading both use them, so the two agree.
func (v *Views) listQueries(ctx context.Context, f ListFilter) (queries [2]query, at string, err error) {
	label, err := v.rarestOf(ctx, f.Labels, maxLabelCount)
	for i, t := range []*table{executionsTable, plansTable} {
		q := query{text: " FROM " + t.name + " AS work WHERE true"}
		if label != "" {
			q = query{" FROM labels CROSS JOIN " + t.name + " AS work USING (seq) WHERE label = ?", []any{label}}
		}
		at = "listed_at"
		switch f.List {
		case ListToAccept, ListToApply, ListFailed, ListStopped:
			q.and(true, "need = "+plainParameter, string(f.List))
			at = "attention_at"
		case ListOpenRequests:
			q.and(true, "has_open_request = 1")
		default:
			q.and(true, "stage = "+plainParameter, string(f.List))
		}
		q.and(!f.Since.IsZero(), at+" >= "+plainParameter, f.Since.UnixMicro())
		for _, other := range f.Labels {
			q.and(true, hasLabel, other)
		}
		queries[i] = q
	}
	return queries, at, err
}

// CountList counts the items of a list, up to MaxCounted.
func (v *Views) CountList(ctx context.Context, f ListFilter) (total int, err error) {
	queries, _, err := v.listQueries(ctx, f)
	if err != nil {
		return 0, err
	}
	for _, q := range queries {
		n, err := v.countUpTo(ctx, MaxCounted-total, q)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// ReadList returns up to limit items of a list, newest first. They follow after, if that is not nil.
func (v *Views) ReadList(ctx context.Context, f ListFilter, after *ListCursor, limit int) (items []ListItem, err error) {
	queries, at, err := v.listQueries(ctx, f)
	if err != nil {
		return nil, err
	}
	for i, q := range queries {
		if after != nil {
			q.and(true, "("+at+", seq) < (?, ?)", after.At, after.Seq)
		}
		rows, err := v.prepared.QueryContext(ctx, "SELECT "+at+", seq, evidence, summary"+q.text+" ORDER BY 1 DESC, 2 DESC LIMIT "+plainParameter, append(q.args, limit)...)
		found, err := sqlite.Collect(rows, err, func(item *ListItem) error {
			var summary sql.RawBytes
			if err := rows.Scan(&item.Cursor.At, &item.Cursor.Seq, &item.Evidence, &summary); err != nil {
				return err
			} else if i == 0 {
				return json.Unmarshal(summary, &item.Execution)
			}
			return json.Unmarshal(summary, &item.Plan)
		})
		if err != nil {
			return nil, err
		}
		items = append(items, found...)
	}
	slices.SortFunc(items, func(a, b ListItem) int {
		return cmp.Or(cmp.Compare(b.Cursor.At, a.Cursor.At), cmp.Compare(b.Cursor.Seq, a.Cursor.Seq))
	})
	return items[:min(len(items), limit)], nil
}
