package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"iter"
	"math/bits"
	"strings"
)

// An Executor is one connection: a sql.Conn, or what is Prepared on one.
type Executor interface {
	ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error)
}

// Transact runs write in one transaction on conn. Unlike sql.Tx, it leaves the
// connection's prepared statements usable.
func Transact(ctx context.Context, conn Executor, write func() error) error {
	if _, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := write()
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		// This fails only where SQLite has already rolled back.
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK")
	}
	return err
}

// Collect reads and closes the rows of a query that returned err.
func Collect[T any](rows *sql.Rows, err error, scan func(*T) error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := scan(&item); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// Rows yields the rows of a query, each in the same slice. It goes to the driver
// itself, since on a large table package sql would cost as much as SQLite.
func Rows(ctx context.Context, conn *sql.Conn, query string, args ...int64) iter.Seq2[[]any, error] {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return func(yield func([]any, error) bool) {
		err := conn.Raw(func(raw any) error {
			rows, err := raw.(driver.QueryerContext).QueryContext(context.WithoutCancel(ctx), query, named)
			if err != nil {
				return err
			}
			defer rows.Close()
			values := make([]driver.Value, len(rows.Columns()))
			row := make([]any, len(values))
			for {
				if err := cmp.Or(ctx.Err(), rows.Next(values)); err != nil {
					return err
				}
				for i, value := range values {
					row[i] = value
				}
				if !yield(row, nil) {
					return nil
				}
			}
		})
		if err != nil && !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// A Bulk writes many rows with few statements, since running a statement
// costs more than storing a row.
type Bulk struct {
	conn       Executor
	head, tail string
	columns    int
	values     []any
	texts      [7]string // for 1, 2, 4… rows
}

// NewBulk is to run "head VALUES (…), (…) tail" on conn, which is fast only if that is Prepared.
func NewBulk(conn Executor, head string, columns int, tail string) *Bulk {
	return &Bulk{conn: conn, head: head, tail: tail, columns: columns}
}

// Add queues one row.
func (b *Bulk) Add(row ...any) { b.values = append(b.values, row...) }

// Reset drops the queued rows.
func (b *Bulk) Reset() {
	clear(b.values)
	b.values = b.values[:0]
}

// Flush writes the queued rows in order.
func (b *Bulk) Flush(ctx context.Context) error {
	defer b.Reset()
	for rest := b.values; len(rest) > 0; {
		size := min(bits.Len(uint(len(rest)/b.columns)), len(b.texts)) - 1
		if _, err := b.conn.ExecContext(ctx, b.text(size), rest[:b.columns<<size]...); err != nil {
			return err
		}
		rest = rest[b.columns<<size:]
	}
	return nil
}

// text returns the statement for 1<<size rows.
func (b *Bulk) text(size int) string {
	if b.texts[size] == "" {
		row := ",(?" + strings.Repeat(",?", b.columns-1) + ")"
		b.texts[size] = b.head + " VALUES " + strings.Repeat(row, 1<<size)[1:] + " " + b.tail
	}
	return b.texts[size]
}
