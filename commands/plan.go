package commands

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/reservation"
	"github.com/turnlog/turnlog/domain/spec"
)

// A Survey inspects the capability agents and repositories that a plan names. It starts no work.
type Survey interface {
	Providers(ctx context.Context) []plan.Provider
	Locate(ctx context.Context, feature plan.Route) (plan.Route, error)
	Merged(ctx context.Context, feature plan.Route) bool
	Real(path string) string
	// Remote returns the repository that a private workspace's work would be pushed to.
	Remote(ctx context.Context, w spec.Workspace) (host, repo string, err error)
}

// PlanServer returns what a plan is validated against. It caches the capability agents, so use it for one request only.
func PlanServer(ctx context.Context, server spec.Server, survey Survey) plan.Server {
	return plan.Server{
		Server:    server,
		Real:      func(path string) string { return survey.Real(path) },
		Providers: sync.OnceValue(func() []plan.Provider { return survey.Providers(ctx) }),
		Locate:    func(r plan.Route) (plan.Route, error) { return survey.Locate(ctx, r) },
	}
}

// Plan returns a plan as it is now.
func (s *Service) Plan(ctx context.Context, id string) (*plan.State, error) {
	state, err := s.Plans.Load(ctx, plan.Stream(id))
	if err == nil && !state.Exists() {
		err = plan.NotFound(id)
	}
	return state, err
}

// CreatePlan starts a plan. For the same id and spec it returns the one that
// exists, with created false.
func (s *Service) CreatePlan(ctx context.Context, c access.Caller, wanted plan.Spec) (state *plan.State, created bool, err error) {
	wanted, env := s.withoutEnvSecrets(wanted.WithDefaults())
	r := s.signer.Request(c, "create plan", wanted.Digest())
	if wanted.ID == "" {
		if wanted.ID, err = s.idFor(ctx, naming.Plan, r, cmp.Or(slug(wanted.Goal), "plan")); err != nil {
			return s.Plans.Empty(), false, err
		}
	}
	command := plan.Create{Spec: wanted, Digest: wanted.Digest(), Owner: c.Holder}
	if state, err = s.Plans.Load(ctx, plan.Stream(wanted.ID)); err == nil && !state.Exists() {
		var tasks []plan.Routed
		if tasks, err = wanted.Route(PlanServer(ctx, s.serverRefusing(env), s.Survey)); err == nil {
			command.Tasks = plan.NewDraft(tasks)
			err = s.reserveBranches(ctx, c.Name, reservation.Claimant{Plan: wanted.ID, Revision: 1}, tasks)
		}
	}
	if err != nil {
		return state, false, err
	}
	out, err := s.executeAndDeliver(ctx, wanted.ID, r, command)
	return out.State, out.Wrote, err
}

// RevisePlan replaces a plan's tasks. From then on, the plan runs under the caller's token.
func (s *Service) RevisePlan(ctx context.Context, c access.Caller, id string, tasks []plan.Task, reason string) (*plan.State, error) {
	wanted, env := s.withoutEnvSecrets(plan.Spec{Tasks: tasks})
	r := s.signer.Request(c, "revise", wanted.Digest(), reason)
	return s.revise(ctx, c, id, r, reason, func(state *plan.State) ([]plan.Routed, error) {
		return state.Route(wanted.Tasks, PlanServer(ctx, s.serverRefusing(env), s.Survey))
	})
}

// RetryTask revises a plan so that a task which has failed or was canceled starts afresh.
func (s *Service) RetryTask(ctx context.Context, c access.Caller, id, task, reason string) (*plan.State, error) {
	r := s.signer.Request(c, "retry task", task, reason)
	return s.revise(ctx, c, id, r, cmp.Or(reason, "retry task "+task), func(state *plan.State) ([]plan.Routed, error) { return state.Retrying(task) })
}

// DropTask revises a plan so that it no longer has a task, nor those that need it.
func (s *Service) DropTask(ctx context.Context, c access.Caller, id, task, reason string) (*plan.State, error) {
	r := s.signer.Request(c, "drop task", task, reason)
	return s.revise(ctx, c, id, r, cmp.Or(reason, "drop task "+task), func(state *plan.State) ([]plan.Routed, error) { return state.Dropping(task) })
}

// revise replaces a plan's tasks by those that next returns for its current state.
func (s *Service) revise(ctx context.Context, c access.Caller, id string, r repository.Request, reason string, next func(*plan.State) ([]plan.Routed, error)) (*plan.State, error) {
	// First find out, with an empty decision, whether the request is a repeat or expects an old version.
	// Validating its tasks against the current plan would give such a request a misleading error.
	isNew := false
	out, err := s.Plans.Record(ctx, plan.Stream(id), r, func(state *plan.State, _ event.Meta) ([]event.Data, error) {
		isNew = true
		if !state.Exists() {
			return nil, plan.NotFound(id)
		}
		return nil, nil
	})
	if err != nil || !isNew {
		return out.State, err
	}
	routed, err := next(out.State)
	if err == nil {
		err = s.reserveBranches(ctx, c.Name, reservation.Claimant{Plan: id, Revision: out.State.Revision() + 1}, routed)
	}
	if err == nil {
		out, err = s.executeAndDeliver(ctx, id, r, plan.Revise{By: c.Holder, Reason: s.cleanReason(reason), Of: out.State.Revision(), Tasks: plan.NewDraft(routed)})
	}
	return out.State, err
}

// PausePlan admits no further task, and pauses those that are admitted.
func (s *Service) PausePlan(ctx context.Context, c access.Caller, id, reason string) (*plan.State, error) {
	return s.steerPlan(ctx, c, id, plan.Pause{Reason: s.cleanReason(reason)})
}

// ResumePlan ends a pause. From then on, the plan runs under the caller's token.
func (s *Service) ResumePlan(ctx context.Context, c access.Caller, id, reason string) (*plan.State, error) {
	return s.steerPlan(ctx, c, id, plan.Resume{By: c.Holder, Reason: s.cleanReason(reason)})
}

// CancelPlan ends a plan and its executions for good.
func (s *Service) CancelPlan(ctx context.Context, c access.Caller, id, reason string) (*plan.State, error) {
	return s.steerPlan(ctx, c, id, plan.Cancel{Reason: s.cleanReason(reason)})
}

// ExtendPlan raises the cost cap.
func (s *Service) ExtendPlan(ctx context.Context, c access.Caller, id string, cost spec.Dollars, reason string) (*plan.State, error) {
	return s.steerPlan(ctx, c, id, plan.Extend{CostUSD: cost, Reason: s.cleanReason(reason)})
}

func (s *Service) steerPlan(ctx context.Context, c access.Caller, id string, command plan.Command) (*plan.State, error) {
	r, err := s.requestFor(c, command)
	if err != nil {
		return s.Plans.Empty(), err
	}
	out, err := s.executeAndDeliver(ctx, id, r, command)
	return out.State, err
}

// executeAndDeliver runs a command on a plan, and delivers the orders that follow from it,
// so that the plan's executions have changed by the time of the reply.
func (s *Service) executeAndDeliver(ctx context.Context, id string, r repository.Request, command plan.Command) (repository.Outcome[plan.State], error) {
	out, err := s.executePlan(ctx, id, r, command)
	if err != nil {
		return out, err
	}
	// If this fails, the command still counts, and the orders are delivered later from the agenda.
	if state, err := s.DeliverOrders(ctx, id); err == nil {
		out.State = state
	}
	return out, nil
}

// executePlan runs one command on a plan.
func (s *Service) executePlan(ctx context.Context, id string, r repository.Request, command plan.Command) (repository.Outcome[plan.State], error) {
	tokens, err := s.Access.Peek(ctx)
	if err != nil {
		return repository.Outcome[plan.State]{State: s.Plans.Empty()}, err
	}
	d := planDecider{command: command, moment: plan.Moment{Tokens: tokens, NoSelfApproval: s.Policy.NoSelfApproval}, merged: map[plan.Route]bool{}}
	out, err := s.Plans.Do(ctx, plan.Stream(id), r, d.decide)
	// Each round looks up at least one more feature, so the loop ends.
	for errors.Is(err, errUnsurveyed) {
		for _, feature := range d.unsurveyed {
			d.merged[feature] = s.Survey.Merged(context.WithoutCancel(ctx), feature)
		}
		out, err = s.Plans.Do(ctx, plan.Stream(id), r, d.decide)
	}
	if fault.CodeOf(err) == fault.NotFound {
		return out, plan.NotFound(id)
	}
	return out, err
}

var errUnsurveyed = errors.New("it is not known yet whether a feature is merged")

// A planDecider decides a plan's command. Git must not run meanwhile, since the stream is locked.
// So if the decision asks whether a feature is merged and the answer is not yet in merged,
// it fails with errUnsurveyed, and the caller looks the feature up and decides again.
type planDecider struct {
	command plan.Command
	moment  plan.Moment
	merged  map[plan.Route]bool
	// unsurveyed are the features to look at before deciding again.
	unsurveyed []plan.Route
}

func (d *planDecider) decide(state *plan.State, m event.Meta) (*plan.State, []event.Data, error) {
	d.unsurveyed = nil
	moment := d.moment
	moment.Meta = m
	moment.Merged = func(feature plan.Route) bool {
		merged, known := d.merged[feature]
		if !known {
			d.unsurveyed = append(d.unsurveyed, feature)
		}
		return merged
	}
	next, facts, err := plan.Decide(*state, d.command, moment)
	if len(d.unsurveyed) > 0 {
		return state, nil, errUnsurveyed
	}
	return &next, facts, err
}
