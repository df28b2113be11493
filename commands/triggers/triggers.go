// Package triggers has the commands on triggers: it fires them by their schedule, by what a forge says and by hand,
// and starts their executions.
package triggers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/turnlog/turnlog/commands/ciresults"
	"github.com/turnlog/turnlog/commands/forges"
	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/document"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/trigger"
)

// A Definition is a trigger as the config has it.
type Definition struct {
	trigger.Rule
	// Schedule is zero unless the rule has Cron.
	Schedule trigger.Schedule
	// Spec is the path of the spec. ReadSpec is called for each firing, so an edit needs no restart.
	Spec     string
	ReadSpec func() (spec.Spec, *document.Document, error)
}

// Config says which triggers a service has.
type Config struct {
	Definitions map[string]Definition
	// Automatic is set in a service that keeps running. In any other, a trigger fires only by hand.
	Automatic bool
	// HasWebhook says whether GitHub or GitLab can deliver to the service.
	HasWebhook bool
}

// A Creator creates executions.
type Creator interface {
	Create(ctx context.Context, c access.Caller, wanted spec.Spec) (view execution.Summary, created bool, err error)
}

// Parts are the other parts of the service that triggers work with.
type Parts struct {
	Log        *repository.Log
	Signer     repository.Signer
	Executions *repository.Repository[execution.State, *execution.State]
	Recoveries *repository.Repository[recovery.State, *recovery.State]
	Creator    Creator
	CI         *ciresults.Service
	Forges     forges.Set
	// PollInterval is how often a forge is asked about a repository.
	PollInterval time.Duration
	// Server is what a spec is validated against.
	Server spec.Server
}

// A Service runs commands on triggers. It is safe for concurrent use.
type Service struct {
	Config
	parts    Parts
	triggers *repository.Repository[trigger.State, *trigger.State]
	started  time.Time
	pace     *rate.Limiter
	problems sync.Map // why the forge could not be asked the last time, by the trigger's name
}

// New returns a Service.
func New(config Config, parts Parts) *Service {
	return &Service{
		Config: config, parts: parts, triggers: repository.New[trigger.State](parts.Log), started: parts.Log.Clock.Now(),
		pace: rate.NewLimiter(rate.Every(parts.PollInterval/requestsPerInterval), burstOfRequests),
	}
}

func (c Config) names() []string { return slices.Sorted(maps.Keys(c.Definitions)) }

// Validate returns an error, with paths in the config, if a trigger could never fire or its spec is wrong.
func (c Config) Validate(ctx context.Context, all forges.Set, server spec.Server) error {
	var flaws fault.List
	for _, name := range c.names() {
		d, at := c.Definitions[name], "triggers."+name
		_, err := d.forgeIn(ctx, all)
		switch {
		case err != nil && d.IssueLabeled != nil:
			flaws.Add(at+".issue_labeled", "needs a forge that can say who has write access: %v", err)
		case err != nil && d.CIFailed != nil && !c.HasWebhook:
			flaws.Add(at+".ci_failed", "needs a webhook of the format github or gitlab, or a forge to poll: %v", err)
		}
		if _, err := d.specOf(name, &trigger.Fired{Execution: name}, server); err != nil {
			flaws.Add(at+".spec", "%v", err)
		}
	}
	return flaws.Err()
}

// Configure records the rule of each trigger that is new or has changed.
func (s *Service) Configure(ctx context.Context) error {
	const atOnce = 64 // so that they share commits of the store
	var group errgroup.Group
	group.SetLimit(atOnce)
	for name, d := range s.Definitions {
		group.Go(func() error {
			_, err := s.record(ctx, name, func(state *trigger.State, now time.Time) []event.Data {
				return state.Configure(d.Rule, d.Schedule, now)
			})
			if fault.CodeOf(err) == fault.Unreadable {
				return nil // List shows it, and other work can go on
			}
			return err
		})
	}
	return group.Wait()
}

// record runs a decision that the service makes by itself, and returns the state after it.
func (s *Service) record(ctx context.Context, name string, decide func(*trigger.State, time.Time) []event.Data) (*trigger.State, error) {
	out, err := s.triggers.Record(ctx, trigger.Stream(name), repository.Request{Actor: event.System},
		func(state *trigger.State, m event.Meta) ([]event.Data, error) { return decide(state, m.Time), nil })
	if err != nil {
		err = fmt.Errorf("trigger %s: %w", name, err)
	}
	return out.State, err
}

// List returns the view of each trigger in the config, by name.
func (s *Service) List(ctx context.Context) ([]trigger.Summary, error) {
	all := []trigger.Summary{}
	load := s.triggers.Load
	for _, name := range s.names() {
		d := s.Definitions[name]
		state, err := load(ctx, trigger.Stream(name))
		load = s.triggers.Peek // the first call has heard of all that other nodes have appended
		view := state.Summary(name, d.Rule, d.Schedule, s.parts.Log.Clock.Now())
		view.Spec = d.Spec
		switch problem, hasProblem := s.problems.Load(name); {
		case fault.CodeOf(err) == fault.Unreadable:
			view.Problem = err.Error()
		case err != nil:
			return nil, err
		case hasProblem:
			view.Problem = problem.(string)
		}
		all = append(all, view)
	}
	return all, nil
}
