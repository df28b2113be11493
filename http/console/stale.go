package console

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
)

// This file keeps a stale page from deciding anything. Each form has, in its field "shown", the basis of its decision:
// a hash of the facts on its page that the decision is about. Its command is sent only if those facts still hold.
//
// The stream's version would not do as a basis. It changes with every tool call, and when an apply is refused.

// basisOf hashes the facts that a decision is about.
func basisOf(facts ...any) string {
	text, _ := json.Marshal(facts) // they are parts of views, which can always be encoded
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// executionBasis returns the basis of a command on an execution. It is "" if the command is right in any state that
// accepts it. A command that is not listed is about the result.
func executionBasis(command string, v execution.Summary) string {
	// After a restore from a backup, the id may be that of other work.
	identity := v.CreatedAt.UnixMilli()
	// The budget of turns grows when somebody continues or extends the work.
	turns := v.Budget.Turns
	switch command {
	case "pause", "tell", "fork": // a pause and a message decide nothing, and the files after a turn never change
		return ""
	case "cancel":
		return basisOf(identity, turns)
	case "extend":
		return basisOf(identity, v.Budget)
	case "signal":
		return basisOf(identity, v.StepNumber, v.TurnsStarted)
	case "waive":
		return basisOf(identity, v.StepNumber, turns, v.Snapshot)
	case "resume", "recover":
		return basisOf(identity, v.Status, v.TurnsStarted, v.Reason, v.Error)
	case "takeover":
		return basisOf(identity, v.Epoch)
	}
	return basisOf(identity, v.Status, v.TurnsStarted, v.Snapshot, v.Verified, v.Accepted, v.Applied, v.PullRequest != nil)
}

// planBasis is like executionBasis, for a plan. A command that is not listed is about the task t.
func planBasis(command string, v plan.Overview, t plan.TaskSummary) string {
	identity := v.CreatedAt.UnixMilli()
	switch command {
	case "pause":
		return ""
	case "cancel":
		return basisOf(identity, v.Revision)
	case "extend":
		return basisOf(identity, v.Budget)
	case "resume":
		return basisOf(identity, v.Revision, v.Status, v.Reason)
	}
	return basisOf(identity, v.Revision, t.ID, t.Attempt, t.Status)
}

// A reading is the present basis of a form's decision.
type reading struct {
	basis string
	// version is that of the stream from which the basis was read. It is nil if the basis cannot change.
	version *int64
}

// A sender sends a form's command in the name of c, and says what has come of it.
type sender func(c access.Caller) (outcome string, err error)

// unlessStale calls send, unless the form's basis differs from the one that read returns. subject names what the form
// is about.
func (req *request) unlessStale(subject string, c access.Caller, read func() (reading, error), send sender) (outcome string, _ error) {
	stale := fault.New(fault.VersionConflict, "%.200s has changed since your page showed it, so nothing was done", subject)
	// An event that leaves the basis as it is may come between reading and sending, which is no reason to refuse the form.
	const attempts = 10
	for range attempts {
		now, err := read()
		switch {
		case err != nil:
			return "", err
		case now.basis == "":
			return send(c)
		case now.basis == req.field("shown"):
			c.ExpectedVersion = now.version
			if outcome, err = send(c); fault.CodeOf(err) != fault.VersionConflict {
				return outcome, err
			}
		case c.Key == "":
			return "", stale
		default:
			// The form itself may have made the change, and lost its answer. A repeat is recognized before the version
			// is compared, so a version that no stream has lets only a repeat through.
			c.ExpectedVersion = new(int64(-1))
			if outcome, err = send(c); fault.CodeOf(err) == fault.VersionConflict {
				return "", stale
			}
			return outcome, err
		}
	}
	return "", fault.New(fault.Unavailable, "%.200s is changing too quickly, so nothing was done; send the form again", subject)
}
