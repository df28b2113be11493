package commands

import (
	"context"
	"sync"

	"github.com/turnlog/turnlog/domain/execution"
)

// Renew holds a lease while the turn or check with this serial runs. It returns
// nil as soon as that has to stop, and an error when ctx ends.
func (s *Service) Renew(ctx context.Context, lease execution.Lease, serial int64) error {
	h := &hold{execution: lease.Execution, serial: serial, revoked: make(chan struct{}, 1)}
	s.holds.add(h)
	defer s.holds.remove(h)
	state, err := s.executions.load(ctx, execution.Stream(lease.Execution))
	if err != nil {
		return err
	}
	s.holds.review(lease.Execution, &state)
	select {
	case <-h.revoked:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Progress says what an execution's agent or check is doing. It is no fact: it
// is kept in memory, for as long as that runs.
func (s *Service) Progress(id, activity string) {
	s.holds.with(id, func(h *hold) { h.activity = activity })
}

// Activity returns the last Progress, redacted and cut to a line.
func (s *Service) Activity(id string) (activity string) {
	s.holds.with(id, func(h *hold) { activity = h.activity })
	return execution.Cut(s.Secrets.Text(activity), 200)
}

type hold struct {
	execution string
	serial    int64
	revoked   chan struct{}
	activity  string
}

// holds are the calls of Renew that are waiting, by execution.
type holds struct {
	mu  sync.Mutex
	all map[string]map[*hold]bool
}

func (hs *holds) add(h *hold) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.all == nil {
		hs.all = map[string]map[*hold]bool{}
	}
	if hs.all[h.execution] == nil {
		hs.all[h.execution] = map[*hold]bool{}
	}
	hs.all[h.execution][h] = true
}

func (hs *holds) remove(h *hold) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if delete(hs.all[h.execution], h); len(hs.all[h.execution]) == 0 {
		delete(hs.all, h.execution)
	}
}

func (hs *holds) with(id string, visit func(*hold)) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for h := range hs.all[id] {
		visit(h)
	}
}

func (hs *holds) review(id string, state *execution.State) {
	hs.with(id, func(h *hold) {
		if state.Revoked(h.serial) && len(h.revoked) == 0 {
			h.revoked <- struct{}{}
		}
	})
}
