package blamer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/domain/blame"
)

// The limits of a file's history. Lines from before them are credited to nobody.
const (
	maxVersions     = 5000
	maxHistoryBytes = 256 << 20
	maxNames        = 20
)

// A history is a blame.History, with the file's names from the top of the repository, the present one first.
type history struct {
	blame.History
	names []string
	notes []string
}

func (h *history) oldestCommit() string { return h.Versions[0].Commit }

// A commit is one that changes a file with one of the names.
type commit struct {
	id, message string
	committed   time.Time
	// parents are the nearest such commits among its ancestors.
	parents []string
	// changes has the new blob of each name that it changes, or "" if it deletes that. created lists the names that it adds.
	changes map[string]string
	created []string
	// isShallow is true if the clone lacks its parents.
	isShallow bool
}

// history reads the versions of the file that now has this name and content.
func (r repository) history(ctx context.Context, name, content string) (h history, err error) {
	if r.top == "" {
		h.Versions = []blame.Version{{Blob: blobID(content, ""), Content: h.Parse([]byte(content))}}
		return h, nil
	}
	h.names = []string{name}
	for {
		commits, err := r.log(ctx, h.names)
		if err != nil {
			return h, err
		}
		older, err := r.olderNames(ctx, commits, h.names, content)
		if err != nil {
			return h, err
		} else if len(older) == 0 || len(h.names)+len(older) > maxNames {
			return h, r.complete(ctx, &h, commits, content)
		}
		h.names = append(h.names, older...)
	}
}

// complete reads the contents of the commits, what other branches have, and the name under which an agent may have created the file.
func (r repository) complete(ctx context.Context, h *history, commits []commit, content string) error {
	var added []candidate
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.readVersions(groupCtx, h, commits, content) })
	group.Go(func() (err error) {
		if h.Elsewhere, err = r.elsewhere(groupCtx, h.names); err == nil {
			added, err = r.addedByAgents(groupCtx, commits)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	first, err := r.mostSimilar(ctx, added, h.names, h.Text(h.Versions[0].Content))
	h.names = append(h.names, first...)
	return err
}

// logOptions keep the repository's config from changing what `git log` prints, or from starting a program.
var logOptions = strings.Fields("log --ignore-missing --no-follow --no-renames --no-color --no-ext-diff --no-textconv --no-show-signature --no-notes --root --encoding=UTF-8")

// log lists the commits of HEAD that change a file with one of the names, children before their parents.
func (r repository) log(ctx context.Context, names []string) (commits []commit, _ error) {
	fields, err := r.List(ctx, slices.Concat(logOptions, []string{
		"-z", "--raw", "--no-abbrev", "--topo-order", "--parents", "--diff-merges=first-parent", "--decorate-refs=refs/none",
		"--max-count=" + strconv.Itoa(maxVersions), "--format=%H %ct %P%n%D%n%B", "HEAD", "--"}, names)...)
	for i := 0; i < len(fields); i++ {
		if change, isChange := parseRaw(fields, i); isChange && len(commits) > 0 {
			i++
			last := &commits[len(commits)-1]
			if slices.Contains(names, change.name) { // a name may once have been a folder's
				last.changes[change.name] = change.blob
				if change.status == "A" {
					last.created = append(last.created, change.name)
				}
			}
			continue
		}
		header, rest, _ := strings.Cut(fields[i], "\n")
		decorations, message, _ := strings.Cut(rest, "\n")
		if words := strings.Fields(header); len(words) >= 2 {
			commits = append(commits, commit{
				id: words[0], committed: parseTime(words[1]), parents: words[2:], message: message,
				changes: map[string]string{}, isShallow: strings.Contains(decorations, "grafted"),
			})
		}
	}
	return commits, err
}

func parseTime(seconds string) time.Time {
	n, _ := strconv.ParseInt(seconds, 10, 64) // git prints nothing for a broken date, which then counts as very old
	return time.Unix(n, 0)
}

// A rawChange is one entry of git's raw diff format. The blobs are "" where there is no regular file.
type rawChange struct{ oldBlob, blob, status, name string }

// parseRaw reads the entry that takes fields i and i+1, if there is one.
func parseRaw(fields []string, i int) (c rawChange, ok bool) {
	text, ok := strings.CutPrefix(strings.TrimPrefix(fields[i], "\n"), ":")
	words := strings.Fields(text)
	if !ok || len(words) != 5 || i+1 == len(fields) {
		return c, false
	}
	c.status, c.name = words[4], fields[i+1]
	if (git.Entry{Mode: words[0]}).IsFile() {
		c.oldBlob = words[2]
	}
	if (git.Entry{Mode: words[1]}).IsFile() {
		c.blob = words[3]
	}
	return c, true
}

// blobsOf returns the file's blob in each commit, or "". If a commit has several of the names, the latest name counts.
func blobsOf(commits []commit, names []string) []string {
	blobs := make([]string, len(commits))
	trees := map[string]map[string]string{}
	for i, c := range slices.Backward(commits) {
		tree := map[string]string{}
		if len(c.parents) > 0 {
			maps.Copy(tree, trees[c.parents[0]])
		}
		maps.Copy(tree, c.changes)
		trees[c.id] = tree
		if n := slices.IndexFunc(names, func(name string) bool { return tree[name] != "" }); n >= 0 {
			blobs[i] = tree[names[n]]
		}
	}
	return blobs
}

// readVersions sets the history's versions. If it cannot have all, it keeps the latest.
func (r repository) readVersions(ctx context.Context, h *history, commits []commit, content string) error {
	blobs := blobsOf(commits, h.names)
	wanted := slices.DeleteFunc(slices.Clone(blobs), func(id string) bool { return id == "" })
	// Each version is parsed while git unpacks the next.
	contentOf := map[string]blame.Content{"": {}}
	if err := r.readBlobs(ctx, wanted, maxHistoryBytes, func(i int, text []byte) { contentOf[wanted[i]] = h.Parse(text) }); err != nil {
		return err
	}
	indexOf := map[string]int{}
	now := blame.Version{Blob: blobID(content, ""), Content: h.Parse([]byte(content))}
	for i, c := range slices.Backward(commits) {
		content, isRead := contentOf[blobs[i]]
		v := blame.Version{Commit: c.id, Message: c.message, Committed: c.committed, Blob: blobs[i], Content: content, IsCut: c.isShallow || !isRead}
		for _, parent := range c.parents {
			if index, ok := indexOf[parent]; ok {
				v.Parents = append(v.Parents, index)
			} else {
				v.IsCut = true
			}
		}
		if isRead {
			indexOf[c.id] = len(h.Versions)
			h.Versions = append(h.Versions, v)
		}
		if v.IsCut && len(h.notes) == 0 {
			h.notes = append(h.notes, fmt.Sprintf("The file's oldest versions were not read, so their lines are credited to nobody. The clone is shallow or partial, or there are over %d, or 256 MiB.", maxVersions))
		}
	}
	if len(commits) > 0 {
		now.Blob = blobID(content, commits[0].id)
		head, ok := indexOf[commits[0].id]
		now.IsCut = !ok
		if ok {
			now.Parents = []int{head}
		}
	}
	h.Versions = append(h.Versions, now)
	return nil
}

// elsewhere returns what the commits of other branches have added to the file. Turnlog's own branches are left out.
func (r repository) elsewhere(ctx context.Context, names []string) (additions []blame.Addition, _ error) {
	const maxCommits = 500
	text, err := r.Text(ctx, slices.Concat(logOptions, []string{
		"--patch", "--unified=0", "--no-merges", "--full-history", "--max-count=" + strconv.Itoa(maxCommits), "--format=%x00%ct%x00%B%x00",
		"--exclude=turnlog/*", "--branches", "--exclude=*/turnlog/*", "--remotes", "^HEAD", "--"}, names)...)
	for fields := strings.Split(text, "\x00")[1:]; len(fields) >= 3; fields = fields[3:] {
		for _, diff := range blame.FileDiffs(fields[2]) {
			additions = append(additions, blame.Addition{Committed: parseTime(fields[0]), Message: fields[1], Hunks: diff.Hunks})
		}
	}
	return additions, err
}
