package projections

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
)

// expect returns the entry that the fact would be.
func expect(v *Views, version int64, fact *execution.Paused) eventstore.Entry {
	r := &eventstore.Record{Stream: execution.Stream("e"), Type: fact.EventType(), Schema: event.Schema, Data: must(event.Encode(fact))}
	stored := must((&eventstore.Tip{Length: version}).Link(r))
	v.Expect(r, fact)
	return eventstore.Entry{Stream: r.Stream, Version: version, Record: stored}
}

func TestWhatWasExpectedCountsOnlyIfTheLogHasIt(t *testing.T) {
	v, kept := &Views{}, &execution.Paused{Reason: "kept"}
	won := expect(new(Views), 1, &execution.Paused{Reason: "won"})
	expect(v, 1, &execution.Paused{Reason: "off"})
	got := v.expected.decode([]eventstore.Entry{won, expect(v, 2, kept)})
	if reason := got[0].Fact.(*execution.Paused).Reason; reason != "won" {
		t.Errorf("the views got the fact of an append that lost: %s", reason)
	}
	if got[1].Fact != event.Data(kept) || got[1].kind == nil {
		t.Errorf("an expected fact was decoded again, or has no kind: %+v", got[1])
	}
	if len(v.expected.records) != 0 || v.expected.bytes != 0 {
		t.Errorf("%d records and %d bytes are left", len(v.expected.records), v.expected.bytes)
	}
}

func TestWhatNeverComesIsForgotten(t *testing.T) {
	const size = 100 << 10
	v, large := &Views{}, &execution.Paused{Reason: strings.Repeat("x", size)}
	first := expect(v, 0, large)
	for version := range int64(2 * maxExpectedBytes / size) {
		if expect(v, 1+version, large); len(v.expected.records) > maxExpectedBytes/size {
			t.Fatalf("%d records are kept", len(v.expected.records))
		}
	}
	if got := v.expected.decode([]eventstore.Entry{first}); *got[0].Fact.(*execution.Paused) != *large {
		t.Error("a forgotten record is not decoded")
	}
}
