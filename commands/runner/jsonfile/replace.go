package jsonfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// DraftSuffix ends the name of a file while it is being written.
const DraftSuffix = ".turnlog-draft"

// Replace writes a file durably and in one step. One that exists keeps its mode and, if it may, its owner.
func Replace(path string, text []byte, mode fs.FileMode) error {
	draft := path + DraftSuffix
	_ = os.Remove(draft) // only a crash leaves one
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	if old, statErr := os.Lstat(path); statErr == nil {
		if stat, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(stat.Uid), int(stat.Gid))
		}
		err = file.Chmod(old.Mode())
	}
	_, writeErr := file.Write(text)
	if err := errors.Join(err, writeErr, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
