package execution

import (
	"fmt"
	"time"

	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// These rules say what follows an agent's error. Their conclusions are stored in
// the turn's event, so they can be changed without changing what a log means.

const (
	// maxRepeats is how many turns in a row may fail with the same error before the execution fails.
	maxRepeats   = 3
	firstBackoff = time.Second
	maxBackoff   = time.Minute
)

// isPermanent reports whether a retry would only repeat the error.
func isPermanent(c work.Category) bool {
	return c != work.CategoryRateLimit && c != work.CategoryNetwork && c != work.CategoryUnknown && !endsSession(c)
}

// isAccountError reports whether an error is about the agent's account, and not about the work.
func isAccountError(c work.Category) bool {
	return c == work.CategoryAuth || c == work.CategoryBilling || c == work.CategoryModel
}

// hidesUsage reports whether a launch that filled its context window may have used more than it reported.
func (s *State) hidesUsage(cause *work.AgentError) bool {
	return cause.Category == work.CategoryContextFull && !spec.ShowsUsageAsItGoes(s.agentKinds[s.duty().Key])
}

// backoff returns how long to wait after this many failed launches in a row.
func backoff(failures int) time.Duration { return min(firstBackoff<<min(failures-1, 10), maxBackoff) }

// failedTurn returns the event for a turn that ended in an error, with what follows from it.
func (d *decision) failedTurn(cause work.AgentError, trace work.Trace) *TurnFailed {
	e := &TurnFailed{Iteration: d.turnsStarted, Error: cause, Trace: trace}
	after := d.afterFailure(e)
	e.EndsSession = endsSession(cause.Category)
	retryIsUseless := isPermanent(cause.Category) || e.EndsSession && d.newSessionFailed(&trace)
	e.Recheck = !retryIsUseless && d.gateCanShowWorkDone()
	e.Unaccounted = cause.Category == work.CategoryUnknown && d.currentJob() == nil || d.hidesUsage(&cause)
	e.JobInDoubt = cause.Category == work.CategoryUnknown && d.currentJob() != nil
	switch {
	case retryIsUseless:
		// The turn continues after a recovery, unless the error leaves its state unknown, as one of the
		// runner's own does.
		e.Unspent = e.EndsSession || isAccountError(cause.Category)
		e.Fatal = &Failure{Code: string(cause.Category), Message: cause.Message, Retryable: cause.Category == work.CategoryRefused}
	case after.streak.repeats >= maxRepeats:
		e.Fatal = &Failure{Code: CodeRepeatedError, Message: fmt.Sprintf("%d turns running failed with: %s", maxRepeats, cause.Message), Retryable: true}
	case after.exhaustedReason() == "":
		e.ResumeAt = d.Now.Add(backoff(after.streak.length))
	}
	return e
}
