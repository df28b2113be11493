package replay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore/blob"
)

// TurnAt returns the number and the events of the last turn that had started at
// an index. They go on past the index, until the next turn. The number is 0 if none had.
func (t *Timeline) TurnAt(index int64) (iteration int, lines []Line) {
	for i, line := range slices.Backward(t.UpTo(index)) {
		if started, ok := line.Fact.(*execution.TurnStarted); ok {
			lines = t.Own[i:]
			if next := slices.IndexFunc(lines[1:], func(l Line) bool { return l.Record.Type == started.EventType() }); next >= 0 {
				lines = lines[:1+next]
			}
			return started.Iteration, lines
		}
	}
	return 0, nil
}

// Trace returns what a call of the agent left, if the event ends one. A turn that was continued has several.
func (l Line) Trace() *execution.Trace {
	switch f := l.Fact.(type) {
	case *execution.TurnFinished:
		return &f.Trace
	case *execution.TurnFailed:
		return &f.Trace
	case *execution.TurnSuspended:
		return &f.Trace
	case *execution.TurnInterrupted:
		return &f.Trace
	}
	return nil
}

// PurgedAt returns the index of its last purge, or -1. The blobs of earlier events may be gone.
func (t *Timeline) PurgedAt() int64 {
	for _, line := range slices.Backward(t.Own) {
		if _, ok := line.Fact.(*execution.BlobsPurged); ok {
			return line.Entry.Index
		}
	}
	return -1
}

// keptBlobs returns the blobs that no purge covers, each with an event that names it.
func (t *Timeline) keptBlobs() map[string]int64 {
	named, purged := map[string]int64{}, t.PurgedAt()
	for _, line := range t.Own {
		if line.Entry.Index > purged {
			for _, name := range execution.BlobsOf(line.Fact) {
				named[name] = line.Entry.Index
			}
		}
	}
	return named
}

// ErrBlobAltered says that a blob's content does not have the hash that is its name.
var ErrBlobAltered = errors.New("its content has been changed")

// CopyBlob streams a blob. Only at its end can it tell ErrBlobAltered.
func CopyBlob(ctx context.Context, to io.Writer, blobs blob.Reader, name string) (size int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	content, err := blobs.Open(ctx, name)
	if err != nil {
		return 0, fmt.Errorf("blob %s: %w", name, err)
	}
	defer content.Close()
	hash := sha256.New()
	if size, err = io.Copy(io.MultiWriter(to, hash), content); err == nil && hex.EncodeToString(hash.Sum(nil)) != name {
		err = fmt.Errorf("blob %s: %w", name, ErrBlobAltered)
	}
	return size, err
}

// BlobLost reports whether an error of CopyBlob is about the blob, and not about reading it.
func BlobLost(err error) bool {
	return errors.Is(err, blob.ErrNotFound) || errors.Is(err, ErrBlobAltered)
}
