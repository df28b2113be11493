package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/turnlog/turnlog/http/api"
)

// A color is an ANSI graphics parameter.
type color string

const (
	plain  color = ""
	bold   color = "1"
	faint  color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
)

// A screen prints lines, and in a terminal keeps a few status lines below them.
type screen struct {
	out   io.Writer
	live  bool
	shown int // status lines on the screen
	frame int
}

func newScreen(out io.Writer) *screen { return &screen{out: out, live: isTerminal(out)} }

func (s *screen) paint(c color, text string) string {
	if !s.live || c == plain || noColor() {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (s *screen) line(text string) {
	s.status()
	fmt.Fprintln(s.out, text)
}

// status replaces the status lines. The terminal clips them, so they never wrap.
func (s *screen) status(lines ...string) {
	if !s.live || s.shown+len(lines) == 0 {
		return
	}
	const up, eraseDown, clip, wrap = "\x1b[A", "\r\x1b[J", "\x1b[?7l", "\x1b[?7h"
	text := strings.Repeat(up, s.shown) + eraseDown
	for _, line := range lines {
		text += clip + line + wrap + "\n"
	}
	s.shown = len(lines)
	fmt.Fprint(s.out, text)
}

func (s *screen) progress(v api.Execution) {
	if v.Over() {
		s.status()
		return
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	s.frame++
	head := fmt.Sprintf("%c step %s · turn %s · cost %s · %s", spinner[s.frame%len(spinner)],
		stepOf(v), turnsOf(v, " of "), cost(v.Usage), elapsed(time.Since(v.UpdatedAt).Truncate(time.Second)))
	s.status(s.paint(bold, head), "  "+s.paint(faint, oneLine(v.Doing(), 300)))
}

// turnsOf leaves out the budget of an attached execution, which Turnlog does not know.
func turnsOf(v api.Execution, of string) string {
	if v.Attached {
		return fmt.Sprint(v.TurnsStarted)
	}
	return fmt.Sprintf("%d%s%d", v.TurnsStarted, of, v.Budget.Turns)
}

func stepOf(v api.Execution) string {
	if v.Steps > 1 {
		return fmt.Sprintf("%s (%d/%d)", v.Step, v.StepNumber, v.Steps)
	}
	return v.Step
}

// next returns the command that a person would type now, and warns if waiting would be in vain.
func next(v api.Execution, served bool) string {
	command := v.Next()
	if !served && strings.HasPrefix(command, "turnlog follow ") {
		command += "   # no service is running, so nothing goes on until then"
	}
	return command
}

// outcome ends a command that followed an execution.
func (s *screen) outcome(v api.Execution, served bool) {
	c := yellow
	if v.Verified {
		c = green
	} else if v.Error != nil {
		c = red
	}
	s.line("")
	s.line(s.paint(c, v.ID+": "+oneLine(v.Doing(), 600)))
	s.line("  turns:     " + turnsOf(v, " of "))
	s.line("  cost:      " + cost(v.Usage))
	if v.Workspace != "" {
		s.line("  workspace: " + oneLine(v.Workspace, 600))
	}
	s.line("Next: " + s.paint(bold, next(v, served)))
}
