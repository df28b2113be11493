package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
)

// Decide records the caller's decision on an approval, and wakes its execution in the same append.
func (s *Service) Decide(ctx context.Context, c Caller, id string, action execution.Action, comment string) (execution.Approval, error) {
	command := execution.DecideApproval{ID: id, Action: action, Comment: s.reason(comment)}
	out, err := s.execute(ctx, execution.OfApproval(id), s.request(c, "decide", id, string(action), command.Comment), command)
	if fault.CodeOf(err) == fault.NotFound {
		err = execution.ApprovalNotFound(id)
	}
	if err != nil {
		return execution.Approval{}, err
	}
	return out.state.Approval(id), nil
}
