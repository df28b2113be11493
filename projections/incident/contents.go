package incident

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

// contents lists what an incident file must hold. It has the indexes of the records, and not their
// bytes.
type contents struct {
	indexes []int64 // ascending
	// executions are the ids of a plan's executions.
	executions []string
	// last has the index of the last record of each undamaged stream of the subject or its executions, and
	// -1 for an execution that is not in the log.
	last     map[string]int64
	blobs    map[string]int64
	warnings []string
}

func listContents(ctx context.Context, log verify.StreamReader, subject timeline.Subject) (*contents, error) {
	t, err := timeline.ReadOwn(ctx, log, subject)
	if err != nil {
		return nil, err
	}
	c := &contents{last: map[string]int64{}, blobs: map[string]int64{}}
	outside := timeline.NewOutsideEvents()
	c.add(t, outside)
	absent, err := t.EachExecution(ctx, log, func(member *timeline.Timeline) {
		c.executions = append(c.executions, member.ID)
		c.add(member, outside)
	})
	if err != nil {
		return nil, err
	}
	for _, id := range absent {
		c.last[execution.Stream(id)] = -1
	}
	err = outside.Read(ctx, log, func(l timeline.Line) { c.indexes = append(c.indexes, l.Entry.Index) })
	slices.Sort(c.indexes)
	return c, err
}

func (c *contents) add(t *timeline.Timeline, outside *timeline.OutsideEvents) {
	outside.Add(t)
	maps.Copy(c.blobs, t.KeptBlobs())
	for _, line := range t.Own {
		c.indexes = append(c.indexes, line.Entry.Index)
	}
	c.indexes = append(c.indexes, t.Unread...)
	if t.Damage != nil {
		c.warnings = append(c.warnings, t.Damage.Detail)
	} else {
		c.last[t.Stream()] = c.indexes[len(c.indexes)-1]
	}
}

// has reports whether the entry belongs in the file. It returns an error for a record that names one
// of the exported streams, but that the store keeps under another stream. Such a record would be left
// out unnoticed, because the Merkle tree covers only the records, and not the store's index of
// streams.
func (c *contents) has(e eventstore.Entry) (bool, error) {
	stream, _, _ := bytes.Cut(bytes.TrimPrefix(e.Record, []byte(`{"stream":"`)), []byte(`"`))
	if last, own := c.last[string(stream)]; own && e.Index > last {
		return false, fmt.Errorf("event %d belongs to %s, but the store keeps it under %s; run `turnlog verify`", e.Index, stream, e.Stream)
	}
	_, found := slices.BinarySearch(c.indexes, e.Index)
	return found, nil
}
