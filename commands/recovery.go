package commands

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/recovery"
)

// RecordRecovery appends facts of package recovery.
func (s *Service) RecordRecovery(ctx context.Context, actor string, facts ...event.Data) error {
	_, err := s.recoveries.record(ctx, recovery.Stream, request{actor: actor}, func(*recovery.State, event.Meta) (events, error) { return facts, nil })
	return err
}

// AcceptLoss ends all that the lost events may have ended, in every token and in
// these executions and plans, and then records the loss. After an error it can be run again.
func (s *Service) AcceptLoss(ctx context.Context, actor string, loss recovery.LossAccepted, executions, plans []string) error {
	loss.Reason = s.reason(loss.Reason)
	err := s.changeTokens(ctx, request{actor: actor}, func(state *access.State) (events, error) { return state.RevokeAll(), nil })
	note := func(voidErr error) {
		// What cannot be read never runs.
		if fault.CodeOf(voidErr) != fault.Unreadable {
			err = errors.Join(err, voidErr)
		}
	}
	for _, id := range executions {
		_, voidErr := s.execute(ctx, id, request{actor: actor}, execution.Void{Reason: loss.Reason})
		note(voidErr)
	}
	for _, id := range plans {
		_, voidErr := s.executePlan(ctx, id, request{actor: actor}, plan.Void{Reason: loss.Reason})
		note(voidErr)
	}
	if err != nil {
		return err
	}
	return s.RecordRecovery(ctx, actor, &loss)
}
