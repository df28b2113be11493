package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Intact looks whether the files are still the ones that were opened, since SQLite
// goes on committing to deleted ones. Once they are not, the store fails for good.
func (s *Store) Intact() error {
	before := s.size.Load()
	file, err := os.Stat(s.path)
	wal, walErr := os.Stat(s.path + "-wal")
	switch {
	case errors.Is(errors.Join(err, walErr), fs.ErrNotExist):
		s.lost.Store(true)
	case err != nil || walErr != nil:
	// An older copy that was written over the log is shorter.
	case !os.SameFile(s.file, file) || !os.SameFile(s.wal, wal) || file.Size() < before:
		s.lost.Store(true)
	default:
		s.size.CompareAndSwap(before, file.Size())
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
