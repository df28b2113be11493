package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/execution"
)

// maxActivities bounds those of tasks that have ended on another node.
const maxActivities = 1 << 15

// An activity is what the task with this serial last said it was doing.
type activity struct {
	serial int64
	text   string
}

// Progress says what an execution's agent or check is doing. It is no fact: it
// is kept in memory, redacted and cut to a line.
func (s *Service) Progress(id string, serial int64, text string) {
	if last, _ := s.activities.Peek(id); serial >= last.serial {
		s.activities.Add(id, activity{serial, execution.Cut(s.Secrets.Text(text), 200)})
	}
}

// Activity returns the last Progress, for as long as its task runs.
func (s *Service) Activity(id string) string {
	last, ok := s.activities.Peek(id)
	if !ok {
		return ""
	}
	if state, _ := s.executions.peek(context.Background(), execution.Stream(id)); !state.AtWork(last.serial) {
		s.forgetActivity(id, last.serial)
		return ""
	}
	return last.text
}

func (s *Service) forgetActivity(id string, serial int64) {
	if last, ok := s.activities.Peek(id); ok && last.serial == serial {
		s.activities.Remove(id)
	}
}
