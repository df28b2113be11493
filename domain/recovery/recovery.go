// Package recovery is the aggregate of what was done to mend a log's storage.
// Its facts decide nothing: they are there to be seen.
package recovery

import "github.com/turnlog/turnlog/domain/event"

// Stream holds all recoveries that are not one execution's.
const Stream = "recovery"

// State is empty.
type State struct{}

// ViewsRebuilt says that the views were started again from nothing.
type ViewsRebuilt struct {
	Reason string `json:"reason"`
}

// TreeRebuilt says that the Merkle tree's file was made again, and has the checkpoint's root.
type TreeRebuilt struct {
	Events int64 `json:"events"`
}

// WitnessCreated says that a log with this many events had no witness, so nothing vouches for them before now.
type WitnessCreated struct {
	Events int64  `json:"events"`
	Key    string `json:"key"`
}

// Restored says that the log came from the backup with this checkpoint.
type Restored struct {
	Checkpoint string `json:"checkpoint"`
}

// LossAccepted ends a generation of the log.
type LossAccepted struct {
	Kind string `json:"kind"`
	// Events is what the log had, and Checkpoint what was sealed, if that is known.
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
func (*State) Evolve(event.Meta, event.Data) {}
