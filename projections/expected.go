package projections

import (
	"bytes"
	"sync"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/eventstore"
)

// maxExpectedBytes bounds what is kept of appends that failed, or that the views are far behind.
const maxExpectedBytes = 4 << 20

// expected has the records that this process is appending, so that the views need not decode
// what was encoded a moment ago. One counts only if the log turns out to have its very bytes.
type expected struct {
	mu      sync.Mutex
	records map[streamPlace]expectation
	bytes   int
}

type streamPlace struct {
	stream  string
	version int64
}

type expectation struct {
	record *eventstore.Record
	fact   event.Data
}

// Expect takes a linked record that may be about to enter the log, and the fact in it. It is safe for concurrent use.
func (v *Views) Expect(r *eventstore.Record, fact event.Data) {
	x := &v.expected
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.bytes += len(r.Stored()); x.records == nil || x.bytes > maxExpectedBytes {
		x.records, x.bytes = map[streamPlace]expectation{}, len(r.Stored())
	}
	x.records[streamPlace{r.Stream, r.Version}] = expectation{r, fact}
}

// take forgets what was expected in an entry's place, and reports whether the entry is that.
func (x *expected) take(e eventstore.Entry) (_ expectation, came bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	at := streamPlace{e.Stream, e.Version}
	found, ok := x.records[at]
	if ok {
		delete(x.records, at)
		x.bytes -= len(found.record.Stored())
	}
	return found, ok && bytes.Equal(found.record.Stored(), e.Record)
}

// decode gives what Decode would.
func (x *expected) decode(batch []eventstore.Entry) []Decoded {
	decoded := make([]Decoded, len(batch))
	for i, entry := range batch {
		if found, came := x.take(entry); came {
			decoded[i] = Decoded{Entry: entry, Record: found.record, Fact: found.fact}
			decoded[i].kind, decoded[i].Unknown = findKind(entry.Stream)
		} else {
			decoded[i] = decodeFact(entry, eventstore.Decode(entry.Record))
		}
	}
	return decoded
}
