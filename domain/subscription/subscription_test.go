package subscription

import (
	"testing"

	"github.com/turnlog/turnlog/domain/event"
)

func TestATypeCountsFromWhenItWasFirstWanted(t *testing.T) {
	var s State
	s = event.Fold(s, event.Meta{}, s.Subscribe([]string{"a", "b"}, Place{Next: 10}))
	if facts := s.Subscribe([]string{"b", "a", "a"}, Place{Next: 15}); facts != nil {
		t.Errorf("the same types wrote %v", facts)
	}
	s = event.Fold(s, event.Meta{}, s.Subscribe([]string{"a", "c"}, Place{Next: 20}))
	if s.Place.Next != 10 {
		t.Errorf("a change of types moved the place to %d", s.Place.Next)
	}
	for _, c := range []struct {
		name  string
		index int64
		want  bool
	}{{"a", 9, false}, {"a", 10, true}, {"b", 25, false}, {"c", 19, false}, {"c", 20, true}} {
		if s.Wants(c.name, c.index) != c.want {
			t.Errorf("%s at %d: want %v", c.name, c.index, c.want)
		}
	}
}

func TestThePlaceOnlyMovesOn(t *testing.T) {
	var s State
	s = event.Fold(s, event.Meta{}, s.Subscribe([]string{"a"}, Place{Next: 10}))
	s = event.Fold(s, event.Meta{}, s.Advance(Place{Next: 12}))
	if s.Place.Next != 12 || s.Advance(Place{Next: 12}) != nil || s.Advance(Place{Next: 11}) != nil {
		t.Errorf("after advancing to 12: %+v", s.Place)
	}
	lost := Abandoned{Place: Place{Next: 13}}
	s = event.Fold(s, event.Meta{}, s.Abandon(lost))
	if s.Place.Next != 13 || s.Abandon(lost) != nil {
		t.Errorf("after giving up event 12: %+v", s.Place)
	}
}
