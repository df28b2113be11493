package execution

import (
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

var checkGate = gateKind{
	name:        GateCheck,
	isNeeded:    func(g *spec.Gate, _ *State) bool { return !g.Check.IsZero() },
	isEarly:     always,
	runsProgram: always,
	evaluate:    func(d settler) bool { return d.startEvidence(GateCheck) },
	proof: func(s *State, e *GateEvaluated) rule {
		exitedWithZero := s.runs(work.OpCheck) && e.ExitCode != nil && *e.ExitCode == 0
		return rule{exitedWithZero && max(e.Runs, 1) >= s.passesNeeded(), "no check ran and exited with 0, as often as it had to"}
	},
	passed: func(s *State, e *GateEvaluated) {
		s.dropFeedback(GateCheck)
		s.checkOutput = e.Output
		s.noteGuard(e.GuardChanged)
	},
}

const (
	// passesAfterFailure is how many times in a row a check has to pass on files on which it has failed
	// before. That keeps a flaky check from verifying work.
	passesAfterFailure = 3
	// rememberedFailures bounds the failed runs that the state keeps.
	rememberedFailures = 100
)

// checking is the part that remembers the results of checks.
type checking struct {
	baselineDone, baselinePassed bool
	baseline                     Finding
	failedRuns                   []failedRun
	// failedChecks has the command of each check that has ever failed.
	failedChecks map[string]bool
	// wasContinued is true if more work was asked for after all gates had been met.
	wasContinued bool
	// checkOutput is the output of the last check that passed.
	checkOutput texts.Output
}

func (c *checking) noteBaseline(e *BaselineChecked) {
	c.baselineDone = true
	c.baselinePassed = e.Passed
	c.baseline = e.finding()
}

// assumeBaselinePassed is for work that continues from a result which has passed the check.
func (c *checking) assumeBaselinePassed() { c.baselinePassed = true }

func (c *checking) markContinued() { c.wasContinued = true }

// A failedRun is a run of a check that failed on a snapshot. edits is snapshots.edits at that time.
type failedRun struct {
	check, snapshot string
	edits           int
}

// currentRun describes a run of the current check on the last snapshot.
func (s *State) currentRun() failedRun {
	return failedRun{s.current().Gate.Check.String(), s.snapshot, s.edits}
}

// isRepeatedBy reports whether next is the same check on the same files. A check that writes files causes a
// new snapshot, so the files count as different only if a turn has changed them too.
func (r failedRun) isRepeatedBy(next failedRun) bool {
	return r.check == next.check && (r.snapshot == next.snapshot || r.edits == next.edits)
}

func (s *State) noteFailedRun() {
	s.failedChecks = with(s.failedChecks, s.current().Gate.Check.String(), true)
	if s.snapshot == "" {
		return
	}
	kept := s.failedRuns[max(0, len(s.failedRuns)-rememberedFailures+1):]
	s.failedRuns = append(slices.Clip(kept), s.currentRun())
	if s.filesAreAsAtStart() && !s.baselinePassed {
		s.markFailedAtStart()
	}
}

// passesNeeded returns how many times in a row the current check has to pass before Permits accepts a passing
// verdict.
func (s *State) passesNeeded() int {
	needed, now := max(int(s.current().Gate.Repeat), 1), s.currentRun()
	if s.strict && slices.ContainsFunc(s.failedRuns, func(r failedRun) bool { return r.isRepeatedBy(now) }) {
		return max(needed, passesAfterFailure)
	}
	return needed
}

// cannotRun reports whether an exit code is one that the shell gives for a program that is missing or not
// executable.
func cannotRun(exitCode *int) bool { return exitCode != nil && (*exitCode == 126 || *exitCode == 127) }

func (d *decision) recordCheck(r *work.CheckResult) {
	if r.Built != nil && !r.Interrupted {
		d.emit(&WorkspaceChanged{Look: *r.Built, ByCheck: true})
	}
	needed := d.passesToAsk()
	if r.Guard != nil && !r.Guard.Passed {
		needed = d.passesNeeded() // it has failed with the old guard again, so there is no lucky pass to rule out
	}
	// A pass with too few runs gets no verdict, and the check starts again. That happens if the runner finds
	// files on which the check has failed before.
	if r.Interrupted || r.Passed() && max(r.Runs, 1) < needed {
		d.emit(&LeaseReleased{})
		return
	}
	e := checkVerdict(r, d.current().Gate)
	if r.Passed() && r.Guard != nil {
		d.addGuardVerdict(r.Guard, &e)
	}
	d.recordVerdict(e)
}

func checkVerdict(r *work.CheckResult, g *spec.Gate) GateEvaluated {
	e := GateEvaluated{Kind: GateCheck, Verdict: VerdictFailed, ExitCode: r.ExitCode, Output: r.Output, DurationMS: r.DurationMS}
	e.Detail = strings.TrimSpace(fmt.Sprintf("The check `%s` %s. %s", texts.Cut(g.Check.String(), 200), describeCheck(r), texts.Cut(r.Remark, texts.MaxSummary)))
	if r.Passed() {
		e.Verdict = VerdictPassed
	}
	if r.Runs > 1 {
		e.Runs = r.Runs
	}
	return e
}

func describeCheck(r *work.CheckResult) string {
	switch {
	case r.Objection != "" || r.ExitCode == nil:
		return "did not pass: " + texts.Cut(r.Objection, texts.MaxSummary)
	case *r.ExitCode == 0 && r.Runs > 1:
		return fmt.Sprintf("passed %d times in a row", r.Runs)
	case *r.ExitCode == 0:
		return "passed"
	case r.Runs > 1:
		return fmt.Sprintf("is flaky: it passed at first, and failed with exit code %d in run %d on the same files", *r.ExitCode, r.Runs)
	case cannotRun(r.ExitCode):
		return fmt.Sprintf("failed with exit code %d: it cannot run, since a program is missing or not executable", *r.ExitCode)
	}
	return fmt.Sprintf("failed with exit code %d", *r.ExitCode)
}
