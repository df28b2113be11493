package cli

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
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
	s.status(s.paint(bold, head), "  "+s.paint(faint, oneLine(doing(v), 300)))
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

// doing says what an execution is at, or what became of it.
func doing(v api.Execution) string {
	with := func(what, detail string) string { return strings.TrimSuffix(what+": "+detail, ": ") }
	switch {
	case v.Status == execution.StatusDone && v.Verified:
		return "done and verified"
	case v.Status == execution.StatusDone:
		return "done, but not verified"
	case v.Error != nil:
		return fmt.Sprintf("%s (%s): %s", v.Status, v.Error.Code, v.Error.Message)
	case v.Phase == execution.PhaseStopping:
		return "stopping its processes"
	case v.Over() || v.Status == execution.StatusPaused:
		return with(strings.ReplaceAll(string(v.Status), "_", " "), v.Reason)
	case len(v.Approvals) > 0:
		return "waiting for approval " + strings.Join(v.Approvals, ", ")
	case v.Barrier != nil:
		return "waiting for " + v.Barrier.String()
	case v.Attached:
		return string(v.Status) + ", as " + v.Source + " reports"
	case v.Phase == execution.PhaseTurn:
		return with("the agent is working", v.Activity)
	case v.Phase == execution.PhaseGate:
		return with("the check is running", v.Activity)
	}
	return "queued"
}

// next returns the command that a person would type now.
func next(v api.Execution, served bool) string {
	switch {
	case v.Attached && len(v.Approvals) == 0:
		return "turnlog logs " + v.ID
	case v.Status == execution.StatusBudgetExhausted && v.Budget.CostUSD > 0 && v.Usage.CostUSD != nil && *v.Usage.CostUSD >= float64(v.Budget.CostUSD):
		more := fmt.Sprintf("turnlog extend %s --cost %g", v.ID, max(float64(v.Budget.CostUSD), math.Ceil(*v.Usage.CostUSD)))
		if v.TurnsStarted >= int(v.Budget.Turns) {
			more += " --turns 5"
		}
		return more
	case v.Status == execution.StatusBudgetExhausted:
		return "turnlog extend " + v.ID + " --turns 5"
	case v.Status == execution.StatusFailed && v.Error.Code == execution.CodeAgentChanged:
		return "turnlog recover " + v.ID + " --rebind"
	case v.Status == execution.StatusFailed:
		return "turnlog recover " + v.ID
	case v.Over() || v.Status == execution.StatusCanceled:
		return "turnlog logs " + v.ID
	case v.Status == execution.StatusPaused:
		return "turnlog resume " + v.ID
	case len(v.Approvals) > 0:
		return "turnlog approvals " + v.Approvals[0]
	case v.Barrier != nil && v.Barrier.Kind == execution.BarrierSignal:
		return "turnlog signal " + v.ID + " " + v.Barrier.Name
	case served:
		return "turnlog follow " + v.ID
	}
	return "turnlog follow " + v.ID + "   # no service is running, so nothing goes on until then"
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
	s.line(s.paint(c, v.ID+": "+oneLine(doing(v), 600)))
	s.line("  turns:     " + turnsOf(v, " of "))
	s.line("  cost:      " + cost(v.Usage))
	if v.Workspace != "" {
		s.line("  workspace: " + oneLine(v.Workspace, 600))
	}
	s.line("Next: " + s.paint(bold, next(v, served)))
}
