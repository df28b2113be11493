package cli

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

// printParts prints an execution's timeline while it reads it.
func (a *app) printParts(ctx context.Context, r *replayOutput, log verify.StreamReader, subject timeline.Subject) error {
	return withBufferedScreen(a.stdout, func(s *screen) error {
		return timeline.ReadInParts(ctx, log, subject, timeline.NewOutsideEvents(), func(part *timeline.Timeline) error {
			isFirst := r.timeline == nil
			r.setTimeline(part)
			r.setEvents(part.Lines())
			return cmp.Or(r.show(s, isFirst), s.flush())
		})
	})
}

// printPartsAsJSON reads an execution's timeline twice: for its last state, and then to print all events in order.
func (a *app) printPartsAsJSON(ctx context.Context, r *replayOutput, log verify.StreamReader, subject timeline.Subject) error {
	outside := timeline.NewOutsideEvents()
	err := timeline.ReadInParts(ctx, log, subject, outside, func(part *timeline.Timeline) error {
		r.setTimeline(part)
		return nil
	})
	if err != nil {
		return err
	}
	events := func(out *jsontext.Encoder) error {
		return timeline.ReadInParts(ctx, log, subject, outside, func(part *timeline.Timeline) error {
			r.setEvents(part.Lines())
			for i := range r.Events {
				if err := json.MarshalEncode(out, &r.Events[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return a.print(struct {
		*replayOutput
		Events streamedArray `json:"events"`
	}{r, events}, nil)
}

// A streamedArray is a JSON array whose items the function writes.
type streamedArray func(*jsontext.Encoder) error

// MarshalJSONTo implements json.MarshalerTo.
func (writeItems streamedArray) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	if err := writeItems(out); err != nil {
		return err
	}
	return out.WriteToken(jsontext.EndArray)
}
