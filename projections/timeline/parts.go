package timeline

import (
	"context"
	"math"

	"github.com/turnlog/turnlog/projections/verify"
)

// partBytes is the size of the records in one part. Most executions are smaller.
const partBytes = 1 << 20

// ReadInParts is Read for an execution, but holds only one part of its timeline at a time. It calls visit for each part,
// with Own and Outside set to that part's lines, and with the state after them. Only the last part can have Damage.
//
// An outside event comes in the part in which it belongs by its index, unless only a later part shows that it is needed.
// It then comes with that later part. That cannot happen if outside has already been used for the same timeline.
func ReadInParts(ctx context.Context, log verify.StreamReader, subject Subject, outside *OutsideEvents, visit func(part *Timeline) error) error {
	t := &Timeline{Subject: subject}
	visited := map[int64]bool{}
	finishPart := func() error {
		last := int64(math.MaxInt64)
		if t.HasMore {
			last = t.Own[len(t.Own)-1].Entry.Index
		}
		outside.Add(t)
		t.Outside = nil
		err := outside.Read(ctx, log, func(l Line) {
			if l.Entry.Index <= last && !visited[l.Entry.Index] {
				visited[l.Entry.Index] = true
				t.Outside = append(t.Outside, l)
			}
		})
		if err != nil {
			return err
		}
		return visit(t)
	}
	var size int
	err := t.fold(ctx, log, func() error {
		size += len(t.Own[len(t.Own)-1].Entry.Record)
		if size < partBytes {
			return nil
		}
		t.HasMore = true
		err := finishPart()
		t.Own, t.HasMore = t.Own[:0], false
		size = 0
		return err
	})
	if err != nil {
		return err
	}
	return finishPart()
}
