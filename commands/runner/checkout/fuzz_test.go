package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/snapshot"
)

// The journal lies in the user's folder, where an agent that works in place can write one.
func FuzzARecoveryStaysInsideTheCheckout(f *testing.F) {
	for _, name := range []string{"file", "../outside/file", "link/file", "link/empty/new", "a/../../outside/empty", "/file", ""} {
		f.Add(name, false)
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, committed bool) {
		if strings.Count(name, "..") > 2 {
			t.Skip("a fault could then reach beyond the test's own folder")
		}
		dir, err := filepath.EvalSymlinks(t.TempDir())
		c, outside := &Checkout{Root: dir + "/user/checkout"}, dir+"/user/outside"
		written := step{File: File{Path: name, New: git.Entry{Mode: git.ModeFile, ID: "1"}}}
		err = errors.Join(err, os.MkdirAll(c.staged(""), 0o700), os.MkdirAll(outside+"/empty", 0o700), os.Symlink(outside, c.path("link")),
			os.WriteFile(outside+"/file", []byte("mine"), 0o600), os.WriteFile(c.oldFile(0), []byte("planted"), 0o600))
		written.Written = snapshot.StampAt(outside + "/file")
		note := journalFile
		if committed {
			note = finishedFile
		}
		forged := journal{Steps: []step{written, {File: File{Path: name}}}, NewFolders: []string{name}}
		if err := errors.Join(err, snapshot.WriteNote(c.staged(note), forged)); err != nil {
			t.Fatal(err)
		}
		_, _ = c.finishOrRollBack(t.Context()) // it may refuse the journal
		var left []string
		for _, pattern := range []string{"/*", "/user/*", "/user/outside/*", "/user/outside/*/*"} {
			found, _ := filepath.Glob(dir + pattern)
			left = append(left, found...)
		}
		const want = "/user /user/checkout /user/outside /user/outside/empty /user/outside/file"
		if content, _ := os.ReadFile(outside + "/file"); string(content) != "mine" || strings.ReplaceAll(strings.Join(left, " "), dir, "") != want {
			t.Errorf("the file outside has %q, and these are left: %q", content, left)
		}
	})
}
