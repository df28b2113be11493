package gemini

import (
	"testing"
	"time"
	"unicode/utf8"

	"github.com/turnlog/turnlog/commands/runner/agent/acp"
)

// The model chooses the directory and the description, and must not pass one off as the other.
func FuzzAShellCallIsReadAsItWasMadeOrRefused(f *testing.F) {
	f.Add("sub", "list it", false)
	f.Add("/etc] (a", "b", true)
	f.Add("sub", "x] (y) [background", false)
	f.Fuzz(func(t *testing.T, dir, description string, background bool) {
		about := "[in " + dir + "]"
		if description != "" {
			about += " (" + description + ")"
		}
		if background {
			about += " [background]"
		}
		if args, err := parseShell(shown("run_shell_command", "ls", about)); err == nil && utf8.ValidString(about) && args.Dir != dir {
			t.Errorf("it runs in %q", args.Dir)
		}
	})
}

func FuzzAGlobIsReadAsItWasMadeOrRefused(f *testing.F) {
	f.Add("*.go", "")
	f.Add("a' within b", "/etc")
	f.Fuzz(func(t *testing.T, pattern, dir string) {
		title := "'" + pattern + "'"
		if dir != "" {
			title += " within " + dir
		}
		if args, err := parseGlob(acp.ToolCall{Title: title}); err == nil && (args.Dir != dir || args.Pattern != pattern) {
			t.Errorf("it looks for %q in %q", args.Pattern, args.Dir)
		}
	})
}

func FuzzNoTextShortensARetryDelay(f *testing.F) {
	f.Add("You have exhausted your daily quota. ", uint32(1500))
	f.Add("retry after 1.2.3s, reset after 9999999999h", uint32(90_000_000))
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string, ms uint32) {
		delay := time.Duration(ms)*time.Millisecond + time.Millisecond
		message := text + " Please retry in " + delay.String() + ". " + text
		got := resetIn(message, now)
		if _, err := got.MarshalJSON(); err != nil || got.Before(now.Add(delay)) {
			t.Errorf("%q gives %s, %v", message, got, err)
		}
	})
}
