package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// A fileID tells a file from another that has taken its path.
type fileID struct{ device, inode uint64 }

func stat(path string) (_ fileID, size int64, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileID{}, 0, err
	}
	s := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(s.Dev), s.Ino}, info.Size(), nil //nolint:unconvert // it has another type on macOS
}

// Intact looks whether the files are still the ones that were opened, since SQLite
// goes on committing to deleted ones. Once they are not, the store fails for good.
func (s *Store) Intact() error {
	before := s.size.Load()
	file, size, err := stat(s.path)
	wal, walErr := identify(s.path + "-wal")
	switch {
	case errors.Is(errors.Join(err, walErr), fs.ErrNotExist):
		s.lost.Store(true)
	case err != nil || walErr != nil:
	// An older copy that was written over the log is shorter.
	case file != s.file || wal != s.wal || size < before:
		s.lost.Store(true)
	default:
		s.size.CompareAndSwap(before, size)
	}
	return s.lostError()
}

// lostError fails reads too, or a repeated request would find its lost events and succeed.
func (s *Store) lostError() error {
	if !s.lost.Load() {
		return nil
	}
	return fmt.Errorf("%s was deleted or replaced under the running service", s.path)
}
