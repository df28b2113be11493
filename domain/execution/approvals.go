package execution

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// Kinds of approval.
const (
	ApprovalOfCall    = "tool_call"
	ApprovalOfSignoff = GateSignoff
	// These two ask to open a network host to the sandbox, and to run a command outside it.
	ApprovalOfHost    = "host"
	ApprovalOfOutside = "outside"
)

// An ApprovalStatus is where an approval stands.
type ApprovalStatus string

// The statuses. An approval is withdrawn if its turn or gate ends before anybody has decided.
const (
	Pending   ApprovalStatus = "pending"
	Approved  ApprovalStatus = "approved"
	Rejected  ApprovalStatus = "rejected"
	Skipped   ApprovalStatus = "skipped"
	Expired   ApprovalStatus = "expired"
	Withdrawn ApprovalStatus = "withdrawn"
)

// An Action is a person's decision.
type Action string

// The actions.
const (
	ActionApprove    Action = "approve"
	ActionApproveAll Action = "approve_all"
	ActionReject     Action = "reject"
	ActionSkip       Action = "skip"
)

// Status returns the status that this action gives an approval, or "" for an unknown action.
func (a Action) Status() ApprovalStatus {
	return map[Action]ApprovalStatus{
		ActionApprove: Approved, ActionApproveAll: Approved, ActionReject: Rejected, ActionSkip: Skipped,
	}[a]
}

const (
	// maxPending is the most approvals that may be pending at once.
	maxPending = 100
	// maxExpiries is how often the approval for one call may expire before asking again fails the execution.
	maxExpiries = 3
)

// OfApproval returns the execution that an approval's id belongs to.
func OfApproval(approvalID string) string {
	return approvalID[:max(0, strings.LastIndexByte(approvalID, '.'))]
}

// approving is the part that keeps approvals and grants. It keeps decided approvals too, so that a repeated
// decision is recognized. The list stays short, because each entry needs a person.
type approving struct {
	approvals []*approval
	// liveFrom is the index of the first approval that has not lapsed. The agent can neither use the earlier
	// ones nor is it told about them.
	liveFrom int
	grants   []policy.Grant
}

type approval struct {
	*ApprovalRequested
	requestedAt time.Time
	run         int

	status      ApprovalStatus
	action      Action
	by, comment string
	decidedAt   time.Time

	deferred   bool // its call has stopped waiting for the decision
	agentKnows bool // the agent knows the outcome
	used       bool
}

// ApprovalRequested asks a person to decide on one tool call or one signoff.
type ApprovalRequested struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Step      string `json:"step"`
	Iteration int    `json:"iteration"`
	work.ToolCall
	// Binding identifies the call that is approved. See JudgedCall.
	Binding string `json:"binding,omitempty"`
	// Snapshot is the files that a signoff is about. For a merge, Commit is their commit. Diff is the change
	// to review.
	Snapshot string       `json:"snapshot,omitempty"`
	Commit   string       `json:"commit,omitempty"`
	Diff     texts.Output `json:"diff,omitzero"`
	// Overwrites are the existing files that the call would replace.
	Overwrites []OverwrittenFile `json:"overwrites,omitempty"`
	// Class is the class of calls that approve_all would grant. Grantable is true if such a grant covers this
	// call.
	Class     string    `json:"class,omitempty"`
	Grantable bool      `json:"grantable,omitzero"`
	Rule      string    `json:"rule"`
	Message   string    `json:"message"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// An OverwrittenFile is a file that a call would replace, as it was when the call was made.
type OverwrittenFile struct {
	Path     string       `json:"path"`
	Content  texts.Output `json:"content,omitzero" doc:"What it held, redacted"`
	NotShown string       `json:"not_shown,omitempty" doc:"Why its content is not on record"`
}

func (e *ApprovalRequested) isForCall() bool { return e.Kind != ApprovalOfSignoff }

// ApprovalDecided records a decision. The event's actor is the person who made it.
type ApprovalDecided struct {
	ID      string `json:"id"`
	Action  Action `json:"action"`
	Comment string `json:"comment,omitempty"`
}

// ApprovalExpired records that nobody decided in time.
type ApprovalExpired struct {
	ID string `json:"id"`
}

// ApprovalWithdrawn ends a pending approval whose turn or gate is over. After a loss of events, it also ends
// one that was approved and not used.
type ApprovalWithdrawn ApprovalExpired

func (*ApprovalRequested) EventType() string { return "approval.requested" }
func (*ApprovalDecided) EventType() string   { return "approval.decided" }
func (*ApprovalExpired) EventType() string   { return "approval.expired" }
func (*ApprovalWithdrawn) EventType() string { return "approval.withdrawn" }

func (e *ApprovalRequested) apply(s *State, m event.Meta) {
	s.approvals = append(slices.Clip(s.approvals), &approval{ApprovalRequested: e, requestedAt: m.Time, run: s.run, status: Pending})
	if e.Kind == ApprovalOfSignoff {
		s.setSignoff(e.ID)
	}
}

func (e *ApprovalDecided) apply(s *State, m event.Meta) {
	s.changeApproval(e.ID, func(a *approval) {
		a.status, a.action = e.Action.Status(), e.Action
		a.by = m.Actor
		a.comment = e.Comment
		a.decidedAt = m.Time
	})
	if e.Action == ActionApproveAll {
		s.grants = append(slices.Clip(s.grants), policy.Grant{Class: s.approval(e.ID).Class, Approval: e.ID, By: m.Actor})
	}
}

func (e *ApprovalExpired) apply(s *State, m event.Meta) {
	s.changeApproval(e.ID, func(a *approval) { a.status, a.decidedAt = Expired, m.Time })
}

func (e *ApprovalWithdrawn) apply(s *State, m event.Meta) {
	// The agent need not be told about a pending approval. If it was already approved, the agent still has to
	// learn that it is gone.
	s.changeApproval(e.ID, func(a *approval) {
		a.agentKnows = a.agentKnows || a.status == Pending
		a.status, a.action = Withdrawn, ""
		a.decidedAt = m.Time
	})
}

// markAnswered records that the agent was given an approval's outcome. An allowed call uses the approval up.
func (p *approving) markAnswered(id string, allowed bool) {
	p.changeApproval(id, func(a *approval) {
		a.agentKnows = true
		a.used = a.used || allowed
	})
}

func (p *approving) markDeferred(id string) {
	p.changeApproval(id, func(a *approval) { a.deferred = true })
}

// lapseApprovals makes all approvals so far unusable. An approval does not outlast its turn or step.
func (p *approving) lapseApprovals() { p.liveFrom = len(p.approvals) }

func (p *approving) approvalIndex(id string) int {
	return slices.IndexFunc(p.approvals, func(a *approval) bool { return a.ID == id })
}

func (s *State) approval(id string) *approval { return s.approvals[s.approvalIndex(id)] }

// changeApproval replaces an approval by a changed copy, because copies of the state share the original.
func (p *approving) changeApproval(id string, change func(*approval)) {
	i := p.approvalIndex(id)
	changed := *p.approvals[i]
	change(&changed)
	p.approvals = slices.Clone(p.approvals)
	p.approvals[i] = &changed
}

func (s *State) liveApprovals(match func(*approval) bool) (found []*approval) {
	for _, a := range s.approvals[s.liveFrom:] {
		if match(a) {
			found = append(found, a)
		}
	}
	return found
}

func (s *State) pendingApprovals() []*approval {
	return s.liveApprovals(func(a *approval) bool { return a.status == Pending })
}

// hasUntoldDecisions reports whether the agent has asked for a call and has not been told the outcome.
func (s *State) hasUntoldDecisions() bool {
	return len(s.liveApprovals(func(a *approval) bool { return a.isForCall() && !a.agentKnows })) > 0
}

// usable reports whether an approval can allow a call now.
func (d *decision) usable(a *approval) bool {
	return a.status == Approved && !a.used && d.Now.Before(a.decidedAt.Add(time.Duration(d.spec.Approvals.Expire)))
}

// approvalFor returns the existing approval that applies to a repeated call, or nil. It skips approvals whose
// own call is still waiting, even if that call is identical.
func (d *decision) approvalFor(c JudgedCall) *approval {
	same := d.liveApprovals(func(a *approval) bool { return a.Binding == c.Binding && (a.deferred || a.agentKnows) })
	refused := func(a *approval) bool {
		return a.Iteration == d.turnsStarted && (a.status == Rejected || a.status == Skipped)
	}
	for _, fits := range []func(*approval) bool{
		func(a *approval) bool { return a.CallID == c.CallID && (d.usable(a) || refused(a)) },
		d.usable,
		refused,
		func(a *approval) bool {
			return a.status == Pending && (d.runnerStopsAgent() || a.Kind != ApprovalOfCall)
		},
	} {
		if i := slices.IndexFunc(same, fits); i >= 0 {
			return same[i]
		}
	}
	return nil
}

// expiries counts the expired approvals for this call in the current run.
func (s *State) expiries(binding string) (n int) {
	for _, a := range s.approvals {
		if a.Binding == binding && a.status == Expired && a.run == s.run {
			n++
		}
	}
	return n
}

// refusal tells the agent why its call does not run.
func (a *approval) refusal() string {
	switch a.status {
	case Rejected, Skipped:
		return strings.TrimSuffix(fmt.Sprintf("%s %s this call: %s", a.by, a.status, a.comment), ": ")
	case Approved:
		return "its approval has been used, or has lapsed"
	default:
		return "its approval is " + string(a.status)
	}
}

func (d *decision) requestApproval(e ApprovalRequested) *approval {
	e.ID = fmt.Sprintf("%s.%d", d.spec.ID, len(d.approvals)+1)
	e.Step = d.current().Name
	e.Iteration = d.turnsStarted
	d.emit(&e)
	return d.approval(e.ID)
}

func (d *decision) requestForCall(c JudgedCall) *approval {
	return d.requestApproval(ApprovalRequested{
		Kind: approvalKind(c.Tool), ToolCall: c.ToolCall, Binding: c.Binding, Class: c.Ruling.Class, Grantable: c.Ruling.Grantable, Overwrites: c.Overwrites,
		Rule: c.Ruling.Rule, Message: c.Ruling.Reason, ExpiresAt: d.Now.Add(time.Duration(d.spec.Approvals.Expire)),
	})
}

func (d *decision) withdrawApprovals() {
	for _, a := range d.pendingApprovals() {
		d.emit(&ApprovalWithdrawn{a.ID})
	}
}

func (a *approval) overdue(now time.Time) bool {
	return a.status == Pending && !a.ExpiresAt.IsZero() && !now.Before(a.ExpiresAt)
}

// expireApprovals runs only in a Tick, so that the log never names a person as the actor of an expiry.
func (d *decision) expireApprovals() {
	for _, a := range d.liveApprovals(func(a *approval) bool { return a.overdue(d.Now) }) {
		d.emit(&ApprovalExpired{a.ID})
	}
}

// takeDecisions returns the decisions to pass to a new launch, and marks them as told. These are the ones that
// the agent does not know yet, and the approved ones that it has not used.
func (s *State) takeDecisions() (decisions []work.Decision) {
	for _, a := range s.liveApprovals(func(a *approval) bool {
		return a.isForCall() && (!a.agentKnows || a.status == Approved && !a.used)
	}) {
		decisions = append(decisions, work.Decision{ToolCall: a.ToolCall, Action: cmp.Or(string(a.action), string(a.status)), Comment: a.comment})
		s.changeApproval(a.ID, func(a *approval) { a.agentKnows = true })
	}
	return decisions
}

// opensClass reports whether approve_all on this approval grants its class, or has done so. Older versions also
// granted the class of a call that the grant does not cover.
func (a *approval) opensClass() bool {
	return a.Kind == ApprovalOfCall && a.Grantable || a.action == ActionApproveAll
}

// DecideApproval approves, rejects or skips an approval in the name of the command's actor. It decides no other
// approval: a grant is for later calls, and each that already waits has to be read.
type DecideApproval ApprovalDecided

func (c DecideApproval) decide(d *decision) error {
	if !d.HasApproval(c.ID) {
		return ApprovalNotFound(c.ID)
	}
	a := d.approval(c.ID)
	if c.Action == ActionApproveAll && a.isForCall() && !a.opensClass() {
		c.Action = ActionApprove // a grant would not stop such a call from asking, and would open others
	}
	switch {
	case c.Action.Status() == "":
		return fault.New(fault.Invalid, "unknown action %.40q; the actions are approve, approve_all, reject and skip", c.Action)
	case a.action == c.Action:
		return nil
	case a.overdue(d.Now):
		return fault.New(fault.WrongState, "approval %s has expired", a.ID)
	case a.status != Pending:
		return fault.New(fault.WrongState, "approval %s is already %s", a.ID, strings.TrimSuffix(string(a.status)+" by "+a.by, " by "))
	case a.Kind == ApprovalOfSignoff && c.Action != ActionApprove && c.Action != ActionReject:
		return fault.New(fault.Invalid, "a signoff is approved or rejected; `turnlog waive %s` goes on without it", d.spec.ID)
	case c.Action.Status() == Approved:
		if err := d.refuseSelfApproval(); err != nil {
			return err
		}
	}
	d.emit((*ApprovalDecided)(&c))
	return nil
}

func (d *decision) refuseSelfApproval() error {
	if d.NoSelfApproval && (d.Actor == d.creator || d.Actor == d.owner.Name) {
		return fault.New(fault.Forbidden, "no_self_approval: %s created or adopted %s, so somebody else has to approve", d.Actor, d.spec.ID)
	}
	return nil
}

// ApprovalNotFound returns the error for an unknown approval id.
func ApprovalNotFound(id string) error {
	return fault.New(fault.NotFound, "no approval has the id %.150q; `turnlog approvals` lists them", id)
}

// An Approval is the view of an approval.
type Approval struct {
	ID        string         `json:"id"`
	Kind      string         `json:"kind"`
	Execution string         `json:"execution" doc:"Empty for a task or a revision"`
	Plan      string         `json:"plan,omitempty"`
	Task      string         `json:"task,omitempty"`
	Status    ApprovalStatus `json:"status"`
	Step      string         `json:"step"`
	Iteration int            `json:"iteration"`
	work.ToolCall
	Commit      string            `json:"commit,omitempty" doc:"What a merge's signoff is bound to"`
	Diff        texts.Output      `json:"diff,omitzero" doc:"What that commit would bring in"`
	Overwrites  []OverwrittenFile `json:"overwrites,omitempty" doc:"The first 10 existing files that the call would replace"`
	Message     string            `json:"message" doc:"Why it is asked"`
	Rule        string            `json:"rule"`
	Class       string            `json:"class,omitempty" doc:"What approve_all opens. Left out if it would only approve this call"`
	RequestedAt time.Time         `json:"requested_at"`
	ExpiresAt   *time.Time        `json:"expires_at"`
	Action      Action            `json:"action,omitempty"`
	Approver    string            `json:"approver,omitempty"`
	Comment     string            `json:"comment,omitempty"`
	DecidedAt   time.Time         `json:"decided_at,omitzero"`
}

// Digest hashes an approval's question, without its answer. A page or message sends it back with a decision. The id
// alone is not enough, because after a restore from a backup it can be reused for another question.
func (a Approval) Digest() string {
	a.Status, a.Action, a.Approver, a.Comment, a.DecidedAt = "", "", "", "", time.Time{}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(canonical(a))))
}

// HasApproval reports whether the execution has an approval with this id.
func (s *State) HasApproval(id string) bool { return s.approvalIndex(id) >= 0 }

// Approval returns the view of an approval. It panics if the execution has none with that id.
func (s *State) Approval(id string) Approval {
	a := s.approval(id)
	v := Approval{
		ID: a.ID, Kind: a.Kind, Execution: s.spec.ID, Status: a.status, Step: a.Step, Iteration: a.Iteration, ToolCall: a.ToolCall,
		Commit: a.Commit, Diff: a.Diff, Overwrites: a.Overwrites, Message: a.Message, Rule: a.Rule, RequestedAt: a.requestedAt,
		Action: a.action, Approver: a.by, Comment: a.comment, DecidedAt: a.decidedAt,
	}
	if a.opensClass() {
		v.Class = a.Class
	}
	if !a.ExpiresAt.IsZero() {
		v.ExpiresAt = &a.ExpiresAt
	}
	if s.parent != nil {
		v.Plan, v.Task = s.parent.Plan, s.parent.Task
	}
	return v
}

// nextExpiry returns when the oldest pending approval expires, or the zero time.
func (s *State) nextExpiry() time.Time {
	if pending := s.pendingApprovals(); len(pending) > 0 {
		return pending[0].ExpiresAt
	}
	return time.Time{}
}
