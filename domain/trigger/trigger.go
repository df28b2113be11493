// Package trigger is the aggregate of one trigger: a rule in the config that starts executions.
//
// A firing is recorded first, with the id of its execution, and then started, so it has exactly one. From then on it
// is an open run, until the execution has ended and its pull request, if it has one, is merged or closed.
package trigger

import (
	"slices"
	"strings"
	"time"

	"github.com/benbjohnson/immutable"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/work"
)

const streamPrefix = "trigger-"

// Label is the label of an execution that has the name of its trigger.
const Label = "trigger"

// Stream names the stream of the trigger with this name.
func Stream(name string) string { return streamPrefix + name }

// NameOf returns the trigger whose stream this is.
func NameOf(stream string) (name string, ok bool) { return strings.CutPrefix(stream, streamPrefix) }

// Configured records the rule that a service has started with. Next is the first time of a schedule.
type Configured struct {
	Rule Rule      `json:"rule"`
	Next time.Time `json:"next,omitzero"`
}

// Removed records that the config no longer has the trigger.
type Removed struct{}

// Fired is the intent to start an execution. Next is set if the cause was a time of the schedule.
type Fired struct {
	Cause     Cause         `json:"cause"`
	Execution string        `json:"execution"`
	Owner     access.Holder `json:"owner"`
	Next      time.Time     `json:"next,omitzero"`
}

// Skipped records a cause that does not fire, now or later. Next is as in Fired.
type Skipped struct {
	Cause  Cause     `json:"cause"`
	Reason string    `json:"reason"`
	Next   time.Time `json:"next,omitzero"`
}

// Started records that a firing's execution exists.
type Started struct {
	Execution string `json:"execution"`
}

// StartFailed records that a firing's execution could not be created.
type StartFailed struct {
	Execution string `json:"execution"`
	Error     string `json:"error"`
}

// RunClosed records that a run no longer keeps the trigger from firing on its subject.
type RunClosed struct {
	Execution string `json:"execution"`
	Reason    string `json:"reason"`
}

// BranchMoved records the newest commit that webhooks have told of, where no forge can be asked for it.
type BranchMoved struct {
	SHA string `json:"sha"`
	// FirstRun is as in Build.
	FirstRun int64 `json:"first_run,omitzero"`
}

// PollRefused records that the forge refuses to be asked, as when the token has expired. Until a person mends that,
// the trigger cannot fire.
type PollRefused struct {
	Error string `json:"error"`
}

func (*Configured) EventType() string  { return "trigger.configured" }
func (*Removed) EventType() string     { return "trigger.removed" }
func (*Fired) EventType() string       { return "trigger.fired" }
func (*Skipped) EventType() string     { return "trigger.skipped" }
func (*Started) EventType() string     { return "trigger.started" }
func (*StartFailed) EventType() string { return "trigger.start_failed" }
func (*RunClosed) EventType() string   { return "trigger.run_closed" }
func (*BranchMoved) EventType() string { return "trigger.branch_moved" }
func (*PollRefused) EventType() string { return "trigger.poll_refused" }

var registry = event.NewRegistry(&Configured{}, &Removed{}, &Fired{}, &Skipped{}, &Started{}, &StartFailed{}, &RunClosed{}, &BranchMoved{}, &PollRefused{})

// A Run is a firing that is still open.
type Run struct {
	*Fired
	At        time.Time
	IsStarted bool
}

// State is a trigger, folded from its events.
type State struct {
	// rule is nil until a service has started with the trigger, and after its removal.
	rule         *Rule
	configuredAt time.Time
	next         time.Time
	runs         []Run
	// handled has the ids of the causes that have fired or were skipped.
	handled idSet
	// head is the last BranchMoved, and commits has the SHAs of all.
	head    BranchMoved
	commits idSet
	// refusedAt is the time of the last PollRefused.
	refusedAt time.Time

	firings int
	last    *Firing
	// skipped is the last cause that was skipped since the last firing.
	skipped *Skip
}

// Registry implements event.Aggregate.
func (*State) Registry() event.Registry { return registry }

// Evolve implements event.Aggregate.
func (s *State) Evolve(m event.Meta, fact event.Data) {
	switch e := fact.(type) {
	case *Configured:
		s.rule, s.configuredAt, s.next, s.head = &e.Rule, m.Time, e.Next, BranchMoved{}
	case *Removed:
		s.rule, s.next = nil, time.Time{}
	case *Fired:
		s.handle(e.Cause, e.Next)
		s.runs = append(slices.Clip(s.runs), Run{Fired: e, At: m.Time})
		s.firings++
		s.last, s.skipped = &Firing{At: m.Time, Cause: e.Cause.Text, Execution: e.Execution}, nil
	case *Skipped:
		s.handle(e.Cause, e.Next)
		s.skipped = &Skip{At: m.Time, Cause: e.Cause.Text, Reason: e.Reason}
	case *Started:
		s.runs = slices.Clone(s.runs)
		s.runs[s.runOf(e.Execution)].IsStarted = true
	case *StartFailed:
		run := s.runs[s.runOf(e.Execution)]
		s.last = &Firing{At: run.At, Cause: run.Cause.Text, Error: e.Error}
		s.dropRun(e.Execution)
	case *RunClosed:
		s.dropRun(e.Execution)
	case *BranchMoved:
		s.head, s.commits = *e, s.commits.with(e.SHA)
	case *PollRefused:
		s.refusedAt = m.Time
	}
}

func (s *State) handle(c Cause, next time.Time) {
	if c.ID != "" {
		s.handled = s.handled.with(c.ID)
	}
	if !next.IsZero() {
		s.next = next
	}
}

// runOf returns the index of an execution's open run, or -1.
func (s *State) runOf(id string) int {
	return slices.IndexFunc(s.runs, func(r Run) bool { return r.Execution == id })
}

// runOn returns the open run on a subject.
func (s *State) runOn(subject string) (Run, bool) {
	if i := slices.IndexFunc(s.runs, func(r Run) bool { return r.Cause.Subject == subject }); i >= 0 {
		return s.runs[i], true
	}
	return Run{}, false
}

func (s *State) dropRun(id string) {
	i := s.runOf(id)
	s.runs = slices.Delete(slices.Clone(s.runs), i, i+1)
}

// Runs returns the open runs, oldest first. The caller must not change them.
func (s *State) Runs() []Run { return s.runs }

// Need returns the trigger's entry in the agenda.
func (s *State) Need() work.Need {
	need := work.Need{Due: s.next}
	if s.rule != nil && s.rule.Cron == "" {
		need.Awaits = append(need.Awaits, s.rule.Repository().Poll())
	}
	for _, run := range s.runs {
		if run.IsStarted {
			need.Awaits = append(need.Awaits, execution.Stream(run.Execution))
		} else if need.Due.IsZero() || run.At.Before(need.Due) {
			need.Due = run.At
		}
	}
	return need
}

// An idSet is a set that is never changed in place. Its zero value is empty.
type idSet struct {
	ids *immutable.Map[string, struct{}]
}

func (s idSet) has(id string) (found bool) {
	if s.ids != nil {
		_, found = s.ids.Get(id)
	}
	return found
}

func (s idSet) with(id string) idSet {
	if s.ids == nil {
		s.ids = immutable.NewMap[string, struct{}](nil)
	}
	return idSet{s.ids.Set(id, struct{}{})}
}
