// Package recovery is the aggregate of the repairs to a log's storage. Its events are an audit trail. Only the time of the
// last loss enters a decision: that of a trigger, whose firings may have been lost.
package recovery

import (
	"time"

	"github.com/turnlog/turnlog/domain/event"
)

// Stream is the name of the stream for all recovery events that do not belong to one execution.
const Stream = "recovery"

// State is what decisions need to know of the repairs.
type State struct {
	// LastLoss is when a loss was last accepted, or zero.
	LastLoss time.Time
}

// ViewsRebuilt records that the views were discarded and built again from the log.
type ViewsRebuilt struct {
	Reason string `json:"reason"`
}

// TreeRebuilt records that the Merkle tree's file was rebuilt, and that its root matches the checkpoint.
type TreeRebuilt struct {
	Events int64 `json:"events"`
}

// WitnessCreated records that a witness was created for a log that already had this many events. Nothing proves that
// those events were unchanged before this point.
type WitnessCreated struct {
	Events int64  `json:"events"`
	Key    string `json:"key"`
}

// Restored records that the log was restored from the backup with this checkpoint.
type Restored struct {
	Checkpoint string `json:"checkpoint"`
}

// LossAccepted records that an operator accepted a loss of events. It ends a generation of the log.
type LossAccepted struct {
	Kind string `json:"kind"`
	// Events is the number of events that the log had. Checkpoint is the sealed checkpoint, if it is known.
	Events     int64  `json:"events"`
	Checkpoint string `json:"checkpoint,omitempty"`
	Reason     string `json:"reason"`
}

func (*ViewsRebuilt) EventType() string   { return "recovery.views_rebuilt" }
func (*TreeRebuilt) EventType() string    { return "recovery.tree_rebuilt" }
func (*WitnessCreated) EventType() string { return "recovery.witness_created" }
func (*Restored) EventType() string       { return "recovery.restored" }
func (*LossAccepted) EventType() string   { return "recovery.loss_accepted" }

var registry = event.NewRegistry(&ViewsRebuilt{}, &TreeRebuilt{}, &WitnessCreated{}, &Restored{}, &LossAccepted{})

// Registry implements event.Aggregate.
func (*State) Registry() event.Registry { return registry }

// Evolve implements event.Aggregate.
func (s *State) Evolve(m event.Meta, fact event.Data) {
	if _, isLoss := fact.(*LossAccepted); isLoss {
		s.LastLoss = m.Time
	}
}
