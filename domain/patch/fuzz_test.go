package patch

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The lines that the reader finds in git's own diff have to turn the old file into the new one.
func FuzzADiffFromGitIsReadBack(f *testing.F) {
	f.Add("a b", "x\n-- a\n", "x\n++ b")
	f.Add("n\té\"w\n", "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "diff --git a/x b/x\n1\n2\n3\n4\n5\n6\n7\n8\n@@ -1 +1 @@\r\n")
	f.Add("a b/c ", "", "\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		if before == after || strings.Contains(before+after, "\x00") || !filepath.IsLocal(name) || filepath.Clean(name) != name {
			t.Skip("git shows no lines for that")
		}
		diff := gitDiff(t, name, before, after)
		var r Reader
		var rebuilt []string
		old, copied := slices.Collect(strings.Lines(before)), 0
		var previous Kind
		for text := range strings.Lines(diff) {
			line := r.Read(strings.TrimSuffix(text, "\n"))
			switch line.Kind {
			case HunkStart:
				rebuilt, copied = append(rebuilt, old[copied:line.Old-1]...), line.Old-1
			case Context, Added:
				rebuilt = append(rebuilt, text[1:])
				if line.New != len(rebuilt) {
					t.Fatalf("line %d has the number %d:\n%s", len(rebuilt), line.New, diff)
				}
			case NoNewline:
				if previous != Removed {
					rebuilt[len(rebuilt)-1] = strings.TrimSuffix(rebuilt[len(rebuilt)-1], "\n")
				}
			case Note:
				t.Fatalf("%q is not taken for git's:\n%s", text, diff)
			}
			if line.Kind == Context || line.Kind == Removed {
				copied = line.Old
			}
			previous = line.Kind
		}
		r.End()
		if got := strings.Join(append(rebuilt, old[copied:]...), ""); got != after || r.File.Name() != name || r.File.Short {
			t.Errorf("got %q and %+v from:\n%s", got, r.File, diff)
		}
	})
}

func gitDiff(t *testing.T, name, before, after string) string {
	dir := t.TempDir()
	for side, content := range map[string]string{"a": before, "b": after} {
		path := filepath.Join(dir, side, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Skip("no file can have that name")
		}
	}
	cmd := exec.Command("git", "diff", "--no-index", "--no-prefix", "--text", "a/"+name, "b/"+name)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	diff, err := cmd.Output()
	if !bytes.HasPrefix(diff, []byte("diff --git ")) {
		t.Fatalf("git diff: %v\n%s", err, diff)
	}
	return string(diff)
}
