package commands

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/recovery"
)

// RecordRecovery appends facts of package recovery.
func (s *Service) RecordRecovery(ctx context.Context, actor string, facts ...event.Data) error {
	_, err := s.recoveries.do(ctx, recovery.Stream, request{actor: actor}, func(state recovery.State, _ event.Meta) (recovery.State, events, error) {
		return state, facts, nil
	})
	return err
}

// AcceptLoss ends all that the lost events may have ended, in every token and in
// these executions, and then records the loss. After an error it can be run again.
func (s *Service) AcceptLoss(ctx context.Context, actor string, loss recovery.LossAccepted, executions []string) error {
	loss.Reason = s.reason(loss.Reason)
	err := s.changeTokens(ctx, request{actor: actor}, func(state *access.State) (events, error) { return state.RevokeAll(), nil })
	for _, id := range executions {
		// An execution that cannot be read never runs.
		if _, voidErr := s.execute(ctx, id, request{actor: actor}, execution.Void{Reason: loss.Reason}); fault.CodeOf(voidErr) != fault.Unreadable {
			err = errors.Join(err, voidErr)
		}
	}
	if err != nil {
		return err
	}
	return s.RecordRecovery(ctx, actor, &loss)
}
