package incident

import (
	"archive/tar"
	"bufio"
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

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/projections/timeline"
	"github.com/turnlog/turnlog/projections/verify"
)

// Exported says what went into an incident file.
type Exported struct {
	// Either Execution or Plan is set. Executions counts a plan's executions.
	Execution  string `json:"execution,omitempty"`
	Plan       string `json:"plan,omitempty"`
	Executions int    `json:"executions,omitzero"`
	Events     int    `json:"events"`
	Blobs      int    `json:"blobs"`
	// Warnings describe damage that the log already had. Verifying the file will find it too.
	Warnings []string `json:"warnings"`
}

// Sealed reports whether the source's checkpoint covers every event that belongs in the subject's
// file.
func Sealed(ctx context.Context, source verify.Source, subject timeline.Subject) (bool, error) {
	c, err := listContents(ctx, source.Streams, subject)
	if err != nil {
		return false, err
	}
	return c.indexes[len(c.indexes)-1] < source.Checkpoint.Size, nil
}

// Export writes the incident file of an execution, or of a plan with all its executions, up to the
// source's checkpoint. It keeps one execution in memory at a time.
func Export(ctx context.Context, to io.Writer, source verify.Source, witness seal.Witness, subject timeline.Subject) (Exported, error) {
	c, err := listContents(ctx, verify.StreamsBelow(source.Streams, source.Checkpoint.Size), subject)
	if err != nil {
		return Exported{}, err
	}
	dir, err := os.MkdirTemp("", "turnlog-export-")
	if err != nil {
		return Exported{}, err
	}
	defer os.RemoveAll(dir)
	events, err := os.Create(filepath.Join(dir, eventsEntry))
	if err != nil {
		return Exported{}, err
	}
	defer events.Close()
	hash := sha256.New()
	if err := writeEvents(ctx, io.MultiWriter(events, hash), source, c, filepath.Join(dir, "tree")); err != nil {
		return Exported{}, err
	}
	sizes, warnings, err := measureBlobs(ctx, source.Blobs, c.blobs)
	if err != nil {
		return Exported{}, err
	}
	m := manifest{
		CheckpointSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(source.Checkpoint.Note))),
		Events:           int64(len(c.indexes)), EventsSHA256: fmt.Sprintf("%x", hash.Sum(nil)), Blobs: slices.Sorted(maps.Keys(sizes)),
	}
	if subject.IsPlan {
		m.Plan, m.Executions = subject.ID, c.executions
	} else {
		m.Execution = subject.ID
	}
	done := Exported{
		Execution: m.Execution, Plan: m.Plan, Executions: len(m.Executions),
		Events: len(c.indexes), Blobs: len(sizes), Warnings: append(warnings, c.warnings...),
	}
	return done, archiveWriter{tar.NewWriter(to)}.write(ctx, source, witness, m, events, sizes)
}

// writeEvents writes the events entry: each record with its inclusion proof. It builds a new tree from
// the log, because the stored tree would give valid proofs even if the log had lost an execution's
// last events.
func writeEvents(ctx context.Context, to io.Writer, source verify.Source, c *contents, treePath string) error {
	log := &batchFinder{Reader: source.Log, contents: c, end: source.Checkpoint.Size}
	tree, err := seal.BuildTree(ctx, log, treePath)
	if err != nil {
		return err
	}
	defer tree.Close()
	if !tree.Extends(source.Checkpoint) {
		return fmt.Errorf("cannot export, because %w; run `turnlog verify`", seal.LossOf(source.Checkpoint, tree.Size()))
	}
	out := bufio.NewWriter(to)
	for _, batch := range log.found {
		if err := writeBatch(ctx, out, source, c, tree, batch); err != nil {
			return err
		}
	}
	return out.Flush()
}

// writeBatch reads a batch again, and writes those of its entries that belong in the file.
func writeBatch(ctx context.Context, to io.Writer, source verify.Source, c *contents, tree tlog.HashReader, found foundBatch) error {
	for batch, err := range eventstore.Batches(ctx, source.Log, found.from) {
		if err != nil {
			return err
		}
		for _, e := range batch {
			if e.Index >= source.Checkpoint.Size {
				return nil
			}
			wanted, err := c.has(e)
			if wanted {
				err = writeLine(to, tree, source.Checkpoint.Size, e)
			}
			if err != nil || e.Index >= found.last {
				return err
			}
		}
	}
	return nil
}

// A batchFinder notes which of the batches that are read through it matter to an incident file, so that only those
// have to be read again. It looks at the entries whose index is below end.
type batchFinder struct {
	eventstore.Reader
	contents *contents
	end      int64
	found    []foundBatch
}

type foundBatch struct {
	from eventstore.Cursor
	last int64 // the index of its last entry
}

func (f *batchFinder) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	batch, err := f.Reader.ReadAll(ctx, from, limit)
	matters := func(e eventstore.Entry) bool {
		wanted, err := f.contents.has(e)
		return e.Index < f.end && (wanted || err != nil)
	}
	if slices.ContainsFunc(batch, matters) {
		f.found = append(f.found, foundBatch{from, batch[len(batch)-1].Index})
	}
	return batch, err
}

func writeLine(to io.Writer, tree tlog.HashReader, size int64, e eventstore.Entry) error {
	proof, proofErr := tlog.ProveRecord(size, e.Index, tree)
	line, err := provenRecord{e.Index, proof, e.Record}.line()
	if err = errors.Join(proofErr, err); err == nil {
		_, err = to.Write(line)
	}
	return err
}

// measureBlobs returns the sizes of the intact blobs, and a warning for each missing or altered one.
func measureBlobs(ctx context.Context, blobs blob.Reader, named map[string]int64) (sizes map[string]int64, warnings []string, err error) {
	sizes = map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		size, err := verify.CopyBlob(ctx, io.Discard, blobs, name)
		switch {
		case err == nil:
			sizes[name] = size
		case blob.Lost(err):
			warnings = append(warnings, "left out "+err.Error())
		default:
			return nil, nil, err
		}
	}
	return sizes, warnings, nil
}

type archiveWriter struct{ *tar.Writer }

// write writes and closes the archive. The offset of events must be at the end of that file.
func (w archiveWriter) write(ctx context.Context, source verify.Source, witness seal.Witness, m manifest, events *os.File, blobSizes map[string]int64) error {
	signed, signErr := m.sign(witness)
	size, err := events.Seek(0, io.SeekCurrent)
	if err = errors.Join(signErr, err); err != nil {
		return err
	} else if len(signed) > maxManifestBytes || size > maxEventsBytes || m.Events > maxEvents {
		return fmt.Errorf("%s is past the limits of an incident file; make a backup instead", m.subject().ID)
	}
	err = cmp.Or(w.add(manifestEntry, []byte(signed)), w.add(checkpointEntry, []byte(source.Checkpoint.Note)), w.begin(eventsEntry, size))
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(events, 0, size))
	}
	for i := 0; i < len(m.Blobs) && err == nil; i++ {
		if err = w.begin(blobEntryPrefix+m.Blobs[i], blobSizes[m.Blobs[i]]); err == nil {
			_, err = verify.CopyBlob(ctx, w, source.Blobs, m.Blobs[i])
		}
	}
	return cmp.Or(err, w.Close())
}

// begin writes the header of an entry. It has no time and no owner, so that equal exports give
// identical files.
func (w archiveWriter) begin(name string, size int64) error {
	return w.WriteHeader(&tar.Header{Format: tar.FormatUSTAR, Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: time.Unix(0, 0)})
}

func (w archiveWriter) add(name string, content []byte) error {
	if err := w.begin(name, int64(len(content))); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
