package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/execution"
)

// Renew holds a lease while the task with this serial runs. It returns as soon
// as that has to stop, and with an error when ctx ends.
func (s *Service) Renew(ctx context.Context, lease execution.Lease, kind execution.TaskKind, serial int64) (execution.Stop, error) {
	w := s.watchers.watchFor(lease.Execution, serial, func(state *execution.State) bool { return state.Stop(kind, serial) != execution.GoOn })
	defer s.watchers.forget(w)
	for {
		state, err := s.executions.peek(ctx, execution.Stream(lease.Execution))
		if stop := state.Stop(kind, serial); err != nil || stop != execution.GoOn {
			return stop, err
		}
		select {
		case <-w.signal:
		case <-ctx.Done():
			return execution.GoOn, ctx.Err()
		}
	}
}
