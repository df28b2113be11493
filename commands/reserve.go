package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/reservation"
)

// Reserve gives the directory at this real path to an execution until it ends.
// If another has it, Reserve returns that one's id instead.
func (s *Service) Reserve(ctx context.Context, lease execution.Lease, dir string) (holder string, err error) {
	claimant, err := s.executions.load(ctx, execution.Stream(lease.Execution))
	if err != nil {
		return "", err
	}
	c := reservation.Claimant{Execution: lease.Execution, Run: claimant.Run()}
	_, err = s.reservations.do(ctx, reservation.Stream(dir), request{actor: runnerActor(lease.Runner)},
		func(state reservation.State, m event.Meta) (reservation.State, events, error) {
			ended, err := s.hasEnded(ctx, state.Rival(c))
			facts, granted := state.Reserve(c, dir, ended)
			if holder = ""; !granted {
				holder = state.Rival(c)
			}
			return event.Fold(state, m, facts), facts, err
		})
	return holder, err
}

func (s *Service) hasEnded(ctx context.Context, id string) (bool, error) {
	if id == "" {
		return true, nil
	}
	state, err := s.executions.load(ctx, execution.Stream(id))
	if fault.CodeOf(err) == fault.Unreadable {
		return true, nil // it can never run again
	}
	return state.HasEnded(), err
}
