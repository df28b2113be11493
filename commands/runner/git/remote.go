package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A Remote is a remote of the user's repository. Git contacts it with the user's settings and credentials, but runs no
// hook and asks for no password. So Repo must not be a repository that an agent can change.
type Remote struct {
	Repo Repo
	Name string
	// address, if it is set, is read in place of the address that the remote fetches from.
	address string
	// Contact says how git is launched to contact the remote. Repo's own policy is only for commands that run no other
	// program, such as reading the settings.
	Contact launch.Policy
}

// RemoteName returns the current branch's remote, or else origin, or else the first remote. It returns "" if there is none.
func (r Repo) RemoteName(ctx context.Context) string {
	listed, _ := r.Text(ctx, "remote")
	own, _ := r.Text(ctx, "config", "--get", "branch."+r.Branch(ctx)+".remote")
	names := strings.Fields(listed)
	for _, name := range append([]string{own, "origin"}, names...) {
		if slices.Contains(names, name) {
			return name
		}
	}
	return ""
}

// DefaultRemote returns the remote that RemoteName names. It fails if there is none.
func (r Repo) DefaultRemote(ctx context.Context) (Remote, error) {
	name := r.RemoteName(ctx)
	if name == "" {
		return Remote{}, fmt.Errorf("%s has no remote; add one with `git remote add origin URL`", r.Dir)
	}
	return Remote{Repo: r, Name: name}, nil
}

// Repository returns the host and the path of the remote's repository. Both are "" for a local folder.
func (r Remote) Repository(ctx context.Context) (host, repo string) {
	written, _ := r.Repo.Text(ctx, "config", "--get", "remote."+r.Name+".url")
	rewritten, _ := r.Repo.Text(ctx, "remote", "get-url", "--", r.Name)
	return repositoryOf(strings.TrimSpace(written), strings.TrimSpace(rewritten))
}

// Addresses returns all addresses that a push uses, and last the one that a fetch uses.
func (r Remote) Addresses(ctx context.Context) ([]string, error) {
	fetched, fetchErr := r.Repo.Text(ctx, "remote", "get-url", "--", r.Name)
	pushed, err := r.Repo.Text(ctx, "remote", "get-url", "--push", "--all", "--", r.Name)
	if errors.Join(fetchErr, err) != nil {
		return nil, fmt.Errorf("%s no longer has the remote %s; add it again", r.Repo.Dir, r.Name)
	}
	return append(strings.Split(pushed, "\n"), fetched), nil
}

// PushTargets returns a Remote for reading each repository that a push goes to. That is r itself, unless a pushurl or a
// pushInsteadOf leads elsewhere.
func (r Remote) PushTargets(ctx context.Context) (targets []Remote, _ error) {
	addresses, err := r.Addresses(ctx)
	if err != nil {
		return nil, err
	}
	last := len(addresses) - 1
	for _, address := range addresses[:last] {
		target := r
		if address != addresses[last] {
			target.address = address
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// IsElsewhere reports whether r is a target of pushes that the remote does not fetch from.
func (r Remote) IsElsewhere() bool { return r.address != "" }

// repositoryOf uses the address as it is written in the config, since git's insteadOf may rewrite it to a mirror. It uses
// the rewritten address only for a shorthand without a domain, such as gh:acme/shop.
func repositoryOf(written, rewritten string) (host, repo string) {
	host, repo = splitAddress(written)
	if fullHost, fullRepo := splitAddress(rewritten); fullHost != "" && !strings.Contains(host, ".") {
		return fullHost, fullRepo
	}
	return host, repo
}

func splitAddress(address string) (host, repo string) {
	if before, after, scpLike := strings.Cut(address, ":"); scpLike && !strings.HasPrefix(after, "//") && !strings.Contains(before, "/") {
		address = "ssh://" + before + "/" + after
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme == "" || u.Hostname() == "" {
		return "", ""
	}
	return strings.ToLower(u.Hostname()), strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
}

// The time limits for listing a remote's branches, and for a fetch or a push.
const (
	listTimeout     = 2 * time.Minute
	transferTimeout = 15 * time.Minute
)

// contact runs a git command that talks to the remote. Unless ctx has ended, its error is a *RemoteError.
func (r Remote) contact(ctx context.Context, limit time.Duration, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// The variables turn off graphical prompts, and keep the messages in the language in which they are recognized.
	repo := In(r.Repo.Dir, r.Contact).With("SSH_ASKPASS_REQUIRE=never", "SSH_ASKPASS=", "GCM_INTERACTIVE=never", "LC_ALL=C")
	repo.Policy = repo.Policy.WithGitConfig("remote."+r.Name+".mirror", "false").WithGitConfig("advice.pushUpdateRejected", "false")
	repo.detached = true
	out, err := repo.Text(limited, args...)
	switch {
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case limited.Err() != nil:
		return "", &RemoteError{Temporary: true, text: fmt.Sprintf("git %s did not finish with the remote %s within %s", args[0], r.Name, limit)}
	}
	return "", r.explain(args[0], err)
}

// Branches is what a remote had at one time.
type Branches struct {
	// Tips has the commit of each branch, by name.
	Tips map[string]string
	// Default is "" if the remote does not name a default branch.
	Default string
}

// Branches asks the remote for its branches.
func (r Remote) Branches(ctx context.Context) (Branches, error) {
	listed, err := r.contact(ctx, listTimeout, "ls-remote", "--symref", "--", cmp.Or(r.address, r.Name), "HEAD", Heads+"*")
	b := Branches{Tips: map[string]string{}}
	for line := range strings.SplitSeq(listed, "\n") {
		value, ref, _ := strings.Cut(line, "\t")
		target, isSymbolic := strings.CutPrefix(value, "ref: "+Heads)
		if name, isBranch := strings.CutPrefix(ref, Heads); isBranch && !isSymbolic {
			b.Tips[name] = value
		} else if isSymbolic && ref == "HEAD" {
			b.Default = target
		}
	}
	return b, err
}

// Fetch makes sure that the repository has tip, the commit that Branches has listed for a branch. It adds only objects,
// and changes no ref.
func (r Remote) Fetch(ctx context.Context, branch, tip string) error {
	// The commit alone would not do, since an interrupted fetch may have left it without its files.
	isComplete := func() bool {
		return r.Repo.Offline().Do(ctx, "rev-list", "--quiet", "--objects", "--missing=allow-promisor", tip, "--not", "--all", "--") == nil
	}
	if isComplete() {
		return nil
	}
	_, err := r.contact(ctx, transferTimeout, "fetch", "--quiet", "--no-write-fetch-head", "--refmap=", "--no-tags", "--no-prune", "--no-recurse-submodules",
		"--no-write-commit-graph", "--", cmp.Or(r.address, r.Name), Heads+branch)
	if err == nil && !isComplete() {
		return &RemoteError{Temporary: true, text: fmt.Sprintf("the branch %q of the remote %s was rewritten while it was fetched", branch, r.Name)}
	}
	return err
}

// Push moves a branch of the remote forward to a commit, or creates the branch. It never drops a commit from the branch.
func (r Remote) Push(ctx context.Context, commit, branch string) error {
	// Git LFS sends its files from a hook, and no hook runs.
	if r.Repo.HasLargeFiles(ctx) {
		if _, err := r.contact(ctx, transferTimeout, "lfs", "push", r.Name, commit); err != nil {
			return err
		}
	}
	_, err := r.contact(ctx, transferTimeout, "push", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", r.Name, commit+":"+Heads+branch)
	return err
}

// HasLargeFiles reports whether the repository stores files with Git LFS.
func (r Repo) HasLargeFiles(ctx context.Context) bool {
	folders, err := r.Folders(ctx)
	return err == nil && len(largeFileFolders(folders.Common)) > 0
}

// LocalFolder returns the real path of an address that names a folder, and otherwise "". top is the repository's top folder.
func LocalFolder(address, top string) string {
	folder := strings.TrimPrefix(address, "file://")
	if before, _, found := strings.Cut(folder, ":"); found && !strings.Contains(before, "/") {
		return ""
	}
	return paths.From(top, folder)
}
