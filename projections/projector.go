package projections

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/eventstore"
)

// A projector turns events into rows, without any SQL. Following the log, rebuilding the views and
// verifying them all get their rows from a projector. It must be discarded after an error.
type projector struct {
	store        eventstore.Reader
	onUnreadable func(stream string, why error)
	audit        *auditView
	cache        *eventstore.StreamCache[*streamView]
}

// A streamView is one stream's view, together with how far the stream has been folded into it.
type streamView struct {
	view
	stream  string
	tip     eventstore.Tip
	foldErr error // set once the stream is unreadable
	last    int64 // index of the stream's last entry
}

// An update holds the row changes for a batch of events, and the cursor after that batch.
type update struct {
	*rows
	cursor eventstore.Cursor
}

func newProjector(store eventstore.Reader, onUnreadable func(string, error), audit *auditView) *projector {
	const cachedStreams = 2048
	return &projector{store: store, onUnreadable: onUnreadable, audit: audit, cache: eventstore.NewStreamCache[*streamView](cachedStreams)}
}

// fold returns the row changes for the next batch, which must not be empty. A stream's
// summary row is written once, however many of the batch's events changed it.
func (p *projector) fold(ctx context.Context, batch []Decoded) (update, error) {
	last := batch[len(batch)-1].Entry
	u := update{rows: &rows{puts: make([]change, 0, 2*len(batch)+1)}, cursor: last.Cursor()}
	touched := map[string]*streamView{}
	var order []*streamView
	for i := range batch {
		e := &batch[i]
		p.audit.add(u.rows, e)
		putBlobUses(u.rows, e)
		if e.kind == nil || e.kind.newView == nil {
			continue
		}
		s := touched[e.Entry.Stream]
		if s == nil {
			var err error
			if s, err = p.load(ctx, e); err != nil {
				return u, err
			}
			touched[s.stream] = s
			order = append(order, s)
		}
		s.add(u.rows, e)
	}
	for _, s := range order {
		if s.foldErr != nil {
			p.onUnreadable(s.stream, s.foldErr)
		}
		if s.endBatch(u.rows) {
			p.cache.Remove(s.stream)
		} else {
			p.cache.Add(s.stream, s.tip.Length, false, s)
		}
	}
	p.audit.flush(u.rows)
	putCursor(u.rows, last)
	return u, u.err
}

// load returns the view of the event's stream, as it was before that event.
func (p *projector) load(ctx context.Context, e *Decoded) (*streamView, error) {
	stream := e.Entry.Stream
	if s, ok := p.cache.Peek(stream); ok {
		return s, nil
	}
	s := &streamView{view: e.kind.newView(strings.TrimPrefix(stream, e.kind.prefix), e.Entry.Index), stream: stream}
	if e.Entry.Version <= 0 {
		return s, nil
	}
	// Replay the earlier events and discard their rows, which the tables already have.
	// Commands rely on this check of the hash chain, since they may have started from a saved state.
	err := s.tip.CatchUp(ctx, p.store, stream, e.Entry.Version, func(r *eventstore.Record) error { return s.applyDecoded(&rows{}, DecodeRecord(r)) })
	if errors.Is(err, eventstore.ErrUnreadable) {
		s.foldErr, err = err, nil
	}
	s.endBatch(&rows{})
	return s, err
}

// add applies the stream's next event. A stream that cannot be
// folded is marked unreadable, and does not block other streams.
func (s *streamView) add(out *rows, e *Decoded) {
	out.stream = s.stream
	s.last = e.Entry.Index
	if s.foldErr == nil {
		s.foldErr = s.tip.Follow(s.stream, e.Record, func(*eventstore.Record) error { return s.applyDecoded(out, e) })
	}
}

func (s *streamView) applyDecoded(out *rows, e *Decoded) error {
	if e.DecodeErr != nil {
		return e.DecodeErr
	}
	return s.apply(out, e)
}

// endBatch writes the stream's summary rows. It reports
// whether the stream is finished, and so need not be cached.
func (s *streamView) endBatch(out *rows) (finished bool) {
	out.stream = s.stream
	why := s.foldErr
	if why == nil {
		err := event.Guard(func() { finished = s.flush(out, s.last) })
		if err == nil {
			return finished
		}
		why = inconsistentEvents(err)
	}
	s.unreadable(out, s.tip.Length-1, why.Error())
	return true
}

func inconsistentEvents(cause error) error {
	return fmt.Errorf("its events are inconsistent with each other: %w", cause)
}
