package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/domain/texts"
)

// madeHere matches the reflog message of a commit that git created in this repository, as opposed to one that it fetched. A
// rebase puts its action in parentheses.
var madeHere = texts.Pattern(`^(commit|cherry-pick|revert|am)\b|^(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|continue)\)|^(merge|pull)\b.*: Merge made`)

// HasOwnCommit reports whether some commit in start..tip changes files and was created in this repository. It relies on the
// reflog, and returns true if the repository keeps none.
func (t *Tree) HasOwnCommit(ctx context.Context, start, tip string) bool {
	made, isKnown := commitsMadeIn(ctx, t.Git())
	if !isKnown {
		return true
	}
	since := []string{"rev-list", "--ignore-missing", tip}
	if start != "" {
		since = append(since, "^"+start)
	}
	// With a pathspec, git leaves out each commit that has the same files as one of its parents.
	changing, _ := t.Git().Text(ctx, append(since, "--", ":(top)*")...)
	return slices.ContainsFunc(strings.Fields(changing), func(commit string) bool { return made[commit] })
}

// commitsMadeIn returns the commits that were created in a repository. They are not known if it keeps no reflog.
func commitsMadeIn(ctx context.Context, repo git.Repo) (made map[string]bool, isKnown bool) {
	if keepsLog, _ := repo.Text(ctx, "config", "--local", "--type=bool", "core.logAllRefUpdates"); keepsLog == "false" {
		return nil, false
	}
	made = map[string]bool{}
	log, _ := repo.Text(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--branches", "--")
	for entry := range strings.Lines(log) {
		if commit, action, _ := strings.Cut(entry, " "); madeHere().MatchString(action) {
			made[commit] = true
		}
	}
	return made, true
}

// firstMadeIn returns the first of the commits that may have been created in a repository, or "".
func firstMadeIn(ctx context.Context, repo git.Repo, commits []string) string {
	if len(commits) == 0 {
		return ""
	}
	made, isKnown := commitsMadeIn(ctx, repo)
	for _, commit := range commits {
		if made[commit] || !isKnown {
			return commit
		}
	}
	return ""
}
