package projections

import (
	"bytes"
	"sync"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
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
	fact   event.Data // nil unless it readsBack
}

// readsBack reports whether a fact gives the same rows as its JSON would, whatever it holds. Those
// with a spec or raw JSON need not: an empty list, for one, is stored as none.
func readsBack(fact event.Data) bool {
	switch fact.(type) {
	case *execution.TurnStarted, *execution.TurnFinished, *execution.LeaseAcquired, *execution.Ended:
		return true
	}
	return false
}

// Expect takes a linked record that may be about to enter the log, and the fact in it. It is safe for concurrent use.
func (v *Views) Expect(r *eventstore.Record, fact event.Data) {
	if !readsBack(fact) {
		fact = nil
	}
	x := &v.expected
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.bytes += len(r.Stored()); x.records == nil || x.bytes > maxExpectedBytes {
		x.records, x.bytes = map[streamPlace]expectation{}, len(r.Stored())
	}
	x.records[streamPlace{r.Stream, r.Version}] = expectation{r, fact}
}

// take forgets what was expected in an entry's place, and returns it if the entry is that.
func (x *expected) take(e eventstore.Entry) expectation {
	x.mu.Lock()
	defer x.mu.Unlock()
	at := streamPlace{e.Stream, e.Version}
	found, ok := x.records[at]
	if !ok {
		return expectation{}
	}
	delete(x.records, at)
	x.bytes -= len(found.record.Stored())
	if !bytes.Equal(found.record.Stored(), e.Record) {
		return expectation{}
	}
	return found
}

// decode gives what Decode would.
func (x *expected) decode(batch []eventstore.Entry) []Decoded {
	decoded := make([]Decoded, len(batch))
	for i, entry := range batch {
		known := x.take(entry)
		if known.record == nil {
			known.record = eventstore.Decode(entry.Record)
		}
		decoded[i] = decodeFact(entry, known.record, known.fact)
	}
	return decoded
}
