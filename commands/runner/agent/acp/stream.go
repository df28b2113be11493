package acp

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/turnlog/turnlog/commands/runner/agent"
)

// maxWhole is the longest line that is read as it is. A request to edit a file
// holds that file twice.
const maxWhole = 4 << 20

// A stream splits an agent's output into lines, in flat memory.
type stream struct {
	// line is given each line, and must not keep it. One that is not whole has
	// had its strings shortened.
	line       func(text []byte, whole bool)
	transcript io.Writer
	// replaying keeps the lines that begin meanwhile from the transcript.
	replaying atomic.Bool

	held  []byte
	long  *agent.JSONLines // takes over from held
	muted bool
}

func (s *stream) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(s.held) == 0 && s.long == nil {
			s.muted = s.replaying.Load()
		}
		if !s.muted {
			_, _ = s.transcript.Write(part) // it never fails
		}
		s.add(part)
		if part[len(part)-1] == '\n' {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *stream) add(part []byte) {
	if s.long == nil && len(s.held)+len(part) <= maxWhole {
		s.held = append(s.held, part...)
		return
	}
	if s.long == nil {
		s.long = &agent.JSONLines{Line: func(text []byte) { s.line(text, false) }}
		_, _ = s.long.Write(s.held)
	}
	_, _ = s.long.Write(part)
}

// flush ends the current line.
func (s *stream) flush() {
	if s.long != nil {
		s.long.Flush()
	} else if len(s.held) > 0 {
		s.line(s.held, true)
	}
	s.held, s.long = s.held[:0], nil
}
