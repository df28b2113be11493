package eventstore

import (
	"iter"
	"math"
)

// StreamInPages yields all entries of a stream, and holds only one page of them. read returns up to limit entries
// whose version is at least from, in order. The first from is below every version, even one that was tampered with.
func StreamInPages(read func(from int64, limit int) ([]Entry, error)) iter.Seq2[Entry, error] {
	const pageSize = 256
	return func(yield func(Entry, error) bool) {
		for from := int64(math.MinInt64); ; {
			page, err := read(from, pageSize)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			if len(page) < pageSize || page[pageSize-1].Version == math.MaxInt64 {
				return
			}
			from = page[pageSize-1].Version + 1
		}
	}
}

// Collect returns all entries, or the first error.
func Collect(entries iter.Seq2[Entry, error]) (all []Entry, _ error) {
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}
