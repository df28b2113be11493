package eventstore

import "github.com/hashicorp/golang-lru/v2/simplelru"

// Warm keeps what was folded from the streams that were used last. A stream only
// makes room for one of about its length, so that many short ones cannot cost a
// long one its replay. Short ones that have ended make room only for each other,
// and few are kept. It is not safe for concurrent use.
type Warm[V any] struct {
	classes [classes]*simplelru.LRU[string, V]
}

const (
	short = iota
	shortAndEnded
	medium
	long
	classes
)

func classOf(length int64, ended bool) int {
	switch {
	case length >= 4096:
		return long
	case length >= 256:
		return medium
	case ended:
		return shortAndEnded
	}
	return short
}

// NewWarm returns a cache for so many streams of each length.
func NewWarm[V any](streams int) *Warm[V] {
	var w Warm[V]
	for class := range w.classes {
		w.classes[class], _ = simplelru.NewLRU[string, V](streams, nil) // fails only for a size below 1
	}
	w.classes[shortAndEnded].Resize(1 + streams/16)
	return &w
}

// Peek does not count as a use.
func (w *Warm[V]) Peek(stream string) (value V, ok bool) {
	for _, class := range w.classes {
		if value, ok = class.Peek(stream); ok {
			break
		}
	}
	return value, ok
}

// Add counts as a use of a stream that now has this length.
func (w *Warm[V]) Add(stream string, length int64, ended bool, value V) {
	for i, class := range w.classes {
		if i == classOf(length, ended) {
			class.Add(stream, value)
		} else {
			class.Remove(stream)
		}
	}
}

// Len returns how many streams it has.
func (w *Warm[V]) Len() (n int) {
	for _, class := range w.classes {
		n += class.Len()
	}
	return n
}

// Remove forgets a stream.
func (w *Warm[V]) Remove(stream string) {
	for _, class := range w.classes {
		class.Remove(stream)
	}
}
