package statecodec

import (
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

type link struct {
	number  int
	earlier *link
}

type key struct {
	name string
	flag bool
}

type sample struct {
	link
	negative    int32
	large       uint64
	fraction    float64
	text        string
	raw         []byte
	hash        [4]byte
	at, never   time.Time
	none, empty []string
	byKey       map[key][]*link
	noMap       map[string]int
	first, same *link
}

func newSample(links int) *sample {
	s := &sample{
		link: link{number: 7}, negative: -5, large: math.MaxUint64, fraction: 0.04, text: "\xffé", raw: []byte("{}"), hash: [4]byte{1, 2, 3, 4},
		at: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), empty: []string{},
	}
	for n := range links {
		s.first = &link{n, s.first}
	}
	s.same = s.first
	s.byKey = map[key][]*link{{"a", true}: {nil, s.first}, {"b", false}: nil}
	return s
}

func TestAValueComesBackAsItWas(t *testing.T) {
	want := newSample(1000)
	data, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode[sample](data)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got.first != got.same || got.first != got.byKey[key{"a", true}][1] {
		t.Error("pointers that were equal are no longer")
	}
}

func TestWhatCannotBeCopiedIsRefused(t *testing.T) {
	_, interfaceErr := Encode(&struct{ value any }{1})
	_, functionErr := Encode(&struct{ do func() }{})
	_, foreignErr := Encode(&struct{ address netip.Addr }{})
	if interfaceErr == nil || functionErr == nil || foreignErr == nil {
		t.Errorf("an interface: %v; a function: %v; a struct of another module: %v", interfaceErr, functionErr, foreignErr)
	}
}

func TestBytesOfAnotherLengthAreRefused(t *testing.T) {
	data, _ := Encode(newSample(3))
	for length := range len(data) {
		if _, err := Decode[sample](data[:length]); err == nil {
			t.Errorf("%d of %d bytes were decoded", length, len(data))
		}
	}
	if _, err := Decode[sample](append(data, 0)); err == nil {
		t.Error("a byte too many was ignored")
	}
}
