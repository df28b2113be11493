package snapshot

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// A Folder takes snapshots of one folder. It caches each file's stamp and id, so a snapshot reads only the files that have
// changed. It is not safe for concurrent use.
type Folder struct {
	Root  string
	Rules *Rules

	store  Store
	filter *filter
	top    node
	// saved is the id of the snapshot that the cache on disk describes.
	saved string
}

// OpenFolder returns the Folder for root. It loads the cache that Save wrote, if there is one.
func (s Store) OpenFolder(root string, rules *Rules) *Folder {
	f := &Folder{Root: root, Rules: rules, store: s, filter: newFilter(rules)}
	if found, err := ReadNote(f.cachePath(), &f.top); !found || err != nil {
		f.top = node{} // without the cache, the next snapshot reads every file
	}
	f.saved = f.top.ID
	return f
}

// Learn takes the first snapshot of root. On the way it collects git's current ignore rules into the Folder's Rules.
func (s Store) Learn(ctx context.Context, root string, rules Rules) (*Folder, error) {
	f := s.newLearningFolder(root, rules)
	_, err := f.take(ctx, scanOptions{learning: true})
	return f, err
}

// Survey is like Learn, but only lists the files and takes no snapshot. The store need not exist.
func (s Store) Survey(ctx context.Context, root string, rules Rules) (*Folder, error) {
	f := s.newLearningFolder(root, rules)
	return f, f.newScan(ctx, nil, scanOptions{learning: true}).run()
}

// List is like Survey, but uses rules that were collected earlier.
func (s Store) List(ctx context.Context, root string, rules *Rules) (*Folder, error) {
	f := &Folder{Root: root, Rules: rules, store: s, filter: newFilter(rules)}
	return f, f.newScan(ctx, nil, scanOptions{}).run()
}

// AddFiles stores these files of root, whether or not they are ignored, and returns their entries.
func (s Store) AddFiles(ctx context.Context, root string, files []string) (map[string]git.Entry, error) {
	f := s.newLearningFolder(root, Rules{Only: append([]string{}, files...)})
	_, err := f.Take(ctx)
	return maps.Collect(f.Files()), err
}

func (s Store) newLearningFolder(root string, rules Rules) *Folder {
	rules.Repositories = map[string]string{}
	rules.IgnoreFiles = map[string]string{}
	rules.IgnoresCase = map[string]bool{}
	rules.Tracked = map[string]bool{}
	return &Folder{Root: root, Rules: &rules, store: s, filter: newFilter(&rules)}
}

// Take takes a snapshot of the folder, and returns its id. The snapshot is synced to disk before Take returns.
func (f *Folder) Take(ctx context.Context) (string, error) { return f.take(ctx, scanOptions{}) }

func (f *Folder) take(ctx context.Context, how scanOptions) (string, error) {
	p := newPack(f.store)
	defer p.close()
	s := f.newScan(ctx, p, how)
	s.versions = newPack(f.store)
	s.versions.prefix = versionsPrefix
	defer s.versions.close()
	err := s.run()
	if err == nil {
		err = s.versions.finish() // first, so that no stored tree lacks a file
	}
	if err == nil {
		err = errors.Join(p.finish(), s.permissions.appendTo(f.store))
	}
	if err != nil {
		f.top = node{} // the cache refers to objects that were not stored
		return "", fmt.Errorf("cannot take a snapshot of %s: %w", f.Root, err)
	}
	if len(s.versions.entries) > 0 {
		_ = f.store.mergeVersions(ctx) // it only saves space
	}
	return f.top.ID, nil
}

// Last returns the id of the last snapshot.
func (f *Folder) Last() string { return f.top.ID }

func (f *Folder) cachePath() string {
	return f.store.notePath(fmt.Sprintf("seen-%.8x", sha256.Sum256([]byte(f.Root))))
}

// Save writes the cache to disk for the next OpenFolder. The cache is only an optimization, so errors are ignored. For the
// same reason Save does not use renameio, which would add an fsync to every turn.
func (f *Folder) Save() {
	if f.top.ID == "" || f.top.ID == f.saved {
		return
	}
	draft, err := f.store.newDraft()
	if err != nil {
		return
	}
	defer draft.Remove()
	file, err := os.CreateTemp(draft.Path, "cache")
	if err != nil {
		return
	}
	out := bufio.NewWriter(file)
	if errors.Join(gob.NewEncoder(out).Encode(&f.top), out.Flush(), file.Close()) == nil && os.Rename(file.Name(), f.cachePath()) == nil {
		f.saved = f.top.ID
	}
}

// Files yields the files and symlinks of the last snapshot.
func (f *Folder) Files() iter.Seq2[string, git.Entry] {
	return func(yield func(string, git.Entry) bool) {
		f.top.walk("", func(rel string, n *node) bool {
			return n.ID == "" || n.Stamp.is(syscall.S_IFDIR) || yield(rel, n.entry())
		})
	}
}

// Links lists the symlinks of the last snapshot.
func (f *Folder) Links() (found []string) {
	var search func(folder string, n *node)
	search = func(folder string, n *node) {
		for i := range n.Children {
			if child := &n.Children[i]; child.Stamp.is(syscall.S_IFLNK) {
				found = append(found, folder+child.Name)
			} else if len(child.Children) > 0 {
				search(folder+child.Name+"/", child)
			}
		}
	}
	search("", &f.top)
	return found
}

// Ignored lists the files and folders that the last scan found ignored. It does not list the contents of an ignored folder.
func (f *Folder) Ignored() (found []string) {
	f.top.walk("", func(rel string, n *node) bool {
		for _, name := range n.Ignored {
			found = append(found, path.Join(rel, name))
		}
		return true
	})
	return found
}

// EmptyFolders lists the folders that were empty at the last scan. Snapshots do not contain empty folders.
func (f *Folder) EmptyFolders() (found []string) {
	f.top.walk("", func(rel string, n *node) bool {
		if n.Stamp.is(syscall.S_IFDIR) && len(n.Children)+len(n.Ignored) == 0 {
			found = append(found, rel)
		}
		return true
	})
	return found
}

// Outputs lists the files and folders that match Rules.Outputs. It does not list the contents of a matching folder.
func (f *Folder) Outputs() (found []string) {
	f.top.walk("", func(rel string, _ *node) bool {
		if rel != "" && f.filter.isOutput(rel) && !f.filter.isOutput(path.Dir(rel)) {
			found = append(found, rel)
		}
		return len(f.Rules.Outputs) > 0
	})
	return found
}

// find returns the node at a path, or nil if the last snapshot does not have the path.
func (f *Folder) find(rel string) *node {
	n := &f.top
	for name := range strings.SplitSeq(rel, "/") {
		n = n.child(name)
		if n == nil || n.ID == "" {
			return nil
		}
	}
	return n
}

// Has reports whether the last snapshot has a file at a path, or below it.
func (f *Folder) Has(rel string) bool { return f.find(rel) != nil }

// File returns the entry and stamp of a file or symlink in the last snapshot. For any other path it returns zero values.
func (f *Folder) File(rel string) (git.Entry, Stamp) {
	n := f.find(rel)
	if n == nil || n.Stamp.is(syscall.S_IFDIR) {
		return git.Entry{}, Stamp{}
	}
	return n.entry(), n.Stamp
}

// Ignores reports whether the rules keep a path out of snapshots.
func (f *Folder) Ignores(rel string, isFolder bool) bool {
	in := scope{limited: f.Rules.Only != nil}
	folder := ""
	for name := range strings.SplitSeq(rel, "/") {
		in = f.filter.enter(in, folder)
		folder = path.Join(folder, name)
		if f.filter.classify(in, folder, isFolder || folder != rel) != included {
			return true
		}
	}
	return false
}
