package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// Continue gives an execution that is done more to do. From then on, it runs under the caller's token.
func (s *Service) Continue(ctx context.Context, c access.Caller, id, text string, agent spec.AgentRef, reason string) (execution.Summary, error) {
	state, err := s.existing(ctx, id)
	if err != nil {
		return execution.Summary{}, err
	}
	if state.Summary().Status == execution.StatusDone && !state.Summary().Result.Discarded {
		if err := s.checkSourceFolder(state, "continue"); err != nil {
			return execution.Summary{}, err
		}
	}
	output, err := s.storeText(ctx, s.secretsForText(state, text).Text(text))
	if err != nil {
		return execution.Summary{}, err
	}
	return s.steer(ctx, c, id, execution.Continue{By: c.Holder, Text: output, Agent: agent, Server: s.server(), Reason: s.cleanReason(reason)})
}

// A ForkRequest asks for a new execution from the snapshot after a turn of another. Only the Turn has to be set.
type ForkRequest struct {
	Turn  int           `json:"turn"`
	ID    string        `json:"id,omitempty"`
	Agent spec.AgentRef `json:"agent,omitzero"`
	Text  string        `json:"text,omitempty"`
}

// Fork creates an execution that starts from a snapshot of parent. Like Create, it returns created false for a repeat.
func (s *Service) Fork(ctx context.Context, c access.Caller, parent string, f ForkRequest) (view execution.Summary, created bool, err error) {
	state, h, err := s.history(ctx, parent, nil)
	content, encodeErr := json.Marshal(f, json.Deterministic(true))
	if err := cmp.Or(err, encodeErr); err != nil {
		return view, false, err
	}
	r := s.signer.Request(c, "fork", parent, string(content))
	r.Creates = true
	secrets := s.secretsForText(state, f.Text)
	if f.ID == "" {
		if f.ID, err = s.idFor(ctx, naming.Execution, r, cmp.Or(secrets.Text(f.Text), state.Spec().Goal)); err != nil {
			return view, false, err
		}
	}
	forkSpec, fork, err := state.Fork(h, f.Turn, f.ID, f.Agent, s.server())
	if err != nil {
		return view, false, err
	}
	if s.isHere(fork.Home) && s.Snapshots != nil && !s.Snapshots.Has(parent, fork.Created, fork.Snapshot) {
		return view, false, fault.New(fault.WrongState, "cannot fork %s: its snapshots are gone from this machine", parent)
	}
	// A copied workspace is forked from its original folder. Only the snapshot store knows that path, so it cannot be checked here.
	if state.Spec().Workspace.Kind() != spec.Copied {
		if err := s.checkSourceFolder(state, "fork"); err != nil {
			return view, false, err
		}
	}
	if err := s.checkRemote(ctx, &forkSpec); err != nil {
		return view, false, err
	}
	if fork.Recap, err = s.storeText(ctx, secrets.Text(h.Recap(f.Turn))); err != nil {
		return view, false, err
	}
	if fork.Text, err = s.storeText(ctx, secrets.Text(f.Text)); err != nil {
		return view, false, err
	}
	out, err := s.Execute(ctx, forkSpec.ID, r, execution.Create{Spec: forkSpec, Owner: c.Holder, Agents: s.Agents, Sandbox: s.server().SandboxRules(), Fork: fork})
	if err != nil {
		return view, false, err
	}
	return out.State.Summary(), out.Wrote, nil
}

// checkSourceFolder returns an error if the user's folder has moved or is gone, so that the work is refused
// before it could fail. A folder on another machine is checked later, by the runner there.
func (s *Service) checkSourceFolder(state *execution.State, verb string) error {
	folder, home := state.Source()
	if _, err := os.Stat(folder); folder != "" && s.isHere(home) && errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.WrongState, "cannot %s %s: your folder %s has moved or is gone; put it back there", verb, state.Spec().ID, folder)
	}
	return nil
}

func (s *Service) isHere(home work.Home) bool { return home.Local || home.Machine == s.Machine }
