package verify

import (
	"context"
	"iter"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/projections"
)

// Stored is the part of a Source that comes from the event store.
type Stored struct {
	// Log is a snapshot, which does not grow. It is nil if there is no log.
	Log   eventstore.Reader
	Blobs blob.Reader
	// Streams reads the same snapshot by stream. It is nil if Log is nil.
	Streams StreamReader
	// Live also reads what was appended after the snapshot. It may be nil.
	Live eventstore.Reader
	// Strays counts the stored records that have no position in the log's order.
	Strays int64
	// Hidden returns why reading a stream by name omits some of its first length events, or "" if it omits
	// none. It is nil for a store that cannot hide events.
	Hidden func(ctx context.Context, stream string, length int64) (why string, err error)
}

// A Source is everything that a data folder or a backup has stored about a log.
type Source struct {
	Stored
	// Checkpoint and Key come from the witness, and are zero if it has none. The checkpoint must be read
	// before the log is opened, so that an intact log extends it.
	Checkpoint seal.Checkpoint
	Key        string
	// Tree is the path of the Merkle tree's file, which may be missing.
	Tree string
	// Views is nil for a backup, which has none. They must be opened before the log, so that an intact log
	// has every event that they hold.
	Views *projections.Snapshot
	// WitnessedViewEvents is how many events the witness has seen the views hold.
	WitnessedViewEvents int64
}

// A StreamReader yields all entries of a stream in order of version, each with its index in the log.
type StreamReader interface {
	StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error]
}

// StreamsBelow returns a reader of the entries whose index is below end. A nil log has no entries.
func StreamsBelow(log StreamReader, end int64) StreamReader { return streamsBelow{log, end} }

type streamsBelow struct {
	log StreamReader
	end int64
}

func (s streamsBelow) StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error] {
	return func(yield func(eventstore.Entry, error) bool) {
		if s.log == nil {
			return
		}
		for e, err := range s.log.StreamEntries(ctx, stream) {
			if (err != nil || e.Index < s.end) && !yield(e, err) {
				return
			}
		}
	}
}
