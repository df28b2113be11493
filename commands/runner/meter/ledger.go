package meter

import (
	"context"
	"errors"
	"sync"

	"github.com/turnlog/turnlog/domain/pricing"
)

// ErrDailyCap is the cause with which a call is canceled if it has reached the daily cap together with other calls.
var ErrDailyCap = errors.New("the calls that run at once reached the daily cap")

// A Ledger makes the calls of one runner share the daily cap. The service tells each call how much of the cap is left,
// but it counts only the calls that have been reported. The Ledger adds the others, as they spend.
//
// The zero value is ready for use. A Ledger and its Accounts are safe for concurrent use.
type Ledger struct {
	mu sync.Mutex
	// spent is the cost of all calls so far, and reported is the part of it that the service has been told.
	spent, reported float64
	// limited has the accounts whose call runs under a daily cap.
	limited map[*Account]bool
	// nextReport, if it is not nil, is closed when reported grows.
	nextReport chan struct{}
}

// An Account is one execution's part of a Ledger. It has at most one call at a time.
type Account struct {
	Ledger *Ledger

	// cost is that of the call that has not been reported yet.
	cost float64
	// counted is the part of the Ledger's total that the service had counted when it worked out left.
	counted float64
	left    float64
	cancel  context.CancelCauseFunc
}

// Report has to be called before each report to the service, and done when the service has answered. The answer may
// start the next call. Other calls that are reported meanwhile may then count twice, which at worst stops it early.
func (a *Account) Report() (done func()) {
	l := a.Ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	a.counted = pricing.AddCost(l.reported, a.cost)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if a.cost > 0 && l.nextReport != nil {
			close(l.nextReport)
			l.nextReport = nil
		}
		l.reported = pricing.AddCost(l.reported, a.cost)
		a.cost = 0
	}
}

// Begin starts a call for which the daily cap has left dollars; 0 means that there is no cap. Until end is called, the
// Ledger calls cancel with ErrDailyCap when this call and the others have spent that much. If cancel is nil, a call that
// has started runs to its end.
//
// If the others have already spent it, Begin returns false, and the call must not start. It first waits until one of
// them has been reported or ctx has ended, since until then the service would only order the same call again.
func (a *Account) Begin(ctx context.Context, left float64, cancel context.CancelCauseFunc) (end func(), ok bool) {
	if left == 0 {
		return func() {}, true
	}
	l := a.Ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	a.left, a.cancel = left, cancel
	if a.isOverCap() {
		l.awaitReport(ctx)
		return nil, false
	}
	if cancel == nil {
		return func() {}, true
	}
	if l.limited == nil {
		l.limited = map[*Account]bool{}
	}
	l.limited[a] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.limited, a)
	}, true
}

// awaitReport returns at once if all calls are reported. The caller holds l.mu, which is released during the wait.
func (l *Ledger) awaitReport(ctx context.Context) {
	if l.reported >= l.spent {
		return
	}
	if l.nextReport == nil {
		l.nextReport = make(chan struct{})
	}
	next := l.nextReport
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-next:
	case <-ctx.Done():
	}
}

// setCost notes what the account's call has cost so far, and cancels every call that is then over the cap.
func (a *Account) setCost(dollars float64) {
	l := a.Ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spent = pricing.AddCost(l.spent, dollars-a.cost)
	a.cost = dollars
	for running := range l.limited {
		if running.isOverCap() {
			running.cancel(ErrDailyCap)
		}
	}
}

// isOverCap is false for a call that is the only one to spend. The daily cap is then one of its own cost caps, at
// which some agents stop themselves and report their exact cost.
func (a *Account) isOverCap() bool {
	uncounted := pricing.AddCost(a.Ledger.spent, -a.counted)
	return uncounted >= a.left && pricing.AddCost(uncounted, -a.cost) > 0
}
