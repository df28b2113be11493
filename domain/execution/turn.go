package execution

import (
	"fmt"
	"maps"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// turns is the part that counts the turns, and keeps the open one.
type turns struct {
	turnsStarted int
	worked       bool      // at least one turn was not a reviewer's
	launchedAt   int64     // when the last launch began, in microseconds
	turn         *openTurn // the turn that is running or suspended, or nil
	streak       streak
	summary      string       // the agent's last final message, shortened
	lastAnswer   texts.Output // that message in full, if a step hands it on or it has a verdict
}

type openTurn struct {
	duty spec.Duty
	ran  time.Duration
	// renewals counts how many times the turn has continued in a new session.
	renewals int
	// What its current launch was given:
	feedback  []work.Feedback
	decisions []work.Decision
}

// A streak counts the launches that have failed since the last successful one. repeats counts how many of the
// latest had the error last.
type streak struct {
	length  int
	last    work.AgentError
	repeats int
}

func (t *turns) closeTurn()   { t.turn = nil }
func (t *turns) resetStreak() { t.streak = streak{} }

// countAttachedTurn counts a turn that an attached execution's source has announced.
func (t *turns) countAttachedTurn() { t.turnsStarted++ }

// voidLaunch invalidates the token of the running launch, which is derived from launchedAt.
func (t *turns) voidLaunch() { t.launchedAt = 0 }

// TurnStarted uses up one turn of the budget. It is on disk before the agent starts.
type TurnStarted struct {
	Iteration int    `json:"iteration"`
	Step      string `json:"step"`
	// Review is true for a turn of the gate's reviewer.
	Review bool `json:"review,omitzero"`
	// Fallback is set if a fallback agent is launched. It is that agent's key: see spec.Spec.FallbackKey.
	Fallback string `json:"fallback,omitempty"`
	// Feedback lists the kinds of feedback that the turn is given.
	Feedback []string `json:"feedback,omitempty"`
	// DayLeftUSD is what the daily cap still allows, if there is one.
	DayLeftUSD float64 `json:"day_left_usd,omitzero"`
}

// TurnContinued launches the agent again within a suspended turn.
type TurnContinued TurnStarted

// TurnFinished is a turn that the agent completed, or ended with a wait.
type TurnFinished struct {
	Iteration int           `json:"iteration"`
	Status    string        `json:"status"`
	Barrier   *work.Barrier `json:"barrier,omitzero"`
	// NeedsTurn says that another turn follows the wait, before the gate is tried.
	NeedsTurn bool `json:"needs_turn,omitzero"`
	// StepMet says that the turn was all that its step needed, so the next step begins.
	StepMet bool `json:"step_met,omitzero"`
	// Opinion is the verdict of a reviewer or of QA. It is omitted if the files changed during the review.
	Opinion work.Opinion `json:"verdict,omitempty"`
	work.Trace
}

// TurnFailed records a launch that ended in an error. That ends the turn, unless Unspent is set.
type TurnFailed struct {
	Iteration int             `json:"iteration"`
	Error     work.AgentError `json:"error"`
	// Fatal, if set, fails the execution.
	Fatal *Failure `json:"fatal,omitzero"`
	// ResumeAt, if set, is the end of the backoff before the next turn.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	// Recheck says that the turn may have done enough, so the gate is tried before another turn.
	Recheck bool `json:"recheck,omitzero"`
	// JobInDoubt is true if the step's job may have started despite the error.
	JobInDoubt bool `json:"job_in_doubt,omitzero"`
	// Unaccounted is true if the agent gave no final report of its usage. Missing usage is then unknown, not
	// zero.
	Unaccounted bool `json:"unaccounted,omitzero"`
	// EndsSession is true if the agent's next launch begins a new session.
	EndsSession bool `json:"ends_session,omitzero"`
	// Unspent is true if the turn stays open, and continues once the execution is recovered.
	Unspent bool `json:"unspent,omitzero"`
	work.Trace
}

// TurnSuspended records a launch that was ended by a pending approval, a rate limit, the daily cap or the end
// of its session. The turn stays open, and will be continued.
type TurnSuspended struct {
	Iteration int              `json:"iteration"`
	Cause     string           `json:"cause"`
	Error     *work.AgentError `json:"error,omitzero"`
	// ResumeAt, if set, is when the wait for a rate limit ends. If a fallback agent could continue in the
	// meantime, LimitedUntil is set instead.
	ResumeAt     time.Time `json:"resume_at,omitzero"`
	LimitedUntil time.Time `json:"limited_until,omitzero"`
	// Unaccounted is as in TurnFailed.
	Unaccounted bool `json:"unaccounted,omitzero"`
	// EndsSession is true if the turn continues in a new session.
	EndsSession bool `json:"ends_session,omitzero"`
	work.Trace
}

// TurnAborted stops a running turn, and fails the execution.
type TurnAborted struct {
	Error Failure `json:"error"`
}

// TurnInterrupted ends a turn whose outcome is unknown.
type TurnInterrupted struct {
	Iteration int    `json:"iteration"`
	Cause     string `json:"cause"`
	// Recheck says that the gate is tried before another turn, since the work may be done.
	Recheck bool `json:"recheck,omitzero"`
	// Unaccounted is as in TurnFailed.
	Unaccounted bool `json:"unaccounted,omitzero"`
	work.Trace
}

func (*TurnStarted) EventType() string     { return "turn.started" }
func (*TurnContinued) EventType() string   { return "turn.continued" }
func (*TurnFinished) EventType() string    { return "turn.finished" }
func (*TurnFailed) EventType() string      { return "turn.failed" }
func (*TurnSuspended) EventType() string   { return "turn.suspended" }
func (*TurnAborted) EventType() string     { return "turn.aborted" }
func (*TurnInterrupted) EventType() string { return "turn.interrupted" }

// EventSchema implements event.Versioned.
func (*TurnFinished) EventSchema() int { return 2 }

// EventSchema implements event.Versioned.
func (*TurnFailed) EventSchema() int { return 2 }

// EventSchema implements event.Versioned.
func (*TurnSuspended) EventSchema() int { return 2 }

// EventSchema implements event.Versioned.
func (*TurnInterrupted) EventSchema() int { return 2 }

func (e *TurnStarted) apply(s *State, m event.Meta) {
	s.turnsStarted = e.Iteration
	s.turn = &openTurn{duty: s.spec.DutyOf(s.currentIndex(), e.Review)}
	if !e.Review {
		s.worked = true
		s.beginAttempt()
		s.clearStandingEvidence()
	}
	s.applyLaunchStart(m, e)
}

func (e *TurnContinued) apply(s *State, m event.Meta) { s.applyLaunchStart(m, (*TurnStarted)(e)) }

func (s *State) applyLaunchStart(m event.Meta, e *TurnStarted) {
	s.setDayLeft(e.DayLeftUSD)
	s.startOperation(work.OpTurn, m)
	s.launchedAt = m.Time.UnixMicro()
	duty := s.spec.AssignFallback(s.spec.DutyOf(s.turn.duty.Step, s.turn.duty.Reviews), e.Fallback)
	ran := s.turn.ran
	if duty.Key != s.turn.duty.Key {
		ran = 0
	}
	s.turn = &openTurn{duty: duty, ran: ran, renewals: s.turn.renewals, decisions: s.takeDecisions()}
	// A reviewer leaves the feedback in the inbox, for the agent that does the work.
	if !s.turn.duty.Reviews {
		s.turn.feedback = s.takeFeedback()
	}
}

func (e *TurnFinished) apply(s *State, _ event.Meta) {
	s.applyLaunchEnd(&e.Trace)
	isReview := s.turn.duty.Reviews
	if !isReview {
		s.rememberTurn(e)
	}
	s.noteUnknown(e.Usage)
	s.closeTurn()
	s.resetStreak()
	s.lapseApprovals()
	if isReview {
		s.setReview(judgement{e.Opinion, e.Answer})
		return
	}
	s.lastAnswer = e.Answer
	s.setQA(judgement{e.Opinion, e.Answer})
	s.countIdle(e.Changed)
	switch {
	case e.Barrier != nil:
		s.markWaited()
		s.setRecheck(!e.NeedsTurn)
		s.await(*e.Barrier)
	case e.StepMet:
		s.nextStep()
	default:
		s.setCompleted(true)
	}
}

func (e *TurnFailed) apply(s *State, _ event.Meta) {
	s.applyLaunchEnd(&e.Trace)
	if e.EndsSession {
		s.dropSession()
	}
	if e.Unspent {
		s.applySuspension(&e.Trace)
	} else {
		s.applyUnfinishedTurn(&e.Trace, work.Feedback{Kind: work.FeedbackError, Lead: fmt.Sprintf("Turn %d failed: %s", e.Iteration, e.Error.Message)})
	}
	if s.streak.last.Category != e.Error.Category || s.streak.last.Message != e.Error.Message {
		s.streak.last, s.streak.repeats = e.Error, 0
	}
	s.streak.length++
	s.streak.repeats++
	s.setRecheck(e.Recheck)
	if e.Unaccounted {
		s.noteUnknown(e.Usage)
	}
	if e.JobInDoubt {
		s.markJobInDoubt(e.Error.Message)
	}
	if e.Fatal != nil {
		s.fail(work.PhaseTurn, *e.Fatal)
	}
	if !e.ResumeAt.IsZero() {
		s.await(work.Barrier{Kind: work.BarrierBackoff, At: e.ResumeAt})
	}
}

// applySuspension keeps the turn open for its next launch.
func (s *State) applySuspension(t *work.Trace) {
	s.requeueFeedback(s.turn.feedback)
	s.turn = &openTurn{duty: s.turn.duty, ran: s.turn.ran + time.Duration(t.DurationMS)*time.Millisecond, renewals: s.turn.renewals}
	s.endStaleReview()
	if t.Changed != nil && *t.Changed {
		s.markTurnNotIdle()
	}
}

func (e *TurnSuspended) apply(s *State, _ event.Meta) {
	s.applyLaunchEnd(&e.Trace)
	if e.EndsSession {
		s.dropSession()
	}
	if e.Unaccounted {
		s.noteUnknown(e.Usage)
	}
	if !e.LimitedUntil.IsZero() {
		s.noteLimit(s.turn.duty.Key, e.LimitedUntil)
	}
	s.applySuspension(&e.Trace)
	// A new session starts without context, so it gets the whole turn_timeout.
	if e.EndsSession && s.turn != nil {
		s.turn = &openTurn{duty: s.turn.duty, renewals: s.turn.renewals + 1}
	}
	if e.Error != nil {
		s.streak.length++
	}
	if !e.ResumeAt.IsZero() {
		s.await(work.Barrier{Kind: work.BarrierRateLimit, At: e.ResumeAt})
	}
}

func (e *TurnInterrupted) apply(s *State, _ event.Meta) {
	s.applyLaunchEnd(&e.Trace)
	s.applyUnfinishedTurn(&e.Trace, work.Feedback{Kind: work.FeedbackInterrupted, Lead: fmt.Sprintf(
		"Turn %d was interrupted (%s). Its work may be half done, so look at the current state before you go on.", e.Iteration, e.Cause)})
	s.setRecheck(e.Recheck)
	if e.Unaccounted {
		s.noteUnknown(e.Usage)
	}
	s.markJobInDoubt("the call was interrupted (" + e.Cause + ")")
}

func (e *TurnAborted) apply(s *State, _ event.Meta) { s.fail(work.PhaseTurn, e.Error) }

// afterFailure returns a copy of the state with the failed turn applied, from which the caller derives the
// event's conclusions. The event must have none yet.
func (s *State) afterFailure(e *TurnFailed) *State {
	after := *s
	e.apply(&after, event.Meta{})
	return &after
}

// applyUnfinishedTurn closes a turn whose agent may not have acted on its feedback.
func (s *State) applyUnfinishedTurn(t *work.Trace, why work.Feedback) {
	s.requeueFeedback(s.turn.feedback)
	if !s.turn.duty.Reviews {
		s.replaceFeedback(why)
	}
	s.turn = nil
	s.countIdle(t.Changed)
}

// applyLaunchEnd records what every launch leaves behind, however it ended.
func (s *State) applyLaunchEnd(t *work.Trace) {
	s.endOperation()
	s.forgetCalls()
	s.spend(t.Usage, s.updated)
	if t.Snapshot != "" && t.Snapshot != s.snapshot {
		s.countEdit()
		s.setEvidenceOutdated(s.hasEvidence())
	}
	s.applyLook(t.Look)
	s.keepArtifacts(t.Artifacts)
	if t.Summary != "" && !s.turn.duty.Reviews {
		s.summary = t.Summary
	}
	s.keepSession(t)
}

// duty returns the duty of the open turn, or else of the next turn.
func (s *State) duty() spec.Duty {
	if s.turn != nil {
		return s.turn.duty
	}
	return s.spec.DutyOf(s.currentIndex(), s.reviewing())
}

// with returns a copy of m with one entry set. Copies of the state share m, so it must not be written to.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}
