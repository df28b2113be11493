package replay

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/seal"
)

// Exported says what went into an incident file.
type Exported struct {
	Execution string `json:"execution"`
	Events    int    `json:"events"`
	Blobs     int    `json:"blobs"`
	// Warnings are what was already wrong, and what verifying the file will find.
	Warnings []string `json:"warnings"`
}

// Sealed reports whether the source's checkpoint covers all that Export would take.
func Sealed(ctx context.Context, source Source, id string) (bool, error) {
	t, err := ReadTimeline(ctx, source.Streams, id)
	if err != nil {
		return false, err
	}
	entries := t.entries()
	return entries[len(entries)-1].Index < source.Checkpoint.Size, nil
}

// Export writes the incident file of an execution, as it stood at the source's checkpoint.
func Export(ctx context.Context, to io.Writer, source Source, witness seal.Witness, id string) (Exported, error) {
	t, err := ReadTimeline(ctx, streamsBelow{source.Streams, source.Checkpoint.Size}, id)
	if err != nil {
		return Exported{}, err
	}
	entries := t.entries()
	events, err := proveEntries(ctx, source, entries)
	if err == nil {
		err = refuseHidden(ctx, source, t)
	}
	if err != nil {
		return Exported{}, err
	}
	sizes, warnings, err := measureBlobs(ctx, source.Blobs, t)
	if err != nil {
		return Exported{}, err
	}
	if t.Damage != nil {
		warnings = append(warnings, t.Damage.Detail)
	}
	m := manifest{
		Execution: id, CheckpointSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(source.Checkpoint.Note))),
		Events: int64(len(entries)), EventsSHA256: fmt.Sprintf("%x", sha256.Sum256(events)), Blobs: slices.Sorted(maps.Keys(sizes)),
	}
	signed, err := m.sign(witness)
	if err != nil {
		return Exported{}, err
	} else if len(signed) > maxManifestBytes || len(events) > maxEventsBytes || len(entries) > maxIncidentEvents {
		return Exported{}, fmt.Errorf("%s is past the limits of an incident file; make a backup instead", id)
	}
	w := incidentWriter{tar.NewWriter(to)}
	err = cmp.Or(w.add(manifestEntry, []byte(signed)), w.add(checkpointEntry, []byte(source.Checkpoint.Note)), w.add(eventsEntry, events))
	for i := 0; i < len(m.Blobs) && err == nil; i++ {
		if err = w.begin(blobEntryPrefix+m.Blobs[i], sizes[m.Blobs[i]]); err == nil {
			_, err = CopyBlob(ctx, w, source.Blobs, m.Blobs[i])
		}
	}
	return Exported{id, len(entries), len(sizes), warnings}, cmp.Or(err, w.Close())
}

// entries returns all its records, in the log's order.
func (t *Timeline) entries() []eventstore.Entry {
	entries := slices.Clone(t.Unread)
	for _, line := range slices.Concat(t.Own, t.Outside) {
		entries = append(entries, line.Entry)
	}
	slices.SortFunc(entries, func(a, b eventstore.Entry) int { return cmp.Compare(a.Index, b.Index) })
	return entries
}

// streamsBelow hides the entries from an index on.
type streamsBelow struct {
	log StreamReader
	end int64
}

func (s streamsBelow) StreamEntries(ctx context.Context, stream string) ([]eventstore.Entry, error) {
	if s.log == nil {
		return nil, nil
	}
	entries, err := s.log.StreamEntries(ctx, stream)
	return slices.DeleteFunc(entries, func(e eventstore.Entry) bool { return e.Index >= s.end }), err
}

// proveEntries returns the events entry. It builds a tree of its own: the stored
// one would also give good proofs for a log that has lost an execution's last events.
func proveEntries(ctx context.Context, source Source, entries []eventstore.Entry) (events []byte, err error) {
	dir, err := os.MkdirTemp("", "turnlog-export-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	tree, err := seal.BuildTree(ctx, source.Log, filepath.Join(dir, "tree"))
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	if !tree.Has(source.Checkpoint) {
		return nil, fmt.Errorf("nothing can be vouched for, since %w; run `turnlog verify`", seal.LossOf(source.Checkpoint, tree.Size()))
	}
	for _, e := range entries {
		proof, proofErr := tlog.ProveRecord(source.Checkpoint.Size, e.Index, tree)
		line, err := provenRecord{e.Index, proof, e.Record}.line()
		if err = errors.Join(proofErr, err); err != nil {
			return nil, err
		}
		events = append(events, line...)
	}
	return events, nil
}

// refuseHidden looks for later records of the execution that the store files under
// another stream. The tree covers only the records, and not how they are filed.
func refuseHidden(ctx context.Context, source Source, t *Timeline) error {
	if t.Damage != nil {
		return nil
	}
	own := fmt.Appendf(nil, `{"stream":%q,`, execution.Stream(t.ID))
	for batch, err := range eventstore.Batches(ctx, source.Log, t.Own[len(t.Own)-1].Entry.Cursor()) {
		if err != nil {
			return err
		}
		for _, e := range batch {
			if e.Index < source.Checkpoint.Size && bytes.HasPrefix(e.Record, own) {
				return fmt.Errorf("event %d belongs to %s, but the log files it under %s; run `turnlog verify`", e.Index, t.ID, e.Stream)
			}
		}
	}
	return nil
}

// measureBlobs returns the sizes of the blobs that are whole, and a warning for each other.
func measureBlobs(ctx context.Context, blobs blob.Reader, t *Timeline) (sizes map[string]int64, warnings []string, err error) {
	sizes = map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(t.keptBlobs())) {
		switch size, err := CopyBlob(ctx, io.Discard, blobs, name); {
		case err == nil:
			sizes[name] = size
		case BlobLost(err):
			warnings = append(warnings, "left out "+err.Error())
		default:
			return nil, nil, err
		}
	}
	return sizes, warnings, nil
}

type incidentWriter struct{ *tar.Writer }

// begin writes no time or owner, so equal exports are equal files.
func (w incidentWriter) begin(name string, size int64) error {
	return w.WriteHeader(&tar.Header{Format: tar.FormatUSTAR, Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: time.Unix(0, 0)})
}

func (w incidentWriter) add(name string, content []byte) error {
	if err := w.begin(name, int64(len(content))); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
