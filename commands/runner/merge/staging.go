package merge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
)

// A staging converts a snapshot into a git tree. A snapshot has files exactly as they are on disk, while the tree has them
// as the user's clean filters convert them.
type staging struct {
	*workspace.Tree
	// withUnignored also stages files that were ignored at the start, and so are in no snapshot, if git has since come to
	// track them or stopped ignoring them. It is for commits that are themselves shown and checked, in place of the
	// snapshot.
	withUnignored bool

	objection string
	index     git.Repo
	// had has the entries of the starting tree. wanted has the entries of the snapshot, without the files inside submodules.
	had, wanted map[string]git.Entry
	// gone has the paths to remove, onDisk the paths to stage from disk, and entries the lines for `git update-index
	// --index-info`.
	gone, onDisk, entries []string
}

// write applies the files of a snapshot to the tree `from`, and returns the resulting tree.
func (s *staging) write(ctx context.Context, from, snapshot string) (tree string, err error) {
	indexFile := gitFolder(s.Tree) + "/turnlog-index"
	s.index = s.Git().With("GIT_INDEX_FILE=" + indexFile)
	s.index.Policy = s.index.Policy.WithGitConfig("core.sparseCheckout", "false").WithGitConfig("index.sparse", "false").WithGitConfig("core.ignoreCase", "false")
	_, _ = os.Remove(indexFile), os.Remove(indexFile+".lock") // only a crash leaves them
	defer os.Remove(indexFile)
	var reading errgroup.Group
	reading.Go(func() (err error) {
		s.wanted, err = s.Store.Entries(ctx, snapshot)
		return err
	})
	reading.Go(func() (err error) {
		s.had, err = s.index.Entries(ctx, from)
		return err
	})
	if err := errors.Join(s.index.Do(ctx, "read-tree", cmp.Or(from, "--empty")), reading.Wait()); err != nil {
		return "", err
	}
	for _, step := range []func(context.Context) error{s.findSubmodules, s.findUnignored, s.findDeletions, s.findFiles, s.updateIndex} {
		if err := step(ctx); err != nil {
			return "", err
		}
	}
	return s.index.Text(ctx, "write-tree")
}

func (s *staging) updateIndex(ctx context.Context) error {
	_, err := s.index.Feed(ctx, s.gone, "update-index", "--force-remove", "-z", "--stdin")
	if err == nil {
		_, err = s.index.Feed(ctx, s.onDisk, "update-index", "--add", "--replace", "-z", "--stdin")
	}
	if err == nil {
		_, err = s.index.Feed(ctx, s.entries, "update-index", "--add", "--replace", "-z", "--index-info")
	}
	return err
}

// wasIgnoredAtStart reports whether a file was ignored when the work began, and so is in no snapshot.
func (s *staging) wasIgnoredAtStart(rel string) bool { return s.Files.Ignores(rel, false) }

// canRead reports whether an ignored file may be staged from disk. A folder that is shared with the checkout is an overlay,
// so the disk does not show the agent's version of its files.
func (s *staging) canRead(rel string) bool {
	return s.withUnignored && !slices.ContainsFunc(s.Origin.Shared, func(folder string) bool { return paths.Within(folder, rel) })
}

// isOnDisk reports whether rel is a file or symlink, and none of its parent folders is a symlink.
func (s *staging) isOnDisk(rel string) bool {
	path := filepath.Join(s.Root, rel)
	return paths.Exists(path) && !paths.IsFolder(path) && paths.Real(filepath.Dir(path)) == filepath.Dir(path)
}

func (s *staging) findUnignored(ctx context.Context) error {
	if !s.withUnignored {
		return nil
	}
	listed, err := s.Git().List(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for _, rel := range listed {
		if !s.wanted[rel].Exists() && s.wasIgnoredAtStart(rel) && s.canRead(rel) && s.isOnDisk(rel) {
			s.onDisk = append(s.onDisk, rel)
		}
	}
	return err
}

func (s *staging) findDeletions(ctx context.Context) error {
	for rel, entry := range s.had {
		switch {
		case s.wanted[rel].Exists():
		case entry.Mode == git.ModeSubmodule:
			if !paths.IsFolder(filepath.Join(s.Root, rel)) {
				s.gone = append(s.gone, rel)
			}
		case !s.wasIgnoredAtStart(rel) || s.canRead(rel) && !s.isOnDisk(rel):
			s.gone = append(s.gone, rel)
		}
	}
	if len(s.gone) == 0 {
		return nil
	}
	leftOut, err := outsideSparseCheckout(ctx, s.Git())
	s.gone = slices.DeleteFunc(s.gone, func(rel string) bool {
		_, isLeftOut := slices.BinarySearch(leftOut, rel)
		return isLeftOut
	})
	return err
}

// outsideSparseCheckout returns the sorted paths that a sparse checkout leaves out.
func outsideSparseCheckout(ctx context.Context, repo git.Repo) (rels []string, _ error) {
	if isSparse, _ := repo.Text(ctx, "config", "--type=bool", "core.sparseCheckout"); isSparse != "true" {
		return nil, nil
	}
	entries, err := repo.List(ctx, "ls-files", "-z", "-t")
	for _, entry := range entries {
		if rel, found := strings.CutPrefix(entry, "S "); found {
			rels = append(rels, rel)
		}
	}
	slices.Sort(rels)
	return rels, err
}

func (s *staging) findFiles(ctx context.Context) error {
	var changed, added []string
	for rel, entry := range s.wanted {
		if !s.had[rel].Exists() {
			added = append(added, "./"+rel)
		} else if s.had[rel] != entry {
			changed = append(changed, rel)
		}
	}
	ignored, err := s.Git().Feed(ctx, added, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !git.ExitedWith1(err) {
		return err
	}
	slices.Sort(ignored)
	for _, name := range added {
		if _, isIgnored := slices.BinarySearch(ignored, name); !isIgnored {
			changed = append(changed, strings.TrimPrefix(name, "./"))
		}
	}
	for _, rel := range changed {
		if now, _ := s.Files.File(rel); now == s.wanted[rel] {
			s.onDisk = append(s.onDisk, rel)
		} else if err := s.copyFromStore(ctx, rel); err != nil {
			return err
		}
	}
	return nil
}

// copyFromStore stages the snapshot's version of a file that has changed on disk since the snapshot.
func (s *staging) copyFromStore(ctx context.Context, rel string) error {
	entry := s.wanted[rel]
	filters := "--path=" + rel
	if !entry.IsFile() {
		filters = "--no-filters"
	}
	return s.Store.Read(ctx, []string{entry.ID}, func(_ int, content io.Reader) error {
		var id strings.Builder
		err := s.index.Run(ctx, content, &id, "hash-object", "-w", "--stdin", filters)
		s.entries = append(s.entries, entry.Mode+" "+strings.TrimSpace(id.String())+"\t"+rel)
		return err
	})
}
