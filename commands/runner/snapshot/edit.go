package snapshot

import (
	"bytes"
	"context"
	"errors"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// Add stores the content of a file, and returns its object id.
func (s Store) Add(content []byte) (string, error) {
	p := newPack(s)
	defer p.close()
	id, err := p.add(blobObject, bytes.NewReader(content), int64(len(content)))
	return id, errors.Join(err, p.finish())
}

// Edit returns the id of a new snapshot, which is the given snapshot with these entries applied. A zero Entry deletes its
// path. Any other entry replaces a file or folder that conflicts with its path.
func (s Store) Edit(ctx context.Context, snapshot string, entries map[string]git.Entry) (string, error) {
	var removals, additions []string
	for rel, entry := range entries {
		if entry.Exists() {
			additions = append(additions, entry.Mode+" "+entry.ID+"\t"+rel)
		} else {
			removals = append(removals, "0 "+snapshot+"\t"+rel) // the mode 0 removes a path, whatever id comes with it
		}
	}
	scratch, err := s.newDraft()
	if err != nil {
		return "", err
	}
	defer scratch.Remove()
	index := s.git().With("GIT_INDEX_FILE=" + scratch.Path + "/index")
	index.Policy = index.Policy.WithGitConfig("core.fsync", "loose-object")
	if err := index.Do(ctx, "read-tree", snapshot); err != nil {
		return "", err
	}
	if _, err := index.Feed(ctx, append(removals, additions...), "update-index", "--add", "--replace", "-z", "--index-info"); err != nil {
		return "", err
	}
	return index.Text(ctx, "write-tree")
}
