package service

import (
	"fmt"
	"os"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/commands/repository"
)

// savedStates returns the saved states that belong to this witness and to this very file of the program. It returns
// nil if either is unknown, and every stream is then replayed from its start.
func (s *Service) savedStates() *repository.SavedStates {
	path, err := os.Executable()
	if err != nil {
		return nil
	}
	// An upgrade may have replaced the file at that path since this process started. Linux still shows the one that runs.
	program, err := os.Stat("/proc/self/exe")
	if err != nil {
		program, err = os.Stat(path)
	}
	if err != nil {
		return nil
	}
	key, err := s.config.Witness.DeriveKey(fmt.Sprintln("saved states of", s.config.Version, path, program.Size(), program.ModTime().UnixNano()))
	if err != nil {
		return nil
	}
	return repository.NewSavedStates(s.folder.Path(datadir.States), key, func(err error) {
		s.config.Log.Warn().Err(err).Msg("a saved state cannot be used, so its execution loads more slowly")
	})
}
