// Package commands has the use cases of executions and plans, one to a file. All go through
// the loop in package repository. The subpackages have the commands on other aggregates.
package commands

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	accesscommands "github.com/turnlog/turnlog/commands/access"
	"github.com/turnlog/turnlog/commands/ciresults"
	"github.com/turnlog/turnlog/commands/forges"
	"github.com/turnlog/turnlog/commands/pullrequests"
	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/commands/subscriptions"
	"github.com/turnlog/turnlog/commands/triggers"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/limit"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/presence"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/domain/reservation"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
)

// DefaultPollInterval is the default of Config.PollInterval.
const DefaultPollInterval = time.Minute

// Config is what the commands work with.
type Config struct {
	Store eventstore.Store
	Blobs blob.Store
	// SavedStates, if set, makes long executions quick to load.
	SavedStates *repository.SavedStates
	// Key is the log's secret key. It signs turn tokens and the digests of requests.
	Key []byte
	// Node is this service's name among those that share the store. It is "" for an embedded log.
	Node string
	// Machine is the name of the machine that this service runs on.
	Machine string
	// LeaseTTL is how long a runner's leases last after a heartbeat.
	LeaseTTL time.Duration
	Agents   spec.Catalog
	Policy   policy.Server
	Prices   pricing.Prices
	// SpentOn returns what all executions but one have spent on a day. Only a daily cap needs it.
	SpentOn func(ctx context.Context, day execution.Day, except string) (dollars float64, err error)
	// Sandbox is the default for a spec that does not set its own.
	Sandbox spec.SandboxMode
	// Place describes this machine's files, for judging the paths in tool calls. Each execution adds its own workspace.
	Place   policy.Place
	Secrets secret.Redactor
	// EnvSecrets, if set, returns the secrets in the env files of folders on this machine, as entries for a Redactor.
	EnvSecrets func(folders []string) []string
	// Forges are those that the service has a token for.
	Forges forges.Set
	// PollInterval is the longest pause between two polls of a repository. If it is 0, it is DefaultPollInterval.
	PollInterval time.Duration
	// TriggerConfig has the config's triggers.
	TriggerConfig triggers.Config
	// HasWebhookCI says whether a webhook is configured that brings CI results.
	HasWebhookCI bool
	Survey       Survey
	// Snapshots, if set, gives access to the snapshots that were taken on this machine.
	Snapshots Snapshots
	// IDWithSuffix, if set, looks in the views for a generated id with this suffix, and returns it or "".
	IDWithSuffix func(ctx context.Context, kind naming.Kind, suffix string) (string, error)
	// RecordURL, if set, returns the address of an execution's page in the console.
	RecordURL func(id string) string
	// Environ has the values for ${VAR} in an agent's definition.
	Environ []string
	// Time replaces the system's clock, if it is set.
	Time repository.TimeSource
	// AtOnce, if set, limits how many ticks or orders run at a time. With 1, they run in order.
	AtOnce int
}

// A Service runs commands. It is safe for concurrent use.
type Service struct {
	Config

	// The commands on other aggregates of the same log.
	Access        *accesscommands.Service
	CI            *ciresults.Service
	PullRequests  *pullrequests.Service
	Subscriptions *subscriptions.Service
	Triggers      *triggers.Service

	// The repositories that package dispatch uses too.
	Executions *repository.Repository[execution.State, *execution.State]
	Plans      *repository.Repository[plan.State, *plan.State]
	Limits     *repository.Repository[limit.State, *limit.State]
	Runners    *repository.Repository[presence.State, *presence.State]

	log          *repository.Log
	signer       repository.Signer
	reservations *repository.Repository[reservation.State, *reservation.State]
	recoveries   *repository.Repository[recovery.State, *recovery.State]
	ownRunner    atomic.Pointer[OwnRunner]
}

// New returns a Service on config.Store.
func New(config Config) *Service {
	config.PollInterval = cmp.Or(config.PollInterval, DefaultPollInterval)
	log := &repository.Log{Store: config.Store, Clock: repository.NewClock(config.Time), Shared: config.Node != ""}
	s := &Service{
		Config:       config,
		Executions:   repository.New[execution.State](log),
		Plans:        repository.New[plan.State](log),
		Limits:       repository.New[limit.State](log),
		Runners:      repository.New[presence.State](log),
		log:          log,
		signer:       repository.NewSigner(config.Key),
		reservations: repository.New[reservation.State](log),
		recoveries:   repository.New[recovery.State](log),
	}
	s.Executions.Saved = config.SavedStates
	s.Access = accesscommands.New(log, s.signer, s.Executions)
	s.CI = ciresults.New(log, s.Executions, config.Forges, config.Secrets)
	s.PullRequests = pullrequests.New(log, pullrequests.Config{
		Forges: config.Forges, CI: s.CI, Executions: s.Executions, Execute: s.Execute, Secrets: config.Secrets, Node: config.Node, RecordURL: config.RecordURL,
	})
	s.Subscriptions = subscriptions.New(log, s.signer, config.Node, config.LeaseTTL)
	s.Triggers = triggers.New(config.TriggerConfig, triggers.Parts{
		Log: log, Signer: s.signer, Executions: s.Executions, Recoveries: s.recoveries, Creator: s, CI: s.CI,
		Forges: config.Forges, PollInterval: config.PollInterval, Server: s.server(),
	})
	return s
}

// An OwnRunner is the runner inside the service's process.
type OwnRunner interface {
	// SecretsOf returns the secrets that the runner has found in an execution's workspace and environment.
	SecretsOf(id string) secret.Redactor
	// FilesOf returns the file system as an execution's agent sees it.
	FilesOf(id string) policy.Files
	// ReadOverwritten returns the content of a file that a call of an execution's agent would replace. It is not
	// redacted. The error says, for people, why the content must not or cannot be shown.
	ReadOverwritten(id string, file policy.Overwrite) (string, error)
}

// UseRunner tells the service about its own runner, which helps it to judge and redact tool calls.
func (s *Service) UseRunner(r OwnRunner) { s.ownRunner.Store(&r) }

// Observe has to be called with each entry that another process appends to a shared store.
func (s *Service) Observe(e eventstore.Entry) { s.log.Observe(e) }

// Forget has to be called with each stream that is found to be unreadable. If it is an execution's, no
// further command is decided from a state that was cached or saved before the damage.
func (s *Service) Forget(stream string) {
	if _, ok := execution.IDOf(stream); ok {
		s.Executions.Forget(stream)
	}
}

// Now returns the time by which commands decide.
func (s *Service) Now() time.Time { return s.log.Clock.Now() }

func (s *Service) existing(ctx context.Context, id string) (*execution.State, error) {
	state, err := s.Executions.Load(ctx, execution.Stream(id))
	if err == nil && !state.Exists() {
		err = execution.NotFound(id)
	}
	return state, err
}

// Execution returns the view of an execution as it is now.
func (s *Service) Execution(ctx context.Context, id string) (execution.Summary, error) {
	state, err := s.existing(ctx, id)
	if err != nil {
		return execution.Summary{}, err
	}
	return state.Summary(), nil
}

// secretsOf returns the service's secrets, and those in the agent definitions of an execution's spec.
func (s *Service) secretsOf(state *execution.State) secret.Redactor {
	secrets := s.Secrets
	for _, ref := range state.Spec().Agents() {
		if ref.Inline != nil {
			secrets = secrets.With(ref.Inline.Secrets(s.Environ)...)
		}
	}
	return secrets
}

// RunnerActor is the name under which a runner appears in the log.
func RunnerActor(r work.Runner) string { return "runner:" + r.Name }
