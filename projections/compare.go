package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// A Snapshot is the views as they were when it was opened. It changes nothing,
// and a service may be writing the file.
type Snapshot struct {
	// Count is how many events they hold.
	Count int64
	// Unusable says why there are no views that this version can read, or is "".
	Unusable string

	db   *sql.DB
	conn *sql.Conn // in one read transaction
}

// OpenSnapshot opens the views at an absolute path. The result must be closed, also if it is Unusable.
func OpenSnapshot(ctx context.Context, path string) *Snapshot {
	s := &Snapshot{}
	if err := s.open(ctx, path); err != nil {
		s.Unusable = err.Error()
	}
	return s
}

func (s *Snapshot) open(ctx context.Context, path string) (err error) {
	if s.db, err = sqlite.ConnectReadOnly(path); err != nil {
		return err
	}
	if s.conn, err = s.db.Conn(ctx); err != nil {
		return err
	}
	if _, err := s.conn.ExecContext(ctx, "BEGIN"); err != nil {
		return err
	}
	var found int
	if err = s.conn.QueryRowContext(ctx, "SELECT layout, count FROM place").Scan(&found, &s.Count); err == nil && found != layout {
		err = errors.New("another version of Turnlog wrote them")
	}
	return err
}

// Close closes the file.
func (s *Snapshot) Close() (err error) {
	if s.conn != nil {
		err = s.conn.Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

// A Difference is the first row by which a table is not what the log gives.
type Difference struct {
	Table string
	// Stream is the one that the row is about, where that can be told.
	Stream string
	What   string
}

// Compare returns at most one difference per table from the closed views at
// path, which were built from the same events. It can be called once.
func (s *Snapshot) Compare(ctx context.Context, path string) (differences []Difference, err error) {
	if _, err := s.conn.ExecContext(ctx, "ATTACH ? AS rebuilt", (&url.URL{Scheme: "file", Path: path, RawQuery: "immutable=1"}).String()); err != nil {
		return nil, err
	}
	tables, err := s.texts(ctx, "SELECT name FROM rebuilt.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
	for _, table := range tables {
		d, err := s.compareTable(ctx, table)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			d = Difference{Table: table, What: fmt.Sprintf("cannot be read (%v)", err)}
		}
		if d.What != "" {
			differences = append(differences, d)
		}
	}
	return differences, err
}

// owners are the columns that name a row's execution.
var owners = map[string]string{"executions": "a.id", "agenda": "a.id", "approvals": "a.execution", "calls": "a.execution"}

func (s *Snapshot) compareTable(ctx context.Context, table string) (Difference, error) {
	d := Difference{Table: table}
	columns, err := s.texts(ctx, "SELECT name FROM pragma_table_info(?, 'rebuilt')", table)
	if err != nil {
		return d, err
	}
	same := make([]string, len(columns))
	for i, column := range columns {
		same[i] = fmt.Sprintf(`a."%s" IS b."%[1]s"`, column)
		if table == "agenda" && column == "rank" {
			// A rank depends on where batches ended, so it may be any event of its execution.
			same[i] = "(SELECT stream FROM rebuilt.audit WHERE idx = a.rank) IS (SELECT stream FROM rebuilt.audit WHERE idx = b.rank)"
		}
	}
	owner, owned := owners[table]
	if !owned {
		owner = "''"
	}
	find := func(in, notIn, what string) error {
		var key, id string
		err := s.conn.QueryRowContext(ctx, fmt.Sprintf(`SELECT quote(a."%s"), %s FROM %s."%s" a WHERE NOT EXISTS (SELECT 1 FROM %s."%[4]s" b WHERE %[6]s) LIMIT 1`,
			columns[0], owner, in, table, notIn, strings.Join(same, " AND "))).Scan(&key, &id)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if d.What = fmt.Sprintf("%s (%s %.140s)", what, columns[0], key); owned {
			d.Stream = execution.Stream(id)
		}
		return err
	}
	if err := find("main", "rebuilt", "has a row that the log does not give"); err != nil || d.What != "" {
		return d, err
	}
	var extra int64
	err = s.conn.QueryRowContext(ctx, fmt.Sprintf(`SELECT (SELECT count(*) FROM main."%s") - (SELECT count(*) FROM rebuilt."%[1]s")`, table)).Scan(&extra)
	if extra > 0 {
		d.What = "has a row twice"
	} else if extra < 0 {
		err = find("rebuilt", "main", "lacks a row that the log gives")
	}
	return d, err
}

func (s *Snapshot) texts(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	return sqlite.Collect(rows, err, func(text *string) error { return rows.Scan(text) })
}
