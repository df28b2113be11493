package execution

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// A CallStatus is where a tool call stands.
type CallStatus string

// The statuses. A call that waits for an approval is pending, and then approved until the agent makes it
// again. Only a driver can tell that a call has completed or failed.
const (
	CallAllowed   CallStatus = "allowed"
	CallDenied    CallStatus = "denied"
	CallSkipped   CallStatus = "skipped"
	CallPending   CallStatus = "pending"
	CallApproved  CallStatus = "approved"
	CallCompleted CallStatus = "completed"
	CallFailed    CallStatus = "failed"
	// CallReported is known only from a hook event. Turnlog was not asked for permission.
	CallReported CallStatus = "reported"
	// CallUngated ran without permission.
	CallUngated CallStatus = "ungated"
)

// A JudgedCall is a tool call with the policy's ruling on it.
type JudgedCall struct {
	// Serial identifies the launch of the agent that makes the call.
	Serial int64
	work.ToolCall
	// Binding is a keyed hash of what the call would do, taken before redaction. An approval applies only to
	// calls with the same binding.
	Binding string
	Ruling  policy.Ruling
	// Overwrites goes into the approval, if the call needs a new one.
	Overwrites []OverwrittenFile
}

// calls is the part that keeps the tool calls of the agent's current launch.
type calls struct {
	answers     *callAnswer // newest first
	openCalls   int         // calls that were allowed, and are not known to have finished
	mustSuspend bool        // a call has waited too long for its approval, so the turn has to be suspended
}

// A callAnswer is a node of an immutable list, which copies of the state share.
type callAnswer struct {
	*ToolCalled
	over    bool
	earlier *callAnswer
}

// ToolCalled records the answer to a tool call. An allow is on disk before the tool runs. A pending call gets
// a second ToolCalled with its final answer.
type ToolCalled struct {
	Iteration int `json:"iteration"`
	work.ToolCall
	Binding    string     `json:"binding"`
	Status     CallStatus `json:"status"`
	Rule       string     `json:"rule"`
	Reason     string     `json:"reason,omitempty"`
	ApprovalID string     `json:"approval_id,omitempty"`
	Approver   string     `json:"approver,omitempty"`
	// Paths are the files that the call writes or deletes.
	Paths []string `json:"paths,omitempty"`
	// Afterwards is true if the call had already finished when it was judged.
	Afterwards bool `json:"afterwards,omitzero"`
}

// ToolDeferred records that a call has stopped waiting for its approval. The turn is then suspended until
// somebody decides.
type ToolDeferred struct {
	CallID     string `json:"call_id"`
	ApprovalID string `json:"approval_id"`
}

// ToolFinished records how a tool call ended.
type ToolFinished struct {
	CallID    string       `json:"call_id"`
	Status    CallStatus   `json:"status"`
	Result    texts.Output `json:"result,omitzero"`
	BlockedBy string       `json:"blocked_by,omitempty"`
}

func (*ToolCalled) EventType() string   { return "tool.called" }
func (*ToolDeferred) EventType() string { return "tool.deferred" }
func (*ToolFinished) EventType() string { return "tool.finished" }

func (e *ToolCalled) apply(s *State, m event.Meta) {
	if s.source != nil {
		s.noteActivity(m)
	}
	s.answers = &callAnswer{ToolCalled: e, earlier: s.answers}
	if e.Status == CallAllowed {
		s.openCalls++
	}
	if e.ApprovalID != "" && e.Status != CallPending {
		s.markAnswered(e.ApprovalID, e.Status == CallAllowed)
	}
}

func (e *ToolDeferred) apply(s *State, _ event.Meta) {
	s.mustSuspend = s.source == nil // Turnlog cannot suspend the turn of an attached execution
	s.markDeferred(e.ApprovalID)
}

func (e *ToolFinished) apply(s *State, _ event.Meta) {
	last := s.answerTo(e.CallID)
	if last.Status == CallAllowed {
		s.openCalls--
	}
	s.answers = &callAnswer{last.ToolCalled, true, s.answers}
}

// forgetCalls is called at the end of a launch. The next launch may use the same call ids again.
func (c *calls) forgetCalls() { *c = calls{} }

func (s *State) findAnswer(match func(*callAnswer) bool) *callAnswer {
	a := s.answers
	for a != nil && !match(a) {
		a = a.earlier
	}
	return a
}

// answerTo returns the latest answer to a call, or nil.
func (s *State) answerTo(callID string) *callAnswer {
	return s.findAnswer(func(a *callAnswer) bool { return a.CallID == callID })
}

// Answered reports whether the current launch has a recorded call with this id.
func (s *State) Answered(callID string) bool { return s.answerTo(callID) != nil }

// Answer returns the answer for a call of the current launch. final is false while the caller should keep
// waiting for a decision.
func (s *State) Answer(callID string) (_ work.Answer, final bool) {
	a := s.answerTo(callID)
	switch {
	case a == nil:
		return work.Answer{Decision: work.DecisionDeny, Reason: "the turn is over"}, true
	case a.over:
		return work.Answer{Decision: work.DecisionDeny, Reason: "this call is over"}, true
	case a.Status == CallAllowed:
		allow := work.Answer{Decision: work.DecisionAllow, ApprovalID: a.ApprovalID, Reason: a.Rule}
		if a.ApprovalID != "" && len(a.Paths) > 0 && s.sandboxed() {
			allow.Writes = &work.ApprovedWrites{CallID: callID, Paths: a.Paths}
		}
		return allow, true
	case a.Status == CallPending:
		reason := "this call waits for a person's approval. End your turn now, and do not work round it: you will be told the decision"
		if s.source != nil {
			reason = "this call waits for a person, who can run `turnlog approve " + a.ApprovalID + "`. Do not work round it: tell the user, and make the same call again once it is approved"
		}
		return work.Answer{Decision: work.DecisionPending, ApprovalID: a.ApprovalID, Reason: reason}, s.approval(a.ApprovalID).deferred
	}
	return work.Answer{Decision: work.DecisionDeny, ApprovalID: a.ApprovalID, Reason: a.Reason + " (" + a.Rule + ")"}, true
}

// Policy returns the execution's own inputs to the ruling on a tool call. The caller adds the server's.
func (s *State) Policy() policy.Policy {
	rules := s.spec.Approvals
	p := policy.Policy{Spec: rules.Rules, Presets: rules.Presets, Mode: rules.Mode, ReadOnly: s.duty().ReadOnly, Grants: s.grants}
	p.MayRunReaders = s.duty().Reviews
	if g := s.current().Gate; g != nil && !s.duty().Reviews {
		p.Check = g.Check.String()
	}
	p.Workspace = cmp.Or(s.location.SeenAt, s.location.Dir)
	if p.Workspace == "" && spec.IsProgram(s.agentKinds[s.duty().Key]) {
		p.Workspace = s.folder
	}
	if s.sandboxed() {
		p.Sandboxed = true
		p.OwnFolder = s.spec.Workspace.Kind() == spec.InPlace
		p.Ignored = s.launchPolicy.Ignored
		p.Hosts = s.openedHosts()
		p.Approved = s.approvedCalls()
	}
	return p
}

// approvedCalls lists the calls of the current launch that an approval has allowed, and that may still be
// running.
func (s *State) approvedCalls() (calls []policy.Call) {
	for a := s.answers; a != nil; a = a.earlier {
		if a.Status == CallAllowed && a.ApprovalID != "" && !s.answerTo(a.CallID).over {
			calls = append(calls, policy.Call{Tool: a.Tool, Args: a.Args, Dir: a.Dir})
		}
	}
	return calls
}

// Hold returns how long a call waits for a person before the turn is suspended.
func (s *State) Hold() time.Duration { return time.Duration(*s.spec.Approvals.Hold) }

// Written lists the files that allowed calls of the current launch have written.
func (s *State) Written() (paths []string) {
	for a := s.answers; a != nil; a = a.earlier {
		if a.Status == CallAllowed && !a.over {
			paths = append(paths, a.Paths...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// AgentRunsOnRunner reports whether the agent of the current turn is a program that the runner starts. Any other agent
// may have the files of another machine.
func (s *State) AgentRunsOnRunner() bool {
	return s.source == nil && spec.IsProgram(s.agentKinds[s.duty().Key])
}

// runnerStopsAgent reports whether the runner has to stop the agent in order to suspend a turn. An agent that speaks
// the turn protocol stops by itself.
func (s *State) runnerStopsAgent() bool {
	return !spec.SpeaksProtocol(s.agentKinds[s.duty().Key])
}

// answerCall emits a ToolCalled. If fill is not nil, it may change the event first.
func (d *decision) answerCall(c JudgedCall, status CallStatus, fill func(*ToolCalled)) {
	const maxPaths = 100
	r := c.Ruling
	e := ToolCalled{Iteration: d.turnsStarted, ToolCall: c.ToolCall, Binding: c.Binding, Status: status, Rule: r.Rule, Reason: r.Reason}
	if status == CallAllowed {
		e.Approver, e.Paths = r.Approver, r.Paths[:min(len(r.Paths), maxPaths)]
	}
	if fill != nil {
		fill(&e)
	}
	d.emit(&e)
}

var errTurnOver = fault.New(fault.WrongState, "the turn that this call belongs to is over")

// CallTool asks whether a tool may run. The caller repeats it while the call waits for an approval.
type CallTool struct {
	JudgedCall
	// HoldOver is true if the caller will not wait any longer.
	HoldOver bool
}

func (c CallTool) decide(d *decision) error {
	if !d.InTurn(c.Serial) {
		return errTurnOver
	}
	last := d.answerTo(c.CallID)
	if d.source != nil && last != nil && last.Status == CallAllowed && c.Ruling.Effect != policy.Allow {
		// Turnlog never learns that an attached agent's call has finished. Treat this one as new, or repeating
		// an id would reuse an approval.
		last = nil
	}
	switch {
	case last != nil && last.Binding != c.Binding:
		return fault.New(fault.KeyReused, "the call id %q was used for another call in this turn", c.CallID)
	case last != nil && (last.Status != CallPending || last.over):
		// The call already has its final answer.
	case c.Ruling.Effect == policy.Deny:
		d.answerCall(c.JudgedCall, CallDenied, nil)
	case last != nil:
		c.answerByApproval(d, d.approval(last.ApprovalID))
	case d.mustSuspend && d.runnerStopsAgent() && c.Ruling.Effect == policy.Allow:
		d.answerCall(c.JudgedCall, CallSkipped, func(e *ToolCalled) { e.Rule, e.Reason = "turn: cut", "the turn is ending to wait for an approval" })
	default:
		c.answerNewCall(d)
	}
	return nil
}

func (c CallTool) answerNewCall(d *decision) {
	switch a := d.approvalFor(c.JudgedCall); {
	case a != nil:
		c.answerByApproval(d, a)
	case c.Ruling.Effect == policy.Allow:
		d.answerCall(c.JudgedCall, CallAllowed, nil)
	case c.Ruling.Effect == policy.Skip:
		d.answerCall(c.JudgedCall, CallSkipped, nil)
	case d.expiries(c.Binding) >= maxExpiries:
		reason := fmt.Sprintf("the agent keeps asking for a call of %s whose approval has expired %d times", c.Tool, maxExpiries)
		d.answerCall(c.JudgedCall, CallDenied, func(e *ToolCalled) { e.Reason = reason })
		d.abort(Failure{CodeRepeatedError, reason, true})
	case len(d.pendingApprovals()) >= maxPending:
		d.answerCall(c.JudgedCall, CallDenied, func(e *ToolCalled) {
			e.Reason = fmt.Sprintf("the limit of %d pending approvals is reached", maxPending)
		})
	default:
		c.answerByApproval(d, d.requestForCall(c.JudgedCall))
	}
}

// TryTool is like CallTool, but records nothing for a new call that would have to wait for a person.
type TryTool struct{ CallTool }

func (c TryTool) decide(d *decision) error {
	if d.InTurn(c.Serial) && !d.Answered(c.CallID) && c.Ruling.Effect == policy.Ask {
		if a := d.approvalFor(c.JudgedCall); a == nil || a.status == Pending {
			return nil
		}
	}
	return c.CallTool.decide(d)
}

// answerByApproval answers a call as its approval says.
func (c CallTool) answerByApproval(d *decision, a *approval) {
	under := func(reason string) func(*ToolCalled) {
		return func(e *ToolCalled) { e.ApprovalID, e.Approver, e.Rule, e.Reason = a.ID, a.by, a.Rule, reason }
	}
	// An approved call waits too if the launch is about to be stopped, since it would be killed halfway.
	waits := a.status == Pending || a.status == Approved && d.mustSuspend && d.runnerStopsAgent()
	switch {
	case waits:
		if last := d.answerTo(c.CallID); last == nil || last.Status != CallPending {
			d.answerCall(c.JudgedCall, CallPending, under(a.Message))
		}
		if (c.HoldOver || d.mustSuspend) && !a.deferred {
			d.emit(&ToolDeferred{c.CallID, a.ID})
		}
	case a.status == Approved && d.usable(a):
		d.answerCall(c.JudgedCall, CallAllowed, under(""))
	default:
		d.answerCall(c.JudgedCall, CallSkipped, under(a.refusal()))
	}
}

// FinishTool records how a call ended. It fails the execution if the call ran without permission. Its members
// are those of work.CallOutcome.
type FinishTool struct {
	JudgedCall
	Ran, Failed, Unoffered bool
	Result                 texts.Output
	BlockedBy              string
}

func (c FinishTool) decide(d *decision) error {
	if d.running == nil || *d.running != (operation{work.OpTurn, c.Serial}) {
		return errTurnOver
	}
	last := c.findCall(d)
	switch {
	case last != nil && last.over && (!c.Ran || last.Status == CallAllowed || last.Status == CallUngated):
		// The end of the call is already recorded.
	case c.BlockedBy != "":
		c.recordBlocked(d, last)
	case last != nil && last.Status == CallAllowed:
		c.finish(d, last.CallID)
	case !c.Ran:
		// The call was not allowed, and did not run.
	case last == nil && c.Unoffered && c.Ruling.Effect == policy.Allow:
		d.answerCall(c.JudgedCall, CallAllowed, func(e *ToolCalled) { e.Afterwards = true })
		c.finish(d, c.CallID)
	default:
		d.answerCall(c.JudgedCall, CallUngated, func(e *ToolCalled) { e.Afterwards = true })
		d.emit(&ToolFinished{CallID: c.CallID, Status: CallUngated, Result: c.Result})
		d.abort(Failure{CodeUngatedToolCall, fmt.Sprintf("the agent ran %s (call %s) without permission; look at the workspace, and at `turnlog doctor`", c.Tool, c.CallID), false})
	}
	return nil
}

// findCall returns the answer to the call, or nil. Some CLIs use different ids in their output and in their
// hooks, so without a matching id it takes an unfinished allowed call with the same binding.
func (c FinishTool) findCall(d *decision) *callAnswer {
	if a := d.answerTo(c.CallID); a != nil || !c.Ran && c.BlockedBy == "" {
		return a
	}
	return d.findAnswer(func(a *callAnswer) bool {
		return a.Binding == c.Binding && a.Status == CallAllowed && !a.over && d.answerTo(a.CallID) == a
	})
}

func (c FinishTool) finish(d *decision, callID string) {
	status := CallCompleted
	if c.Failed || !c.Ran {
		status = CallFailed
	}
	d.emit(&ToolFinished{callID, status, c.Result, c.BlockedBy})
}

// recordBlocked records a call that was stopped by a hook that is not Turnlog's.
func (c FinishTool) recordBlocked(d *decision, last *callAnswer) {
	if last == nil {
		d.answerCall(c.JudgedCall, CallFailed, func(e *ToolCalled) { e.Afterwards = true })
		last = d.answers
	}
	c.Ran = false
	c.finish(d, last.CallID)
	if last.Status == CallPending && d.approval(last.ApprovalID).status == Pending {
		d.emit(&ApprovalWithdrawn{last.ApprovalID})
	}
	if d.spec.Approvals.ForeignHooks != spec.ForeignHooksContinue {
		d.abort(Failure{CodeForeignHookBlock, fmt.Sprintf("the hook `%s`, which is not Turnlog's, blocked %s. Change that hook and recover, or set approvals.foreign_hooks to continue",
			strings.TrimSpace(c.BlockedBy), last.Tool), false})
	}
}

// abort stops the running turn and fails the execution, unless that is attached or already failing.
func (d *decision) abort(f Failure) {
	if d.fatal == nil && d.source == nil {
		f.Message = texts.Cut(f.Message, texts.MaxSummary)
		d.emit(&TurnAborted{f})
	}
}
