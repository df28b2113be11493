package merge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/texts"
)

// conflictMarker matches the first and last line of a conflict. It does not match the line of equals signs, since such lines
// also underline headings.
var conflictMarker = texts.Pattern(`(?m)^(<{7,}|>{7,}) `)

// markedFiles returns the files that were in conflict and still have more conflict markers than their version in Base.
func (b Branch) markedFiles(ctx context.Context, t *workspace.Tree) ([]string, error) {
	suspects, err := onceInConflict(ctx, t.Git(), cmp.Or(t.Origin.Base, git.Heads+b.Base))
	return withMarkers(ctx, t, suspects, git.Heads+b.Base), err
}

// withMarkers returns those of the workspace's files that have more conflict markers than in a commit of the user's repository.
func withMarkers(ctx context.Context, t *workspace.Tree, files []string, commit string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(rel string) bool {
		markers := countMarkers(filepath.Join(t.Root, rel))
		if markers == 0 {
			return true
		}
		committed, _ := t.UserRepo().Text(ctx, "cat-file", "blob", commit+":"+rel) // the commit may not have the file
		return markers <= len(conflictMarker().FindAllStringIndex(committed, -1))
	})
}

func markersRemain(files []string) string {
	return fmt.Sprintf("Conflict markers remain in %s: resolve the conflicts.", paths.FormatList(files))
}

func countMarkers(path string) int {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return 0
	}
	content, _ := os.ReadFile(path) // git will not stage what cannot be read
	return len(conflictMarker().FindAllIndex(content, -1))
}

// onceInConflict returns the files that may have been in conflict: those that are unmerged, those that were unmerged until
// they were staged, and those that differ from both parents in a merge commit since base.
func onceInConflict(ctx context.Context, own git.Repo, base string) ([]string, error) {
	files, err := own.List(ctx, "ls-files", "-z", "--unmerged", "--resolve-undo")
	if err != nil {
		return nil, err
	}
	for i, entry := range files {
		_, files[i], _ = strings.Cut(entry, "\t")
	}
	var merged []string
	if head, _ := own.Find(ctx, "HEAD"); head != base {
		merged, err = own.List(ctx, "log", "--merges", "-c", "-z", "--name-only", "--format=", base+"..HEAD", "--")
	}
	return slices.Compact(slices.Sorted(slices.Values(append(files, merged...)))), err
}
