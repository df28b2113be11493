package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// A Preparer is a sql.DB or a sql.Conn.
type Preparer interface {
	PrepareContext(ctx context.Context, text string) (*sql.Stmt, error)
}

// Prepared keeps each statement that it has run, since parsing a short one costs
// more than running it. So its texts have to be few. It is safe for concurrent use.
type Prepared struct {
	On Preparer

	statements sync.Map // of *sql.Stmt, by text
}

// statement returns text as a statement, which lasts until Close.
func (p *Prepared) statement(ctx context.Context, text string) (*sql.Stmt, error) {
	if kept, ok := p.statements.Load(text); ok {
		return kept.(*sql.Stmt), nil
	}
	statement, err := p.On.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if kept, ok := p.statements.LoadOrStore(text, statement); ok {
		return kept.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

// ExecContext is that of package sql.
func (p *Prepared) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

// QueryContext is that of package sql.
func (p *Prepared) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

// ScanRow scans a query's first row into dest, or returns sql.ErrNoRows.
func (p *Prepared) ScanRow(ctx context.Context, text string, args []any, dest ...any) error {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return err
	}
	return statement.QueryRowContext(ctx, args...).Scan(dest...)
}

// Close releases the statements.
func (p *Prepared) Close() (err error) {
	for _, statement := range p.statements.Range {
		err = errors.Join(err, statement.(*sql.Stmt).Close())
	}
	return err
}
