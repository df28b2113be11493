package projections

import (
	"context"
	"database/sql"
	"errors"
)

// statements runs SQL on one connection, and prepares each text only once.
type statements struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func newStatements(conn *sql.Conn) *statements { return &statements{conn, map[string]*sql.Stmt{}} }

func (s *statements) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if s.prepared[text] == nil {
		statement, err := s.conn.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		s.prepared[text] = statement
	}
	return s.prepared[text], nil
}

func (s *statements) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	statement, err := s.prepare(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (s *statements) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, err := s.prepare(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (s *statements) close() (err error) {
	for _, statement := range s.prepared {
		err = errors.Join(err, statement.Close())
	}
	return err
}
