package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"math/bits"
	"strings"
)

// Transact runs write in one transaction on conn. Unlike sql.Tx, it leaves the
// connection's prepared statements usable.
func Transact(ctx context.Context, conn *sql.Conn, write func() error) error {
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

// A Bulk writes many rows with few statements, since running a statement
// costs more than storing a row.
type Bulk struct {
	conn       *sql.Conn
	head, tail string
	columns    int
	values     []any
	statements [5]*sql.Stmt // for 1, 2, 4… rows
}

// NewBulk prepares to run "head VALUES (…), (…) tail" on conn.
func NewBulk(conn *sql.Conn, head string, columns int, tail string) *Bulk {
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
		size := min(bits.Len(uint(len(rest)/b.columns)), len(b.statements)) - 1
		statement, err := b.statement(ctx, size)
		if err != nil {
			return err
		}
		if _, err := statement.ExecContext(ctx, rest[:b.columns<<size]...); err != nil {
			return err
		}
		rest = rest[b.columns<<size:]
	}
	return nil
}

func (b *Bulk) statement(ctx context.Context, size int) (*sql.Stmt, error) {
	var err error
	if b.statements[size] == nil {
		row := ",(?" + strings.Repeat(",?", b.columns-1) + ")"
		b.statements[size], err = b.conn.PrepareContext(ctx, b.head+" VALUES "+strings.Repeat(row, 1<<size)[1:]+" "+b.tail)
	}
	return b.statements[size], err
}

// Close releases the prepared statements.
func (b *Bulk) Close() (err error) {
	for _, statement := range b.statements {
		if statement != nil {
			err = errors.Join(err, statement.Close())
		}
	}
	return err
}
