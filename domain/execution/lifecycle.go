package execution

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// A Status is where an execution stands.
type Status string

// The statuses. Done, failed, canceled and budget_exhausted are ends. An execution that is failed or
// budget_exhausted can be reopened, and one that is done can be continued.
const (
	StatusQueued          Status = "queued"
	StatusRunning         Status = "running"
	StatusWaiting         Status = "waiting"
	StatusPaused          Status = "paused"
	StatusDone            Status = "done"
	StatusFailed          Status = "failed"
	StatusCanceled        Status = "canceled"
	StatusBudgetExhausted Status = "budget_exhausted"
	// StatusUnreadable is shown for a stream that cannot be folded.
	StatusUnreadable Status = "unreadable"
)

// Statuses lists all statuses.
func Statuses() []Status {
	return []Status{StatusQueued, StatusRunning, StatusWaiting, StatusPaused,
		StatusDone, StatusFailed, StatusCanceled, StatusBudgetExhausted, StatusUnreadable}
}

// A Failure is why an execution failed.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Retryable is true if recovering may help even though nothing else has changed.
	Retryable bool `json:"retryable"`
}

// The codes of a Failure. The category of an agent's error can be a code too.
const (
	CodeSetup            = "setup"
	CodeAgentChanged     = "agent_changed"
	CodeRepeatedError    = "repeated_error"
	CodeWorkspaceBusy    = "workspace_busy"
	CodeBarrierTimeout   = "barrier_timeout"
	CodeAbandoned        = "abandoned"
	CodeGateFailed       = "gate_failed"
	CodeUngatedToolCall  = "ungated_tool_call"
	CodeForeignHookBlock = "foreign_hook_block"
	CodeJobFailed        = "job_failed"
	CodePullRequest      = "pull_request"
	CodeInterrupted      = "interrupted"
)

// lifecycle is the part that keeps the spec and the owner, and whether the execution is paused, canceled,
// failing or over.
type lifecycle struct {
	spec *spec.Spec
	// firstSpec is the spec at creation. It differs from spec after a handover to another agent.
	firstSpec  *spec.Spec
	definition string
	strict     bool
	agentKinds map[string]string
	created    time.Time
	creator    string
	owner      access.Holder

	paused      bool
	pausedAt    time.Time
	pauseReason string
	planPaused  bool // the plan caused the pause, so resuming the plan ends it
	canceled    bool
	fatal       *Failure // ends the execution once its processes are gone
	failedIn    work.Phase
	ended       *Ended
	run         int // how many times the execution was reopened
}

// Created starts the stream.
type Created struct {
	Spec       spec.Spec     `json:"spec"`
	Definition string        `json:"definition_id"`
	Owner      access.Holder `json:"owner"`
	// AgentKinds has the kind of each agent, by the keys of Spec.AgentOf.
	AgentKinds map[string]string `json:"agent_kinds,omitzero"`
	// Source is set for an attached execution.
	Source *Source `json:"source,omitzero"`
	// Parent is set for the execution of a plan's task.
	Parent *work.Parent `json:"parent,omitzero"`
	// Confinement is set if it belongs in a sandbox. It is never set in schema 1.
	Confinement *spec.Confinement `json:"confinement,omitzero"`
	// Fork is set if it starts from another execution's snapshot.
	Fork *work.Fork `json:"fork,omitzero"`
	// Strict is true for every new execution, and false in older logs. Without it, only a check's exit code
	// counts: there is no baseline, no guard and no detection of stalls.
	Strict bool `json:"strict,omitzero"`
}

// EventSchema implements event.Versioned.
func (*Created) EventSchema() int { return 3 }

// Paused stops new work from starting. A running turn or check finishes.
type Paused struct {
	Reason string `json:"reason,omitempty"`
	ByPlan bool   `json:"by_plan,omitzero"`
}

// Resumed ends a pause. Owner becomes the execution's owner.
type Resumed struct {
	Owner  access.Holder `json:"owner"`
	Reason string        `json:"reason,omitempty"`
}

// Canceled cancels the execution irreversibly. Ended follows once no process is left.
type Canceled struct {
	Reason string `json:"reason,omitempty"`
}

// Reopened takes back an end. Owner becomes the execution's owner. With Rebind, the agents' identities are
// bound anew.
type Reopened struct {
	Owner  access.Holder `json:"owner"`
	Rebind bool          `json:"rebind,omitzero"`
	Reason string        `json:"reason,omitempty"`
}

// Ended records the outcome. No process of the execution is alive.
type Ended struct {
	Status   Status `json:"status"`
	Verified bool   `json:"verified"`
	// Unverified says why work that is done is not verified. Older records lack it.
	Unverified string   `json:"unverified,omitempty"`
	Error      *Failure `json:"error,omitzero"`
	Reason     string   `json:"reason,omitempty"`
	// Stall is set if the execution was stopped because its turns made no progress.
	Stall string `json:"stall,omitempty"`
}

func (*Created) EventType() string  { return "execution.created" }
func (*Paused) EventType() string   { return "execution.paused" }
func (*Resumed) EventType() string  { return "execution.resumed" }
func (*Canceled) EventType() string { return "execution.canceled" }
func (*Reopened) EventType() string { return "execution.reopened" }
func (*Ended) EventType() string    { return "execution.ended" }

func (e *Created) apply(s *State, m event.Meta) {
	s.lifecycle = lifecycle{
		spec: &e.Spec, firstSpec: &e.Spec, definition: e.Definition, strict: e.Strict, agentKinds: e.AgentKinds,
		created: m.Time, creator: e.Owner.Name, owner: e.Owner,
	}
	s.setBudget(e.Spec.Budget)
	s.setConfinement(e.Confinement)
	if e.Parent != nil {
		s.joinPlan(e.Parent)
	}
	if e.Fork != nil {
		s.forkFrom(e.Fork)
	}
	if e.Source != nil {
		s.attach(e.Source, m.Time)
		s.setLocation(work.Location{Dir: e.Source.Dir})
	}
}

func (e *Paused) apply(s *State, m event.Meta) {
	s.paused = true
	s.pausedAt = m.Time
	s.pauseReason = e.Reason
	s.planPaused = e.ByPlan
}

func (e *Resumed) apply(s *State, m event.Meta) {
	s.postponeTimeout(max(0, m.Time.Sub(s.pausedAt))) // the clock may have been set back, or be another node's
	s.paused = false
	s.owner = e.Owner
	s.acceptUnknownCost()
	s.acceptUnknownTokens()
	if s.step == len(s.spec.Steps) {
		s.notePauseAtEnd()
	}
	s.outdateOffers(m.Version) // a runner that reported during the pause has left
}

func (*Canceled) apply(s *State, _ event.Meta) {
	s.canceled = true
	s.dropBarrier()
	s.dropWait()
}

func (e *Reopened) apply(s *State, m event.Meta) {
	s.clearEnd()
	s.clearFailure()
	s.owner = e.Owner
	s.run++
	s.outdateOffers(m.Version)
	s.reopenGate() // a person may have changed the workspace in the meantime
	s.resetStreak()
	s.resetStallCount()
	s.resetRestarts()
	s.allowResend()
	s.resetPushRetry()
	s.reopenDelivery()
	if e.Rebind {
		s.unbindAgents()
	}
}

func (e *Ended) apply(s *State, m event.Meta) {
	s.ended = e
	s.paused = false
	s.releaseLease()
	s.noteNews(m.Version)
	s.answerThreads(Reply{Ended: e.Status})
	s.outdateRequest(m)
}

// fail marks the execution as failing. Settle ends it once its processes are gone.
func (l *lifecycle) fail(in work.Phase, f Failure) { l.fatal, l.failedIn = &f, in }

func (l *lifecycle) clearFailure() { l.fatal, l.failedIn = nil, "" }
func (l *lifecycle) clearEnd()     { l.ended = nil }

// handOver gives every step that has an agent to another agent.
func (l *lifecycle) handOver(agent spec.AgentRef, kinds map[string]string) {
	l.spec = new(l.spec.WithAgent(agent))
	l.agentKinds = kinds
}

func (l *lifecycle) setSteps(steps []spec.Step) {
	l.spec = new(*l.spec)
	l.spec.Steps = steps
}

// HasEnded reports whether the execution is over and has no process left.
func (s *State) HasEnded() bool { return s.ended != nil }

// Run returns how many times the execution was reopened.
func (s *State) Run() int { return s.run }

func (s *State) status() Status {
	switch {
	case s.ended != nil:
		return s.ended.Status
	case s.canceled:
		return StatusCanceled
	case s.paused:
		return StatusPaused
	case s.barrier != nil || s.expired:
		return StatusWaiting
	case s.leased || s.delivery != nil:
		return StatusRunning
	}
	return StatusQueued
}

// refuseIfFinal refuses to steer an execution that is done or canceled.
func (s *State) refuseIfFinal(verb string) error {
	if status := s.status(); status == StatusDone || status == StatusCanceled {
		return s.wrongState(verb)
	}
	return nil
}

// wrongState returns the error for a command that does not apply in the current status, with a hint at one
// that does.
func (s *State) wrongState(verb string) error {
	hint := map[Status]string{
		StatusFailed:          "; `turnlog recover " + s.spec.ID + "` continues it",
		StatusBudgetExhausted: "; `turnlog extend " + s.spec.ID + " --turns N` continues it",
		StatusDone:            "; `turnlog continue " + s.spec.ID + " TEXT` gives it more to do",
		StatusPaused:          "; `turnlog resume " + s.spec.ID + "` continues it",
	}
	if s.ended != nil && s.ended.Stall != "" {
		hint[StatusBudgetExhausted] = hint[StatusFailed]
	}
	return fault.New(fault.WrongState, "cannot %s %s: it is %s%s", verb, s.spec.ID, s.status(), hint[s.status()])
}

// Create starts an execution. It does nothing if one with the same id and spec exists.
type Create struct {
	Spec    spec.Spec // must be valid, with its defaults applied and an id
	Owner   access.Holder
	Agents  spec.Catalog
	Sandbox spec.SandboxRules
	Parent  *work.Parent
	Fork    *work.Fork
}

func (c Create) decide(d *decision) error {
	if d.Exists() {
		return c.mismatch(d.State)
	}
	// An agent may have been removed from the config since a plan was made. Kinds omits it, and the runner
	// reports the error when it prepares.
	kinds := c.Agents.Kinds(&c.Spec)
	d.emit(&Created{
		Spec: c.Spec, Definition: c.Spec.DefinitionID(), Owner: c.Owner, AgentKinds: kinds, Parent: c.Parent, Fork: c.Fork,
		Confinement: c.Sandbox.Confine(&c.Spec, kinds), Strict: true,
	})
	return nil
}

// mismatch returns an error that lists how the command differs from the existing execution, or nil if it does
// not.
func (c Create) mismatch(s *State) error {
	stored, given := s.firstSpec, &c.Spec
	if a, b := s.fork, c.Fork; b != nil && (a == nil || a.Execution != b.Execution || a.Turn != b.Turn || a.Text != b.Text) {
		return fault.New(fault.SpecMismatch, "execution %s exists, and is not this fork; use another id", stored.ID)
	}
	// `turnlog run --id` asks for a private workspace by default. It must still find an existing execution
	// that works in place in the same folder.
	if w := given.Workspace; stored.Workspace.Kind() == spec.InPlace && w.Fresh != nil && *w.Fresh == (spec.FreshWorkspace{From: stored.Workspace.Dir}) {
		given.Workspace = stored.Workspace
	}
	var have, want map[string]jsontext.Value
	if err := cmp.Or(json.Unmarshal([]byte(canonical(stored)), &have), json.Unmarshal([]byte(canonical(given)), &want)); err != nil {
		return err
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.Sort(keys)
	differences := ""
	for _, key := range slices.Compact(keys) {
		if string(have[key]) != string(want[key]) {
			differences += "its " + key + " is " + texts.Cut(cmp.Or(string(have[key]), "not set"), 300) + "; "
		}
	}
	if differences == "" {
		return nil
	}
	return fault.New(fault.SpecMismatch, "execution %s exists with another spec: %suse another id, or `turnlog extend` for more budget", stored.ID, differences)
}

// Pause stops new work from starting.
type Pause struct{ Reason string }

func (c Pause) decide(d *decision) error {
	switch {
	case d.ended != nil || d.canceled:
		return d.wrongState("pause")
	case !d.paused:
		d.emit(&Paused{Reason: c.Reason})
	}
	return nil
}

// Resume ends a pause, or a wait for a rate limit.
type Resume struct {
	By     access.Holder
	Reason string
}

func (c Resume) decide(d *decision) error {
	switch {
	case d.status() == StatusWaiting && d.barrier != nil && d.barrier.Kind == work.BarrierRateLimit:
		d.limitOverridden = true
	case d.status() == StatusPaused:
		d.emit(&Resumed{Owner: c.By, Reason: c.Reason})
	default:
		return d.wrongState("resume")
	}
	return nil
}

// Cancel ends an execution irreversibly.
type Cancel struct{ Reason string }

func (c Cancel) decide(d *decision) error {
	switch {
	case d.canceled:
	case d.ended != nil:
		return d.wrongState("cancel")
	default:
		d.emit(&Canceled{Reason: c.Reason})
		d.withdrawApprovals()
	}
	return nil
}

// Recover reopens an execution that has failed or stalled. With Rebind, it accepts an agent that has changed.
type Recover struct {
	By     access.Holder
	Rebind bool
	Reason string
}

func (c Recover) decide(d *decision) error {
	hasStalled := d.ended != nil && d.ended.Stall != ""
	if d.status() != StatusFailed && !hasStalled {
		return d.wrongState("recover")
	}
	return d.reopen(Reopened{Owner: c.By, Rebind: c.Rebind, Reason: c.Reason})
}

func (d *decision) reopen(e Reopened) error {
	if d.order.Dismissed {
		return fault.New(fault.WrongState, "cannot continue %s: its plan has gone on without it; `turnlog status %s` shows how", d.spec.ID, d.parent.Plan)
	}
	if err := d.refuseUnlessIdle("continue"); err != nil {
		return err
	}
	d.emit(&e)
	return nil
}

// IsFinal reports whether the execution is done or canceled. It is false if the execution was not created at
// the given time, and so only has the same id as the one that is meant.
func (s *State) IsFinal(created time.Time) bool {
	return s.ended != nil && s.created.Equal(created) && (s.ended.Status == StatusDone || s.ended.Status == StatusCanceled)
}
