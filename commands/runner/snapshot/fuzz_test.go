package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The agent chooses the names of files, and a project its ignore rules.
func FuzzASnapshotHasTheFilesThatGitSees(f *testing.F) {
	f.Add("*.o\n!/a/**\n", "b/x.o")
	f.Add("[[:space:]\\]]*\r\n", "a/\t\"é\n")
	f.Fuzz(func(t *testing.T, rules, name string) {
		if !filepath.IsLocal(name) || strings.Contains(strings.ToLower(name), "git") || strings.Contains(name, Staging) || strings.Contains(rules, "\x00") {
			t.Skip("git or Turnlog gives that a meaning of its own")
		}
		b := newBench(t)
		for _, rel := range []string{"x", "a/x.o", "a/b/x"} {
			b.write(rel, "")
		}
		path := filepath.Join(b.root, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Skip("no file can have that name")
		}
		b.write(".gitignore", rules)
		b.shell("git init -q --template=")
		b.expectAsGit()
	})
}
