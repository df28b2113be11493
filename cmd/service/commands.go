package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/commands/dispatch"
	"github.com/turnlog/turnlog/commands/purge"
	"github.com/turnlog/turnlog/commands/react"
	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/commands/runner/capability"
	"github.com/turnlog/turnlog/commands/runner/envfiles"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/http/api"
)

func (s *Service) openCommands(ctx context.Context) (err error) {
	c := s.config
	c.Name = work.LocalRunner
	if c.Store.Shared() {
		// The nodes of a shared store need different names, even on one machine.
		c.Name = cmp.Or(s.config.Name, fmt.Sprintf("%s-%.2x", config.Machine(), sha256.Sum256([]byte(s.folder.Folder))))
	}
	key, keyErr := s.log.Key(ctx)
	s.identity, err = c.newProfile()
	if err != nil || keyErr != nil {
		return errors.Join(err, keyErr)
	}
	var node string
	if c.Store.Shared() {
		node = s.identity.Who()
	}
	s.survey = NewSurvey(c.File)
	s.survey.Home = s.identity.Home()
	s.survey.Policy = sync.OnceValue(func() launch.Policy { return c.UnsandboxedPolicy(string(s.folder.Folder)) })
	s.closers = append(s.closers, func() error {
		s.survey.Capabilities.Close()
		return nil
	})
	s.commands = commands.New(commands.Config{
		Store: s.store, Blobs: s.log.Blobs, SavedStates: s.savedStates(), Key: key, Node: node, Machine: s.identity.Machine, LeaseTTL: c.LeaseTTL,
		Agents: c.File.Agents, Secrets: c.File.Secrets(os.Environ()), Policy: c.File.Policy, Sandbox: c.File.Sandbox.Mode, Place: c.policyPlace(string(s.folder.Folder)), Environ: os.Environ(),
		Forges: s.forges, HasWebhookCI: c.File.HasWebhookCI(), Survey: s.survey, Snapshots: runner.SnapshotsIn(config.StateFolder(), os.Getenv("PATH")),
		EnvSecrets: envfiles.Secrets, Prices: c.File.Prices, PollInterval: time.Duration(c.File.PollInterval), TriggerConfig: c.File.TriggerConfig(c.Mode == ModeStandalone),
		// These are closures because the views and the listener are opened later.
		RecordURL: func(id string) string { return s.Server.Console() + api.ExecutionPage(id) },
		SpentOn: func(ctx context.Context, day execution.Day, except string) (float64, error) {
			return s.views.SpentOn(ctx, day, except)
		},
		IDWithSuffix: func(ctx context.Context, kind naming.Kind, suffix string) (string, error) {
			return s.views.IDWithSuffix(ctx, kind, suffix)
		},
	})
	s.dispatcher = dispatch.New(s.commands)
	if shared, ok := s.log.Store.(eventstore.Shared); ok {
		shared.Observe(s.commands.Observe)
	}
	return nil
}

// NewSurvey returns the survey that looks up what a plan is validated against, such as the agents'
// capabilities. The caller must close its Capabilities client.
func NewSurvey(file config.File) runner.Survey {
	policy := func() launch.Policy { return launch.Policy{Env: file.Inherited(os.Environ())} }
	return runner.Survey{Agents: file.Agents, Capabilities: capability.NewClient(), Policy: policy, Worktrees: runner.Worktrees(config.StateFolder())}
}

// ensureAdminToken keeps the admin token in the data folder if it is still valid, and otherwise stores
// a new one.
func (s *Service) ensureAdminToken(ctx context.Context) (err error) {
	stored := s.folder.Read(datadir.AdminToken)
	s.AdminToken, err = s.commands.Access.EnsureAdmin(ctx, stored)
	if err != nil || s.AdminToken == stored {
		return err
	}
	return s.folder.Write(datadir.AdminToken, s.AdminToken+"\n")
}

func (s *Service) startReactors(ctx context.Context) error {
	if s.config.Mode == ModeRequestsOnly {
		return nil
	}
	s.spawn(ctx, func(ctx context.Context) error {
		react.Run(ctx, react.Config{Agenda: s.views, Commands: s.commands, Dispatcher: s.dispatcher, OffersOnly: s.config.Mode == ModeSweepAndDeliver, Log: s.config.Log})
		return nil
	})
	if s.config.Mode >= ModeInCommand {
		s.spawn(ctx, func(ctx context.Context) error {
			s.purger().Run(ctx, s.config.File.Retention)
			return nil
		})
	}
	s.metrics.MustRegister(stateCollector{s})
	return nil
}

func (s *Service) purger() *purge.Purger {
	return &purge.Purger{Commands: s.commands, Views: s.views, Log: s.config.Log}
}
