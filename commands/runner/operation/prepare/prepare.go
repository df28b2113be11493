// Package prepare does all that comes before a visit's first turn or check. It resolves the agents, opens
// and locks the workspace, sets up the sandbox, runs the set-up command, and takes the first snapshot.
package prepare

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"github.com/turnlog/turnlog/commands/runner/operation/check"
	"github.com/turnlog/turnlog/commands/runner/operation/job"
	"github.com/turnlog/turnlog/commands/runner/operation/push"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/retry"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/agents"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/process"
	"github.com/turnlog/turnlog/commands/runner/visit/provision"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/work"
)

// A Preparer prepares one visit.
type Preparer struct {
	*visit.State
	Agents       *agents.Set
	Provisioner  *provision.Provisioner
	Locker       *provision.Locker
	Policies     *sandbox.Policies
	Changes      *changes.Tracker
	Commands     *process.Commands
	Guards       *check.Guards
	Dependencies *check.Dependencies
	Jobs         *job.Poller
	Pusher       *push.Pusher
	Disk         *Disk
}

// Run carries out work.OpPrepare and work.OpProvision. Only the latter, which holds a lease, makes a workspace or runs the set-up command.
// It returns nil if another visit on this machine is already doing the same work.
func (p *Preparer) Run(ctx context.Context, a *work.Assignment) *work.Readiness {
	p.Location = a.Location
	p.Policies.Base = p.Outside
	if a.Confinement != nil {
		p.Policies.Base = p.Policies.AvoidingWritable() // for the git that makes the workspace
	}
	if err := retry.OnShortage(ctx, p.Log, p.Agents.Resolve); err != nil {
		return p.Failed(work.PhaseResolveAgent, err)
	}
	if err := retry.OnShortage(ctx, p.Log, p.Agents.ExpandVariables); err != nil {
		return p.Failed(work.PhaseResolveEnvironment, err)
	}
	var kind workspace.Kind
	err := retry.OnShortage(ctx, p.Log, func() (err error) {
		kind, err = p.Provisioner.Kind(ctx, a)
		return err
	})
	if err != nil {
		return p.Failed(work.PhaseProvisionWorkspace, err)
	}
	isNew := !kind.Ready()
	if a.Operation == work.OpPrepare && (isNew || p.needsSetup(a)) {
		return &work.Readiness{Unprovisioned: true, Obstacle: p.diskObstacle()}
	}
	ready := p.prepareWorkspace(ctx, a, kind)
	// Nobody has worked in a new workspace that failed, and the log does not name it, so nothing else would remove it.
	if isNew && p.Tree.Origin != nil && ready != nil && ready.Failure != nil && a.Location.Dir == "" {
		_ = p.Tree.Remove(p.Reporting)
	}
	return ready
}

func (p *Preparer) prepareWorkspace(ctx context.Context, a *work.Assignment, kind workspace.Kind) *work.Readiness {
	stages := []func() error{
		func() error { return p.open(ctx, a, kind) },
		func() error { return p.Policies.Choose(a) },
	}
	if !p.Spec.Workspace.IsZero() {
		stages = append(stages, p.verifyNotHidden, func() error { return p.LearnEnvFiles(a.Location.Dir == "") })
	}
	for _, stage := range stages {
		if err := retry.OnShortage(ctx, p.Log, stage); err != nil {
			return p.Failed(work.PhaseProvisionWorkspace, err)
		}
	}
	ready := p.Readiness()
	if p.Spec.Steps[a.Step].Gate.HasJob() && ready.Obstacle == nil {
		if obstacle := p.Jobs.ReserveAgent(a); obstacle != "" {
			ready.Obstacle = &work.Barrier{Kind: work.BarrierAgent, Holder: obstacle}
		}
	}
	// A missing agent is not a failure yet if the set-up command has still to run, since that may build the agent.
	if ready.Failure != nil && !p.needsSetup(a) || ready.Obstacle != nil || p.Spec.Workspace.IsZero() {
		return ready
	}
	// Another runner may be just about to release the lock.
	const lockTimeout = 200 * time.Millisecond
	var holder string
	err := retry.OnShortage(ctx, p.Log, func() (err error) {
		holder, err = p.Locker.Acquire(a, p.Location.Dir, lockTimeout)
		return err
	})
	switch {
	case errors.Is(err, provision.ErrOfferedTwice):
		return nil
	case err != nil:
		return p.Failed(work.PhaseLockWorkspace, err)
	case holder != "":
		ready.Failure = nil
		ready.Obstacle = &work.Barrier{Kind: work.BarrierWorkspace, Dir: p.Location.Dir, Holder: holder}
		return ready
	}
	setupOutput, err := p.initialize(ctx, a)
	if err != nil {
		return p.Failed(work.PhaseProvisionWorkspace, err)
	}
	if !p.Spec.Setup.IsZero() {
		ready = p.Readiness()
	}
	ready.Location = p.Location
	ready.Setup = setupOutput
	return ready
}

func (p *Preparer) open(ctx context.Context, a *work.Assignment, kind workspace.Kind) error {
	// A workspace that is made anew needs the set-up command again.
	if !kind.Ready() {
		if err := p.Provisioner.Settings(a).Store.DeleteNote(setupNoteName); err != nil {
			return err
		}
	}
	err := p.Provisioner.Open(ctx, a, kind)
	if errors.Is(err, syscall.ENOSPC) {
		p.Progress("waiting for disk space to make the workspace")
	}
	return err
}

// verifyNotHidden refuses a workspace if part of the work in it, or in the checkout that it was made from, would be hidden from programs.
func (p *Preparer) verifyNotHidden() error {
	if o := p.Tree.Origin; o != nil {
		source := &workspace.Tree{Settings: p.Tree.Settings, Root: o.Checkout, Dir: o.Checkout}
		if err := source.ExpectNotHidden(p.Claiming); err != nil {
			return err
		}
	}
	return p.Tree.ExpectNotHidden(p.Claiming)
}

// Readiness says whether the visit can start a turn or check now.
// Every report carries it, so that the service can start the next one in the same append.
func (p *Preparer) Readiness() *work.Readiness {
	ready := &work.Readiness{Location: p.Location, Sandbox: p.Policies.Prepared}
	if p.Spec.Workspace.IsZero() && p.Agents.HasProgram() {
		ready.Folder = paths.Real(p.Tree.Dir)
	}
	ready.Obstacle = p.diskObstacle()
	err := retry.OnShortage(p.Claiming, p.Log, func() (err error) {
		ready.Agents, err = p.Agents.Identify()
		return err
	})
	if err != nil {
		ready.Failure = p.Failed(work.PhaseResolveAgent, err).Failure
	}
	return ready
}

// diskObstacle returns the barrier to wait on while the disk is too full to start work, or nil.
func (p *Preparer) diskObstacle() *work.Barrier {
	if !p.Disk.IsFull() {
		return nil
	}
	return &work.Barrier{Kind: work.BarrierDisk, Dir: filepath.Dir(p.Folders.Spool)}
}

// Failed returns a Readiness that fails the execution in this phase.
func (p *Preparer) Failed(phase work.Phase, err error) *work.Readiness {
	return &work.Readiness{Failure: &work.SetupFailed{Phase: phase, Message: p.Secrets.Text(err.Error())}}
}
