// Package agents resolves the agents that a spec names into drivers and programs on this machine.
package agents

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// An Agent is an agent as this runner would start it.
type Agent struct {
	Definition spec.Agent
	Driver     agent.Driver
	// Program is its executable, either absolute or relative to the workspace. It is "" for an agent that is reached over the network.
	Program string
	// Needs is what the agent requires inside the sandbox. Package sandbox sets it for the agents that run there.
	Needs agent.Needs
}

// Kind returns the kind of its definition.
func (a *Agent) Kind() string { return a.Definition.Kind() }

// A Resolver has the agents of a runner's config, and the driver for each kind of agent.
type Resolver struct {
	Catalog spec.Catalog
	Drivers map[string]agent.Driver
}

// Resolve finds the definition, the driver and the program of an agent.
func (r Resolver) Resolve(ref spec.AgentRef) (*Agent, error) {
	definition, err := r.Catalog.Resolve(ref)
	if err != nil {
		return nil, err
	}
	a := &Agent{Definition: definition, Driver: r.Drivers[definition.Kind()]}
	if a.Driver == nil {
		return nil, fmt.Errorf("this runner has no driver for %s", definition.Kind())
	}
	a.Program, err = a.Driver.Program(definition)
	if err == nil && a.Program != "" {
		a.Program, err = FindProgram(a.Program)
	}
	return a, err
}

// FindProgram looks a program up on the runner's PATH. It returns a relative path
// unchanged, since that belongs to a workspace which may not exist yet.
func FindProgram(name string) (string, error) {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return name, nil
	}
	found, err := exec.LookPath(name)
	if cause, ok := errors.AsType[*exec.Error](err); ok {
		return "", fmt.Errorf("cannot run %s: %w", name, cause.Err)
	}
	return found, err
}

// A Set has the agents of one execution.
type Set struct {
	*visit.State
	Resolver Resolver

	// ByKey has the keys of spec.Spec.Agents. It is nil until Resolve.
	ByKey map[string]*Agent
}

// Resolve resolves the agents of all steps and looks up the programs of their checks,
// so that a missing program fails the execution before it has spent a turn.
func (s *Set) Resolve() (err error) {
	s.ByKey = map[string]*Agent{}
	refs := s.Spec.Agents()
	for _, key := range slices.Sorted(maps.Keys(refs)) {
		if s.ByKey[key], err = s.Resolver.Resolve(refs[key]); errors.Is(err, exec.ErrNotFound) {
			return fmt.Errorf("%w; install it, or start the service with a PATH that has it", err)
		} else if err != nil {
			return err
		}
	}
	for _, step := range s.Spec.Steps {
		// A check that is given by its path is skipped, since an earlier step may build it.
		if g := step.Gate; g != nil && len(g.Check.List) > 0 && !strings.Contains(g.Check.List[0], "/") {
			if _, err := FindProgram(g.Check.List[0]); err != nil {
				return fmt.Errorf("the check of step %s: %w", step.Name, err)
			}
		}
	}
	return nil
}

// ExpandVariables replaces each ${VAR} in the agents' environments and headers, and makes their secrets the visit's learned secrets.
func (s *Set) ExpandVariables() (err error) {
	var secrets []string
	defer func() { s.Secrets.SetLearned(secrets) }()
	for _, a := range s.ByKey {
		d := &a.Definition
		secrets = append(secrets, d.Secrets(s.Outside.Env)...)
		if d.Env, err = spec.Expand(d.Env, s.Outside.Env); err != nil {
			return err
		}
		if d.Headers, err = spec.Expand(d.Headers, s.Outside.Env); err != nil {
			return err
		}
	}
	return nil
}

// HasProgram reports whether any of the agents runs as a process on this machine.
func (s *Set) HasProgram() bool {
	for _, a := range s.ByKey {
		if a.Program != "" {
			return true
		}
	}
	return false
}

// Identify returns the current argv and file hashes of each command agent, by which the service notices that an agent was changed.
func (s *Set) Identify() (map[string]work.Identity, error) {
	var identities map[string]work.Identity
	for key, a := range s.ByKey {
		if a.Kind() != spec.KindCommand {
			continue
		}
		if _, err := FindProgram(s.sourcePath(a.Program)); err != nil {
			return nil, err
		}
		identity := work.Identity{Files: map[string]string{}}
		for i, arg := range a.Definition.Command {
			name := s.Secrets.Text(arg)
			identity.Argv = append(identity.Argv, name)
			file := arg
			if i == 0 {
				file = a.Program
			}
			if sum, err := s.Tree.File(s.sourcePath(file)); err == nil {
				identity.Files[name] = sum
			} else if !errors.Is(err, workspace.ErrNotAFile) {
				return nil, err
			}
		}
		if identities == nil {
			identities = map[string]work.Identity{}
		}
		identities[key] = identity
	}
	return identities, nil
}

// sourcePath translates a path as a process in the workspace would use it into the path at which the runner finds that file.
func (s *Set) sourcePath(name string) string {
	view := s.Tree.View
	if view == nil {
		return s.AbsPath(name)
	}
	return view.Source(view.Real(s.AbsPath(name)))
}
