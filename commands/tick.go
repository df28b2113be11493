package commands

import (
	"context"
	"errors"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
)

// Tick wakes, expires or times out what is due in an execution. Before a wait for
// CI times out, the forge is polled once more.
func (s *Service) Tick(ctx context.Context, id string) error {
	out, err := s.execute(ctx, id, request{actor: event.System}, execution.Tick{})
	if need := out.state.Need(); err != nil || need.Awaits == "" || need.Due.IsZero() || s.Now().Before(need.Due) {
		return err
	}
	last, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	pollErr := s.PollCI(last, id)
	_, err = s.execute(ctx, id, request{actor: event.System}, execution.Tick{Polled: true})
	return errors.Join(pollErr, err)
}

// Now is the time by which Tick decides.
func (s *Service) Now() time.Time { return s.clock.now() }
