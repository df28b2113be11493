package projections

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// blobUsesTable has a row for each blob that an event names. seq is the event's index, and time is in Unix
// nanoseconds.
var blobUsesTable = &table{
	name: "blob_uses", columns: []string{"blob", "seq", "stream", "version", "time"}, key: []string{"blob"},
	schema: `CREATE TABLE blob_uses (blob TEXT, seq INTEGER, stream TEXT NOT NULL, version INTEGER NOT NULL, time INTEGER NOT NULL,
	PRIMARY KEY (blob, seq)) WITHOUT ROWID;`,
}

// blobTallyTable repeats the keys of blobUsesTable. A lost row there would let a purge delete a blob that is
// needed, and the difference between the two tables reveals the loss.
var blobTallyTable = &table{
	name: "blob_tally", columns: []string{"blob", "seq"}, key: []string{"blob"},
	schema: `CREATE TABLE blob_tally (blob TEXT, seq INTEGER, PRIMARY KEY (blob, seq)) WITHOUT ROWID;`,
}

// putBlobUses adds the rows for one event. They depend on no other event, so a stream that cannot be folded
// still has them. A record that cannot be decoded counts as naming every SHA-256 in it.
func putBlobUses(out *rows, e *Decoded) {
	var names []string
	switch {
	case e.Fact == nil:
		names = hashesIn(e.Entry.Record)
	case execution.MayNameBlobs(e.Record.Data):
		names = execution.BlobsOf(e.Fact)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		out.stream = e.Entry.Stream
		out.put(blobUsesTable, name, e.Entry.Index, e.Entry.Stream, e.Entry.Version, e.Record.Time.UnixNano())
		out.put(blobTallyTable, name, e.Entry.Index)
	}
}

func hashesIn(record []byte) (hashes []string) {
	var sum [32]byte
	for text := range bytes.SplitSeq(record, []byte(`"`)) {
		if len(text) != 2*len(sum) {
			continue
		}
		if _, err := hex.Decode(sum[:], text); err == nil {
			hashes = append(hashes, string(text))
		}
	}
	return hashes
}

// BlobUses implements purge.Views.
func (v *Views) BlobUses(ctx context.Context, name string, limit int) ([]execution.BlobUse, error) {
	var tally int
	rows, err := v.prepared.QueryContext(ctx, `SELECT stream, version, time, (SELECT count(*) FROM (SELECT 1 FROM blob_tally WHERE blob = ?1 LIMIT ?2))
		FROM blob_uses WHERE blob = ?1 ORDER BY seq DESC LIMIT ?2`, name, limit)
	uses, err := sqlite.Collect(rows, err, func(u *execution.BlobUse) error {
		var nanos int64
		err := rows.Scan(&u.Stream, &u.Version, &nanos, &tally)
		u.Time = time.Unix(0, nanos)
		return err
	})
	if err == nil && (len(uses) == 0 || len(uses) != tally) {
		err = fault.New(fault.Unreadable, "the views do not say reliably which events name the blob %.64s, so it was not deleted; `turnlog rebuild` repairs them", name)
	}
	return uses, err
}

// Working implements purge.Views.
func (v *Views) Working(ctx context.Context) ([]string, error) {
	return v.queryIDs(ctx, "SELECT id FROM agenda WHERE pool IN ('sweep', 'job')")
}
