package server

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/projections"
	"github.com/turnlog/turnlog/projections/query"
	"github.com/turnlog/turnlog/projections/readmodel"
	"github.com/turnlog/turnlog/projections/search"
)

const (
	eventStreamType = "text/event-stream"
	// streamPage is how many events are in memory for one client. The next page is read after these are sent.
	streamPage = 100
	keepAlive  = 15 * time.Second
)

func (s *server) streamRoutes() {
	handle(s, route{id: "stream-events", pattern: "GET /v1/events/stream", role: access.Viewer, message: reflect.TypeFor[readmodel.Event](),
		summary: "Follow events, oldest first, as server-sent events"}, s.streamEvents)
}

func (s *server) streamEvents(ctx context.Context, in *struct {
	EventQuery
	TypeQuery
	Last string `header:"Last-Event-ID" doc:"The id of the last message that was read"`
},
) (*huma.StreamResponse, error) {
	if in.Last != "" {
		last, err := strconv.ParseInt(in.Last, 10, 64)
		if err != nil {
			return nil, fault.New(fault.Invalid, "Last-Event-ID is not the id of an earlier message")
		}
		in.After = max(in.After, last)
	}
	if err := s.expandFilters(ctx, &in.Execution, &in.Plan); err != nil {
		return nil, err
	}
	if _, err := search.Parse(in.Text); err != nil {
		return nil, err
	}
	if err := projections.CheckFiles(in.Files); err != nil {
		return nil, err
	}
	if err := s.Views.CatchUp(ctx); err != nil {
		return nil, err
	}
	count := s.Views.Cursor().Count
	// If the stream waited for the log to reach that index, the client would silently miss the events before it.
	if in.After >= count {
		return nil, fault.New(fault.Invalid, "cannot go on after event %d, as the log has only %d; is it another log, or was it restored?", in.After, count)
	}
	return &huma.StreamResponse{Body: func(response huma.Context) {
		response.SetHeader("Content-Type", eventStreamType)
		response.SetHeader("Cache-Control", "no-store")
		response.SetHeader("X-Accel-Buffering", "no")
		s.follow(response, s.eventFilter(in.EventQuery, in.Type, streamPage))
	}}, nil
}

// follow sends events until the client disconnects, its token is revoked or the service stops.
func (s *server) follow(response huma.Context, f projections.EventFilter) {
	ctx := response.Context()
	out := sseWriter{humaecho.UnwrapV4(response).Response()}
	keepAlives := time.NewTicker(keepAlive)
	defer keepAlives.Stop()
	for ok := out.comment(); ok; {
		changed := s.Views.Changed()
		page, seen, err := s.Views.NextEvents(ctx, f)
		if err != nil {
			if ctx.Err() == nil {
				s.Log.Error().Err(err).Msg("a stream of events failed")
			}
			return
		}
		// The token is checked after the read, so that no event that follows its revocation is sent.
		if _, err := s.authenticate(response); err != nil || !out.page(page) {
			return
		}
		f.After = &seen
		if page.Next != nil {
			// A long search may find nothing for many pages.
			ok = len(page.Items) > 0 || out.comment()
			continue
		}
		select {
		case <-changed:
		case <-keepAlives.C:
			ok = out.comment()
		case <-ctx.Done():
			return
		}
	}
}

// An sseWriter writes server-sent events. Its methods return false if the write failed.
type sseWriter struct{ w http.ResponseWriter }

func (s sseWriter) comment() bool { return s.write([]byte(": keep-alive\n\n")) && s.flush() }

func (s sseWriter) page(page projections.Page[projections.Event]) bool {
	var message bytes.Buffer
	// These have a field of their own, which a client that knows only events skips.
	for _, u := range page.Unsearched {
		message.Reset()
		message.WriteString("unsearched: ")
		if jsonFormat.Marshal(&message, u) != nil || !s.write(append(message.Bytes(), '\n')) {
			return false
		}
	}
	for _, e := range page.Items {
		message.Reset()
		fmt.Fprintf(&message, "id: %d\ndata: ", e.Index)
		// Marshal writes a single line and its newline. A second newline ends the message.
		if jsonFormat.Marshal(&message, query.Event(e)) != nil || !s.write(append(message.Bytes(), '\n')) {
			return false
		}
	}
	return message.Len() == 0 || s.flush()
}

func (s sseWriter) write(text []byte) bool {
	_, err := s.w.Write(text)
	return err == nil
}

func (s sseWriter) flush() bool { return http.NewResponseController(s.w).Flush() == nil }
