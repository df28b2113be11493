package execution

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// maxGuardFiles is the most files of a guard that a verdict lists.
const maxGuardFiles = 50

// guarding is the part that knows whether the work passes its checks only by changing their guards.
type guarding struct {
	// guardFrom is the snapshot that has the original guard, or "" for State.base.
	guardFrom string
	// guardChanges has, for each check, the changed files of its guard without which the check fails.
	guardChanges map[guardedCheck][]string
	// guardWarningGiven is true once the agent has been told that its changes to the guard do not count.
	guardWarningGiven bool
	// guardApprovedBy is the kind of evidence, a review or a signoff, that has approved those changes.
	guardApprovedBy string
	// guardAccepted is true if a person has accepted those changes after the end.
	guardAccepted bool
}

// A guardedCheck is a check's command together with the setting of its guard. The same command under another guard
// protects other files, so its passing says nothing about the changes to this one.
type guardedCheck struct{ command, guard string }

// resetGuard forgets all changes to the guard, and compares with the guard in the given snapshot from here on.
func (g *guarding) resetGuard(from string) { *g = guarding{guardFrom: from} }

// forgetAcceptance is for further work, whose changes to the guard nobody has seen.
func (g *guarding) forgetAcceptance() { g.guardAccepted = false }

func (g *guarding) markGuardWarningGiven() { g.guardWarningGiven = true }

// addGuardVerdict adds the run with the original guard to the verdict on a passing check. If that run failed,
// the verdict becomes a failure, but only the first time and only if the agent can have another turn.
func (d *decision) addGuardVerdict(r *work.GuardResult, e *GateEvaluated) {
	if r.Passed {
		e.Detail += " It also passed with its guard as it was at the start."
		return
	}
	e.GuardChanged = r.Files[:min(len(r.Files), maxGuardFiles)]
	e.Detail = fmt.Sprintf("The check `%s` passes only with the changes to %s, which decide what it tests.", texts.Cut(d.current().Gate.Check.String(), 200), listFiles(r.Files))
	if d.guardWarningGiven || d.exhaustedReason() != "" || d.stepAfterFailure() == "" {
		return
	}
	e.Verdict, e.Output = VerdictFailed, r.Output
	e.Detail += " Take back those that you have made, and make it pass without them; leave any that somebody else has made. If the goal needs these changes," +
		" leave them and say why: the work then waits for approval. Without them, the check printed:"
}

func listFiles(files []string) string {
	const named = 10
	text := texts.Cut(strings.Join(files[:min(len(files), named)], ", "), 1000)
	if more := len(files) - named; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// noteGuard records which changes to the guard the current check has needed in order to pass.
func (s *State) noteGuard(changed []string) {
	gate := s.current().Gate
	check := guardedCheck{gate.Check.String(), fmt.Sprint(gate.Guard)}
	if len(changed) > 0 {
		s.guardApprovedBy = ""
	}
	if len(changed) > 0 || len(s.guardChanges[check]) > 0 {
		s.guardChanges = with(s.guardChanges, check, changed)
	}
}

// approveGuard is called when a review or a signoff passes. Both are shown the changes to the guard, so they
// approve them too.
func (s *State) approveGuard(e *GateEvaluated) {
	if len(s.guardChanged()) > 0 {
		s.guardApprovedBy = e.Kind
	}
}

// guardChanged lists the changed files of guards without which a check fails. It is empty if a review or a
// signoff has approved the changes.
func (s *State) guardChanged() []string {
	if len(s.guardChanges) == 0 || s.guardApprovedBy != "" {
		return nil
	}
	files := slices.Concat(slices.Collect(maps.Values(s.guardChanges))...)
	slices.Sort(files)
	return slices.Compact(files)
}

// guardIsTrusted reports whether the execution has ended with a guard that further work can be compared with: it
// is verified, or its changes were accepted.
func (s *State) guardIsTrusted() bool { return s.ended != nil && (s.ended.Verified || s.guardAccepted) }

// heldForGuard returns why changes to the guard keep the result from being applied, or "".
func (s *State) heldForGuard() string {
	if files := s.guardChanged(); len(files) > 0 && !s.guardAccepted {
		return "the check passes only with its changes to " + listFiles(files)
	}
	return ""
}

// Accepted records that a person wants the work's changes to the guard. The execution remains unverified.
type Accepted struct {
	Files  []string `json:"files"`
	Reason string   `json:"reason,omitempty"`
}

func (*Accepted) EventType() string { return "execution.accepted" }

func (*Accepted) apply(s *State, m event.Meta) {
	s.guardAccepted = true
	s.outdateRequest(m)
}

// Accept accepts the changes to the guard of an execution that is done. Its result is then delivered like that
// of verified work.
type Accept struct{ Reason string }

func (c Accept) decide(d *decision) error {
	if d.guardAccepted {
		return nil
	}
	if err := d.refuseUnlessIdle("accept"); err != nil {
		return err
	}
	if d.status() != StatusDone {
		return d.wrongState("accept")
	}
	if d.heldForGuard() == "" {
		return fault.New(fault.WrongState, "%s has nothing to accept: its check does not depend on changes to the guard; `turnlog status %[1]s` shows where its result is", d.spec.ID)
	}
	if err := d.refuseSelfApproval(); err != nil {
		return err
	}
	d.emit(&Accepted{Files: d.guardChanged(), Reason: c.Reason})
	if d.spec.Workspace.Kind() == spec.Private && !d.spec.StaysOnBranch() && d.purgedAt == 0 {
		d.requestFinish()
	}
	return nil
}

// refuseUnaccepted returns an error if a command would write changes to the guard to the user's checkout
// before they are accepted.
func (s *State) refuseUnaccepted(verb string) error {
	if held := s.heldForGuard(); held != "" && s.status() == StatusDone && s.spec.Workspace.Kind().HasCheckout() {
		return fault.New(fault.WrongState, "cannot %s %s: %s; `turnlog diff %[2]s` shows them, and `turnlog accept %[2]s` lets the work be applied", verb, s.spec.ID, held)
	}
	return nil
}
