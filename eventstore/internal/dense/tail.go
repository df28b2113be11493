package dense

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

const maxTailBytes = 4 << 20

// A Tail is the newest entries, so that followers at the head read only memory. It starts with a Reset.
type Tail struct {
	mu      sync.Mutex
	entries []eventstore.Entry
	bytes   int
	count   int64         // entries in the log
	grown   chan struct{} // closed when count or stopped changes
	stopped error
}

// Reset forgets the entries of a log that has count of them.
func (t *Tail) Reset(count int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries, t.bytes, t.count = nil, 0, count
	t.announce()
}

// Add takes the log's next entries.
func (t *Tail) Add(entries []eventstore.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = append(t.entries, entries...)
	t.count += int64(len(entries))
	for _, e := range entries {
		t.bytes += len(e.Record)
	}
	if t.bytes > maxTailBytes {
		// Many go at once, so that the rest are seldom moved.
		old := 0
		for ; t.bytes > maxTailBytes*3/4; old++ {
			t.bytes -= len(t.entries[old].Record)
		}
		t.entries = slices.Delete(t.entries, 0, old)
	}
	t.announce()
}

func (t *Tail) announce() {
	if t.grown != nil {
		close(t.grown)
	}
	t.grown = make(chan struct{})
}

// Stop makes Await fail where it would wait. The first reason stays.
func (t *Tail) Stop(reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = cmp.Or(t.stopped, reason)
	t.announce()
}

// Count returns how many entries the log has.
func (t *Tail) Count() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Await is that of eventstore.Store.
func (t *Tail) Await(ctx context.Context, after eventstore.Position) error {
	for {
		t.mu.Lock()
		count, grown, stopped := t.count, t.grown, t.stopped
		t.mu.Unlock()
		if count > IndexAfter(after) {
			return nil
		} else if stopped != nil {
			return stopped
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Read reports false if the entry at index next has left memory.
func (t *Tail) Read(next int64, limit int) ([]eventstore.Entry, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unread := max(0, t.count-next)
	if unread > int64(len(t.entries)) {
		return nil, false
	}
	entries := t.entries[len(t.entries)-int(unread):]
	return slices.Clone(entries[:min(limit, len(entries))]), true
}
