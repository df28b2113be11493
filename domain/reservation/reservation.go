// Package reservation is the aggregate that gives a workspace to one execution
// at a time, from its first turn to its end, also while it is parked.
//
// Nothing releases a reservation. It lapses when its holder ends, and the next
// execution that asks takes it, so no crash can leave one behind.
package reservation

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/turnlog/turnlog/domain/event"
)

// Stream names the stream of the directory at this real path.
func Stream(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return "workspace-" + hex.EncodeToString(sum[:16])
}

// A Claimant is one run of an execution. Run counts its reopenings, so that an
// execution which comes back writes to the stream and cannot race a successor.
type Claimant struct {
	Execution string `json:"execution"`
	Run       int    `json:"run,omitzero"`
}

// Reserved gives the directory to a claimant.
type Reserved struct {
	Claimant
	Dir string `json:"dir"`
}

func (*Reserved) EventType() string { return "workspace.reserved" }

// State is the latest holder, which may have ended since.
type State struct {
	Holder Claimant
}

var registry = event.NewRegistry(&Reserved{})

// Registry implements event.Aggregate.
func (*State) Registry() event.Registry { return registry }

// Evolve implements event.Aggregate.
func (s *State) Evolve(_ event.Meta, fact event.Data) {
	if e, ok := fact.(*Reserved); ok {
		s.Holder = e.Claimant
	}
}

// Rival returns the other execution that holds or held the directory, or "".
func (s *State) Rival(c Claimant) string {
	if s.Holder.Execution == c.Execution {
		return ""
	}
	return s.Holder.Execution
}

// Reserve decides whether c gets the directory.
func (s *State) Reserve(c Claimant, dir string, rivalEnded bool) (events []event.Data, granted bool) {
	switch {
	case s.Holder == c:
		return nil, true
	case s.Rival(c) != "" && !rivalEnded:
		return nil, false
	}
	return []event.Data{&Reserved{c, dir}}, true
}
