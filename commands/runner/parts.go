package runner

import (
	"github.com/turnlog/turnlog/commands/runner/meter"
	"github.com/turnlog/turnlog/commands/runner/operation/check"
	"github.com/turnlog/turnlog/commands/runner/operation/cigate"
	"github.com/turnlog/turnlog/commands/runner/operation/delivery"
	"github.com/turnlog/turnlog/commands/runner/operation/job"
	"github.com/turnlog/turnlog/commands/runner/operation/mergegate"
	"github.com/turnlog/turnlog/commands/runner/operation/prepare"
	"github.com/turnlog/turnlog/commands/runner/operation/push"
	"github.com/turnlog/turnlog/commands/runner/operation/sweep"
	"github.com/turnlog/turnlog/commands/runner/operation/turn"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/agents"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/process"
	"github.com/turnlog/turnlog/commands/runner/visit/provision"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
)

// parts has the objects that do the work of one visit. They all share its State.
type parts struct {
	agents   *agents.Set
	policies *sandbox.Policies
	changes  *changes.Tracker
	locker   *provision.Locker

	preparer  *prepare.Preparer
	turns     *turn.Runner
	checker   *check.Checker
	pinner    *cigate.Pinner
	pusher    *push.Pusher
	merger    *mergegate.Merger
	jobs      *job.Poller
	deliverer *delivery.Deliverer
	sweeper   *sweep.Sweeper
}

// newParts wires up the parts of a visit. Each depends only on those that are made before it.
func (r *Runner) newParts(s *visit.State) parts {
	agentSet := &agents.Set{State: s, Resolver: r.resolver}
	policies := &sandbox.Policies{State: s, Manager: r.sandboxes, Agents: agentSet, Executable: r.Executable, Base: r.Unsandboxed}
	tracker := &changes.Tracker{State: s}
	commands := &process.Commands{State: s, Policies: policies}
	provisioner := &provision.Provisioner{State: s, Agents: agentSet, Policies: policies, Changes: tracker, Private: r.Private, Home: r.Identity.Home()}
	locker := &provision.Locker{State: s, Service: r.Control, Machine: r.Identity.Machine}

	guards := &check.Guards{State: s}
	deps := &check.Dependencies{State: s, Policies: policies, Changes: tracker, Commands: commands}
	jobs := &job.Poller{State: s, Service: r.Control, Agents: agentSet, Client: r.Capabilities, RunnerStarted: r.started}
	merger := &mergegate.Merger{State: s, Provisioner: provisioner, Changes: tracker, Commands: commands}
	pusher := &push.Pusher{State: s, Changes: tracker, Policies: policies}
	turns := &turn.Runner{
		State: s, Service: r.Control, Agents: agentSet, Policies: policies, Account: &meter.Account{Ledger: &r.ledger},
		Endpoint: turn.Endpoint{URL: r.URL, PublicURL: r.PublicURL, Certificate: r.Certificate, API: r.API},
		Calls:    &turn.CallBuilder{State: s, Service: r.Control, Provisioner: provisioner, Executable: r.Executable},
		Recorder: &turn.Recorder{State: s, Service: r.Control, Changes: tracker, Pusher: pusher},
	}
	return parts{
		agents: agentSet, policies: policies, changes: tracker, locker: locker, turns: turns, merger: merger, pusher: pusher, jobs: jobs,
		preparer: &prepare.Preparer{
			State: s, Agents: agentSet, Provisioner: provisioner, Locker: locker, Policies: policies, Changes: tracker,
			Commands: commands, Guards: guards, Dependencies: deps, Jobs: jobs, Pusher: pusher, Disk: r.disk,
		},
		checker:   &check.Checker{State: s, Changes: tracker, Commands: commands, Guards: guards, Dependencies: deps},
		pinner:    &cigate.Pinner{State: s, Changes: tracker, Policies: policies},
		deliverer: &delivery.Deliverer{State: s, Provisioner: provisioner, Locker: locker, Policies: policies, Changes: tracker},
		sweeper:   &sweep.Sweeper{State: s, Agents: agentSet, Policies: policies, Provisioner: provisioner, Changes: tracker, Turns: turns, Merger: merger},
	}
}
