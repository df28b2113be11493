package trigger

import (
	"fmt"
	"time"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
)

// MaxRuns is how many runs of one trigger can be open. A further issue waits until one has closed.
const MaxRuns = 100

// A Start has what a firing needs from outside: a new id for its execution, and the execution's owner.
type Start struct {
	Execution string
	Owner     access.Holder
}

// Configure records the rule, if it is new. A new schedule counts from now, and an unchanged one keeps a time that it
// has missed.
func (s *State) Configure(rule Rule, schedule Schedule, now time.Time) []event.Data {
	if s.rule != nil && s.rule.equal(rule) {
		return nil
	}
	return []event.Data{&Configured{Rule: rule, Next: schedule.Next(now)}}
}

// Remove is for a service that has started without the trigger. It leaves a trigger that another node has configured
// or fired since.
func (s *State) Remove(serviceStart time.Time) (facts []event.Data) {
	if s.rule != nil && s.configuredAt.After(serviceStart) {
		return nil
	}
	for _, run := range s.runs {
		if !run.IsStarted && !run.At.After(serviceStart) {
			facts = append(facts, &StartFailed{run.Execution, "the trigger is no longer in the config"})
		}
	}
	if s.rule != nil {
		facts = append(facts, &Removed{})
	}
	return facts
}

// Tick fires if a time of the schedule has come. All times that were missed count as one.
func (s *State) Tick(schedule Schedule, now time.Time, start Start) []event.Data {
	next := schedule.Next(now)
	if s.next.IsZero() || now.Before(s.next) || next.IsZero() {
		return nil
	}
	cause := Cause{Text: "the time " + s.next.In(schedule.zone).Format("2006-01-02 15:04:05 MST")}
	return s.fire(cause, start, next)
}

// FireByHand fires now, or refuses if a run is open that was not started for an issue.
func (s *State) FireByHand(start Start) ([]event.Data, error) {
	if run, isOpen := s.runOn(""); isOpen {
		return nil, fault.New(fault.WrongState, "%s; `turnlog status %s` shows it", stillOpen(run), run.Execution)
	}
	return s.fire(Cause{Text: "a request by " + start.Owner.Name}, start, time.Time{}), nil
}

// IsNew reports whether a cause has yet to fire or be skipped, and can do so now.
func (s *State) IsNew(c Cause) bool {
	_, isBusy := s.runOn(c.Subject)
	return s.rule != nil && !s.handled.has(c.ID) && (isBusy || len(s.runs) < MaxRuns)
}

// Fire fires for a cause from a forge, if it is new. It skips the cause if a run on its subject is open.
func (s *State) Fire(c Cause, start Start) []event.Data {
	if !s.IsNew(c) {
		return nil
	}
	return s.fire(c, start, time.Time{})
}

// Skip records that a new cause does not count.
func (s *State) Skip(c Cause, reason string) []event.Data {
	if !s.IsNew(c) {
		return nil
	}
	return skip(c, reason, time.Time{})
}

func (s *State) fire(c Cause, start Start, next time.Time) []event.Data {
	if run, isOpen := s.runOn(c.Subject); isOpen {
		return skip(c, stillOpen(run), next)
	}
	return []event.Data{&Fired{Cause: c, Execution: start.Execution, Owner: start.Owner, Next: next}}
}

func skip(c Cause, reason string, next time.Time) []event.Data {
	c.Data, c.Title = "", ""
	return []event.Data{&Skipped{Cause: c, Reason: reason, Next: next}}
}

func stillOpen(run Run) string {
	return fmt.Sprintf("%s is still going, or its pull request is open", run.Execution)
}

// RecordStart records that a firing's execution exists, or else the error that it was refused with.
func (s *State) RecordStart(id, refusal string) []event.Data {
	switch i := s.runOf(id); {
	case i < 0 || s.runs[i].IsStarted:
		return nil
	case refusal != "":
		return []event.Data{&StartFailed{id, refusal}}
	}
	return []event.Data{&Started{id}}
}

// Close closes a run that has started.
func (s *State) Close(id, reason string) []event.Data {
	if i := s.runOf(id); i < 0 || !s.runs[i].IsStarted {
		return nil
	}
	return []event.Data{&RunClosed{id, reason}}
}

// RecordRefusal records that the forge has refused a poll. It does so once a day, since people are notified of it.
func (s *State) RecordRefusal(refusal string, now time.Time) []event.Data {
	if s.rule == nil || now.Before(s.refusedAt.Add(24*time.Hour)) {
		return nil
	}
	return []event.Data{&PollRefused{refusal}}
}
