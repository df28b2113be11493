package projections

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

const blockSize = 256

func blockStart(index int64) int64 { return index - index%blockSize }

// A heading is what the audit view knows of an event.
type heading struct {
	index, version, micros   int64
	stream, eventType, actor string
}

// A term is a value that events are looked up by.
type term struct{ kind, value string }

func (t term) String() string { return t.kind + ":" + t.value }

func streamTerm(stream string) term  { return term{"stream", stream} }
func typeTerm(eventType string) term { return term{"type", eventType} }
func actorTerm(actor string) term    { return term{"actor", actor} }

func familyTerm(eventType string) term {
	family, _, _ := strings.Cut(eventType, ".")
	return term{"family", family}
}

// A block packs the headings of the events with one blockStart, as six varints each: the steps of
// index and time from the heading before, the version, and stream, type and actor. Each of those
// three is its number among the block's names, from 1, or the first time minus its length and its bytes.
type block struct {
	packed    []byte
	last      heading
	low, high int64 // its times
	// terms has the number of each that is a name, and 0 for a family.
	terms map[term]int64
	names int64
}

func newBlock() *block {
	return &block{terms: map[term]int64{}, low: math.MaxInt64, high: math.MinInt64}
}

// add calls introduce with each term that the block did not have yet.
func (b *block) add(h heading, introduce func(term)) {
	for _, n := range [...]int64{h.index - b.last.index, h.micros - b.last.micros, h.version} {
		b.packed = binary.AppendVarint(b.packed, n)
	}
	b.last, b.low, b.high = h, min(b.low, h.micros), max(b.high, h.micros)
	names := b.names
	for _, t := range [...]term{streamTerm(h.stream), typeTerm(h.eventType), actorTerm(h.actor)} {
		if n, known := b.terms[t]; known {
			b.packed = binary.AppendVarint(b.packed, n)
			continue
		}
		b.names++
		b.terms[t], b.packed = b.names, append(binary.AppendVarint(b.packed, -int64(len(t.value))), t.value...)
		introduce(t)
	}
	if b.names == names {
		return
	}
	family := familyTerm(h.eventType)
	if _, known := b.terms[family]; !known {
		b.terms[family] = 0
		introduce(family)
	}
}

// unpack returns the headings of a block.
func unpack(packed []byte) (_ []heading, err error) {
	in, names := bytes.NewBuffer(packed), []string(nil)
	number := func() int64 {
		n, readErr := binary.ReadVarint(in)
		err = cmp.Or(err, readErr)
		return n
	}
	name := func() string {
		switch n := number(); {
		case n > int64(len(names)) || n < -int64(in.Len()):
			err = fmt.Errorf("it has no name %d", n)
			return ""
		case n > 0:
			return names[n-1]
		default:
			names = append(names, string(in.Next(int(-n))))
			return names[len(names)-1]
		}
	}
	headings := make([]heading, 0, blockSize)
	for h := (heading{}); in.Len() > 0 && err == nil; headings = append(headings, h) {
		h = heading{index: h.index + number(), micros: h.micros + number(), version: number(), stream: name(), eventType: name(), actor: name()}
	}
	if err != nil {
		return nil, fmt.Errorf("a row of the table audit is damaged (%w); stop the service, and run `turnlog rebuild`", err)
	}
	return headings, nil
}
