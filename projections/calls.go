package projections

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// seq is the index of the event that began the row.
const callsSchema = `
CREATE TABLE approvals (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, execution TEXT NOT NULL, status TEXT NOT NULL, view TEXT NOT NULL);
CREATE INDEX approvals_by_status ON approvals (status);
CREATE INDEX approvals_by_execution ON approvals (execution);
CREATE TABLE calls (seq INTEGER PRIMARY KEY, execution TEXT NOT NULL, call_id TEXT NOT NULL, approval TEXT NOT NULL,
	tool TEXT NOT NULL, time INTEGER NOT NULL, view TEXT NOT NULL);
CREATE INDEX calls_by_execution ON calls (execution, time);
CREATE INDEX calls_by_time ON calls (time);
CREATE INDEX calls_by_id ON calls (execution, call_id);
CREATE INDEX calls_by_approval ON calls (approval) WHERE approval != '';`

// callsView keeps the tool calls and the approvals.
type callsView struct {
	writer *statements
	rows   *sqlite.Bulk
	// A new call is written at the end of its batch, and so only once if it ends in it.
	unwritten []*row[execution.CallSummary]
	latest    map[callKey]*row[execution.CallSummary]
}

type callKey struct{ execution, id string }

func newCallsView(writer *sql.Conn) *callsView {
	return &callsView{writer: newStatements(writer), rows: sqlite.NewBulk(writer, "INSERT INTO calls", 7, ""), latest: map[callKey]*row[execution.CallSummary]{}}
}

// add takes an event that state has just applied.
func (c *callsView) add(ctx context.Context, index int64, r *eventstore.Record, id string, state *execution.State) error {
	if !strings.HasPrefix(r.Type, "tool.") && !strings.HasPrefix(r.Type, "approval.") && !strings.HasPrefix(r.Type, "report.") {
		return nil
	}
	fact, err := state.Registry().Decode(r.Type, r.Schema, r.Data)
	if err != nil {
		return err
	}
	switch e := fact.(type) {
	case *execution.ToolCalled:
		return c.called(ctx, index, r.Time, e, state)
	case *execution.ToolFinished:
		return c.finished(ctx, id, e)
	case *execution.ReportReceived:
		switch e.Type {
		case execution.ReportToolCalled:
			c.insert(index, state.ReportedCall(e))
		case execution.ReportToolFinished:
			return c.reportedEnd(ctx, id, e.AsFinished())
		}
	case *execution.ApprovalRequested:
		return c.approval(ctx, index, state.Approval(e.ID))
	case *execution.ApprovalDecided:
		return c.approval(ctx, index, state.Approval(e.ID))
	case *execution.ApprovalExpired:
		return c.approval(ctx, index, state.Approval(e.ID))
	case *execution.ApprovalWithdrawn:
		return c.approval(ctx, index, state.Approval(e.ID))
	}
	return nil
}

// called gives a call that is answered under its own approval no second row.
func (c *callsView) called(ctx context.Context, index int64, at time.Time, e *execution.ToolCalled, state *execution.State) error {
	view := state.CallSummary(e, at)
	if e.ApprovalID != "" {
		replaced, err := c.change(ctx, func(v *execution.CallSummary) bool { return v.Answered(view) },
			"approval = ? AND approval != '' AND call_id = ? ORDER BY seq DESC LIMIT 1", e.ApprovalID, e.CallID)
		if replaced || err != nil {
			return err
		}
	}
	c.insert(index, view)
	return nil
}

func (c *callsView) insert(index int64, v execution.CallSummary) {
	r := &row[execution.CallSummary]{index, v}
	c.unwritten, c.latest[callKey{v.Execution, v.CallID}] = append(c.unwritten, r), r
}

func (c *callsView) flush(ctx context.Context) error {
	defer c.reset()
	for _, r := range c.unwritten {
		v := &r.view
		text, err := json.Marshal(v)
		if err != nil {
			return err
		}
		c.rows.Add(r.seq, v.Execution, v.CallID, v.ApprovalID, v.Tool, v.Time.UnixMicro(), string(text))
	}
	return c.rows.Flush(ctx)
}

func (c *callsView) reset() {
	c.rows.Reset()
	c.unwritten = nil
	clear(c.latest)
}

func (c *callsView) close() error { return errors.Join(c.rows.Close(), c.writer.close()) }

func (c *callsView) finished(ctx context.Context, id string, e *execution.ToolFinished) error {
	if r := c.latest[callKey{id, e.CallID}]; r != nil {
		r.view.Finished(e)
		return nil
	}
	_, err := c.change(ctx, func(v *execution.CallSummary) bool { return v.Finished(e) }, "execution = ? AND call_id = ? ORDER BY seq DESC LIMIT 1", id, e.CallID)
	return err
}

// reportedEnd gives the end of X to that call, or to the latest open one named
// X#ANYTHING: a host without call ids can say only what the call was. A call that
// the gate stopped keeps its status when its host calls that a failure.
func (c *callsView) reportedEnd(ctx context.Context, id string, e *execution.ToolFinished) error {
	_, err := c.change(ctx, func(v *execution.CallSummary) bool {
		stopped := v.Status != execution.CallAllowed && !v.Reported
		return (!stopped || e.Status != execution.CallFailed) && v.Finished(e)
	}, `execution = ? AND call_id >= ? AND call_id < ? AND (call_id = ? OR call_id > ? AND view ->> 'status' IN ('allowed', 'reported'))
		ORDER BY seq DESC LIMIT 1`, id, e.CallID, e.CallID+"$", e.CallID, e.CallID+"#")
	return err
}

func (c *callsView) approval(ctx context.Context, index int64, a execution.Approval) error {
	text, err := json.Marshal(a)
	if err == nil {
		_, err = c.writer.ExecContext(ctx, `INSERT INTO approvals VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (id) DO UPDATE SET status = excluded.status, view = excluded.view`, index, a.ID, a.Execution, string(a.Status), string(text))
	}
	if err == nil {
		_, err = c.change(ctx, func(v *execution.CallSummary) bool { return v.Decided(a) }, "approval = ? AND approval != ''", a.ID)
	}
	return err
}

// change writes back the selected calls that update changes, and reports whether there was one.
func (c *callsView) change(ctx context.Context, update func(*execution.CallSummary) bool, where string, args ...any) (changed bool, err error) {
	if err := c.flush(ctx); err != nil {
		return false, err
	}
	rows, err := readViews[execution.CallSummary](c.writer.QueryContext(ctx, "SELECT seq, view FROM calls WHERE "+where, args...))
	for _, row := range rows {
		if err == nil && update(&row.view) {
			var text []byte
			if text, err = json.Marshal(row.view); err == nil {
				_, err = c.writer.ExecContext(ctx, "UPDATE calls SET view = ? WHERE seq = ?", string(text), row.seq)
			}
			changed = true
		}
	}
	return changed, err
}

// An ApprovalFilter selects approvals. Its zero fields select all.
type ApprovalFilter struct {
	ID, Execution string
	Status        execution.ApprovalStatus
	Paging
}

// Approvals lists approvals, oldest first.
func (v *Views) Approvals(ctx context.Context, f ApprovalFilter) (Page[execution.Approval], error) {
	q := query{text: "SELECT seq, view FROM approvals WHERE true"}
	q.and(f.ID != "", "id = ?", f.ID)
	q.and(f.Execution != "", "execution = ?", f.Execution)
	q.and(f.Status != "", "status = ?", string(f.Status))
	return list[execution.Approval](ctx, v, q, f.Paging, oldestFirst)
}

// A CallFilter selects tool calls. Its zero fields select all.
type CallFilter struct {
	Execution, Tool string
	// Text is looked for in the call and its result, in any case of ASCII letters.
	Text  string
	Since time.Time
	Paging
}

// Calls lists tool calls by their own time, oldest first.
func (v *Views) Calls(ctx context.Context, f CallFilter) (Page[execution.CallSummary], error) {
	q := query{text: "SELECT seq, view FROM calls WHERE true"}
	q.and(f.Execution != "", "execution = ?", f.Execution)
	q.and(f.Tool != "", "tool = ?", f.Tool)
	q.and(f.Text != "", "instr(lower(view), lower(?))", string(inJSON(f.Text)))
	q.and(!f.Since.IsZero(), "time >= ?", f.Since.Add(time.Microsecond-1).UnixMicro())
	return list[execution.CallSummary](ctx, v, q, f.Paging, order{"(time, seq) > (SELECT time, seq FROM calls WHERE seq = ?)", "time, seq"})
}
