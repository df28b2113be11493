// Package cigate finds the repository and the commit whose CI results a ci gate waits for.
package cigate

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/changes"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/work"
)

// A Pinner reads from a visit's workspace what a ci gate's spec leaves out.
type Pinner struct {
	*visit.State
	Changes  *changes.Tracker
	Policies *sandbox.Policies
}

// Pin carries out work.OpPin.
func (p *Pinner) Pin(ctx context.Context, a *work.Assignment) *work.PinResult {
	gate := p.Spec.Steps[a.Step].Gate.CI
	_, beginErr := p.Changes.Begin(ctx, a)
	host, repo, remoteErr := p.Tree.Remote(ctx)
	err := cmp.Or(beginErr, remoteErr)

	var r work.PinResult
	r.Repo = strings.ToLower(cmp.Or(gate.Repo, repo))
	if strings.EqualFold(r.Repo, repo) {
		r.Host = host
	}
	r.SHA = strings.ToLower(gate.SHA)
	if r.SHA == "" && err == nil {
		firstHead := p.Location.Head
		r.SHA, r.Objection, err = p.Tree.PushedHead(ctx, p.remoteHas)
		r.Behind = r.SHA != firstHead && p.Tree.Reaches(ctx, firstHead, r.SHA)
		r.Foreign = err == nil && r.Objection == "" && !p.Tree.HasOwnCommit(ctx, firstHead, r.SHA)
	}
	if err == nil && !ci.ValidRepo(r.Repo) {
		err = errors.New("the workspace has no remote that names a repository; set ci.repo, or add one")
	}
	if err != nil {
		r.Fault = "the ci gate: " + p.Secrets.Text(err.Error())
	}
	r.Objection = p.Secrets.Text(r.Objection)
	r.Interrupted = ctx.Err() != nil
	return &r
}

// remoteHas asks a remote for a commit, from outside the sandbox.
func (p *Pinner) remoteHas(ctx context.Context, name, commit string) bool {
	if p.Policies.Base.Sandbox == nil {
		return p.Tree.RemoteHas(ctx, p.Outside, name, commit)
	}
	outside, alias, err := p.Policies.ForRemote(ctx, name)
	return err == nil && p.Tree.RemoteHas(ctx, outside, alias, commit)
}
