package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/http/api"
)

// FollowEvents yields the events that the query selects, each once, and waits
// for more. If the stream breaks, it tries for the client's Patience to go on.
func (c *Client) FollowEvents(ctx context.Context, query url.Values) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		resumed := url.Values{}
		maps.Copy(resumed, query)
		var deadline time.Time
		for {
			stream, err := c.open(ctx, http.MethodGet, "/v1/events/stream?"+resumed.Encode(), nil)
			if err == nil {
				err = c.readStream(bufio.NewReader(stream), func(e api.Event) bool {
					resumed.Set("after", strconv.FormatInt(e.Index, 10))
					return yield(e, nil)
				})
				_ = stream.Close() // it was only read
				deadline = time.Now().Add(c.Patience)
			}
			if errors.Is(err, ErrUnreachable) && time.Now().Before(deadline) {
				select {
				case <-time.After(retryPause):
					continue
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
			if err != nil {
				yield(api.Event{}, err)
			}
			return
		}
	}
}

// readStream returns nil only once take returns false. A line that was cut short is dropped.
func (c *Client) readStream(stream *bufio.Reader, take func(api.Event) bool) error {
	for {
		line, err := stream.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.URL, err)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var e api.Event
			if err := json.Unmarshal(data, &e); err != nil || !take(e) {
				return err
			}
		}
	}
}
