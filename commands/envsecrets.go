package commands

import (
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/spec"
)

// A runner hides the secrets of a workspace's env files in all that it records. But what a person writes, such as a
// goal, enters the log without passing a runner. For that text, the service reads the env files itself.

// envSecrets returns the secrets in the env files of the user's folders, as far as those are on this machine.
func (s *Service) envSecrets(folders ...string) secret.Redactor {
	if s.EnvSecrets == nil {
		return secret.Redactor{}
	}
	return secret.Redactor{}.With(s.EnvSecrets(folders)...)
}

// secretsForText returns the secrets to hide in a text that a person sends to an execution.
func (s *Service) secretsForText(state *execution.State, text string) secret.Redactor {
	if text == "" {
		return s.secretsOf(state)
	}
	return s.secretsOf(state).And(s.envSecrets(state.Spec().Workspace.Source()))
}

// serverRefusing is like server, but also refuses a spec that holds a secret of an env file. That is for the parts of a
// spec that cannot be redacted, such as its check. A value that only looks random may be an ordinary argument there,
// so only values with a secret-looking name are refused.
func (s *Service) serverRefusing(env secret.Redactor) spec.Server {
	server := s.server()
	server.Secrets = server.Secrets.With(slices.DeleteFunc(env.Entries(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !secret.IsName(name)
	})...)
	return server
}

// withoutEnvSecrets redacts the secrets of env files in the goals and instructions of a plan, and returns those secrets.
func (s *Service) withoutEnvSecrets(wanted plan.Spec) (plan.Spec, secret.Redactor) {
	env := s.envSecrets(wanted.Folders()...)
	return wanted.WithProse(env.KnownValues), env
}
