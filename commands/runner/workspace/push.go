package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/domain/secret"
)

// PushedHead returns HEAD, and an objection unless all work is committed and pushed. It calls remoteHas only if no
// remote-tracking branch contains HEAD.
func (t *Tree) PushedHead(ctx context.Context, remoteHas func(ctx context.Context, remote, commit string) bool) (head, objection string, err error) {
	if head, err = t.Head(ctx); err != nil {
		return "", "", err
	}
	dirty, err := t.uncommittedWork(ctx)
	if err != nil {
		return "", "", err
	}
	const named = 10
	switch {
	case len(dirty) > 0:
		return head, fmt.Sprintf("there are uncommitted changes, in %q", dirty[:min(len(dirty), named)]), nil
	case head == "":
		return "", "there is no commit", nil
	}
	if holders, err := t.Git().Text(ctx, "for-each-ref", "--count=1", "--contains", head, "refs/remotes"); err != nil || holders != "" {
		return head, "", err
	}
	// Ask the remote, since a push to a URL or to an untracked ref updates no remote-tracking branch.
	if !remoteHas(ctx, cmp.Or(t.Git().RemoteName(ctx), "origin"), head) {
		objection = fmt.Sprintf("the commit %.12s is not pushed", head)
	}
	return head, objection, nil
}

// RemoteHas reports whether a ref is at the commit, where the remote fetches from or where it pushes to. An address that
// cannot be asked does not have it. The policy has to allow the user's network and credentials.
func (t *Tree) RemoteHas(ctx context.Context, p launch.Policy, remote, commit string) bool {
	repo := git.Repo{Dir: t.top, Policy: p}
	has := func(where string) bool {
		tips, _ := repo.Text(ctx, "ls-remote", "--", where)
		return strings.Contains(tips, commit)
	}
	if has(remote) {
		return true
	}
	// Unlike `git remote get-url`, this list also has a remote that only the policy defines.
	listed, _ := repo.Text(ctx, "remote", "--verbose")
	for line := range strings.SplitSeq(listed, "\n") {
		name, rest, _ := strings.Cut(line, "\t")
		address, isForPushes := strings.CutSuffix(rest, " (push)")
		if name == remote && isForPushes && !strings.Contains(listed, name+"\t"+address+" (fetch)") && has(address) {
			return true
		}
	}
	return false
}

// uncommittedWork lists the files with uncommitted changes. It leaves out the user's own untracked files if they are
// unchanged, since the agent should not commit those.
func (t *Tree) uncommittedWork(ctx context.Context) (dirty []string, _ error) {
	entries, err := t.Git().Uncommitted(ctx, "--untracked-files=all", "--", ":(literal)"+t.Writable())
	users, usersErr := t.usersOwnFiles(ctx)
	for _, entry := range entries {
		rel := entry[len("XY "):]
		now, _ := t.Files.File(rel)
		if was, isUsers := users[rel]; (!isUsers || was != now) && !t.isPrivate(filepath.Join(t.top, rel)) {
			dirty = append(dirty, rel)
		}
	}
	return dirty, errors.Join(err, usersErr)
}

// usersOwnFiles returns the files that were untracked at the start, with the content that they had then.
func (t *Tree) usersOwnFiles(ctx context.Context) (map[string]git.Entry, error) {
	if len(t.Start.Untracked) == 0 {
		return nil, nil
	}
	all, err := t.Store.Entries(ctx, t.Start.Pristine)
	users := map[string]git.Entry{}
	for _, rel := range t.Start.Untracked {
		users[rel] = all[rel]
	}
	return users, err
}

// ExpectPushable returns an error if pushing commit would publish a known secret, one of the user's untracked files, or the
// user's uncommitted work.
func (t *Tree) ExpectPushable(ctx context.Context, commit string, secrets secret.Redactor) error {
	commits := []string{commit, "--not", "--remotes", cmp.Or(t.Start.Origin.Head, "--remotes"), "--"}
	// The branch of an earlier execution may include a commit that commitUncommitted made.
	uncommitted, err := t.Git().Text(ctx, slices.Concat([]string{"rev-list", "--ignore-missing", "--max-count=1", "--grep=^" + uncommittedSubject + "$"}, commits)...)
	if err != nil {
		return err
	} else if uncommitted != "" {
		return fmt.Errorf("it would publish the commit %.12s, which has uncommitted work of the user's; push only your own commits", uncommitted)
	}
	users, usersErr := t.usersOwnFiles(ctx)
	added, err := t.Git().List(ctx, slices.Concat(logChanges(), []string{"-z", "--raw", "--no-abbrev", "--diff-filter=A"}, commits)...)
	if err := errors.Join(err, usersErr); err != nil {
		return err
	}
	for pair := range slices.Chunk(added, 2) {
		if rel := pair[len(pair)-1]; users[rel].Exists() && strings.Contains(pair[0], users[rel].ID) {
			return fmt.Errorf("it would publish %q, an untracked file of the user's that you have not changed; take that out of your commits", rel)
		}
	}
	leak, err := t.FindSecret(ctx, t.Git(), commits, secrets)
	if leak != "" {
		return fmt.Errorf("it would publish %s; take that out of your commits", leak)
	}
	return err
}
