package strict

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

var cases = []struct {
	text   string
	code   int
	output string
}{
	{"false\necho ok", 1, "line 1 ended with exit code 1"},
	{"true; (exit 3); echo ok", 3, ""},
	{"false && true\necho ok", 1, ""},
	{"! true\necho ok", 1, ""},
	{"! false\necho ok", 0, "ok"},
	{"true\n\nno-such-program\necho ok", 127, "line 3"},
	{"false || true\necho ok", 0, "ok"},
	{"if false; then exit 9; fi\necho ok", 0, "ok"},
	{"false\nrc=$?\necho got $rc", 0, "got 1"},
	{"(exit 4)\nif [ $? = 4 ]; then echo four; fi", 0, "four"},
	{"(exit 4)\ncase $? in 4) echo four;; esac", 0, "four"},
	{"(exit 4)\necho got $? | cat", 0, "got 4"},
	{"false\ntrue || echo $?", 1, ""},
	{"false; echo \"ended with $?\"", 1, ""},
	{"(cd .; false; echo done)", 1, ""},
	{"cd . && { false; echo x; }", 1, ""},
	{"(false; true) || exit 7", 0, ""},
	{"{ false; (exit 4); }; [ $? = 4 ]", 0, ""},
	{"false\nf() { echo $?; }", 1, ""},
	{"mkdir d # a comment\ncd d\nx=1\n# another\necho $x ${PWD##*/} # the end", 0, "1 d"},
	{"true\r\necho ok | cat\r\n", 0, "ok\n"},
	{"false\r\necho ok\r\n", 1, ""},
	{"cat <<EOF\nfalse | true\nEOF\necho ok", 0, "false | true\nok"},
	{"cat <<'EOF' | tr a b | cat >f; cat f\na $x\nEOF\necho ok", 0, "b $x\nok"},
	{"true | cat <<EOF\nbody\nEOF\nfalse", 1, "body"},
	{"trap 'echo cleaned' EXIT\nfalse | cat\necho ok", 1, "cleaned"},
	{"true &\nwait\necho ok", 0, "ok"},
	{"echo 'open", 2, ""},

	{"for code in 3 0; do (exit $code); done", 3, ""},
	{"for code in 3 0; do (exit $code) done", 3, ""},
	{"for code in 3 0; do (exit $code) \\\ndone", 3, ""},
	{"for code in 3 0\ndo\n  cd . && (exit $code) # a comment\ndone", 3, "line 3"},
	{"for code in 3 0; do (exit $code); echo ok; done", 3, ""},
	{"printf '3\\n0\\n' | while read code; do (exit $code); done", 3, ""},
	{"for i in a b; do cat <<EOF\n$i\nEOF\ndone", 0, "a\nb"},
	{"for i in a b; do true & done; wait", 0, ""},
	{"for code in 1 1 0; do (exit $code) && break; echo again; done", 0, "again\nagain"},
	{"for code in 1 0; do (exit $code) && { echo up; break; }; done", 0, "up"},
	{"for code in 1 2; do (exit $code) && break; done", 2, ""},
	{"for code in 1 0; do (exit $code) && exit 0; echo again; done; exit 3", 0, "again"},
	{"for code in 1 1; do (exit $code) && exit 0; echo again; done; exit 3", 3, ""},
	{"for word in a b; do [ $word = bad ] && { echo found; exit 3; }; echo $word; done", 0, "a\nb"},
	{"(exit 3) && exit 0; echo ok", 3, ""},
	{"for i in a b; do [ $i = a ] && continue; echo $i; done", 0, "b"},
	{"for code in 3 0; do (exit $code) || failed=yes; done; echo $failed", 0, "yes"},
	{"i=0; until [ $i = 2 ]; do i=$((i + 1)); done; echo $i", 0, "2"},
	{"if true; then (exit 3); echo ok; fi", 3, ""},
	{"if false; then :; elif false; then :; else (exit 3); echo ok; fi", 3, ""},
	{"if false; true; then echo ok; fi", 0, "ok"},
	{"case a in a) (exit 3); echo ok;; esac", 3, ""},
	{"( (exit 3); echo done) | cat", 3, ""},

	{"false | tail", 1, "stage 1 of the pipe in line 1"},
	{"false | true", 1, ""},
	{"false | head -n 1", 1, ""},
	{"true | (exit 5) | cat", 5, ""},
	{"no-such-program | grep x", 127, ""},
	{"echo x | no-such-program", 127, ""},
	{"(echo ok; exit 3) | grep -q ok", 3, ""},
	{"(exit 141) | cat", 141, ""},
	{"echo a | grep -q b", 1, ""},
	{"false | cat || echo excused", 0, "excused"},
	{"false | cat && echo ok", 1, ""},
	{"x=$(false | cat)\necho ok", 1, ""},
	{"x=$(echo a|cat)\necho $x `echo b | cat`", 0, "a b"},
	{"f() { false | cat; }\nf", 1, ""},
	{"for i in 1; do false | cat; done", 1, ""},
	{"{ false | cat; } | cat", 1, ""},
	{"(false|cat)", 1, ""},
	{"if ! false | cat; then exit 7; fi", 7, ""},
	{"echo a |\n  # a comment\n  cat |\n  cat", 0, "a"},
	{"echo a >f; <f cat | cat 2>&1", 0, "a"},
	{"set -eu\n{ false; echo on; } | cat", 1, ""},
	{"set -eu\nIFS=:\nyes | head -n 1", 0, "y"},
	{"exec 9>f 8>g\necho a | cat >&9\ncat f", 0, "a"},
	{"set -- a b\necho $2 | cat", 0, "b"},
	{"PATH=\nexit 3 | :", 3, ""},

	{"yes | head -n 1", 0, "y"},
	{"yes | cat | grep -q y", 0, ""},
	{"cat /dev/zero | head -c 1 | wc -c", 0, "1"},
	{"(trap '' PIPE; while echo y; do :; done 2>/dev/null; exit 1) | head -n 1", 0, "y"},
	{"mkfifo f; { cat f & echo ready; } | grep -q ready; : >f", 0, ""},
	{"! (echo warning; false) | grep warning", 1, ""},
	{"! echo fine | grep warning", 0, ""},
	{"if (echo FAIL; false) | grep -q FAIL; then exit 7; fi", 7, ""},
	{"(echo FAIL; false) | grep -q FAIL && exit 7 || true", 7, ""},
}

func run(t *testing.T, shell []string, text string) (code int, output string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), shell[0], append(shell[1:len(shell):len(shell)], "-c", Rewrite(text))...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func TestTextFailsIfAStatementOrAStageFails(t *testing.T) {
	for _, shell := range [][]string{{"dash"}, {"bash", "--posix"}, {"busybox", "sh"}} {
		t.Run(shell[0], func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell[0]); err != nil {
				t.Skip(err)
			}
			for _, c := range cases {
				if code, output := run(t, shell, c.text); code != c.code || !strings.Contains(output, c.output) {
					t.Errorf("%q: exit code %d and %q, want %d and %q", c.text, code, output, c.code, c.output)
				}
			}
		})
	}
}

func TestAWriterThatMeetsAClosedPipeIsExcusedInAnyLanguage(t *testing.T) {
	for program, writer := range map[string]string{
		"/usr/bin/python3": `/usr/bin/python3 -c 'while True: print("y")'`,
		"node":             `node -e 'for (;;) try { fs.writeSync(1, "y\n") } catch (e) { if (e.code != "EAGAIN") throw e }'`,
	} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			if code, output := run(t, []string{"/bin/sh"}, writer+" | grep -q y"); code != 0 {
				t.Errorf("exit code %d: %s", code, output)
			}
		})
	}
}

func TestOneCommandIsLeftAsItIs(t *testing.T) {
	const text = "go vet ./... && go test ./..."
	if got := Rewrite(text); got != text {
		t.Errorf("got %q", got)
	}
}

func FuzzRewriteKeepsTheLinesAndTheSyntax(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rewritten := Rewrite(text)
		if strings.Count(rewritten, "\n") != strings.Count(text, "\n") {
			t.Errorf("the lines have moved: %q", rewritten)
		}
		// The parser and the shells disagree about control characters, and about a backslash at the very end.
		if _, err := parse(text); err != nil || strings.ContainsAny(text, "\x00\r") || strings.HasSuffix(text, `\`) {
			return
		}
		if _, err := parse(rewritten); err != nil {
			t.Errorf("%v in %q", err, rewritten)
		}
	})
}
