package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/presence"
)

// Heartbeat records a runner's word on itself. It answers for a suspended lease
// only once that is restored, so that no takeover can come between.
func (s *Service) Heartbeat(ctx context.Context, b presence.Beat) (echo presence.Echo, err error) {
	if b.Name == execution.LocalRunner {
		return echo, nil
	}
	_, err = s.runners.record(ctx, execution.RunnerStream(b.Who()), request{actor: runnerActor(b.Runner)},
		func(state *presence.State, m event.Meta) (events, error) {
			return state.Hear(b.Profile, b.Signal, m.Time.Add(s.LeaseTTL)), nil
		})
	if err != nil {
		return echo, err
	}
	for _, lease := range b.Suspended {
		out, err := s.execute(ctx, lease.Execution, request{actor: runnerActor(b.Runner)}, execution.Tick{Lease: true})
		if fault.CodeOf(err) == fault.Unavailable {
			return echo, err
		} else if err == nil && out.state.Fence(lease) == nil {
			echo.Kept = append(echo.Kept, lease.Execution)
		}
	}
	echo.TTLMS = s.LeaseTTL.Milliseconds()
	return echo, nil
}

// alive returns the life of a runner whose heartbeat has not run out, or "".
func (s *Service) alive(ctx context.Context, r execution.Runner) (instance string, err error) {
	if r.Name == execution.LocalRunner && s.Node == "" {
		return r.Instance, nil
	}
	state, err := s.runners.load(ctx, execution.RunnerStream(r.Who()))
	return state.Alive(s.Now()), err
}

// Presence returns what the runner with this Who has last said of itself.
func (s *Service) Presence(ctx context.Context, who string) (*presence.State, error) {
	return s.runners.load(ctx, execution.RunnerStream(who))
}

// CheckLease parks an execution whose owner has gone silent.
func (s *Service) CheckLease(ctx context.Context, id string) error {
	_, err := s.execute(ctx, id, request{actor: event.System}, execution.Tick{Lease: true})
	return err
}

// Takeover takes an execution from a runner that has gone silent.
func (s *Service) Takeover(ctx context.Context, c Caller, id, reason string) (execution.Summary, error) {
	return s.steer(ctx, c, id, execution.Takeover{Reason: s.reason(reason)})
}
