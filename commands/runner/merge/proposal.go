package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// A Proposal is a workspace's branch on the user's remote, from which a pull request is made.
//
// Each push adds one commit to that branch, which is built from a snapshot and the branch's tip. The agent's own commits
// are never pushed. So neither their messages, nor a file that one added and another deleted, can reach the remote.
type Proposal struct {
	*workspace.Tree
	Remote git.Remote
	// Base is the branch that the work is to be merged into.
	Base string

	branches git.Branches
}

// OpenProposal asks the remote for its branches, and fetches the workspace's branch and the base. If base is "", it is the
// branch that the work started from, or else the remote's default branch.
//
// isWritable reports whether the agent can write to a folder. Git would run the hooks of a remote in such a folder.
func OpenProposal(ctx context.Context, t *workspace.Tree, base string, isWritable func(folder string) bool) (_ *Proposal, err error) {
	o := t.Origin
	switch {
	case o == nil || !o.IsRepository || o.Head == "" || o.Branch == "":
		return nil, errors.New("the work has no branch of its own in a git repository; start it anew with `turnlog run --pr`")
	case o.Start != o.Head:
		return nil, errors.New("the work builds on your uncommitted changes, which are never pushed; commit and push those, and start anew with `turnlog run --pr`")
	}
	p := &Proposal{Tree: t, Base: base}
	if p.Remote, err = t.UserRemote(ctx); err != nil {
		return nil, err
	}
	addresses, err := p.Remote.Addresses(ctx)
	if err != nil {
		return nil, err
	}
	for _, address := range append(addresses, o.Checkout+"/.git") {
		if folder := git.LocalFolder(address, o.Checkout); folder != "" && isWritable(folder) {
			return nil, fmt.Errorf("the agent can write to %s, so a push could run its code outside the sandbox; take that folder out of sandbox.write", folder)
		}
	}
	return p, p.refresh(ctx)
}

// refresh reads the remote's branches again, and gives the workspace their commits.
func (p *Proposal) refresh(ctx context.Context) (err error) {
	if p.branches, err = p.Remote.Branches(ctx); err != nil {
		return err
	}
	if started := p.StartingBranch(ctx); p.Base == "" && p.branches.Tips[started] != "" {
		p.Base = started
	}
	p.Base = cmp.Or(p.Base, p.branches.Default)
	for _, branch := range []string{p.Base, p.Origin.Branch} {
		if tip := p.branches.Tips[branch]; tip != "" {
			if err := p.Remote.Fetch(ctx, branch, tip); err != nil {
				return err
			} else if err := p.SyncHistory(ctx); err != nil {
				return err
			}
			_ = p.ShowRemoteBranch(ctx, branch, tip) // the agent may have left a ref in the way, and a push does not need this one
		}
	}
	return p.confirmOffered(ctx)
}

// tip returns the commit of the work's branch on the remote, or "" if the remote has no such branch.
func (p *Proposal) tip() string { return p.branches.Tips[p.Origin.Branch] }

// onto returns the parent of the next commit.
func (p *Proposal) onto() string { return cmp.Or(p.Origin.Upstream.Tip, p.Origin.Head) }

// contains asks the user's repository, since the agent can falsify the history in its own.
func (p *Proposal) contains(ctx context.Context, tip, commit string) bool {
	contains, _ := p.UserRepo().Contains(ctx, tip, commit) // git fails for a pruned commit
	return contains
}

// confirmOffered records a push that succeeded, although its runner did not learn that.
func (p *Proposal) confirmOffered(ctx context.Context) error {
	u := &p.Origin.Upstream
	if u.Offered == "" || !p.contains(ctx, p.tip(), u.Offered) {
		return nil
	}
	return p.recordPush(u.Offered, "")
}

func (p *Proposal) recordPush(commit, snapshot string) error {
	u := &p.Origin.Upstream
	*u = workspace.Upstream{Remote: u.Remote, From: u.From, Tip: commit, Snapshot: snapshot}
	return p.SaveOrigin()
}

// IsDeleted reports whether the branch was pushed, and the remote no longer has it.
func (p *Proposal) IsDeleted() bool { return p.Origin.Upstream.Tip != "" && p.tip() == "" }

// Validate returns an error if no work from this workspace could be pushed.
func (p *Proposal) Validate(ctx context.Context) error {
	o, name := p.Origin, p.Remote.Name
	switch {
	case strings.EqualFold(o.Branch, p.Base) || strings.EqualFold(o.Branch, p.branches.Default):
		return fmt.Errorf("%q is the base or the default branch of the remote %s, and Turnlog never pushes to those; give the work a branch of its own", o.Branch, name)
	case o.Upstream.Tip != "":
		return nil
	case p.Base == "":
		return fmt.Errorf("the remote %s has no default branch; push one, or set pull_request.base", name)
	case p.branches.Tips[p.Base] == "":
		return fmt.Errorf("the remote %s has no branch %q; push it, or set pull_request.base to one that it has", name, p.Base)
	case p.tip() != "" && !p.contains(ctx, o.Head, p.tip()):
		return fmt.Errorf("the remote %s already has a branch %q, with other work; delete it, or choose another name", name, o.Branch)
	}
	return p.expectStartIsPublic(ctx)
}

// expectStartIsPublic returns an error if a push would publish commits of the user's that the work builds on.
func (p *Proposal) expectStartIsPublic(ctx context.Context) error {
	targets, err := p.Remote.PushTargets(ctx)
	if err != nil {
		return err
	}
	for _, target := range targets {
		branches, where := p.branches, "the remote "+target.Name
		if target.IsElsewhere() {
			where = "the push address of " + where
			if branches, err = target.Branches(ctx); err != nil {
				return err
			}
		}
		if has, err := p.hasStart(ctx, target, branches); err != nil {
			return err
		} else if !has {
			return fmt.Errorf("the work starts from your commit %.12s, which %s does not have, so a pull request would publish it; "+
				"push your own commits first, or start from the remote's branch with `--fetch %s`", p.Origin.Head, where, p.Base)
		}
	}
	return nil
}

// hasStart reports whether one of a remote's branches has the commit that the work starts from. It does not go by
// remote-tracking refs, which still have the commits that were since removed from the remote.
func (p *Proposal) hasStart(ctx context.Context, remote git.Remote, branches git.Branches) (bool, error) {
	head := p.Origin.Head
	if p.contains(ctx, branches.Tips[p.Base], head) {
		return true, nil
	}
	for _, branch := range slices.Compact([]string{p.Base, p.StartingBranch(ctx)}) {
		if tip := branches.Tips[branch]; tip != "" {
			if err := remote.Fetch(ctx, branch, tip); err != nil {
				return false, err
			}
		}
	}
	revisions := strings.Join(append([]string{head}, slices.Collect(maps.Values(branches.Tips))...), "\n^") + "\n"
	var missing strings.Builder
	err := p.UserRepo().Offline().Run(ctx, strings.NewReader(revisions), &missing, "rev-list", "--ignore-missing", "--stdin")
	return missing.Len() == 0, err
}
