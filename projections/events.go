package projections

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// An Event is a record together with its index in the log.
type Event struct {
	Index int64
	eventstore.Record
	// Match is set if the event was found by its text.
	Match *readmodel.Match
}

// An EventFilter selects events. Its zero fields select all.
type EventFilter struct {
	Stream, Execution string
	// Plan selects a plan's own events, and those of its executions.
	Plan string
	// Type is a type, or a family such as "recovery.*".
	Type string
	// ExcludeTypePrefix excludes the event types that start with this prefix.
	ExcludeTypePrefix string
	Actor             string
	// Text is searched for in an event's data and blobs, as package search describes.
	Text string
	// Files are absolute paths of files or folders. They select the events that have touched any of them.
	Files []string
	// Since and Until are inclusive.
	Since, Until time.Time
	// After and Before are exclusive bounds of the index.
	After, Before *int64
	Limit         int
	// MaxBytes, if it is set, limits the size of a page: the page ends with the
	// event that brings the total size of the data to this many bytes.
	MaxBytes int
}

// Events lists events, oldest first. A page of a slow search may have fewer than f.Limit, and yet a next one.
func (v *Views) Events(ctx context.Context, f EventFilter) (Page[Event], error) {
	if err := v.CatchUp(ctx); err != nil {
		return Page[Event]{}, err
	}
	limit := f.Limit
	f.Limit++
	page, _, err := v.NextEvents(ctx, f)
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], &page.Items[limit-1].Index
	}
	return page, err
}

// NextEvents lists the events that the views hold now, without waiting for them to catch up with the log. It also
// returns the last index that it examined, which the caller passes as f.After to continue. A full page always has a Next.
func (v *Views) NextEvents(ctx context.Context, f EventFilter) (page Page[Event], seen int64, err error) {
	after, before := v.bounds(f)
	s := span{after + 1, before - 1}
	if s.first > s.last {
		return page, after, nil
	}
	size := 0
	var files *fileFilter
	var parts []span
	if len(f.Files) > 0 {
		files, parts, err = v.newFileFilter(ctx, f.Files, s)
	} else {
		parts, err = v.inTimeRange(ctx, f, s)
	}
	add := func(e Event) (more bool) {
		if files != nil && !files.passes(ctx, e) {
			return true
		}
		page.Items = append(page.Items, e)
		size += len(e.Data)
		return len(page.Items) != f.Limit && (f.MaxBytes == 0 || size < f.MaxBytes)
	}
	switch {
	case err != nil || len(parts) == 0:
	case f.Text != "":
		page.Next, page.Unsearched, err = v.searchEvents(ctx, f, parts, add)
	default:
		for i := 0; i < len(parts) && page.Next == nil && err == nil; i++ {
			err = v.lookUp(ctx, f, parts[i], func(e Event) bool {
				if !add(e) {
					page.Next = &e.Index
				}
				return page.Next == nil
			})
		}
	}
	if err != nil {
		return Page[Event]{}, after, err
	} else if files != nil {
		page.Unsearched = readmodel.AddUnsearched(page.Unsearched, files.unsearched...)
	}
	return page, *cmp.Or(page.Next, &s.last), nil
}

func (v *Views) bounds(f EventFilter) (after, before int64) {
	after, before = -1, v.Cursor().Count
	if f.After != nil {
		after = max(after, *f.After)
	}
	if f.Before != nil {
		before = min(before, *f.Before)
	}
	return after, before
}

// LastEvents lists the newest matching events that the views hold now, oldest first. It ignores f.Text and f.Files.
func (v *Views) LastEvents(ctx context.Context, f EventFilter) ([]Event, error) {
	after, before := v.bounds(f)
	headings, err := v.findHeadings(ctx, f, span{after + 1, before - 1}, backward)
	slices.Reverse(headings)
	events := make([]Event, 0, len(headings))
	if err == nil {
		_, err = v.readEach(ctx, headings, func(e Event) bool {
			events = append(events, e)
			return true
		})
	}
	return events, err
}

// readEach emits the events of the headings, and reports whether emit has taken them all. Headings that follow each
// other in one stream are read with one query.
func (v *Views) readEach(ctx context.Context, headings []heading, emit func(Event) bool) (all bool, _ error) {
	const longestRun = 32
	for len(headings) > 0 {
		first, n := headings[0], 1
		for n < min(len(headings), longestRun) && headings[n].stream == first.stream && headings[n].version == first.version+int64(n) {
			n++
		}
		stored, err := v.store.ReadStream(ctx, first.stream, first.version, n)
		if err != nil {
			return false, err
		}
		for i, h := range headings[:n] {
			entry := eventstore.Entry{Index: h.index, Stream: h.stream, Version: h.version}
			if i < len(stored) {
				entry.Record = stored[i]
			}
			e := eventOf(entry)
			if !emit(e) {
				return false, nil
			}
			if e.Type == string(execution.StatusUnreadable) {
				n = i + 1 // if its record is missing, the later ones have moved up
				break
			}
		}
		headings = headings[n:]
	}
	return true, nil
}

func (v *Views) read(ctx context.Context, h heading) (Event, error) {
	stored, err := v.store.ReadStream(ctx, h.stream, h.version, 1)
	return eventOf(eventstore.Entry{Index: h.index, Stream: h.stream, Version: h.version, Record: bytes.Join(stored, nil)}), err
}

// eventAt reads an event that the views hold.
func (v *Views) eventAt(ctx context.Context, index int64) (Event, error) {
	headings, err := v.findHeadings(ctx, EventFilter{Limit: 1}, span{index, index}, forward)
	if len(headings) == 0 {
		return Event{}, cmp.Or(err, fmt.Errorf("the views lack event %d", index))
	}
	return v.read(ctx, headings[0])
}

// inTimeRange returns, in order, the parts of s that may have events in the filter's time range.
func (v *Views) inTimeRange(ctx context.Context, f EventFilter, s span) ([]span, error) {
	// The last block may not be in audit_highs or audit_lows yet, so it is never left out.
	closed, err := v.narrowByTime(ctx, f, span{s.first, blockStart(s.last) - 1})
	if closed.first <= closed.last && closed.last+1 == blockStart(s.last) {
		return []span{{closed.first, s.last}}, err
	}
	return []span{closed, {max(s.first, blockStart(s.last)), s.last}}, err
}

// lookUp emits the events in s whose headings pass f, until emit returns false.
func (v *Views) lookUp(ctx context.Context, f EventFilter, s span, emit func(Event) bool) error {
	for s.first <= s.last {
		headings, err := v.findHeadings(ctx, f, s, forward)
		if err != nil {
			return err
		}
		if all, err := v.readEach(ctx, headings, emit); !all || len(headings) < max(1, f.Limit) {
			return err
		}
		s.first = headings[len(headings)-1].index + 1
	}
	return nil
}

// entries yields the entries in s straight from the log.
func (v *Views) entries(ctx context.Context, s span) iter.Seq2[eventstore.Entry, error] {
	return func(yield func(eventstore.Entry, error) bool) {
		cursor, err := v.CursorAt(ctx, s.first)
		for err == nil && cursor.Count <= s.last {
			var batch []eventstore.Entry
			if batch, err = v.store.ReadAll(ctx, cursor, int(min(blockSize, s.last+1-cursor.Count))); err == nil && len(batch) == 0 {
				err = fmt.Errorf("the log ends before event %d, which the views hold", cursor.Count)
			}
			for _, entry := range batch {
				if cursor = entry.Cursor(); !yield(entry, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(eventstore.Entry{}, err)
		}
	}
}

func (f EventFilter) covers(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || !t.After(f.Until))
}

// eventOf decodes an entry. If its record is missing or damaged, the event
// gets the type "unreadable", so that the events around it can still be listed.
func eventOf(entry eventstore.Entry) Event {
	if r := eventstore.Decode(entry.Record); !r.Damaged() && r.Version == entry.Version {
		return Event{Index: entry.Index, Record: *r}
	}
	return Event{Index: entry.Index, Record: eventstore.Record{
		Stream: entry.Stream, Version: entry.Version, Type: string(execution.StatusUnreadable), Data: jsontext.Value("{}"),
	}}
}
