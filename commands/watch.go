package commands

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
)

// AwaitExecution returns the view of an execution once it is over, or as it is after wait.
func (s *Service) AwaitExecution(ctx context.Context, id string, wait time.Duration) (execution.Summary, error) {
	w := s.watchers.watchFor(id, 0, func(state *execution.State) bool { return state.Over() })
	defer s.watchers.forget(w)
	return awaitEnd(ctx, w, wait, func(ctx context.Context) (execution.Summary, bool, error) {
		view, err := s.Execution(ctx, id)
		return view, view.Over(), err
	})
}

// AwaitPlan is AwaitExecution for a plan.
func (s *Service) AwaitPlan(ctx context.Context, id string, wait time.Duration) (*plan.State, error) {
	w := s.planWatchers.watch(id)
	defer s.planWatchers.forget(w)
	return awaitEnd(ctx, w, wait, func(ctx context.Context) (*plan.State, bool, error) {
		state, err := s.Plan(ctx, id)
		return state, err == nil && state.Overview().Ended, err
	})
}

// awaitEnd also answers when ctx ends, since the service may be stopping.
func awaitEnd[T any](ctx context.Context, w *watcher, wait time.Duration, read func(context.Context) (_ T, over bool, _ error)) (T, error) {
	patient, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		view, over, err := read(context.WithoutCancel(ctx))
		if over || err != nil || patient.Err() != nil {
			return view, err
		}
		select {
		case <-w.signal:
		case <-patient.Done():
		}
	}
}

// A watcher is a call that waits for an execution or a plan to change.
type watcher struct {
	// serial is that of the task that it renews, or 0.
	serial int64
	id     string
	wants  func(*execution.State) bool
	signal chan struct{}
}

type watchers struct {
	mu  sync.Mutex
	all map[string][]*watcher
}

func (ws *watchers) watch(id string) *watcher {
	return ws.watchFor(id, 0, func(*execution.State) bool { return true })
}

func (ws *watchers) watchFor(id string, serial int64, wants func(*execution.State) bool) *watcher {
	w := &watcher{id: id, serial: serial, wants: wants, signal: make(chan struct{}, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all == nil {
		ws.all = map[string][]*watcher{}
	}
	ws.all[id] = append(ws.all[id], w)
	return w
}

func (ws *watchers) forget(w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all[w.id] = slices.DeleteFunc(ws.all[w.id], func(other *watcher) bool { return other == w }); len(ws.all[w.id]) == 0 {
		delete(ws.all, w.id)
	}
}

func (ws *watchers) renews(id string, serial int64) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return serial > 0 && slices.ContainsFunc(ws.all[id], func(w *watcher) bool { return w.serial == serial })
}

// notify wakes all watchers if the state is nil.
func (ws *watchers) notify(id string, state *execution.State) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.all[id] {
		if len(w.signal) == 0 && (state == nil || w.wants(state)) {
			w.signal <- struct{}{}
		}
	}
}
