// Package datadir names the files of a data folder, and has the lock that gives the folder to one
// process at a time.
package datadir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The entries of a data folder.
const (
	Log   = "log.db"
	Views = "views.db"
	Tree  = "tree"
	Blobs = "blobs"
	// Search is the folder of the search index.
	Search = "search"
	// States is the folder of the saved states of long executions.
	States = "states"
	// Manifest exists only in a backup.
	Manifest   = "backup.json"
	Spool      = "spool"
	AdminToken = "admin.token"
	Key        = "log.key"
	// Store has the location of the shared store, if the folder belongs to one of its nodes.
	Store = "store"
	// Restored has the checkpoint of a restored backup. The first successful start removes it.
	Restored   = "restored"
	serverFile = "server.json"
	lockFile   = "lock"
)

// A Folder is the path of a data folder, which need not exist yet.
type Folder string

// Path returns the path of an entry.
func (f Folder) Path(entry string) string { return filepath.Join(string(f), entry) }

// IsBackup reports whether the folder is a backup, which is its own witness.
func (f Folder) IsBackup() bool {
	_, err := os.Lstat(f.Path(Manifest))
	return err == nil
}

// IsEmpty reports whether the folder has nothing but the entries that Lock creates.
func (f Folder) IsEmpty() bool {
	return !slices.ContainsFunc(f.contents(), func(name string) bool { return name != lockFile && name != Spool })
}

// contents lists the folder's entries, except those that the operating system creates by itself.
func (f Folder) contents() (names []string) {
	entries, _ := os.ReadDir(string(f)) // Lock returns an error for a folder that cannot be used
	for _, e := range entries {
		if e.Name() != "lost+found" && e.Name() != ".DS_Store" {
			names = append(names, e.Name())
		}
	}
	return names
}

// Check returns an error if an entry of the folder is a symbolic link. A link could send the log or a
// token to a place that others control.
func (f Folder) Check() error {
	for _, entry := range []string{Log, Log + "-wal", Log + "-shm", Views, Views + "-wal", Views + "-shm",
		Tree, Tree + ".new", Blobs, Search, States, Spool, AdminToken, Key, serverFile, lockFile} {
		if info, err := os.Lstat(f.Path(entry)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fmt.Errorf("%s is a symbolic link; put the real file there, or move the whole folder and pass --data", f.Path(entry))
		}
	}
	return nil
}

// checkIsDataFolder returns an error for a folder of unrelated files, which Turnlog would hide from
// agents and might overwrite.
func (f Folder) checkIsDataFolder() error {
	names := f.contents()
	has := func(name string) bool { return slices.Contains(names, name) }
	if has(Log) || has(Key) || has(Store) || has(lockFile) && has(Spool) {
		return nil
	}
	for _, name := range names {
		if name != lockFile {
			return fmt.Errorf("%s has other files (%q) and is no data folder of Turnlog; pass a new or empty folder as --data", f, name)
		}
	}
	return nil
}

// Read returns a small text file, or "" if it cannot be read.
func (f Folder) Read(entry string) string {
	text, _ := os.ReadFile(f.Path(entry))
	return strings.TrimSpace(string(text))
}
