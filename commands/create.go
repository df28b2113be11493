package commands

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/spec"
)

// Create starts an execution. For the same id and spec it returns the one that
// exists, with created false.
func (s *Service) Create(ctx context.Context, c access.Caller, wanted spec.Spec) (view execution.Summary, created bool, err error) {
	env := s.envSecrets(wanted.Workspace.Source())
	wanted = wanted.WithProse(env.KnownValues).WithDefaults().ForAgents(s.Agents)
	if err := wanted.Validate(s.serverRefusing(env)); err != nil {
		return view, false, err
	}
	var content []byte
	if c.Key != "" {
		if content, err = json.Marshal(wanted, json.Deterministic(true)); err != nil {
			return view, false, err
		}
	}
	r := s.signer.Request(c, "create", string(content))
	r.Creates = true
	if wanted.ID == "" {
		if wanted.ID, err = s.idFor(ctx, naming.Execution, r, wanted.Goal); err != nil {
			return view, false, err
		}
	}
	if err := s.checkRemote(ctx, &wanted); err != nil {
		return view, false, err
	}
	out, err := s.Execute(ctx, wanted.ID, r, execution.Create{Spec: wanted, Owner: c.Holder, Agents: s.Agents, Sandbox: s.server().SandboxRules()})
	if err != nil {
		return view, false, err
	}
	return out.State.Summary(), out.Wrote, nil
}

// server returns the settings that a spec is validated against.
func (s *Service) server() spec.Server {
	return spec.Server{Agents: s.Agents, Policy: s.Policy, Prices: s.Prices, Sandbox: s.Sandbox, Secrets: s.Secrets, HasForge: len(s.Forges) > 0, HasCI: s.HasWebhookCI || len(s.Forges) > 0}
}
