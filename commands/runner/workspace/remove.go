package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// Remove deletes a workspace that Turnlog created, with everything in it.
func (t *Tree) Remove(ctx context.Context) error {
	lock, err := t.lockFolder(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if t.Origin != nil && t.Origin.LinkedRecord != "" {
		if records := filepath.Dir(t.Origin.LinkedRecord); paths.Real(records) != records {
			return fmt.Errorf("%s is a link, and Turnlog does not delete through links", records)
		}
		err = errors.Join(t.markPartial(), os.RemoveAll(t.Origin.LinkedRecord))
	}
	return errors.Join(err, t.erase())
}

// RemovePartial deletes a workspace whose creation or removal was interrupted. It leaves a whole one alone.
func (t *Tree) RemovePartial(ctx context.Context) error {
	if !paths.Exists(t.Root + partialSuffix) {
		return nil
	}
	lock, err := t.lockFolder(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if !paths.Exists(t.Root + partialSuffix) { // another execution on the same branch has just made it
		return nil
	}
	return t.erase()
}

func (t *Tree) markPartial() error {
	return errors.Join(os.MkdirAll(filepath.Dir(t.Root), 0o700), paths.Append(t.Root+partialSuffix, ""))
}

func (t *Tree) erase() error {
	if err := t.markPartial(); err != nil {
		return err
	}
	if err := errors.Join(paths.RemoveAll(t.Root), paths.RemoveAll(t.Root+historySuffix), paths.RemoveAll(t.Root+stateSuffix)); err != nil {
		return err
	}
	return os.Remove(t.Root + partialSuffix)
}

// UnsavedCommit describes a commit in a private workspace that the user's repository lacks. It returns "" if there is none.
// For a clone, it describes one that was not pushed.
//
// A commit that only a tag leads to counts only if it was created in the workspace, since git also fetches such tags.
func (t *Tree) UnsavedCommit(ctx context.Context) (string, error) {
	if t.Origin == nil {
		return t.unpushedCommit(ctx, "")
	}
	for _, rel := range slices.Sorted(maps.Keys(t.Start.Rules.Repositories)) {
		if id, err := t.commitThatUserLacks(ctx, rel); id != "" || err != nil {
			return describeCommit(id, rel), err
		}
	}
	return "", nil
}

func describeCommit(id, rel string) string {
	return strings.TrimSuffix(fmt.Sprintf("the commit %.12s in %s", id, rel), " in ")
}

// commitThatUserLacks looks at the refs of a private workspace's repository at rel.
func (t *Tree) commitThatUserLacks(ctx context.Context, rel string) (string, error) {
	own := git.At(filepath.Join(t.Root, rel), t.Policy)
	users := git.In(filepath.Join(t.Origin.Checkout, rel), t.Store.Policy)
	const peeled = "%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)"
	listed, err := own.Text(ctx, "for-each-ref", "--format="+peeled+" %(refname)", "refs/heads", "refs/stash", "refs/tags")
	if err != nil {
		return "", nil // the agent has removed that repository
	}
	head, _ := own.Find(ctx, "HEAD")
	refs := strings.TrimSpace(listed+"\n"+cmp.Or(head, "HEAD")+" HEAD") + "\n"
	// For each line, cat-file prints the ref's name if the user's repository has the object, and otherwise the id and
	// "missing".
	var answers strings.Builder
	if err := users.Run(ctx, strings.NewReader(refs), &answers, "cat-file", "--batch-check=%(rest)"); err != nil {
		return "", err
	}
	missing := map[string]bool{}
	for answer := range strings.Lines(answers.String()) {
		if id, isMissing := strings.CutSuffix(answer, " missing\n"); isMissing && id != "HEAD" {
			missing[id] = true
		}
	}
	var tagged []string
	for ref := range strings.Lines(refs) {
		id, name, _ := strings.Cut(ref, " ")
		switch {
		case !missing[id]:
		case strings.HasPrefix(name, "refs/tags/"):
			tagged = append(tagged, id)
		case !t.history(rel).HasCommit(ctx, id):
			// A commit in the history folder came from the user, who may have deleted its branch since. It is not the
			// agent's work.
			return id, nil
		}
	}
	return firstMadeIn(ctx, own, tagged), nil
}

// unpushedCommit looks in the repository at rel, and in those that it has as submodules. These may be newer than
// Start, and a pushed commit has only their ids.
func (t *Tree) unpushedCommit(ctx context.Context, rel string) (string, error) {
	repo := git.At(filepath.Join(t.Root, rel), t.Policy)
	notPushed := []string{"--not", "--remotes"}
	if head := t.Start.Origin.Head; rel == "" && head != "" {
		notPushed = append(notPushed, head) // a clone may start from a tag that is on no branch
	}
	id, err := repo.Text(ctx, append([]string{"rev-list", "-1", "--branches", "--glob=refs/stas[h]", "HEAD"}, notPushed...)...)
	if id == "" && err == nil {
		var tagged string
		tagged, err = repo.Text(ctx, append([]string{"rev-list", "--tags"}, notPushed...)...)
		id = firstMadeIn(ctx, repo, strings.Fields(tagged))
	}
	if id != "" || err != nil {
		return describeCommit(id, rel), err
	}
	entries, err := repo.List(ctx, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		dir := filepath.Join(t.Root, rel, name)
		if !strings.HasPrefix(entry, git.ModeSubmodule) || !paths.Exists(dir+"/.git") || paths.Real(dir) != dir {
			continue
		}
		if found, err := t.unpushedCommit(ctx, filepath.Join(rel, name)); found != "" || err != nil {
			return found, err
		}
	}
	return "", err
}
