package ci

import (
	"strings"
	"testing"
)

// A required check must not be met by another job whose name only begins like it.
func FuzzACheckCoversOnlyItsOwnLegs(f *testing.F) {
	f.Add("test", "-slow")
	f.Add("test", " (linux, 3.12)")
	f.Add("test", ": [linux]")
	f.Add("test 1", "/3")
	f.Fuzz(func(t *testing.T, check, rest string) {
		for family, separators := range map[Family][]string{GitHubJob: {" (", " / "}, GitLabJob: {": [", " "}, GitHubStatus: nil} {
			mayBeLeg := rest == ""
			for _, separator := range separators {
				mayBeLeg = mayBeLeg || strings.HasPrefix(rest, separator)
			}
			if r := (Result{Family: family, Name: check + rest}); r.Covers(check) && !mayBeLeg || r.legCount() < 0 {
				t.Errorf("%q of the family %s counts as %q", r.Name, family, check)
			}
		}
		if leg := (Result{Family: GitHubJob, Name: check + " (" + rest}); !leg.Covers(check) {
			t.Errorf("%q does not count as %q", leg.Name, check)
		}
	})
}
