package execution

import (
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// The reasons why work that is done is not verified.
const (
	UnverifiedNoGate       = "no_gate"
	UnverifiedWaived       = "waived"
	UnverifiedUnchanged    = "unchanged"
	UnverifiedGuardChanged = "guard_changed"
)

// standingEvidence is the evidence that has passed since the last turn that could change files. All of it is
// about one snapshot.
type standingEvidence struct {
	kinds []string
	// findings has the verdicts in words, also those that did not pass.
	findings []Finding
	// step and progress are where the execution stood before the first of this evidence passed, and signals
	// are the signals that the evidence has consumed. dropEvidence restores all three.
	step     int
	progress progress
	signals  []*SignalReceived
	// isOutdated is true if the files have changed since. The work is then not verified.
	isOutdated bool
	// wasPausedAtEnd is true if the execution was resumed with all steps met. Somebody may have edited the files
	// in that pause, and no later operation would see it.
	wasPausedAtEnd bool
	restarts       int
}

// verification is the part that keeps the evidence from which the work is judged verified.
type verification struct {
	standing standingEvidence
}

func (v *verification) clearStandingEvidence()            { v.standing = standingEvidence{} }
func (v *verification) setEvidenceOutdated(outdated bool) { v.standing.isOutdated = outdated }
func (v *verification) resetRestarts()                    { v.standing.restarts = 0 }

func (v *verification) notePauseAtEnd() { v.standing.wasPausedAtEnd = true }

func (v *verification) noteVerdict(e *GateEvaluated) {
	v.standing.findings = withVerdict(v.standing.findings, e)
}

func (v *verification) noteConsumedSignal(e *SignalReceived) {
	v.standing.signals = append(slices.Clip(v.standing.signals), e)
}

// maxRestarts is how many times the gates may start over without a turn in between. A restart uses no budget,
// so nothing else would end the loop.
const maxRestarts = 10

// unverified says why the work is not verified, once all steps are met. It is "" if it is.
func (s *State) unverified() string {
	switch {
	case len(s.guardChanged()) > 0:
		return UnverifiedGuardChanged
	case s.everWaived:
		return UnverifiedWaived
	case s.nothingProposed:
		return UnverifiedUnchanged
	case !s.lastGateIsValid || s.standing.isOutdated || slices.Equal(s.standing.kinds, []string{GatePullRequest}): // a request is no evidence
		return UnverifiedNoGate
	case s.strict && s.worked && s.filesAreAsAtStart() && !s.failedAtStart && s.restsOnCheck():
		return UnverifiedUnchanged
	}
	return ""
}

// restsOnCheck reports whether the evidence is a check, and at most a review and a pull request besides. Any other kind could
// show that work was done outside the files.
func (s *State) restsOnCheck() bool {
	isOther := func(kind string) bool { return kind != GateCheck && kind != GateReview && kind != GatePullRequest }
	return slices.Contains(s.standing.kinds, GateCheck) && !slices.ContainsFunc(s.standing.kinds, isOther)
}

// addEvidence notes a passing verdict. It must be called before the verdict changes the progress.
func (s *State) addEvidence(kind string) {
	if len(s.standing.kinds) == 0 {
		s.standing.step, s.standing.progress = s.step, s.progress
	}
	if !slices.Contains(s.standing.kinds, kind) {
		s.standing.kinds = append(slices.Clip(s.standing.kinds), kind)
	}
}

// hasEvidence reports whether a change of the files would outdate anything: a passing verdict, or a pin,
// signoff or opinion that leads to one.
func (s *State) hasEvidence() bool {
	isUnderWay := s.pin != nil || s.signoff != "" || s.qa.opinion != "" || s.review.opinion != ""
	return s.strict && s.ended == nil && (len(s.standing.kinds) > 0 || isUnderWay)
}

// filesMayHaveChanged reports whether a new snapshot is needed to be sure that the evidence is still about the
// current files.
func (d *decision) filesMayHaveChanged() bool {
	return d.strict && d.location.Snapshot != "" && !d.looked
}

// resultMayHaveChanged is filesMayHaveChanged, if the workspace itself is the result. Otherwise it is false,
// because the snapshot that is applied or merged is the one that the gate has seen.
func (d *decision) resultMayHaveChanged() bool {
	return d.filesMayHaveChanged() && !d.spec.Workspace.Kind().HasCheckout()
}

// lastLookDue reports whether a new snapshot is needed before work that has met all steps may end as verified.
func (d *decision) lastLookDue() bool {
	return d.standing.wasPausedAtEnd && d.resultMayHaveChanged() && d.unverified() == ""
}

// recordLook records an OpLook that has found no change, and lets settle evaluate the evidence that waited for
// it. An interrupted look proves nothing.
func (d *decision) recordLook(r *work.CheckResult) {
	d.looked = !r.Interrupted
	isLast := d.step == len(d.spec.Steps)
	switch {
	case r.Interrupted || d.canceled || !isLast && d.dueEvidence() == nil:
		d.emit(&LeaseReleased{})
	case r.Objection != "":
		d.emit(&work.SetupFailed{Phase: work.PhaseGate, Code: CodeSetup, Message: texts.Cut(r.Objection, texts.MaxSummary)})
	case isLast:
		d.emit(&LeaseReleased{})
	default:
		d.filesUnchanged = true
	}
}

// restartGate records a change of the files that outdates the standing evidence.
func (d *decision) restartGate(e WorkspaceChanged) {
	e.RestartsGate = true
	d.emit(&e)
	if d.standing.restarts >= maxRestarts && d.running == nil && d.fatal == nil {
		d.emit(&work.SetupFailed{Phase: work.PhaseGate, Code: CodeSetup, Message: fmt.Sprintf("the workspace has changed %d times while the gate was judging it. "+
			"`turnlog logs %s` shows in which files: stop what writes them, and recover", d.standing.restarts, d.spec.ID)})
	}
}

// dropEvidence discards the standing evidence, and goes back to the step at which it began. Its signals return
// to the inbox, because a signal does not depend on the files.
func (s *State) dropEvidence() {
	dropped := s.standing
	if len(dropped.kinds) > 0 && dropped.step < s.step {
		s.returnToStep(dropped.step, dropped.progress)
	}
	s.requeueSignals(dropped.signals)
	s.standing = standingEvidence{restarts: dropped.restarts + 1}
	s.setSignoff("")
	s.reopenGate()
	if s.qa.opinion != "" {
		// A new verdict from QA takes another turn.
		s.setQA(judgement{})
		s.setCompleted(false)
	}
	s.endStaleReview()
}
