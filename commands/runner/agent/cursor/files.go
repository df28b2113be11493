package cursor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const draftSuffix = ".turnlog-draft"

// readPlainFile refuses a link: Cursor ignores a symbolic one, and replaceFile would split a hard one.
func readPlainFile(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !info.Mode().IsRegular() || ok && stat.Nlink > 1 {
		return nil, fmt.Errorf("%s is a link or no plain file, so the gate cannot be relied on; put a copy in its place", path)
	}
	return os.ReadFile(path)
}

// replaceFile writes a file durably and in one step. One that exists keeps its mode and, if it may, its owner.
func replaceFile(path string, text []byte) error {
	draft := path + draftSuffix
	_ = os.Remove(draft) // only a crash leaves one
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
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
