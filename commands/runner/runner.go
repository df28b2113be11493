// Package runner claims assignments from the service, carries them out, and reports what happened.
// It is the only part of Turnlog that touches processes and workspaces, and it never opens the log.
//
// This package has the loops that claim and report, and the table of operations. The rest is below it:
//
//   - operation/... has a package for each kind of work, such as a turn, a check or a delivery.
//   - visit/... has what those share while the runner works on one execution: its agents, sandbox, workspace and snapshots.
//   - The other packages are tools that know nothing of assignments, such as keeper, launch and snapshot.
package runner

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands/runner/agent/httpagent"
	"github.com/turnlog/turnlog/commands/runner/capability"
	"github.com/turnlog/turnlog/commands/runner/heartbeat"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/meter"
	"github.com/turnlog/turnlog/commands/runner/operation/job"
	"github.com/turnlog/turnlog/commands/runner/operation/prepare"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/agents"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/presence"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// Control is what a runner needs of the service. Any call may be repeated after
// an error with the code fault.Unavailable.
type Control interface {
	// Claim waits for an assignment in a pool. The runner must answer it with a Report.
	Claim(ctx context.Context, p work.Profile, pool work.Pool) (*work.Assignment, error)
	// Heartbeat renews all of a runner's leases.
	Heartbeat(ctx context.Context, b presence.HeartbeatRequest) (presence.HeartbeatReply, error)
	// Reserve reserves a directory or a capability agent's slot. If another execution has it, Reserve returns that one's id.
	Reserve(ctx context.Context, lease work.Lease, thing string) (holder string, err error)
	// Report records the outcome of an assignment. It returns the next assignment of the same execution, or nil.
	Report(ctx context.Context, r work.Report) (*work.Assignment, error)
	// Renew blocks until the operation with this serial has to stop.
	Renew(ctx context.Context, lease work.Lease, op work.Operation, serial int64) (work.StopOrder, error)
	// CallTool asks permission for a tool call of the turn with this serial.
	CallTool(ctx context.Context, id string, serial int64, r work.CallRequest) (work.Answer, error)
	// FinishTool says how a tool call of the turn with this serial ended.
	FinishTool(ctx context.Context, lease work.Lease, serial int64, o work.CallOutcome) error
	// Written returns the paths that the tool calls of the running turn have written.
	Written(ctx context.Context, lease work.Lease) ([]string, error)
	// CILog returns the end of a failed CI run's log, or "".
	CILog(ctx context.Context, run ci.Result) (string, error)
	// Final reports whether the execution that was created at that time is done or canceled, with no process left.
	Final(ctx context.Context, id string, created time.Time) (bool, error)
	// Progress says what the operation with this serial is doing.
	Progress(id string, serial int64, activity string)
	// PutBlob stores content, and returns the name by which OpenBlob finds it.
	PutBlob(ctx context.Context, content io.Reader) (string, error)
	OpenBlob(ctx context.Context, name string) (io.ReadCloser, error)
}

// Sandboxes is what a runner needs in order to give executions their sandboxes.
type Sandboxes = sandbox.Config

// Config is what a runner works with.
type Config struct {
	Control Control
	// Identity describes the runner to the service. Its Slots bounds how many agents and checks run at once.
	Identity work.Profile
	Agents   spec.Catalog
	// Capabilities is the client for capability agents.
	Capabilities *capability.Client
	// URL is where agents reach the service.
	URL string
	// API serves the same routes as URL. Sandboxed agents reach it through a server that the runner starts for each turn.
	API http.Handler
	// PublicURL, if it is set, replaces URL for url agents.
	PublicURL string
	// Certificate is the service's own, in PEM, if it speaks TLS.
	Certificate string
	// Executable is the path of turnlog itself, which agent CLIs run as their hook.
	Executable string
	// Unsandboxed is the launch policy of programs that have no sandbox. It hides the Private folders, and has none of Turnlog's own variables.
	Unsandboxed launch.Policy
	Sandboxes   Sandboxes
	// Secrets redacts the secrets that are known before any execution adds its own.
	Secrets secret.Redactor

	// Spool is a folder of this runner alone, for output on its way to the log.
	Spool string
	// State is the user's folder for workspaces, their locks and their snapshots.
	State string
	// Private lists Turnlog's own folders.
	Private []string
	// FreeSpaceFloor is how many bytes must be free on the disk of Spool for work to start.
	FreeSpaceFloor uint64

	// Quit, if it is set, is called when this instance of the runner cannot go on: the service has rejected it, or cannot record its work.
	Quit func(error)
	Log  zerolog.Logger
}

// LongestStop is how long an interrupted runner keeps trying to report.
const LongestStop = 6 * time.Second

// A Runner starts agents and checks.
type Runner struct {
	Config
	started time.Time
	// spoolInode tells this data folder from a copy of it, and stays the same when the folder is moved.
	spoolInode uint64

	httpDriver httpagent.Driver
	resolver   agents.Resolver
	sandboxes  *sandbox.Manager
	disk       *prepare.Disk
	leases     *heartbeat.Leases
	pools      map[work.Pool]*pool
	active     *activeVisits
	ledger     meter.Ledger
	// claims numbers the assignments that the runner has claimed.
	claims atomic.Int64
	// goroutines has the claim loops, the visits and the cleanup of sandboxes.
	goroutines sync.WaitGroup

	shutdown                   visit.Shutdown
	stopClaiming               context.CancelFunc
	stopRunning, stopReporting context.CancelCauseFunc
}

var errShutdown = errors.New("the service is stopping")

// New returns a Runner, which does nothing until Run.
func New(config Config) *Runner {
	r := &Runner{
		Config:     config,
		started:    time.Now(),
		spoolInode: workspace.Inode(config.Spool),
		httpDriver: httpagent.New(httpSlots),
		resolver:   agents.Resolver{Catalog: config.Agents, Drivers: maps.Clone(drivers)},
		sandboxes:  &sandbox.Manager{Config: config.Sandboxes, Service: config.Control, Folders: config.folders(), Log: config.Log},
		disk:       prepare.NewDisk(config.Spool, config.FreeSpaceFloor),
		leases:     heartbeat.New(config.Control, config.Identity, config.Log),
		pools:      newPools(config.Identity.Slots),
		active:     newActiveVisits(),
	}
	r.resolver.Drivers[spec.KindURL] = r.httpDriver
	r.resolver.Drivers[spec.KindMCP] = job.Driver{Client: config.Capabilities}
	r.shutdown.Reporting, r.stopReporting = context.WithCancelCause(context.Background())
	r.shutdown.Running, r.stopRunning = context.WithCancelCause(r.shutdown.Reporting)
	r.shutdown.Claiming, r.stopClaiming = context.WithCancel(r.shutdown.Running)
	return r
}

// Register makes the runner known to the service, in one attempt. Run does so too, and keeps trying.
func (r *Runner) Register(ctx context.Context) error { return r.leases.Greet(ctx) }

// Run works in these pools until Drain or Interrupt, and returns when all visits have ended.
func (r *Runner) Run(pools []work.Pool) {
	defer r.stopReporting(errShutdown)
	defer r.httpDriver.Close()
	stopHeartbeats := r.leases.Start(r.shutdown.Reporting)
	defer stopHeartbeats()
	for _, name := range pools {
		r.goroutines.Go(func() { r.claimFrom(name) })
	}
	r.goroutines.Go(func() { r.sandboxes.CleanUpPeriodically(r.shutdown.Claiming) })
	r.goroutines.Wait()
}

// Drain lets the running turns and checks finish, and starts no others.
func (r *Runner) Drain() { r.stopClaiming() }

// Interrupt stops the running turns and checks, and reports them as interrupted.
func (r *Runner) Interrupt() {
	r.stopRunning(errShutdown)
	time.AfterFunc(LongestStop, func() { r.stopReporting(errShutdown) })
}

// Busy returns how many slots of a pool are in use.
func (r *Runner) Busy(name work.Pool) int { return int(r.pools[name].busy.Load()) }

// SecretsOf returns the redactor of an execution that is running here. For any other it returns the runner's own.
func (r *Runner) SecretsOf(id string) secret.Redactor {
	if held, ok := r.leases.Find(id); ok {
		return held.Secrets
	}
	return r.Secrets
}

// FilesOf returns the file system as it appears to the agent of an execution that is running here. For any other it returns the plain file system.
func (r *Runner) FilesOf(id string) policy.Files {
	held, _ := r.leases.Find(id)
	return workspace.Files{View: held.View}
}

// claimFrom starts a visit for each assignment that it can claim in a pool, until the runner stops claiming.
func (r *Runner) claimFrom(name work.Pool) {
	for {
		a, err := r.claim(name)
		if err != nil {
			return
		}
		loop := r.newVisitLoop(a)
		if loop.slot.take(r.shutdown.Claiming, r.pools[name]) {
			r.goroutines.Go(func() { loop.run(a) })
		}
	}
}

// claim waits for room in a pool, and then for an assignment. It retries after any error, and fails only once the runner stops claiming.
func (r *Runner) claim(name work.Pool) (*work.Assignment, error) {
	ctx := r.shutdown.Claiming
	isFirstAttempt := true
	return backoff.Retry(ctx, func() (*work.Assignment, error) {
		// A busy runner must not claim work that another runner could start at once.
		if err := r.pools[name].awaitRoom(ctx); err != nil {
			return nil, err
		}
		a, err := r.Control.Claim(ctx, r.Identity, name)
		if code := fault.CodeOf(err); r.Quit != nil && (code == fault.WrongState || code == fault.Unauthenticated || code == fault.Forbidden) {
			r.Quit(err)
		} else if err != nil && isFirstAttempt && ctx.Err() == nil {
			r.Log.Error().Err(err).Str("pool", string(name)).Msg("cannot claim work; trying again")
		}
		isFirstAttempt = false
		return a, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(0))
}
