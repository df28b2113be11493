package react

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/domain/work"
)

// A pollRig is an agenda of waits, and a source that notes its polls. A group is a stream's name up to its #.
type pollRig struct {
	Agenda
	start time.Time

	mu      sync.Mutex
	waits   []work.Wait // each began at its index; one that has ended is zero
	changed chan struct{}
	calls   []string
}

func (r *pollRig) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *pollRig) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *pollRig) WaitsBegun(_ context.Context, after int64) ([]work.Wait, int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.waits[after+1:]), int64(len(r.waits) - 1), nil
}

func (r *pollRig) WaitsOn(_ context.Context, prefix string) ([]work.Wait, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.waits), func(w work.Wait) bool { return !strings.HasPrefix(w.Awaited, prefix) }), nil
}

func (r *pollRig) note(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprint(time.Since(r.start), " ", call))
}

func (r *pollRig) Poll(_ context.Context, waits []work.Wait) (bool, string) {
	r.note(fmt.Sprint("poll of ", len(waits)))
	return true, ""
}

func (*pollRig) Wanted() <-chan struct{} { return nil }
func (r *pollRig) Close()                { r.note("close") }

func TestTheStreamsOfAGroupShareAPollWhileAnyIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &pollRig{start: time.Now(), changed: make(chan struct{}), waits: []work.Wait{{Awaited: "pr-shop#1"}, {Awaited: "pr-shop#2"}, {Awaited: "unpolled"}}}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := Config{Agenda: r, Log: zerolog.Nop()}
		polling, _ := c.polling([]source{{
			kind: "pr-", group: func(stream string) string { return stream[:strings.Index(stream, "#")+1] },
			open: func(string) Poller { return r }, firstPause: time.Minute, longestPause: time.Minute,
		}})
		go c.repeat(ctx, polling)
		time.Sleep(70 * time.Second)
		r.change(func() { r.waits = append(r.waits, work.Wait{Awaited: "pr-shop#3"}) })
		time.Sleep(70 * time.Second)
		r.change(func() { clear(r.waits) })
		time.Sleep(160 * time.Second)
		r.change(func() { r.waits = append(r.waits, work.Wait{Awaited: "pr-shop#4"}) })
		synctest.Wait()
		want := []string{"0s poll of 2", "1m0s poll of 2", "1m10s poll of 3", "2m10s poll of 3", "3m10s close", "5m0s poll of 1"}
		if !slices.Equal(r.calls, want) {
			t.Errorf("the calls were %q, want %q", r.calls, want)
		}
	})
}
