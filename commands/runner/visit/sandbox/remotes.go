package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/request"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// To reach a remote, git has to run outside the sandbox, with the user's credentials. That git uses only
// the settings that the repository had before the first turn, and runs nothing that the agent could have chosen.

// pushableRemotes returns the remotes to which the runner pushes on behalf of a sandboxed agent. It leaves out a
// folder that the sandbox can write: the agent can push there itself, and could have put a hook in it.
func pushableRemotes(confined launch.Policy) map[string]launch.Remote {
	box := confined.Sandbox
	isWritable := func(address string) bool {
		folder := git.LocalFolder(address, box.Repository.Top)
		return folder != "" && box.CanWrite(folder)
	}
	remotes := maps.Clone(box.Repository.Remotes)
	maps.DeleteFunc(remotes, func(_ string, remote launch.Remote) bool {
		return len(remote.PushedTo()) == 0 || slices.ContainsFunc(remote.PushedTo(), isWritable)
	})
	return remotes
}

// redirectPushes makes the agent's git send its pushes to these remotes through Turnlog's remote helper.
func redirectPushes(p launch.Policy, remotes map[string]launch.Remote) launch.Policy {
	for _, name := range slices.Sorted(maps.Keys(remotes)) {
		remote := remotes[name]
		key := "pushInsteadOf"
		if len(remote.PushURLs) > 0 {
			key = "insteadOf" // git does not apply pushInsteadOf to a pushurl
		}
		for _, address := range remote.PushedTo() {
			p = p.WithGitConfig("url."+request.Scheme+"::"+name+"."+key, p.Sandbox.SeenAddress(address))
		}
	}
	return p
}

// ForRemote returns the policy of a git that contacts a remote from outside the sandbox, and the alias by which that git knows the remote.
// The alias has no tracking refs, so this git writes nothing in the repository. The execution must have a sandbox.
func (p *Policies) ForRemote(ctx context.Context, name string) (result launch.Policy, alias string, _ error) {
	remote, known := pushableRemotes(p.Base)[name]
	if !known {
		return result, "", fmt.Errorf("the repository had no remote %q before the first turn", name)
	}
	repository := p.Base.Sandbox.Repository
	digest, err := workspace.TransportDigest(ctx, p.Unconfined, repository)
	if err != nil {
		return result, "", err
	}
	if digest != repository.TransportDigest {
		return result, "", errors.New("the repository's config has changed since the first turn, in a setting that could steer a push")
	}
	alias = "turnlog-" + rand.Text()
	result = repository.Pin(p.Unconfined).With("GIT_TERMINAL_PROMPT=0").WithGitConfig("core.hooksPath", "/dev/null").WithGitConfig("core.fsmonitor", "false")
	for key, addresses := range map[string][]string{"url": remote.URLs, "pushurl": remote.PushURLs} {
		for _, address := range addresses {
			result = result.WithGitConfig("remote."+alias+"."+key, address)
		}
	}
	return result, alias, nil
}
