package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

// Folders are a repository's git folders. Their paths have symlinks resolved.
type Folders struct {
	// Own is the git folder of this work tree. Common is the git folder that all work trees of the repository share.
	Own, Common string
	// Format is the hash function of the object ids: sha1 or sha256.
	Format string
}

// Folders returns the repository's git folders. It fails if there is no repository.
func (r Repo) Folders(ctx context.Context) (Folders, error) {
	if o, ok := r.ordinary(); ok {
		return Folders{Own: o.folder(), Common: o.folder(), Format: "sha1"}, nil
	}
	text, err := r.Text(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-dir", "--git-common-dir")
	format, text, _ := strings.Cut(text, "\n")
	own, common, _ := strings.Cut(text, "\n")
	return Folders{Own: paths.Real(own), Common: paths.Real(common), Format: format}, err
}

// ShareObjects adds all objects of the object folder `from`, and of its alternates, to the object folder `to`. It calls
// share, such as os.Link, for each file, so the objects survive a `git gc` in the original. Files that exist in `to` are
// kept.
func ShareObjects(from, to string, share func(from, to string) error) error {
	const maxDepth = 6 // as in git
	for sources, depth := []string{from}, 0; len(sources) > 0 && depth < maxDepth; depth++ {
		var next []string
		for _, source := range sources {
			if err := shareOwnObjects(source, to, share); err != nil {
				return err
			}
			listed, _ := os.ReadFile(source + "/info/alternates") // most have none
			for line := range strings.Lines(string(listed)) {
				line = strings.TrimSpace(line)
				if line != "" && line[0] != '#' {
					next = append(next, paths.From(source, line))
				}
			}
		}
		sources = next
	}
	return nil
}

// shareOwnObjects shares the objects of one folder, without its alternates. It shares the packs last, so that a concurrent
// `git gc` cannot make it miss an object: gc deletes a loose object only after a new pack has it.
func shareOwnObjects(from, to string, share func(from, to string) error) error {
	folders, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	var loose errgroup.Group
	loose.SetLimit(4)
	for _, folder := range folders {
		if len(folder.Name()) == 2 && folder.IsDir() {
			loose.Go(func() error {
				_, err := shareFolder(from+"/"+folder.Name(), to+"/"+folder.Name(), share)
				return err
			})
		}
	}
	err = loose.Wait()
	for whole := false; err == nil && !whole; {
		whole, err = shareFolder(from+"/pack", to+"/pack", share)
	}
	return err
}

// shareFolder shares the files of one folder. It returns false if a file disappeared between listing and sharing.
func shareFolder(from, to string, share func(from, to string) error) (whole bool, _ error) {
	files, _ := os.ReadDir(from) // git removes a folder that is empty
	if err := os.MkdirAll(to, 0o700); err != nil {
		return false, err
	}
	whole = true
	for _, file := range files {
		name := file.Name()
		unfinished := strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp")
		if !file.Type().IsRegular() || unfinished || strings.HasPrefix(name, "multi-pack-index") || strings.HasSuffix(name, ".bitmap") {
			continue
		}
		switch err := share(from+"/"+name, to+"/"+name); {
		case errors.Is(err, fs.ErrNotExist) && !paths.Exists(from+"/"+name):
			whole = false
		case err != nil && !errors.Is(err, fs.ErrExist):
			return false, err
		}
	}
	return whole, nil
}

// LinkOrCopy makes a hard link, and falls back to a copy if that fails, as it does across file systems.
func LinkOrCopy(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	return CopyAtomically(from, to)
}

// CopyAtomically copies a file under a temporary name and then renames it, so that a killed process leaves no partial
// object. If `to` exists, it is kept.
//
// It does not use renameio, which would sync each of thousands of objects, and could not share blocks as paths.Copy does.
// Also, the temporary name has to start with tmp_, so that git and shareFolder know it as unfinished.
func CopyAtomically(from, to string) error {
	if paths.Exists(to) {
		return nil
	}
	draft := filepath.Join(filepath.Dir(to), "tmp_"+filepath.Base(to))
	_ = os.Remove(draft)
	if err := paths.Copy(from, draft); err != nil {
		return err
	}
	return os.Rename(draft, to)
}

// Send copies a commit, and all objects that it needs, to another repository. It skips the objects of those known commits
// that both repositories have. The receiver hashes each object itself, so it need not trust the sender. No ref moves.
func (r Repo) Send(ctx context.Context, to Repo, commit string, known ...string) error {
	present := to.commitsAmong(ctx, append(slices.Clone(known), commit))
	known = slices.DeleteFunc(slices.Clone(known), func(id string) bool { return !slices.Contains(present, id) })
	if slices.Contains(present, commit) && to.Offline().expectObjects(ctx, commit, known) == nil {
		return nil
	}
	// The sender nearly always has the known commits too, so it is asked about them only after a failure.
	err := r.sendPack(ctx, to, commit, known)
	if err != nil {
		if shared := r.commitsAmong(ctx, known); len(shared) < len(known) {
			err = r.sendPack(ctx, to, commit, shared)
		}
	}
	if err != nil {
		return err
	}
	if err := to.expectObjects(ctx, commit, known); err != nil {
		return fmt.Errorf("objects of the commit %.12s are missing after it was copied: %w", commit, err)
	}
	return nil
}

func (r Repo) sendPack(ctx context.Context, to Repo, commit string, known []string) error {
	pack, packer := io.Pipe()
	go func() {
		packer.CloseWithError(r.Run(ctx, revisions(commit, known), packer, "pack-objects", "--quiet", "--revs", "--stdout"))
	}()
	defer pack.Close()
	to.Policy = to.Policy.WithGitConfig("core.fsync", "objects").WithGitConfig("core.fsyncMethod", "batch")
	return to.Run(ctx, pack, nil, "unpack-objects", "-q")
}

// expectObjects fails if the repository lacks an object that a commit adds to the known commits.
func (r Repo) expectObjects(ctx context.Context, commit string, known []string) error {
	return r.Run(ctx, revisions(commit, known), nil, "rev-list", "--quiet", "--objects", "--stdin")
}

// revisions returns git's input for "this commit, without the known commits and their ancestors".
func revisions(commit string, known []string) io.Reader {
	return strings.NewReader(strings.Join(append([]string{commit}, known...), "\n^") + "\n")
}
