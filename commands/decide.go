package commands

import (
	"cmp"
	"context"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/reservation"
	"github.com/turnlog/turnlog/domain/texts"
)

// Approval returns an approval as it is now. For a signoff, it also returns the account of the work.
func (s *Service) Approval(ctx context.Context, id string) (execution.Approval, *account.Account, error) {
	if of, ok := plan.OfApproval(id); ok {
		state, err := s.Plan(ctx, of)
		if err != nil || !state.HasApproval(id) {
			return execution.Approval{}, nil, cmp.Or(err, execution.ApprovalNotFound(id))
		}
		return state.Approval(id), nil, nil
	}
	state, err := s.existing(ctx, execution.OfApproval(id))
	if err != nil || !state.HasApproval(id) {
		return execution.Approval{}, nil, cmp.Or(err, execution.ApprovalNotFound(id))
	}
	approval := state.Approval(id)
	return approval, account.OfApproval(state, approval), nil
}

// MaxRejection is the most characters that are kept of a rejection's comment, which can be a whole review.
const MaxRejection = 20_000

// Decide records the caller's decision on an approval, and wakes its execution or plan in the same append.
func (s *Service) Decide(ctx context.Context, c access.Caller, id string, action execution.Action, comment string) (approval execution.Approval, err error) {
	// The agent is given the comment. If the approval is a plan's, or does not exist, there is no such execution.
	if state, err := s.existing(ctx, execution.OfApproval(id)); err == nil {
		comment = s.secretsForText(state, comment).Text(comment)
	}
	command := execution.DecideApproval{ID: id, Action: action, Comment: s.cleanReason(comment)}
	if action == execution.ActionReject {
		command.Comment = texts.Cut(s.Secrets.Text(comment), MaxRejection)
	}
	r := s.signer.Request(c, "decide", id, string(action), command.Comment)
	if of, ok := plan.OfApproval(id); ok {
		approval, err = s.decideForPlan(ctx, of, r, plan.DecideApproval(command))
	} else if out, executeErr := s.Execute(ctx, execution.OfApproval(id), r, command); executeErr != nil {
		err = executeErr
	} else {
		approval = out.State.Approval(id)
	}
	if fault.CodeOf(err) == fault.NotFound {
		err = execution.ApprovalNotFound(id)
	}
	return approval, err
}

func (s *Service) decideForPlan(ctx context.Context, id string, r repository.Request, command plan.DecideApproval) (execution.Approval, error) {
	state, err := s.Plan(ctx, id)
	if err == nil && command.Action == execution.ActionApprove {
		err = s.reserveBranches(ctx, r.Actor, reservation.Claimant{Plan: id, Revision: state.Revision() + 1}, state.Proposed(command.ID))
	}
	if err != nil {
		return execution.Approval{}, err
	}
	out, err := s.executeAndDeliver(ctx, id, r, command)
	if err != nil {
		return execution.Approval{}, err
	}
	return out.State.Approval(command.ID), nil
}
