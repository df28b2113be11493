package commands

import (
	"time"

	"github.com/turnlog/turnlog/domain/execution"
)

const (
	// maxActivities is needed since a task may end with a report to another node, or with none.
	maxActivities = 1 << 15
	// freshActivity is ample time for a runner to begin its Renew.
	freshActivity = time.Second
)

// An activity is what the task with this serial last said it was doing.
type activity struct {
	serial int64
	text   string
	at     time.Time
}

// Progress says what an execution's agent or check is doing. It is no fact: it
// is kept in memory, redacted and cut to a line.
func (s *Service) Progress(id string, serial int64, text string) {
	if last, _ := s.activities.Peek(id); serial >= last.serial {
		s.activities.Add(id, activity{serial, execution.Cut(s.Secrets.Text(text), 200), s.Now()})
	}
}

// Activity returns the last Progress, while it is fresh or a runner renews its task here. It reads only memory.
func (s *Service) Activity(id string) string {
	if last, ok := s.activities.Peek(id); ok && (s.watchers.renews(id, last.serial) || s.Now().Sub(last.at) < freshActivity) {
		return last.text
	}
	return ""
}

func (s *Service) forgetActivity(id string, serial int64) {
	if last, ok := s.activities.Peek(id); ok && last.serial == serial {
		s.activities.Remove(id)
	}
}
