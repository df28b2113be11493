package execution

import (
	"slices"

	"github.com/turnlog/turnlog/domain/spec"
)

// A turn is unfinished if it has failed, was interrupted or has asked for a wait: its agent never said that the work is
// done. These rules say whether the gate may end the step all the same. Their conclusions are stored in the turn's event.

// gateMayPassWithoutWork reports whether it is known that a passing gate would say nothing about an unfinished turn.
func (s *State) gateMayPassWithoutWork() bool {
	g := s.current().Gate
	switch {
	case g == nil:
		return false
	case s.request != nil: // no gate shows that the feedback from a pull request was acted on
		return true
	case g.Signal != "": // each signal counts only once
		return false
	case s.wasContinued:
		return true
	case !s.strict || !s.checkEndsUnfinishedTurn():
		return false
	}
	hasSameCheck := func(step spec.Step) bool { return step.Gate != nil && step.Gate.Check.String() == g.Check.String() }
	return s.baselinePassed && s.step == s.firstAgentStep() || slices.ContainsFunc(s.spec.Steps[:s.currentIndex()], hasSameCheck)
}

// gateCanShowWorkDone reports whether the gate is tried after a turn that has failed or was interrupted. Such a turn
// may have stopped anywhere, so a check counts only if it has been seen to fail. A wait is not held to that, since an
// agent may leave the rest of its work to what it waits for, and would start that again in another turn.
func (s *State) gateCanShowWorkDone() bool {
	if s.gateMayPassWithoutWork() {
		return false
	}
	return !s.strict || !s.checkEndsUnfinishedTurn() || s.checkHasFailed()
}

// checkEndsUnfinishedTurn reports whether the gate has a check, and no other evidence that can follow an unfinished turn.
func (s *State) checkEndsUnfinishedTurn() bool {
	g := s.current().Gate
	return g != nil && !g.Check.IsZero() && g.CI == nil && g.Signal == ""
}

func (s *State) checkHasFailed() bool { return s.failedChecks[s.current().Gate.Check.String()] }
