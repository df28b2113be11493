package purge

import (
	"context"
	"sync"
	"time"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/fault"
)

const (
	// blobGrace is the longest time between storing a blob and appending the event that names it, unless a runner
	// stores it during an operation.
	blobGrace = time.Minute
	// clockMargin covers the file system's clock, which is coarser than the log's.
	clockMargin = time.Second
)

// A horizon says which blobs an event may be about to name. A blob is stored before the event that names it, and its
// store remembers only when it was last stored.
type horizon struct {
	// now is a time at which the views had all events.
	now time.Time
	// workingSince is the start of the oldest operation that a runner has yet to report on, or zero.
	workingSince time.Time
}

// safeUntil returns a time with this property: if a blob was last stored before it, the views have all events that name
// the blob. lastNamed is the time of the newest of those.
func (h horizon) safeUntil(lastNamed time.Time) time.Time {
	safe := later(lastNamed, h.now.Add(-blobGrace))
	// An operation that was running when the blob was last stored may have stored the same content just before.
	if working := h.workingSince.Add(-clockMargin); !h.workingSince.IsZero() && working.Before(safe) {
		return working
	}
	return safe
}

// findHorizon brings the views up to date, and returns their horizon.
func (p *Purger) findHorizon(ctx context.Context) (horizon, error) {
	h := horizon{now: p.Commands.Now()}
	if err := p.Views.CatchUp(ctx); err != nil {
		return h, err
	}
	working, err := p.Views.Working(ctx)
	if err != nil {
		return h, repository.StoreFault(err)
	}
	var mu sync.Mutex
	err = forEach(working, func(_ int, id string) error {
		state, err := p.load(ctx, id)
		if fault.CodeOf(err) == fault.Unreadable {
			return nil // nothing can be appended to it
		} else if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if since := state.WorkingSince(); !since.IsZero() && (h.workingSince.IsZero() || since.Before(h.workingSince)) {
			h.workingSince = since
		}
		return nil
	})
	if err != nil {
		return h, repository.StoreFault(err)
	}
	// An operation may have been reported since the views were asked. They need the blobs of that report.
	return h, p.Views.CatchUp(ctx)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
