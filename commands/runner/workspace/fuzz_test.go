package workspace

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// The agent can make the reflog any file, and its ids become input for git.
func FuzzOnlyCommitIDsAreTakenFromAReflog(f *testing.F) {
	from, to := strings.Repeat("a", 40), strings.Repeat("b", 40)
	entry := from + " " + to + " p <p@example.com> 1 +0000\tcommit (amend): "
	f.Add(entry+"a\n--output=x "+to+" \n", "subject")
	f.Add("\xff", "\r"+entry)
	f.Fuzz(func(t *testing.T, earlier, subject string) {
		if len(earlier)+len(subject) > maxReflogBytes/2 {
			t.Skip("only the end of a long reflog is read")
		}
		tree := &Tree{top: t.TempDir()}
		reflog := earlier + "\n" + entry + strings.ReplaceAll(subject, "\n", " ") + "\n"
		if err := errors.Join(os.MkdirAll(tree.top+"/.git/logs", 0o700), os.WriteFile(tree.top+"/.git/logs/HEAD", []byte(reflog), 0o600)); err != nil {
			t.Fatal(err)
		}
		moves := tree.movesSince("")
		if len(moves) == 0 || moves[len(moves)-1] != (headMove{from, to, "commit (amend)"}) {
			t.Errorf("the last entry is not the last of %q", moves)
		}
		for _, move := range moves {
			if strings.Trim(move.from+move.to, "0123456789abcdef") != "" {
				t.Errorf("%q does not have two ids", move)
			}
		}
	})
}
