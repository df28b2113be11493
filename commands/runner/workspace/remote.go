package workspace

import (
	"context"
	"fmt"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// Head returns the commit that is checked out, or "" if there is none yet.
func (t *Tree) Head(ctx context.Context) (string, error) {
	if !t.findRepository(ctx) {
		return "", fmt.Errorf("%s is not in a git repository", t.Dir)
	}
	head, _ := t.Git().Find(ctx, "HEAD")
	return head, nil
}

// Remote returns the host and the path of the repository that the workspace pushes to. Both are "" if there is no remote, or
// if the remote is a local folder.
func (t *Tree) Remote(ctx context.Context) (host, repo string, err error) {
	if _, err := t.Head(ctx); err != nil {
		return "", "", err
	}
	host, repo = git.Remote{Repo: t.Git(), Name: t.Git().RemoteName(ctx)}.Repository(ctx)
	return host, repo, nil
}

// Reaches reports whether commit is tip or one of its ancestors.
func (t *Tree) Reaches(ctx context.Context, tip, commit string) bool {
	reaches, _ := t.Git().Contains(ctx, tip, commit) // git fails if a commit is gone, which counts as false
	return reaches
}
