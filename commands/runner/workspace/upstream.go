package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// An Upstream records how a private workspace relates to a remote of the user's repository. It is part of the Origin.
type Upstream struct {
	// Remote is the remote's name. It is "" until the remote is first needed. From is its branch that the workspace was
	// fetched from, if any.
	Remote, From string
	// Tip is the commit of the remote's branch for the work that the files build on. It is "" before the first push.
	Tip string
	// Snapshot is the snapshot that was pushed as Tip. It is "" if somebody else has made Tip.
	Snapshot string
	// Offered is a commit on top of Tip, whose push has begun and may have succeeded.
	Offered string
	// Merged is a commit of the base branch that the agent has merged into the work.
	Merged string
	// Conflicts lists the files in which the work has conflicted with Tip since the last push. AwaitsTurn says that the
	// agent has not had a turn since the last conflict.
	Conflicts  []string
	AwaitsTurn bool
}

// UserRemote returns the remote of the user's repository that the work is pushed to. The first call chooses it.
func (t *Tree) UserRemote(ctx context.Context) (remote git.Remote, err error) {
	u := &t.Origin.Upstream
	users := t.UserRepo()
	if u.Remote == "" {
		remote, err = users.DefaultRemote(ctx)
		u.Remote = remote.Name
	}
	return git.Remote{Repo: users, Name: u.Remote, Contact: t.RemotePolicy}, err
}

// StartingBranch returns the name, on the remote, of the branch that the work started from. The remote may not have it.
func (t *Tree) StartingBranch(ctx context.Context) string {
	o := t.Origin
	local, isOnBranch := strings.CutPrefix(o.Ref, git.Heads)
	if o.Upstream.From != "" || !isOnBranch {
		return o.Upstream.From
	}
	tracked, _ := t.UserRepo().Text(ctx, "config", "--get", "branch."+local+".merge") // a branch need not track another
	return cmp.Or(strings.TrimPrefix(tracked, git.Heads), local)
}

// fetchStart fetches a branch into the user's repository, and returns its commit. HEAD stands for the remote's default
// branch. It waits a while for a remote that cannot be reached, as after a laptop has woken up.
func (t *Tree) fetchStart(ctx context.Context, branch string) (string, error) {
	remote, err := t.UserRemote(ctx)
	if err != nil {
		return "", err
	}
	fetch := func() (string, error) {
		branches, err := remote.Branches(ctx)
		if err != nil {
			return "", err
		}
		name := branch
		if branch == "HEAD" {
			name = branches.Default
		}
		tip := branches.Tips[name]
		if tip == "" {
			return "", fmt.Errorf("the remote %s of %s has no branch %q; set workspace.fetch to one that it has", remote.Name, t.Origin.Checkout, branch)
		}
		t.Origin.Upstream.From = name
		return tip, remote.Fetch(ctx, name, tip)
	}
	const patience = 2 * time.Minute
	return backoff.Retry(ctx, func() (string, error) {
		tip, err := fetch()
		if !git.IsTemporary(err) {
			err = backoff.Permanent(err)
		}
		return tip, err
	}, backoff.WithMaxElapsedTime(patience))
}

// ShowRemoteBranch sets the workspace's own remote-tracking ref of a branch, so that the agent can compare with it or merge it.
func (t *Tree) ShowRemoteBranch(ctx context.Context, branch, tip string) error {
	ref := "refs/remotes/" + t.Origin.Upstream.Remote + "/" + branch
	if now, _ := t.Git().Find(ctx, ref); now == tip {
		return nil
	}
	return t.Git().Do(ctx, "update-ref", ref, tip)
}
