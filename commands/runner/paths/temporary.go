package paths

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A TempFolder is a temporary folder that is locked while it is in use. So RemoveAbandoned can tell it from one that a
// crash has left, whichever process has made it.
type TempFolder struct {
	Path string
	lock *os.File
}

// NewTempFolder makes a folder in parent, whose name begins with prefix.
func NewTempFolder(parent, prefix string) (*TempFolder, error) {
	// This lock keeps RemoveAbandoned away until the new folder has its own. Where the file system has no locks,
	// RemoveAbandoned removes nothing.
	if making, err := lockFolder(parent, syscall.LOCK_SH); err == nil {
		defer making.Close()
	}
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	lock, _ := lockFolder(path, syscall.LOCK_SH)
	return &TempFolder{Path: path, lock: lock}, nil
}

// Remove deletes the folder with all that is in it. If that fails, the folder counts as abandoned.
func (f *TempFolder) Remove() {
	_ = RemoveAll(f.Path)
	_ = f.lock.Close()
}

// RemoveAbandoned calls remove with each TempFolder in parent that has this prefix, and that no process uses any more.
func RemoveAbandoned(parent, prefix string, remove func(path string) error) (err error) {
	entries, _ := os.ReadDir(parent) // it may not exist yet
	for _, entry := range entries {
		if path := filepath.Join(parent, entry.Name()); strings.HasPrefix(entry.Name(), prefix) && isAbandoned(path) {
			err = errors.Join(err, remove(path))
		}
	}
	return err
}

func isAbandoned(path string) bool {
	parent, err := lockFolder(filepath.Dir(path), syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return false
	}
	defer parent.Close()
	own, err := lockFolder(path, syscall.LOCK_EX|syscall.LOCK_NB)
	return err == nil && own.Close() == nil
}

func lockFolder(path string, how int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), how); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}
