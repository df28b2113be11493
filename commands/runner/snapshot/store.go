// Package snapshot keeps exact copies of a workspace's files over time, as git trees in a repository that Turnlog owns.
//
// A snapshot has every file and symlink that is not ignored, byte for byte, including those inside nested repositories. This
// package reads the files itself, so nothing that an agent does to its own git repository can hide a change.
package snapshot

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/jsonfile"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A Store holds the snapshots of one execution. It is a bare git repository. It also holds notes: small named values that
// have to survive a restart.
type Store struct {
	Dir string
	// Policy says how git is launched in the workspace and in the user's checkout.
	Policy launch.Policy
}

// git returns the store's repository. Git reads none of the user's settings there, and so runs no other program.
func (s Store) git() git.Repo {
	env := []string{"PATH=" + s.Policy.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1"}
	return git.In(s.Dir, launch.Policy{Env: env}).With("GIT_DIR=" + s.Dir)
}

// Create creates the store, unless it exists. It hard-links the objects of source, which is a repository or another store,
// so a file that is committed there takes no extra space.
func (s Store) Create(source git.Folders) error {
	if paths.Exists(s.Dir + "/config") {
		return nil
	}
	config := "[core]\n\tbare = true\n\tprotectNTFS = false\n\tprotectHFS = false\n"
	if source.Format == sha256Format {
		config += "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	var err error
	for _, folder := range []string{"refs", "info", "objects/pack", "notes"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(s.Dir, folder), 0o700))
	}
	if err == nil && source.Common != "" {
		_ = git.ShareObjects(source.Common+"/objects", s.Dir+"/objects", os.Link) // this fails across file systems, and the store then keeps its own copies
		_ = paths.Copy(source.Common+permissionsFile, s.Dir+permissionsFile)      // only a store has that file
	}
	const unconverted = "* -text -eol -filter -ident -working-tree-encoding\n"
	return errors.Join(err, os.WriteFile(s.Dir+"/HEAD", []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(s.Dir+"/info/attributes", []byte(unconverted), 0o600), jsonfile.Replace(s.Dir+"/config", []byte(config), 0o600))
}

const sha256Format = "sha256"

// Folders returns the store's git folders, for use as the source of another store.
func (s Store) Folders() git.Folders {
	f := git.Folders{Own: s.Dir, Common: s.Dir}
	if config, _ := os.ReadFile(s.Dir + "/config"); bytes.Contains(config, []byte(sha256Format)) {
		f.Format = sha256Format
	}
	return f
}

// Has reports whether the store has all these snapshots.
func (s Store) Has(snapshots ...string) bool {
	known := openObjects(s)
	defer known.close()
	for _, id := range snapshots {
		if !known.has(id) {
			return false
		}
	}
	return true
}

// Changes lists the paths at which two snapshots differ.
func (s Store) Changes(ctx context.Context, from, to string) ([]git.Change, error) {
	return s.git().Changes(ctx, from, to)
}

// Entries returns the files and symlinks of a snapshot.
func (s Store) Entries(ctx context.Context, snapshot string) (map[string]git.Entry, error) {
	return s.git().Entries(ctx, snapshot)
}

// draftPrefix begins the names of temporary folders. No execution id contains a plus sign.
const draftPrefix = "+draft-"

// newDraft returns a temporary folder on the store's disk. It lies beside the store, so that RemoveAbandonedDrafts need not
// look into every store.
func (s Store) newDraft() (*paths.TempFolder, error) {
	return paths.NewTempFolder(filepath.Dir(s.Dir), draftPrefix)
}

// RemoveAbandonedDrafts removes the temporary folders that a crash has left in a folder of stores.
func RemoveAbandonedDrafts(stores string) error {
	return paths.RemoveAbandoned(stores, draftPrefix, paths.RemoveAll)
}
