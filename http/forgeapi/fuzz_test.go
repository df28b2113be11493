package forgeapi

import (
	"net/http"
	"testing"
	"time"
)

func FuzzNoHeaderStopsRequestsForLong(f *testing.F) {
	f.Add("0", "9223372036854775807", "4294967295", "")
	f.Add("-1", "-9223372036854775808", "Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, remaining, reset, retryAfter, date string) {
		h := http.Header{}
		for name, value := range map[string]string{"X-RateLimit-Remaining": remaining, "RateLimit-Reset": reset, "Retry-After": retryAfter, "Date": date} {
			h.Set(name, value)
		}
		var l limits
		l.observe(now, rest, h)
		if l.pauseFor(now, rest, &refusal{status: http.StatusTooManyRequests}, h) == nil {
			t.Error("a refusal with the status 429 is not taken for a rate limit")
		}
		if _, err := l.admit(now.Add(longestPause), rest, true); err != nil {
			t.Errorf("after the longest pause: %v", err)
		}
	})
}
