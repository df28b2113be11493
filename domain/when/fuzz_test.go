package when

import (
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/fault"
)

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2h", "1w2d3.5h ago", "today", "2026-03-29", "2026-10-25 02:30", "2026-12-01T14:00:05", "2026-12-01T14:00:00+01:00", "1/2", "5M"} {
		f.Add(seed, int8(1))
	}
	f.Fuzz(func(t *testing.T, text string, hours int8) {
		now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.FixedZone("", int(hours)%15*3600))
		since, err := Parse(text, now, false)
		until, untilErr := Parse(text, now, true)
		switch {
		case err != nil && fault.CodeOf(err) != fault.Invalid, (err == nil) != (untilErr == nil):
			t.Fatalf("as a start: %v; as an end: %v", err, untilErr)
		case err == nil && (until.Before(since) || until.Sub(since) >= 24*time.Hour):
			t.Errorf("it lasts from %s to %s", since, until)
		}
		if want, libErr := time.Parse(time.RFC3339, text); libErr == nil && !since.Equal(want) {
			t.Errorf("got %s, want %s", since, want)
		}
		if past, ok := ago(text, now); ok && past.After(now) {
			t.Errorf("%s is not ago", past)
		}
	})
}

func FuzzAge(f *testing.F) {
	for _, seed := range []string{"90d", "2 Weeks", "1d12h", "1h30m", "45s", "5m", "0d", "-1h", "1y", "9999999999w", "0d0h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		age, err := ParseAge(text)
		if err != nil {
			if fault.CodeOf(err) != fault.Invalid {
				t.Error(err)
			}
			return
		}
		if again, err := ParseAge(age.String()); err != nil || again != age || age <= 0 || time.Duration(age) > maxAge {
			t.Errorf("it is %s, which is read as %s, %v", age, again, err)
		}
		if want, libErr := time.ParseDuration(text); libErr == nil && want != time.Duration(age) {
			t.Errorf("got %s, want %s", age, want)
		}
	})
}
