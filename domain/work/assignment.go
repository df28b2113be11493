// Package work is the protocol between the service and a runner. The service sends an [Assignment] for one
// [Operation], and the runner answers with a [Report]. In between, a runner may ask permission for an agent's
// tool calls with a [CallRequest].
//
// The JSON of these types is the wire format between the service and its workers. Many of them are also
// stored inside events, so their members can be added to, but never renamed or removed.
package work

import (
	"time"

	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
)

// An Assignment is one operation for a runner, with everything that the runner needs to know.
type Assignment struct {
	Lease     Lease     `json:"lease"`
	Operation Operation `json:"task"`
	// Serial identifies this operation within the execution. The report repeats it.
	Serial int64 `json:"serial"`
	Pool   Pool  `json:"pool"`
	// Unwanted is true if the operation has already been told to stop. The runner must start nothing for it.
	Unwanted bool `json:"unwanted,omitzero"`

	Spec       *spec.Spec `json:"spec"`
	Definition string     `json:"definition_id"`
	Created    time.Time  `json:"created"`
	Location   Location   `json:"site,omitzero"`
	Step       int        `json:"step"`
	// Snapshot is the latest recorded snapshot, and Base the one from before any agent had worked.
	Snapshot string `json:"snapshot,omitempty"`
	Base     string `json:"base,omitempty"`
	Fork     *Fork  `json:"fork,omitzero"`
	// Strict is execution.Created.Strict. GuardFrom is the snapshot that has the original guard. Passes is how
	// many times in a row a check has to pass.
	Strict    bool   `json:"strict,omitzero"`
	GuardFrom string `json:"guard_from,omitempty"`
	Passes    int    `json:"passes,omitzero"`
	// Rewind, if it is set, is the snapshot from which a workspace that was removed is made again.
	Rewind string `json:"rewind,omitempty"`
	// Confinement is set if the execution belongs in a sandbox. Hosts are those that a person has opened to
	// it.
	Confinement *spec.Confinement `json:"confinement,omitzero"`
	Hosts       []string          `json:"hosts,omitempty"`
	// Unreadable has the path patterns of the spec's and the server's rules that deny reading. A sandbox hides
	// the matching files.
	Unreadable []string `json:"unreadable,omitempty"`

	// Turn is the running turn. In a sweep, it is the turn that a crash interrupted.
	Turn    *TurnOrder `json:"turn,omitzero"`
	Barrier *Barrier   `json:"barrier,omitzero"`
	Parent  *Parent    `json:"parent,omitzero"`
	// Job is the capability's job whose status the runner has to ask for.
	Job *JobWatch `json:"job,omitzero"`
	// Commit is what is to be merged, and Merge its merge once that is built.
	Commit   string             `json:"commit,omitempty"`
	Merge    Merge              `json:"merge,omitzero"`
	Push     *PushOrder         `json:"push,omitzero"`
	Delivery *DeliveryRequested `json:"delivery,omitzero"`
}

// Report returns a report on a, in which the runner has to fill in the result.
func (a *Assignment) Report() Report {
	return Report{Lease: a.Lease, Operation: a.Operation, Serial: a.Serial, Pool: a.Pool}
}

// Duty returns the duty of the assignment's turn. Without a turn, it returns that of the step's own agent.
func (a *Assignment) Duty() spec.Duty {
	if a.Turn == nil {
		return a.Spec.DutyOf(a.Step, false)
	}
	return a.Spec.AssignFallback(a.Spec.DutyOf(a.Step, a.Turn.Review != nil), a.Turn.Fallback)
}

// SharedSession returns the id of the agent session that the execution shares with others of its plan, or "".
func (a *Assignment) SharedSession() string {
	if a.Parent == nil {
		return ""
	}
	return a.Parent.Sessions[a.Spec.Steps[0].Role]
}

// A TurnOrder is the input for one launch of the agent.
type TurnOrder struct {
	Iteration int        `json:"iteration"`
	MaxTurns  int        `json:"max_turns"`
	Feedback  []Feedback `json:"feedback,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
	// TimeLeft is the turn's timeout less the time it has run.
	TimeLeft spec.Duration `json:"time_left"`
	Timeout  spec.Duration `json:"timeout"`
	// CostLeft is 0 if there is no cap.
	CostLeft float64 `json:"cost_left,omitzero"`
	// DayLeft is what the daily cap allows, by the calls that have been reported. It is 0 if there is no such cap.
	DayLeft float64 `json:"day_left,omitzero"`
	// TokensLeft is 0 if there is no cap.
	TokensLeft int64 `json:"tokens_left,omitzero"`
	// Prices are those of the service's config.
	Prices pricing.Prices `json:"prices,omitempty"`
	// Call is the serial of this launch. In a sweep, it is that of the interrupted launch.
	Call int64 `json:"call,omitzero"`
	// Session is nil the first time that this agent is called in this role.
	Session *Session `json:"session,omitzero"`
	// Renewals counts how many times the session was replaced by a new one. Story is a recap of the earlier
	// turns, for an agent that may not know them.
	Renewals int        `json:"renewals,omitzero"`
	Recap    []Feedback `json:"story,omitempty"`
	// Fallback is the key of the fallback agent that is launched, if any.
	Fallback string `json:"fallback,omitempty"`
	// Silence is how long the agent may print nothing.
	Silence spec.Duration `json:"silence"`
	// Sandbox is set if the agent's tool calls are judged as sandboxed, so the agent must not run without a
	// sandbox. It lists everything that is opened to the sandbox.
	Sandbox *spec.Access `json:"sandbox,omitzero"`
	// Review is set for the turn of the gate's reviewer.
	Review *ReviewOrder `json:"review,omitzero"`
	// JobKey is the idempotency key of a capability job.
	JobKey string `json:"job_key,omitempty"`
	// Token authorizes the agent's requests about this launch, and nothing else.
	Token string `json:"token,omitempty"`
}

// A ReviewOrder is what a reviewer is given beside the goal and the diff.
type ReviewOrder struct {
	// Summary is the final message of the agent that did the work.
	Summary     string       `json:"said,omitempty"`
	CheckOutput texts.Output `json:"check_output,omitzero"`
	// GuardChanged lists the changed files of the guard without which the check fails.
	GuardChanged []string `json:"guard_changed,omitempty"`
	// MergeDiff is what the merge would change on the base branch, if the gate merges.
	MergeDiff texts.Output `json:"merge_diff,omitzero"`
	// LastError is why the reviewer's last turn failed, if it did.
	LastError string `json:"last_error,omitempty"`
}

// A Parent is the plan that an execution works for.
type Parent struct {
	Plan    string `json:"plan"`
	Task    string `json:"task"`
	Attempt int    `json:"attempt"`
	// Sessions has the ids that the plan gave the agent sessions, by role.
	Sessions map[string]string `json:"sessions,omitempty"`
	// Home is the machine that has a feature's repository.
	Home Home `json:"home,omitzero"`
	// Resume is an agent session of an earlier execution, which the first step continues.
	Resume *Session `json:"resume,omitzero"`
	// Reattach is how long a resumed agent may be silent before its session counts as lost.
	Reattach spec.Duration `json:"reattach,omitzero"`
}

// A Fork is the origin of an execution that starts from another execution's snapshot.
type Fork struct {
	Execution string    `json:"execution"`
	Created   time.Time `json:"created"`
	// Snapshot is the snapshot after Turn, and Base the one from before any agent had worked.
	Turn     int    `json:"turn"`
	Snapshot string `json:"snapshot"`
	Base     string `json:"base"`
	Home     Home   `json:"home,omitzero"`
	// Recap is a recap of the earlier turns, and Text is a person's new request. The first turn is given both.
	Recap texts.Output `json:"story"`
	Text  texts.Output `json:"text,omitzero"`
}
