package blamer

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/blame"
)

// olderNames returns the names, other than the known ones, from which the file was renamed, by one of the commits or since the last.
func (r repository) olderNames(ctx context.Context, commits []commit, known []string, content string) (older []string, _ error) {
	if len(commits) == 0 || blobsOf(commits, known)[0] == "" {
		deleted, err := r.deleted(ctx)
		if err == nil {
			older, err = r.mostSimilar(ctx, deleted, known, content)
		}
		if err != nil || len(older) > 0 {
			return older, err
		}
	}
	var creators []string
	for _, c := range commits {
		if len(c.created) > 0 {
			creators = append(creators, c.id+"\n")
		}
	}
	if len(creators) == 0 {
		return nil, nil
	}
	var out strings.Builder
	err := r.Run(ctx, strings.NewReader(strings.Join(creators, "")), &out,
		"diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
	for fields := git.Fields(out.String()); len(fields) >= 3; fields = fields[3:] {
		if from, to := fields[1], fields[2]; slices.Contains(known, to) && !slices.Contains(known, from) && !slices.Contains(older, from) {
			older = append(older, from)
		}
	}
	return older, err
}

// A candidate is a file that is gone from the checkout, and may have been renamed.
type candidate struct{ name, blob string }

// deleted lists the files that git knows, and that were deleted since the last commit.
func (r repository) deleted(ctx context.Context) (found []candidate, _ error) {
	unstaged, err := r.List(ctx, "ls-files", "-z", "--deleted")
	if err != nil {
		return nil, err
	}
	for _, name := range unstaged {
		if !strings.Contains(name, "\n") {
			found = append(found, candidate{name, ":0:" + name})
		}
	}
	staged, _ := r.List(ctx, "diff-index", "--cached", "-z", "--no-renames", "--diff-filter=D", "HEAD", "--") // it fails before the first commit
	for i := range staged {
		if change, ok := parseRaw(staged, i); ok && change.oldBlob != "" {
			found = append(found, candidate{change.name, change.oldBlob})
		}
	}
	return found, nil
}

// addedByAgents lists the files that the latest of Turnlog's branches had added when the file was first committed,
// and that are gone. A file that was renamed before its first commit has its first name nowhere else.
func (r repository) addedByAgents(ctx context.Context, commits []commit) (found []candidate, _ error) {
	args := slices.Concat(logOptions, []string{"-z", "--raw", "--no-abbrev", "--format=", "--max-count=20", "--no-walk", "--branches=turnlog/*"})
	if len(commits) > 0 {
		args = append(args, fmt.Sprint("--min-age=", commits[len(commits)-1].committed.Unix()))
	}
	fields, err := r.List(ctx, append(args, "--")...)
	for i := range fields {
		if c, ok := parseRaw(fields, i); ok && c.status == "A" && c.blob != "" && !paths.Exists(filepath.Join(r.top, c.name)) {
			found = append(found, candidate{c.name, c.blob})
		}
	}
	return found, err
}

// mostSimilar returns the name of the candidate that has most of the content's lines, if one has half of them, as git would.
func (r repository) mostSimilar(ctx context.Context, candidates []candidate, except []string, content string) (name []string, _ error) {
	const maxCandidates, maxCandidateBytes = 1000, 64 << 20
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return slices.Contains(except, c.name) })
	var ids []string
	for _, c := range candidates[:min(len(candidates), maxCandidates)] {
		ids = append(ids, c.blob)
	}
	var best float64
	err := r.readBlobs(ctx, ids, maxCandidateBytes, func(i int, other []byte) {
		if similarity := blame.Similarity(string(other), content); similarity >= 0.5 && similarity > best {
			best, name = similarity, []string{candidates[i].name}
		}
	})
	return name, err
}
