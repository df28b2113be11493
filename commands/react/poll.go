package react

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/turnlog/turnlog/domain/work"
)

// shortestPollPause lets the waits that begin at about the same time share a poll.
const shortestPollPause = 500 * time.Millisecond

// A Poller asks the outside world about one group of awaited streams, and records in them what is new.
type Poller interface {
	// Poll is given the group's waits, at least one. If none of them needs polling, the Poller is
	// closed until another begins. Poll describes a failure, unless the poll before failed in the same way.
	Poll(ctx context.Context, waits []work.Wait) (needed bool, newProblem string)
	// Wanted receives when the next poll should come at once. It may be nil.
	Wanted() <-chan struct{}
	Close()
}

// polls keeps one goroutine for each group of awaited streams, so that a slow answer holds up no other work.
// It learns only of new waits. A goroutine finds out by itself that its waits have ended.
type polls struct {
	Config
	sources []source
	after   int64 // the last index of the log that was handled
	running sync.WaitGroup

	mu sync.Mutex
	// begun has a channel for each group that is being polled. It receives when a wait in the group begins.
	begun map[string]chan struct{}
}

// Polling returns the reactor that polls for awaited streams. Its steps start goroutines, which run until the step's
// context ends. The function wait returns once they have.
func (c Config) Polling() (r Reactor, wait func()) { return c.polling(c.sources()) }

func (c Config) polling(sources []source) (r Reactor, wait func()) {
	p := &polls{Config: c, sources: sources, after: -1, begun: map[string]chan struct{}{}}
	return Reactor{p.step, c.Agenda.Changed}, p.running.Wait
}

func (p *polls) step(ctx context.Context) (time.Duration, error) {
	waits, upTo, err := p.Agenda.WaitsBegun(ctx, p.after)
	if err != nil {
		return 0, err
	}
	p.after = upTo
	told := map[string]bool{}
	for _, w := range waits {
		i := slices.IndexFunc(p.sources, func(s source) bool { return strings.HasPrefix(w.Awaited, s.kind) })
		if i < 0 {
			continue
		}
		if group := p.sources[i].group(w.Awaited); !told[group] {
			told[group] = true
			p.begin(ctx, p.sources[i], group)
		}
	}
	return time.Hour, nil
}

// begin tells a group's goroutine of a new wait, or starts it.
func (p *polls) begin(ctx context.Context, s source, group string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if begun, found := p.begun[group]; found {
		select {
		case begun <- struct{}{}:
		default:
		}
		return
	}
	begun := make(chan struct{}, 1)
	p.begun[group] = begun
	p.running.Go(func() { p.poll(ctx, s, group, begun) })
}

// end forgets a group that needs no polling. It reports false if a wait has just begun.
func (p *polls) end(group string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.begun[group]) > 0 {
		return false
	}
	delete(p.begun, group)
	return true
}

func (p *polls) poll(ctx context.Context, s source, group string, begun <-chan struct{}) {
	poller := s.open(group)
	defer poller.Close()
	intervals := backoff.ExponentialBackOff{InitialInterval: s.firstPause, Multiplier: 1.5, MaxInterval: s.longestPause}
	for ctx.Err() == nil {
		needed, problem := p.pollOnce(ctx, poller, group)
		if !needed && p.end(group) {
			return
		}
		if problem != "" && ctx.Err() == nil {
			p.Log.Warn().Str("awaited", group).Msg(problem)
		}
		pause := intervals.NextBackOff()
		wait(ctx, min(pause, shortestPollPause), nil)
		select {
		case <-time.After(pause - shortestPollPause):
		case <-poller.Wanted():
		case <-begun:
			intervals.Reset()
		case <-ctx.Done():
		}
		// The next poll serves every reason that has come by now, so none of them causes a further one.
		received(poller.Wanted())
		if received(begun) {
			intervals.Reset()
		}
	}
}

// received takes a value from c if one is ready, and reports whether it did.
func received(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *polls) pollOnce(ctx context.Context, poller Poller, group string) (needed bool, problem string) {
	waits, err := p.Agenda.WaitsOn(ctx, group)
	if err != nil {
		return true, "Cannot poll: " + err.Error()
	}
	if len(waits) == 0 {
		return false, ""
	}
	return poller.Poll(ctx, waits)
}
