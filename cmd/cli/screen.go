package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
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
	cyan   color = "36"
)

var toneColors = map[narrate.Tone]color{narrate.Strong: bold, narrate.Quiet: faint, narrate.Good: green, narrate.Notable: yellow, narrate.Bad: red}

// A screen prints lines of output. In a terminal it also keeps a few status lines below them, which it
// redraws in place.
type screen struct {
	out   io.Writer
	live  bool // out is a terminal
	shown int  // the number of status lines on the screen
	frame int  // of the spinner
	// buffer, if set, holds lines until flush. quoted is the reader of quote, whose buffer is large.
	buffer *bufio.Writer
	quoted *bufio.Reader
}

func newScreen(out io.Writer) *screen { return &screen{out: out, live: isTerminal(out)} }

// withBufferedScreen calls show with a screen for much output. It writes when its buffer is full, at flush, and at the
// end.
func withBufferedScreen(out io.Writer, show func(*screen) error) error {
	s := newScreen(out)
	s.buffer = bufio.NewWriterSize(out, 32<<10)
	return cmp.Or(show(s), s.flush())
}

func (s *screen) writer() io.Writer {
	if s.buffer != nil {
		return s.buffer
	}
	return s.out
}

func (s *screen) flush() error {
	if s.buffer == nil {
		return nil
	}
	return s.buffer.Flush()
}

func (s *screen) paint(c color, text string) string {
	if !s.live || c == plain || text == "" || noColor() {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// line erases the status lines, and prints a permanent line.
func (s *screen) line(text string) {
	s.status()
	fmt.Fprintln(s.writer(), text)
}

// status replaces the status lines, or erases them if there are no arguments. It turns wrapping off
// for them, so that each takes exactly one row.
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
	fmt.Fprint(s.writer(), text)
}

// spin returns the next frame of the spinner.
func (s *screen) spin() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	s.frame++
	return string(frames[s.frame%len(frames)])
}

// size returns the terminal's current size. Other output counts as wide, and as unlimited in height.
func (s *screen) size() (width, height int) {
	file, ok := s.out.(*os.File)
	if !ok || !s.live {
		return 600, math.MaxInt
	}
	if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
		return width, height
	}
	return 80, 24
}

// executionProgress shows an execution's step, cost and activity in the status lines.
func (s *screen) executionProgress(v readmodel.Execution) {
	if v.Over() {
		s.status()
		return
	}
	head := fmt.Sprintf("%s step %s · turn %s · cost %s · %s", s.spin(),
		narrate.Step(v), narrate.Turns(v, " of "), narrate.Cost(v.Usage), narrate.Elapsed(time.Since(v.UpdatedAt).Truncate(time.Second)))
	lines := []string{s.paint(bold, head), "  " + s.paint(faint, oneLine(v.Doing(), 300))}
	if v.CIProgress != "" {
		lines = append(lines, "  "+s.paint(faint, oneLine(v.CIProgress, 300)))
	}
	s.status(lines...)
}

func outcomeColor(verified, failed, over bool) color {
	switch {
	case verified:
		return green
	case failed:
		return red
	case over:
		return yellow
	}
	return bold
}

// quoteLine prints a line of untrusted text behind a bar, so that it cannot be mistaken for Turnlog's
// own output.
func (s *screen) quoteLine(c color, line string) {
	s.line(s.paint(faint, "    │ ") + s.paint(c, texts.Printable(strings.TrimSuffix(line, "\n"))))
}

// quote prints a program's output behind a bar, so that it cannot be mistaken for Turnlog's own. Lines
// of an agent's JSON stream are turned into readable text.
func (s *screen) quote(output io.Reader) error {
	const longestLine = 1 << 20
	if s.quoted == nil {
		s.quoted = bufio.NewReaderSize(nil, longestLine)
	}
	s.quoted.Reset(output)
	for {
		line, _, err := s.quoted.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text, isStream := runner.Readable(line)
		if !isStream {
			text = string(line) + "\n"
		}
		for part := range strings.Lines(text) {
			s.line(s.paint(faint, "    │ ") + texts.Printable(strings.TrimRight(part, "\r\n")))
		}
	}
}
