// Package timeline reads the history of one execution or plan from the log, and gives its state at any
// point of that history. It only reads, and it tolerates a damaged stream.
package timeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/verify"
)

// A Line is one event of a timeline.
type Line struct {
	Entry  eventstore.Entry
	Record *eventstore.Record
	// Fact is the decoded event. It is nil for a line of Timeline.Outside.
	Fact event.Data
	// Waited is how long the barrier or approval was open, if this event ends one.
	Waited time.Duration
	// Took is how long the plan's task or the check ran, if this event ends one.
	Took time.Duration
	// About names the commit or task of the approval that this event ends, such as "task deploy".
	About string
}

// A Timeline is the history of one execution or plan.
type Timeline struct {
	Subject
	// Own has the events of the subject's stream, up to the first one that cannot be read.
	Own []Line
	// Damage, if set, says why reading stopped. Unread has the indexes of the entries from that point on.
	Damage *verify.Finding
	Unread []int64
	// FromExecutions has the recoveries and approvals of a plan's executions. DamagedExecutions has a
	// finding for each execution that could not be read to its end.
	FromExecutions    []Line
	DamagedExecutions []verify.Finding
	// Outside has the related events of other streams; see OutsideEvents.
	Outside []Line
	// HasMore is true for a part of a timeline that is not the last; see ReadInParts.
	HasMore bool

	tip        eventstore.Tip // after the last line of Own
	afterPurge int64          // the log index after that of the last purge, or 0

	// The state after the last line of Own. Only the two fields for the subject's kind are used. summary
	// and overview are nil until the subject has been created.
	execution execution.State
	summary   *execution.Summary
	plan      plan.State
	overview  *plan.Overview
}

// Read returns the timeline of an execution or a plan. A nil log counts as empty. A damaged stream is
// not an error: see Timeline.Damage.
func Read(ctx context.Context, log verify.StreamReader, subject Subject) (*Timeline, error) {
	t, err := ReadOwn(ctx, log, subject)
	if err != nil {
		return nil, err
	}
	if _, err := t.EachExecution(ctx, log, t.addPlanLines); err != nil {
		return nil, err
	}
	outside := NewOutsideEvents()
	outside.Add(t)
	return t, outside.Read(ctx, log, func(l Line) { t.Outside = append(t.Outside, l) })
}

// ReadOwn is like Read, but reads only the subject's own stream.
func ReadOwn(ctx context.Context, log verify.StreamReader, subject Subject) (*Timeline, error) {
	t := &Timeline{Subject: subject}
	if err := t.fold(ctx, log, func() error { return nil }); err != nil {
		return nil, err
	}
	return t, nil
}

// fold reads the subject's stream into t. It calls added after each line that it has added to Own.
func (t *Timeline) fold(ctx context.Context, log verify.StreamReader, added func() error) error {
	if log == nil {
		return t.notFound()
	}
	var exists bool
	annotations := newAnnotator()
	for entry, err := range log.StreamEntries(ctx, t.Stream()) {
		if err != nil {
			return err
		}
		exists = exists || t.existsAfter(entry)
		line := Line{Entry: entry}
		if t.Damage == nil {
			t.Damage = t.follow(&line)
		}
		if t.Damage != nil {
			t.Unread = append(t.Unread, entry.Index)
			continue
		}
		annotations.annotate(&line, t.summary != nil && t.summary.Barrier != nil)
		t.Own = append(t.Own, line)
		if _, purges := line.Fact.(*execution.BlobsPurged); purges {
			t.afterPurge = entry.Index + 1
		}
		if err := added(); err != nil {
			return err
		}
	}
	if !exists {
		return t.notFound()
	}
	return nil
}

// follow decodes the line's entry, checks that it comes next in the stream, and applies it. It returns what is wrong
// with the entry, or nil.
func (t *Timeline) follow(line *Line) *verify.Finding {
	line.Record = eventstore.Decode(line.Entry.Record)
	registry := t.execution.Registry()
	if t.IsPlan {
		registry = t.plan.Registry()
	}
	kind := verify.Altered // of the finding, should this entry fail
	if !line.Record.Damaged() && line.Record.Version > t.tip.Length {
		kind = verify.Gap
	}
	err := t.tip.Follow(line.Entry.Stream, line.Record, func(r *eventstore.Record) (err error) {
		kind = verify.IllegalHistory
		if line.Fact, err = registry.Decode(r.Type, r.Schema, r.Data); err != nil {
			return err
		}
		return t.advance(*line)
	})
	if err != nil {
		return &verify.Finding{Kind: kind, Index: new(line.Entry.Index), Stream: line.Entry.Stream, Detail: err.Error()}
	}
	return nil
}

func (t *Timeline) advance(line Line) error {
	if t.IsPlan {
		return advance(&t.plan, &t.overview, line, (*plan.State).Overview)
	}
	return advance(&t.execution, &t.summary, line, (*execution.State).Summary)
}

// advance applies an event to state, and updates summary. It changes neither if the new state cannot
// be summarized, which a forged event can cause.
func advance[S, V any, A interface {
	event.Aggregate[S]
	Exists() bool
}](state A, summary **V, line Line, summarize func(A) V) error {
	next := A(new(*state))
	r := line.Record
	if err := event.ApplyFact(next, event.Meta{Version: r.Version, Time: r.Time, Actor: r.Actor}, r.Schema, line.Fact); err != nil {
		return err
	}
	if next.Exists() {
		if err := event.Guard(func() { *summary = new(summarize(next)) }); err != nil {
			return fmt.Errorf("%s leaves an invalid state: %w", r.Type, err)
		}
	}
	*state = *next
	return nil
}

func (t *Timeline) ended() bool {
	return t.Damage == nil && (t.summary != nil && t.summary.Over() || t.overview != nil && t.overview.Ended)
}

// Lines returns Own, FromExecutions and Outside, merged in the log's order.
func (t *Timeline) Lines() []Line {
	lines := slices.Concat(t.Own, t.FromExecutions, t.Outside)
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.Entry.Index, b.Entry.Index) })
	return lines
}

// IndexAt returns a point as a log index. For a time, that is the index of the last line of Own before it, or -1.
func (t *Timeline) IndexAt(at Point) int64 {
	if at.Time.IsZero() {
		return at.Index
	}
	index := int64(-1)
	for _, line := range t.Own {
		if at.precedes(line) {
			break
		}
		index = line.Entry.Index
	}
	return index
}

// UpTo returns the lines of Own up to and including a log index.
func (t *Timeline) UpTo(index int64) []Line {
	if end := slices.IndexFunc(t.Own, func(l Line) bool { return l.Entry.Index > index }); end >= 0 {
		return t.Own[:end]
	}
	return t.Own
}

// Summary returns an execution's summary after the last event that was read, or nil if there is none.
func (t *Timeline) Summary() *execution.Summary { return t.summary }

// PlanAt returns a plan's summary after the event at a log index, or nil if the plan did not exist yet.
func (t *Timeline) PlanAt(index int64) (summary *plan.Summary) {
	if then := t.at(index); then.overview != nil {
		_ = event.Guard(func() { summary = new(then.plan.Summary()) }) // nil if a forged task list cannot be summarized
	}
	return summary
}

// at returns a timeline whose state is the one after the event at a log index.
func (t *Timeline) at(index int64) *Timeline {
	lines := t.UpTo(index)
	if len(lines) == len(t.Own) {
		return t
	}
	then := &Timeline{Subject: t.Subject}
	for _, line := range lines {
		_ = then.advance(line) // it succeeded when the timeline was read
	}
	return then
}
