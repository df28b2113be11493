package notify

import (
	"net/http"
	"time"
)

const (
	firstDelay        = 250 * time.Millisecond
	longestDelay      = time.Minute
	longestRetryAfter = 10 * time.Minute

	refusalAttempts = 3
	// A failure that may pass is retried until the event has this age. One that is
	// old when a service first sees it still gets leastAttempts.
	patience      = 24 * time.Hour
	leastAttempts = 8
)

// A failure is one attempt that did not deliver.
type failure struct {
	reason     string // fit for the log: it has no part of the URL or of the answer's body
	status     int
	retryAfter time.Duration
	unreached  bool // the receiver never saw the request
}

// final reports whether to give up after this many attempts at an event of this age.
func (f *failure) final(attempts int, age time.Duration) bool {
	switch f.status {
	case http.StatusBadRequest, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return attempts >= refusalAttempts
	}
	// If the receiver was not reached, the next notification would fare no better.
	return !f.unreached && attempts >= leastAttempts && age >= patience
}

// delay is how long to wait after this many attempts.
func (f *failure) delay(attempts int) time.Duration {
	return max(min(firstDelay<<min(attempts-1, 16), longestDelay), min(f.retryAfter, longestRetryAfter))
}
