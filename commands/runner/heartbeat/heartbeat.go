// Package heartbeat keeps a runner's leases alive, and suspends its agents when it cannot.
//
// One heartbeat renews all of a runner's leases. After a whole TTL without one, the service may give the work to
// another runner. The processes here are then suspended until the service confirms that the lease is still held.
package heartbeat

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/retry"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/domain/presence"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/work"
)

// Service is the part of runner.Control that this package calls.
type Service interface {
	Heartbeat(ctx context.Context, b presence.HeartbeatRequest) (presence.HeartbeatReply, error)
}

// Leases tracks the leases of one runner. It is safe for concurrent use.
type Leases struct {
	service Service
	profile work.Profile
	log     zerolog.Logger

	// renewing is held during a call of Renew that sends a heartbeat, so that concurrent calls share one.
	renewing sync.Mutex

	mu sync.Mutex
	// greeted says that the service has answered once, so that ttl is known.
	greeted bool
	// ttl is 0 if the service needs no heartbeats from this runner.
	ttl time.Duration
	// expiry is when the leases end by this machine's clock. It is never later than the service's own deadline.
	expiry time.Time
	held   map[*visit.State]*Held
}

// Held describes an operation that is running under a lease.
type Held struct {
	// Secrets, View and Policy are those of the visit when the operation began. They are copied so that other goroutines can read them.
	Secrets secret.Redactor
	View    *paths.View
	Policy  launch.Policy

	lease     work.Lease
	suspended bool
}

// New returns the leases of the runner with this profile. No heartbeat is sent until Greet, Renew or Start.
func New(service Service, profile work.Profile, log zerolog.Logger) *Leases {
	return &Leases{service: service, profile: profile, log: log, held: map[*visit.State]*Held{}}
}

// Hold records that a visit runs an operation under this lease, until release is called.
func (l *Leases) Hold(v *visit.State, lease work.Lease, policy launch.Policy) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[v] = &Held{Secrets: v.Secrets.Redactor, View: v.Tree.View, Policy: policy, lease: lease}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, v)
		v.Clock.Resume()
	}
}

// Find returns the operation that runs under a lease on an execution, if there is one.
func (l *Leases) Find(id string) (Held, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for v, h := range l.held {
		if v.ID == id {
			return *h, true
		}
	}
	return Held{}, false
}

// Greet makes the runner known to the service, and learns the TTL of its leases.
func (l *Leases) Greet(ctx context.Context) error { return l.send(ctx, presence.Hello) }

// Renew sends a heartbeat, unless the last one is recent enough to take a lease on.
func (l *Leases) Renew(ctx context.Context) error {
	if l.isFresh() {
		return nil
	}
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.isFresh() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return l.send(ctx, presence.Holding)
}

// Start greets the service, and then renews the leases in the background. stop ends that, and tells the service that the runner is gone.
func (l *Leases) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() {
		// A failure does no harm, since the first heartbeat also makes the runner known.
		_, _ = retry.WhileUnavailable(ctx, l.log, func() (struct{}, error) { return struct{}{}, l.Greet(ctx) })
		l.repeatWhileHolding(ctx, func() {
			if err := l.Renew(ctx); err != nil && ctx.Err() == nil {
				l.log.Warn().Err(err).Msg("cannot renew its leases; trying again")
			} else if len(l.suspendedLeases()) > 0 {
				_ = l.send(ctx, presence.Holding) // the next round tries again
			}
		})
	})
	// This has its own goroutine, so that a heartbeat that hangs cannot delay it.
	loops.Go(func() { l.repeatWhileHolding(ctx, l.suspendIfExpired) })
	return func() {
		cancel()
		loops.Wait()
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = l.send(last, presence.Goodbye) // without it, the runner merely looks idle
	}
}

// repeatWhileHolding calls do about ten times per TTL whenever a lease is held.
// It returns when ctx ends, or when the service turns out to need no heartbeats.
func (l *Leases) repeatWhileHolding(ctx context.Context, do func()) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		_, ttl, needed := l.timeLeft()
		if !needed {
			return
		}
		ticker.Reset(min(max(ttl/10, 20*time.Millisecond), time.Second))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if l.holdsAny() {
			do()
		}
	}
}

// send sends one signal, and resumes the suspended processes whose leases the service confirms.
func (l *Leases) send(ctx context.Context, signal presence.Signal) error {
	sent := time.Now()
	echo, err := l.service.Heartbeat(ctx, presence.HeartbeatRequest{Profile: l.profile, Signal: signal, Suspended: l.suspendedLeases()})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.greeted = true
	l.ttl = time.Duration(echo.TTLMS) * time.Millisecond
	if signal == presence.Holding {
		l.expiry = sent.Add(l.ttl)
	}
	// The processes of a lost lease stay suspended until the service orders its operation to stop.
	for v, h := range l.held {
		if h.suspended && slices.Contains(echo.Kept, v.ID) {
			h.suspended = false
			v.Clock.Resume()
			v.Mark.Continue()
			v.Log.Info().Msg("its lease is renewed, and its agent goes on")
		}
	}
	return nil
}

// suspendIfExpired suspends the processes of all leases once those have expired.
func (l *Leases) suspendIfExpired() {
	left, ttl, _ := l.timeLeft()
	if left > 0 || ttl == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for v, h := range l.held {
		// This is repeated for a lease that is already suspended, since its driver may have started another process.
		v.Mark.Suspend()
		if !h.suspended {
			h.suspended = true
			v.Clock.Pause()
			v.Log.Warn().Msg("its lease could not be renewed, so its agent is suspended")
		}
	}
}

func (l *Leases) suspendedLeases() (leases []work.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.held {
		if h.suspended {
			leases = append(leases, h.lease)
		}
	}
	return leases
}

func (l *Leases) holdsAny() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held) > 0
}

// timeLeft returns how long the leases still last, and whether the service may need heartbeats at all.
func (l *Leases) timeLeft() (left, ttl time.Duration, needed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The wall clock is consulted too, because the monotonic clock stops while the machine sleeps.
	left = min(time.Until(l.expiry), time.Until(l.expiry.Round(0)))
	return left, l.ttl, !l.greeted || l.ttl > 0
}

// isFresh reports whether a lease can be taken without another heartbeat.
func (l *Leases) isFresh() bool {
	left, ttl, needed := l.timeLeft()
	return !needed || left > ttl*2/3
}
