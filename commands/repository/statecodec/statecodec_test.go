package statecodec

import (
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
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
		at: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), never: time.Time{}, none: nil, empty: []string{}, noMap: nil,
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

// This fails for a new field that cannot be saved, even if no test has an event that sets it.
func TestEveryFieldOfAnExecutionComesBack(t *testing.T) {
	want := new(execution.State)
	fill(reflect.ValueOf(want).Elem(), map[reflect.Type]bool{})
	data, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[execution.State](data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the state differs after decoding, with the error %v", err)
	}
}

// fill sets all that v can hold, but for a value within one of its own type. enclosing has the types around v.
func fill(v reflect.Value, enclosing map[reflect.Type]bool) {
	if enclosing[v.Type()] {
		return
	}
	enclosing[v.Type()] = true
	defer delete(enclosing, v.Type())
	filled := func(of reflect.Type) reflect.Value {
		value := reflect.New(of).Elem()
		fill(value, enclosing)
		return value
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1e9, 1).UTC()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("text")
	case v.CanInt() || v.CanUint() || v.CanFloat():
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(field(v, i), enclosing)
		}
	case kind == reflect.Array:
		fill(v.Index(0), enclosing)
	case kind == reflect.Pointer:
		v.Set(filled(v.Type().Elem()).Addr())
	case kind == reflect.Slice:
		v.Set(reflect.Append(v, filled(v.Type().Elem())))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(filled(v.Type().Key()), filled(v.Type().Elem()))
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
