// Package react turns the agenda into commands. The agenda is the view that lists what each
// aggregate needs next. It may be out of date, which is harmless: the aggregate decides again.
package react

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/commands/dispatch"
	"github.com/turnlog/turnlog/domain/work"
)

const (
	// longestPause bounds how late a deadline is noticed after the wall clock has jumped.
	longestPause = 2 * time.Second
	// shortestPause keeps a busy log from causing a scan of the agenda at every commit of the views.
	shortestPause = 50 * time.Millisecond
	// relaysAtOnce keeps one slow plan from holding up the others.
	relaysAtOnce = 16
	// ticksAtOnce is high, so that the ticks of many executions share one commit of the store.
	ticksAtOnce = 128
)

// An Agenda lists what aggregates need.
type Agenda interface {
	// Audiences lists the kinds of runner for which a pool has work.
	Audiences(ctx context.Context, pool work.Pool) ([]work.Audience, error)
	// Ready returns up to limit executions or plans that have such work, oldest first. It leaves out
	// those that the runner process with this instance id is already working on. A negative limit means no limit.
	Ready(ctx context.Context, pool work.Pool, to work.Audience, instance string, limit int) ([]string, error)
	// Due returns the aggregates of one kind that need a tick by now, and the time at which the next one will.
	Due(ctx context.Context, kind string, now time.Time) (ids []string, next time.Time, err error)
	// WaitsBegun returns the waits of all aggregates whose need has changed after the given index
	// of the log, and the last index that it has looked at. After -1, it returns all waits.
	WaitsBegun(ctx context.Context, after int64) (waits []work.Wait, upTo int64, err error)
	// WaitsOnGrown returns the waits for the streams that got an event after one index of the log, and up to another.
	WaitsOnGrown(ctx context.Context, after, upTo int64) ([]work.Wait, error)
	// WaitsOn returns the waits for the streams whose names have this prefix, ordered by those names.
	WaitsOn(ctx context.Context, prefix string) ([]work.Wait, error)
	// Changed returns a channel that is closed at the next commit of the views.
	Changed() <-chan struct{}
	// CatchUp waits, for a limited time, until the agenda reflects the whole log.
	CatchUp(ctx context.Context) error
}

// Config is what the reactors work with.
type Config struct {
	Agenda     Agenda
	Commands   *commands.Service
	Dispatcher *dispatch.Dispatcher
	// OffersOnly turns off all ticks. It is for a short-lived process that may have
	// no access to CI results, and so must not let any wait time out.
	OffersOnly bool
	Log        zerolog.Logger
}

// Run reacts to the agenda until ctx ends.
func Run(ctx context.Context, c Config) {
	defer c.Commands.PullRequests.Wait()
	var group sync.WaitGroup
	defer group.Wait()
	for _, r := range c.Reactors() {
		group.Go(func() { c.repeat(ctx, r) })
	}
	if !c.OffersOnly {
		group.Go(func() {
			polling, wait := c.Polling()
			c.repeat(ctx, polling)
			wait()
		})
	}
	for range relaysAtOnce {
		for _, pool := range work.ServicePools() {
			group.Go(func() { c.relay(ctx, pool) })
		}
	}
}

// A Reactor turns one part of the agenda into commands. It is not safe for concurrent use.
type Reactor struct {
	// Step reads the agenda once and acts on it. It returns the longest pause until the next Step.
	Step func(context.Context) (time.Duration, error)
	// Changes is called before each Step. Closing the channel that it returns ends the pause after that Step.
	Changes func() <-chan struct{}
}

// never is the Changes of a reactor that runs only on a timer.
func never() <-chan struct{} { return nil }

// Reactors returns a new set of the reactors that Run repeats, apart from Polling.
func (c Config) Reactors() []Reactor {
	all := []Reactor{{c.offerReady, c.Agenda.Changed}, {c.offerReady, c.Dispatcher.NewRunner}}
	if c.OffersOnly {
		return all
	}
	tickers := c.tickers()
	for _, t := range tickers {
		all = append(all, Reactor{func(ctx context.Context) (time.Duration, error) { return c.tickDue(ctx, t) }, c.Agenda.Changed})
	}
	return append(all,
		Reactor{(&leaseChecker{Config: c}).step, never},
		Reactor{(&waitTicker{Config: c, tickers: tickers, after: -1}).step, c.Agenda.Changed},
		Reactor{(&watchOfferer{Config: c, pool: work.PoolWatch, every: watchInterval}).step, never},
		Reactor{(&watchOfferer{Config: c, pool: work.PoolJob, every: jobInterval}).step, never},
	)
}

// repeat runs a reactor at once, and then after each pause or change, until ctx ends.
func (c Config) repeat(ctx context.Context, r Reactor) {
	for ctx.Err() == nil {
		changed := r.Changes()
		pause, err := r.Step(ctx)
		if err != nil && ctx.Err() == nil {
			c.Log.Error().Err(err).Msg("cannot act on the agenda; trying again")
			pause, changed = longestPause, nil
		}
		wait(ctx, min(pause, shortestPause), nil)
		wait(ctx, pause-shortestPause, changed)
	}
}

// wait returns after d, when early receives, or when ctx ends.
func wait(ctx context.Context, d time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
}

func (c Config) relay(ctx context.Context, pool work.Pool) {
	for ctx.Err() == nil {
		if err := c.Dispatcher.Relay(ctx, pool); err != nil && ctx.Err() == nil {
			c.Log.Error().Err(err).Str("pool", string(pool)).Msg("cannot do the work of the service; trying again")
			wait(ctx, longestPause, nil)
		}
	}
}

// forEach runs a command on many executions at once, and returns the first error.
func (c Config) forEach(ctx context.Context, ids []string, command func(context.Context, string) error) error {
	var group errgroup.Group
	group.SetLimit(cmp.Or(c.Commands.AtOnce, ticksAtOnce))
	for _, id := range ids {
		group.Go(func() error { return command(ctx, id) })
	}
	return group.Wait()
}
