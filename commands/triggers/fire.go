package triggers

import (
	"cmp"
	"context"
	"time"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/trigger"
)

// newStart returns a Start for a firing that no person has asked for.
func newStart(name string) trigger.Start {
	return trigger.Start{Execution: name + repository.Request{}.IDSuffix(), Owner: access.TriggerHolder(name)}
}

// Tick does all that is due in a trigger: it closes the runs that are over, fires on schedule, and starts the
// executions of its firings.
func (s *Service) Tick(ctx context.Context, name string) error {
	if _, err := s.closeRuns(ctx, name); err != nil {
		return err
	}
	d, isDefined := s.Definitions[name]
	start := newStart(name)
	state, err := s.record(ctx, name, func(state *trigger.State, now time.Time) []event.Data {
		if !isDefined {
			return state.Remove(s.started)
		}
		return state.Tick(d.Schedule, now, start)
	})
	if err != nil || !isDefined {
		return err
	}
	for _, run := range state.Runs() {
		if !run.IsStarted {
			_, startErr := s.start(ctx, name, run.Fired)
			err = cmp.Or(err, startErr)
		}
	}
	return err
}

// Fire fires a trigger by hand, and returns its execution.
func (s *Service) Fire(ctx context.Context, c access.Caller, name string) (none execution.Summary, _ error) {
	if _, isDefined := s.Definitions[name]; !isDefined {
		return none, fault.New(fault.NotFound, "the config has no trigger %.140q; `turnlog triggers` lists them", name)
	}
	if _, err := s.closeRuns(ctx, name); err != nil {
		return none, err
	}
	r := s.parts.Signer.Request(c, "trigger", name)
	id := name + r.IDSuffix() // a repeated request finds its execution
	out, err := s.triggers.Record(ctx, trigger.Stream(name), r, func(state *trigger.State, _ event.Meta) ([]event.Data, error) {
		return state.FireByHand(trigger.Start{Execution: id, Owner: c.Holder})
	})
	if err != nil {
		return none, err
	}
	why := "`turnlog triggers` says why"
	for _, run := range out.State.Runs() {
		if run.Execution == id && !run.IsStarted {
			if why, err = s.start(ctx, name, run.Fired); err != nil {
				return none, err
			}
		}
	}
	state, err := s.parts.Executions.Load(ctx, execution.Stream(id))
	if err != nil {
		return none, err
	}
	if !state.Exists() {
		return none, fault.New(fault.Invalid, "the trigger %s could not start its execution: %s", name, why)
	}
	return state.Summary(), nil
}

// start creates a firing's execution unless it exists, and records that it does, or why it was refused. After an
// error the firing is still pending, and the agenda has it started again.
func (s *Service) start(ctx context.Context, name string, f *trigger.Fired) (refusal string, err error) {
	if createErr := s.create(ctx, name, f); createErr != nil {
		if code := fault.CodeOf(createErr); code == "" || code == fault.Unavailable {
			return "", createErr
		}
		// An earlier attempt or another node may have created it, from the spec as it was then.
		exists, err := s.parts.Executions.Exists(ctx, execution.Stream(f.Execution))
		if err != nil {
			return "", err
		}
		if !exists {
			refusal = s.describe(createErr)
		}
	}
	_, err = s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data { return state.RecordStart(f.Execution, refusal) })
	return refusal, err
}

func (s *Service) create(ctx context.Context, name string, f *trigger.Fired) error {
	wanted, err := s.Definitions[name].specOf(name, f, s.parts.Server)
	if err == nil {
		_, _, err = s.parts.Creator.Create(ctx, access.Caller{Holder: f.Owner}, wanted)
	}
	return err
}

// specOf reads a trigger's spec, and returns it as it is for one firing. An error has its place in the file.
func (d Definition) specOf(name string, f *trigger.Fired, server spec.Server) (spec.Spec, error) {
	template, doc, err := d.ReadSpec()
	if err != nil {
		return spec.Spec{}, err
	}
	if err := d.ValidateSpec(template); err != nil {
		return spec.Spec{}, doc.Locate(err)
	}
	wanted := d.SpecOf(name, f, template.ForAgents(server.Agents)).WithDefaults()
	return wanted, doc.Locate(wanted.Validate(server))
}

// closeRuns closes each run that is over, and returns the trigger's state after that.
func (s *Service) closeRuns(ctx context.Context, name string) (*trigger.State, error) {
	state, err := s.triggers.Load(ctx, trigger.Stream(name))
	for _, run := range state.Runs() {
		if err != nil || !run.IsStarted {
			continue
		}
		var reason string
		if reason, err = s.whyOver(ctx, run.Execution); reason != "" {
			state, err = s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data { return state.Close(run.Execution, reason) })
		}
	}
	return state, err
}

// whyOver says how an execution's run has ended, or returns "" if it is still open.
func (s *Service) whyOver(ctx context.Context, id string) (string, error) {
	state, err := s.parts.Executions.Peek(ctx, execution.Stream(id))
	if fault.CodeOf(err) == fault.Unreadable {
		return "it is unreadable", nil
	}
	if err != nil || !state.HasEnded() {
		return "", err
	}
	view := state.Summary()
	switch request := view.PullRequest; {
	case request == nil:
		return "it has ended as " + string(view.Status), nil
	case request.State == forge.Open:
		return "", nil
	default:
		return "its pull request is " + string(request.State), nil
	}
}
