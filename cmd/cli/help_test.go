package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func helpOf(t *testing.T, path string) string {
	t.Helper()
	var out strings.Builder
	if code := Run(append(strings.Fields(path)[1:], "--help"), &out, &out); code != 0 {
		t.Fatalf("%s --help exits with %d: %s", path, code, out.String())
	}
	return out.String()
}

func TestEachHelpHasItsCommandsAndFlagsAndFitsTheWidth(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		help := helpOf(t, cmd.CommandPath())
		var wanted []string
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(f *pflag.Flag) {
				if !f.Hidden {
					wanted = append(wanted, "--"+f.Name)
				}
			})
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				wanted = append(wanted, "\n  "+sub.Name()+" ")
				check(sub)
			}
		}
		for _, want := range wanted {
			if !strings.Contains(help, want) {
				t.Errorf("the help of %s lacks %q", cmd.CommandPath(), want)
			}
		}
		for line := range strings.SplitSeq(help, "\n") {
			// The default of --data is a path, which may have any length.
			if utf8.RuneCountInString(line) > helpWidth && !strings.Contains(line, "/turnlog\"") {
				t.Errorf("the help of %s has a long line:\n%s", cmd.CommandPath(), line)
			}
		}
	}
	check((&app{}).root())
}

func TestTheHelpOfRunBeginsWithWhatAUserNeedsAndOnlyNamesTheServicesFlags(t *testing.T) {
	help, last := helpOf(t, "turnlog run"), 0
	for _, flag := range []string{"--agent name", "--check command", "--cost dollars", "--detach ", "--review name", "--sandbox mode", "--listen,", "--data,"} {
		at := strings.Index(help, "  "+flag)
		if at < last {
			t.Errorf("%q is missing or comes too early in:\n%s", flag, help)
		}
		last = at
	}
	const explanation = "($TURNLOG_LISTEN)"
	if strings.Contains(help, explanation) || !strings.Contains(helpOf(t, "turnlog serve"), explanation) {
		t.Error("only the help of serve should explain --listen")
	}
}

func TestAWrongNumberOfArgumentsIsExplained(t *testing.T) {
	for line, want := range map[string]string{
		"run --agent claude --check true Fix the cart": `too many arguments, from "the" on; put text that has spaces in quotes`,
		"tell job": "an argument is missing\nUsage: turnlog tell ID TEXT",
	} {
		var out strings.Builder
		if code := Run(strings.Fields(line), &out, &out); code != exitRefused || !strings.Contains(out.String(), want) {
			t.Errorf("%s exits with %d: %s", line, code, out.String())
		}
	}
}
