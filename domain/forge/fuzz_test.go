package forge_test

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/forge"
)

func FuzzAMarkIsReadBackUnlessItIsQuoted(f *testing.F) {
	f.Add("Done.\n", "fix/12")
	f.Add("<!-- turnlog:other -->", "a b\n -->%")
	f.Fuzz(func(t *testing.T, text, key string) {
		marked := forge.Mark(text, key)
		if got := forge.MarkOf(strings.ReplaceAll(marked, "\n", "\r\n") + "\r\n"); got != key {
			t.Errorf("%q has the mark %q", marked, got)
		}
		for _, reply := range []string{"> " + strings.ReplaceAll(marked, "\n", "\n> "), marked + "\nNo, do it again."} {
			if got := forge.MarkOf(reply); got != "" {
				t.Errorf("the reply %q has the mark %q", reply, got)
			}
		}
	})
}
