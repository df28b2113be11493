package sqlite

import (
	"slices"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

const maxTailBytes = 4 << 20

// tail is the newest entries, so that followers at the head read no file.
type tail struct {
	mu      sync.Mutex
	entries []eventstore.Entry
	bytes   int
	count   int64         // entries in the log
	grown   chan struct{} // closed when count changes
}

func (t *tail) reset(count int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries, t.bytes, t.count = nil, 0, count
	t.announce()
}

func (t *tail) add(entries []eventstore.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = append(t.entries, entries...)
	t.count += int64(len(entries))
	for _, e := range entries {
		t.bytes += len(e.Record)
	}
	for t.bytes > maxTailBytes {
		t.bytes -= len(t.entries[0].Record)
		t.entries[0] = eventstore.Entry{}
		t.entries = t.entries[1:]
	}
	t.announce()
}

func (t *tail) announce() {
	if t.grown != nil {
		close(t.grown)
	}
	t.grown = make(chan struct{})
}

func (t *tail) watch() (count int64, grown <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count, t.grown
}

// read reports false if the entry at index next has left memory.
func (t *tail) read(next int64, limit int) ([]eventstore.Entry, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unread := max(0, t.count-next)
	if unread > int64(len(t.entries)) {
		return nil, false
	}
	entries := t.entries[len(t.entries)-int(unread):]
	return slices.Clone(entries[:min(limit, len(entries))]), true
}
