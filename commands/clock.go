package commands

import (
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
)

// A clock tells the time, and notices when the machine has slept: the wall
// clock runs on through a suspend, and the monotonic one does not.
type clock struct {
	mu     sync.Mutex
	last   time.Time
	sleeps []execution.Span
}

const (
	shortestSleep = 5 * time.Second
	maxSleeps     = 1000
)

func newClock() *clock { return &clock{last: time.Now()} }

// now returns the time as it is stored, so that a state is the same before and after replay.
func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	wall := now.UTC().Truncate(time.Microsecond)
	c.note(wall, now.Round(0).Sub(c.last.Round(0))-now.Sub(c.last))
	c.last = now
	return wall
}

// note records that the wall clock has gained on the monotonic one.
func (c *clock) note(now time.Time, gained time.Duration) {
	if gained >= shortestSleep {
		kept := c.sleeps[max(0, len(c.sleeps)-maxSleeps):]
		c.sleeps = append(slices.Clip(kept), execution.Span{From: now.Add(-gained), To: now})
	}
}

func (c *clock) asleep() []execution.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sleeps
}
