package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	accesscommands "github.com/turnlog/turnlog/commands/access"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// CallTool says whether an agent may run a tool in the turn with this serial. If the call
// needs an approval, it waits for the decision for as long as the spec's hold, or until ctx ends.
func (s *Service) CallTool(ctx context.Context, id string, serial int64, r work.CallRequest) (work.Answer, error) {
	w := s.Executions.Watch(execution.Stream(id), nil)
	defer w.Close()
	call, state, look, err := s.judge(ctx, id, serial, r)
	if err != nil || look != nil {
		return work.Answer{PathQuery: look}, err
	}
	hold := state.Hold()
	if r.WorkerView != nil {
		hold -= time.Duration(r.WorkerView.HeldMS) * time.Millisecond
	}
	held, release := context.WithTimeout(ctx, hold)
	defer release()
	for {
		// The files that the call would replace are read only once it is known that a person has to be asked.
		needsFiles := len(call.Ruling.Overwrites) > 0 && call.Overwrites == nil
		asking := execution.CallTool{JudgedCall: call, HoldOver: r.Refused || held.Err() != nil}
		var command execution.Command = asking
		if r.Tentative || needsFiles {
			command = execution.TryTool{CallTool: asking}
		}
		out, err := s.Execute(ctx, id, repository.Request{Actor: accesscommands.AgentActor(id)}, command)
		if err != nil {
			return work.Answer{}, err
		}
		if isNew := !out.State.Answered(call.CallID); isNew && r.Tentative {
			return work.Answer{Decision: work.DecisionAsk, Reason: call.Ruling.Reason}, nil
		} else if isNew && needsFiles {
			if call.Overwrites, err = s.recordOverwrites(ctx, out.State, r, call.Ruling.Overwrites); err != nil {
				return work.Answer{}, err
			}
			continue
		}
		if answer, final := out.State.Answer(call.CallID); final {
			return answer, nil
		}
		select {
		case <-w.Changed:
		case <-held.Done():
		}
		// A caller that has hung up must not use up an approval. Also, the files may have
		// changed while a person was deciding, so the call is judged again.
		if err := ctx.Err(); err != nil {
			return work.Answer{}, err
		}
		if r.WorkerView != nil {
			return work.Answer{PathQuery: &policy.PathQuery{Afresh: true}}, nil
		}
		call.Ruling, call.Binding, _ = s.rule(out.State, r)
	}
}

// FinishTool records the outcome of a tool call, as the agent's own output shows it.
func (s *Service) FinishTool(ctx context.Context, lease work.Lease, serial int64, o work.CallOutcome) error {
	_, err := s.FinishRemoteTool(ctx, lease, serial, o)
	return err
}

// FinishRemoteTool is FinishTool for a worker, whose files the service cannot see.
// If it needs more paths resolved, it records nothing, and returns them for the worker to call again.
func (s *Service) FinishRemoteTool(ctx context.Context, lease work.Lease, serial int64, o work.CallOutcome) (*policy.PathQuery, error) {
	call, state, look, err := s.judge(ctx, lease.Execution, serial, o.CallRequest)
	if err != nil || look != nil {
		return look, err
	}
	// Only an excerpt of the output goes in the event. The transcript has all of it.
	secrets := s.secretsIn(state, o.CallRequest)
	o.Output = secrets.Text(o.Output)
	result, err := texts.Excerpt(strings.NewReader(o.Output), int64(len(o.Output)), texts.MaxInlineBytes)
	if err != nil {
		return nil, err
	}
	_, err = s.Execute(ctx, lease.Execution, repository.Request{Actor: RunnerActor(lease.Runner)}, execution.FinishTool{
		JudgedCall: call, Ran: o.Ran, Failed: o.Failed, Unoffered: o.Unoffered, Result: texts.Output{Text: result}, BlockedBy: s.cleanReason(secrets.Text(o.BlockedBy)),
	})
	return nil, err
}

// Written lists the files that allowed calls of the running turn have written.
func (s *Service) Written(ctx context.Context, lease work.Lease) ([]string, error) {
	state, err := s.Executions.Load(ctx, execution.Stream(lease.Execution))
	return state.Written(), err
}

// judge applies the policy to a call, and redacts the call for the log.
// If a worker has to resolve more paths first, it returns only those.
func (s *Service) judge(ctx context.Context, id string, serial int64, r work.CallRequest) (execution.JudgedCall, *execution.State, *policy.PathQuery, error) {
	call := execution.JudgedCall{Serial: serial}
	const maxName = 512
	if r.CallID == "" || r.Tool == "" || max(len(r.CallID), len(r.Tool)) > maxName {
		return call, nil, nil, fault.New(fault.Invalid, "a tool call needs a call_id and a tool, each of at most %d bytes", maxName)
	}
	state, err := s.existing(ctx, id)
	if err != nil {
		return call, nil, nil, err
	}
	var missing policy.PathQuery
	call.Ruling, call.Binding, missing = s.rule(state, r)
	if !missing.Empty() {
		return call, nil, &missing, nil
	}
	secrets := s.secretsIn(state, r)
	call.CallID, call.Tool, call.Dir = secrets.Text(r.CallID), secrets.Text(r.Tool), call.Ruling.Dir
	if call.Args, err = secrets.JSON(r.Args); err != nil {
		return call, nil, nil, fault.New(fault.Invalid, "args is not JSON: %v", err)
	}
	call.Args, call.LargeArgs, err = s.inlineOrBlob(ctx, call.Args)
	return call, state, nil, err
}

// secretsIn returns the secrets to hide in a tool call, including those that only its runner knows.
func (s *Service) secretsIn(state *execution.State, c work.CallRequest) secret.Redactor {
	secrets := s.secretsOf(state)
	if c.WorkerView != nil {
		return secrets.With(c.WorkerView.Secrets...)
	} else if own := s.ownRunner.Load(); own != nil {
		return secrets.And((*own).SecretsOf(state.Spec().ID))
	}
	return secrets
}

// rule returns the policy's ruling, with its texts redacted. Binding is a keyed hash of the call:
// an approval is valid only for a call with the same binding.
func (s *Service) rule(state *execution.State, c work.CallRequest) (r policy.Ruling, binding string, missing policy.PathQuery) {
	p := state.Policy()
	secrets := s.secretsIn(state, c)
	p.Server, p.Home, p.Private, p.Files = s.Policy.Rules, s.Place.Home, s.Place.Private, s.Place.Files
	if c.WorkerView != nil {
		p.Home, p.Private, p.Files = c.WorkerView.Home, slices.Concat(p.Private, c.WorkerView.Private), c.WorkerView.Files(&missing)
	} else if machine := state.Owner().Machine; machine != "" && machine != s.Machine && p.Workspace != "" {
		p.Files = policy.UnknownFiles{}
	} else if own := s.ownRunner.Load(); own != nil && state.IsSeenElsewhere() {
		p.Files = (*own).FilesOf(state.Spec().ID)
	} else if state.IsSeenElsewhere() {
		p.Files = policy.UnknownFiles{}
	}
	r = p.Judge(c.Call)
	if r.Effect == policy.Ask && slices.ContainsFunc(r.Commands, secrets.HidesSyntax) {
		r.Effect, r.Rule = policy.Deny, "default: secret in a command"
		r.Reason = "nobody can approve this command, since hiding the secret in it would hide shell syntax; pass the secret in a variable"
	}
	clean := func(text string) string { return texts.Cut(secrets.Text(text), 1000) }
	r.Rule, r.Reason, r.Class, r.Dir = clean(r.Rule), clean(r.Reason), clean(r.Class), clean(r.Dir)
	for i, path := range r.Paths {
		r.Paths[i] = clean(path)
	}
	return r, s.signer.Sign("call", r.Subject+c.Withheld), missing
}
