package commands

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// maxOverwrites is the most files whose content one approval records.
const maxOverwrites = 10

// recordOverwrites reads and redacts the files that a call would replace, for the person who is asked about it.
func (s *Service) recordOverwrites(ctx context.Context, state *execution.State, r work.CallRequest, files []policy.Overwrite) ([]execution.OverwrittenFile, error) {
	secrets := s.secretsIn(state, r)
	var recorded []execution.OverwrittenFile
	for _, file := range files[:min(len(files), maxOverwrites)] {
		f := execution.OverwrittenFile{Path: texts.Cut(secrets.Text(file.Path), 1000)}
		if content, err := s.readOverwritten(state, r, file); err != nil {
			f.NotShown = err.Error()
		} else if f.Content, err = s.storeText(ctx, secrets.Text(content)); err != nil {
			return nil, err
		}
		recorded = append(recorded, f)
	}
	return recorded, nil
}

func (s *Service) readOverwritten(state *execution.State, r work.CallRequest, file policy.Overwrite) (string, error) {
	own := s.ownRunner.Load()
	switch {
	case file.Restricted:
		return "", errors.New("the policy keeps the agent from reading it")
	case own == nil || r.WorkerView != nil || !state.AgentRunsOnRunner():
		return "", errors.New("the agent does not run inside the service")
	}
	return (*own).ReadOverwritten(state.Spec().ID, file)
}
