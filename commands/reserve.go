package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/reservation"
)

// Reserve gives a directory, or an agent's slot, to an
// execution until it ends. If another has it, Reserve returns that one's id instead.
func (s *Service) Reserve(ctx context.Context, lease execution.Lease, thing string) (holder string, err error) {
	claimant, err := s.executions.load(ctx, execution.Stream(lease.Execution))
	if err != nil {
		return "", err
	}
	c := reservation.Claimant{Execution: lease.Execution, Run: claimant.AdmittedRun()}
	return s.reserve(ctx, runnerActor(lease.Runner), c, thing, func(held *reservation.State) (bool, error) {
		rival, err := s.executions.load(ctx, execution.Stream(held.Holder.Execution))
		// Runners of two hosts may have prepared it at once, and it went to the other.
		if host := lease.Runner.Host; strings.HasPrefix(thing, reservation.Dir(host, "")) && rival.StaysAwayFrom(host) {
			return true, err
		}
		// One that was reopened has ended too, and may now wait for the place that the claimant has in their plan.
		return rival.HasEnded() || rival.Run() > held.Holder.Run, err
	})
}

// reserve asks lapsed about a holder other than c.
func (s *Service) reserve(ctx context.Context, actor string, c reservation.Claimant, thing string, lapsed func(*reservation.State) (bool, error)) (holder string, err error) {
	_, err = s.reservations.record(ctx, reservation.Stream(thing), request{actor: actor},
		func(state *reservation.State, _ event.Meta) (events, error) {
			free, err := isFree(state, c, lapsed)
			facts, granted := state.Reserve(c, thing, free)
			if holder = ""; !granted {
				holder = state.Rival(c)
			}
			return facts, err
		})
	return holder, err
}

func isFree(state *reservation.State, c reservation.Claimant, lapsed func(*reservation.State) (bool, error)) (bool, error) {
	if state.Rival(c) == "" {
		return true, nil
	}
	free, err := lapsed(state)
	if fault.CodeOf(err) == fault.Unreadable {
		return true, nil // it can never run again
	}
	return free, err
}

// revisionGrace is how long a branch stays reserved for a revision that has not been written.
const revisionGrace = time.Minute

// reserveBranches gives a revision the branches of its new features, or refuses it.
// It looks at all before it takes one, so that a refusal leaves none taken.
func (s *Service) reserveBranches(ctx context.Context, actor string, c reservation.Claimant, tasks []plan.Routed) error {
	features := slices.DeleteFunc(slices.Clone(tasks), func(t plan.Routed) bool { return t.Feature == nil })
	for _, take := range []bool{false, true} {
		for _, t := range features {
			if holder, err := s.branchHolder(ctx, actor, c, t.Route, take); err != nil {
				return err
			} else if holder != "" {
				return fault.New(fault.RunAlreadyActive, "task %s: the plan %s holds the branch %s of %s; wait for it, cancel it, or use another branch",
					t.ID, holder, t.Route.Branch, t.Route.Repo)
			}
		}
	}
	return nil
}

func (s *Service) branchHolder(ctx context.Context, actor string, c reservation.Claimant, r plan.Route, take bool) (string, error) {
	thing := reservation.Branch(r.Repo, r.Branch)
	lapsed := func(held *reservation.State) (bool, error) {
		rival, err := s.plans.load(ctx, plan.Stream(held.Holder.Plan))
		coming := rival.Revision() < held.Holder.Revision && s.Now().Sub(held.Since) < revisionGrace
		return !coming && !rival.Holds(r.Repo, r.Branch), err
	}
	if take {
		return s.reserve(ctx, actor, c, thing, lapsed)
	}
	state, err := s.reservations.load(ctx, reservation.Stream(thing))
	if err != nil {
		return "", err
	}
	if free, err := isFree(state, c, lapsed); free || err != nil {
		return "", err
	}
	return state.Rival(c), nil
}
