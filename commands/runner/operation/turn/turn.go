// Package turn runs one turn of an agent. It builds the agent's request, starts the agent through its driver,
// answers its requests for permission, cancels it at a limit, and records what it said and changed.
package turn

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/meter"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/agents"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// Service is the part of runner.Control that this package calls.
type Service interface {
	CallTool(ctx context.Context, id string, serial int64, r work.CallRequest) (work.Answer, error)
	FinishTool(ctx context.Context, lease work.Lease, serial int64, o work.CallOutcome) error
	Written(ctx context.Context, lease work.Lease) ([]string, error)
	CILog(ctx context.Context, run ci.Result) (string, error)
}

// An Endpoint is how agents reach the service.
type Endpoint struct {
	URL string
	// PublicURL, if it is set, replaces URL for url agents.
	PublicURL string
	// Certificate is the service's own, in PEM, if it speaks TLS.
	Certificate string
	// API serves the same routes as URL. Sandboxed agents reach it through their turn's own server.
	API http.Handler
}

// A Runner runs the turns of one visit.
type Runner struct {
	*visit.State
	Service  Service
	Endpoint Endpoint
	Agents   *agents.Set
	Policies *sandbox.Policies
	Calls    *CallBuilder
	Recorder *Recorder
	Account  *meter.Account

	// LeftWorkRunning says that a turn has started a background process or a capability's job, which outlives the visit.
	LeftWorkRunning bool
}

// Run carries out work.OpTurn. If ctx ends with the cause ErrRevoked, the turn counts as canceled. For any other cause, the runner is shutting down.
func (r *Runner) Run(ctx context.Context, a *work.Assignment) *work.TurnResult {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	resolved := r.Agents.ByKey[a.Duty().Key]
	endSpending, mayStart := r.beginSpending(ctx, resolved.Kind(), a.Turn.DayLeft, cancel)
	if !mayStart {
		return &work.TurnResult{Interrupted: work.CauseDailyCap, Trace: work.Trace{Usage: pricing.Usage{CostUSD: new(0.0)}}}
	}
	defer endSpending()
	var call *agent.Call
	before, err := r.Recorder.begin(ctx, a)
	if err == nil {
		call, err = r.Calls.Build(ctx, a, resolved.Definition)
	}
	if err != nil {
		result := &work.TurnResult{Error: setupError(r.Secrets.Text(err.Error()))}
		if ctx.Err() != nil {
			result.Error, result.Interrupted = explainStop(context.Cause(ctx), a)
		}
		return result
	}
	requestText := RequestText(call)

	permit := &permissions{State: r.State, service: r.Service, policies: r.Policies, assignment: a}
	call.Permissions = permit
	call.Callback = agent.Callback{URL: r.Endpoint.URL, Token: a.Turn.Token}
	if resolved.Kind() == spec.KindURL {
		call.Callback.URL = cmp.Or(r.Endpoint.PublicURL, r.Endpoint.URL)
	}
	l, stopServer, err := r.newLauncher(ctx, permit, call, resolved)
	if err != nil {
		return &work.TurnResult{Error: setupError("cannot set up the sandbox: " + r.Secrets.Text(err.Error()))}
	}
	r.connect(call, resolved, l)
	usage := &meter.Meter{
		Order: a.Turn, Agent: &resolved.Definition, Cancel: cancel, Account: r.Account,
		File: meter.File(r.Spool().Usage()), Secrets: r.Secrets.Redactor, Log: r.Log,
	}
	call.Meter = usage

	elapsed, stopTimeout := r.Clock.Timeout(time.Duration(a.Turn.TimeLeft), cancel)
	defer stopTimeout()
	stopReattachTimeout := cancelUnlessResumed(a, call.Transcript, cancel)
	defer stopReattachTimeout()
	stopSilenceTimeout := cancelOnSilence(ctx, call, r.Clock, cancel)
	result := resolved.Driver.Call(ctx, call)
	stopSilenceTimeout()
	stopServer()

	if result.Error != nil && ctx.Err() != nil {
		result.Error, result.Interrupted = explainStop(context.Cause(ctx), a)
		if errors.Is(context.Cause(ctx), errSilent) && !spec.ShowsUsageAsItGoes(resolved.Kind()) {
			result.Error.Category = work.CategoryUnknown // the agent may have been working, at a cost that is unknown
		}
	}
	usage.Complete(&result.TurnResult)
	if err := permit.unverified.Load(); err != nil && result.Interrupted == "" {
		result.Error = agent.Failure(work.CategorySetup, "a tool call that ran could not be checked against the permissions: %v", *err).Error
	}
	result.DurationMS = elapsed().Milliseconds()
	r.Recorder.addTexts(a, call, requestText, &result)
	r.endProcesses(l, &result.TurnResult)
	r.Recorder.addChanges(a, before, &result)
	return &result.TurnResult
}

// beginSpending puts a call under the daily cap, as meter.Account.Begin does. A capability's job is not under that cap.
// An agent that gives its cost only at the end is not stopped midway, since what it has spent would then be unknown.
func (r *Runner) beginSpending(ctx context.Context, kind string, dayLeft float64, cancel context.CancelCauseFunc) (end func(), ok bool) {
	if kind == spec.KindMCP {
		dayLeft = 0
	}
	if !spec.ShowsUsageAsItGoes(kind) {
		cancel = nil
	}
	return r.Account.Begin(ctx, dayLeft, cancel)
}

// endProcesses ends what the agent has left running, except for a process that it asks to wait for, and cleans up after it.
func (r *Runner) endProcesses(l *launcher, result *work.TurnResult) {
	wait := result.Wait
	if wait != nil && wait.Kind == work.BarrierPID && result.Error == nil {
		l.KeepAlive(wait)
	}
	if l.KeptBackground() || wait != nil && wait.Kind == work.BarrierJob {
		r.LeftWorkRunning = true
	}
	l.Close()
	if l.madeScratch {
		r.RestoreDriverChanges()
	}
	if !l.KeptBackground() {
		r.Tree.Unshare()
	}
}

// RestoreDriverChanges puts back the user's files that a driver changed for a turn. If that fails, the driver's notes stay, for the next attempt.
func (r *Runner) RestoreDriverChanges() {
	notes := r.Spool().DriverNotes()
	var err error
	for _, driver := range r.Agents.Resolver.Drivers {
		if restorer, ok := driver.(agent.Restorer); ok {
			err = errors.Join(err, restorer.Restore(notes, r.Policies.ForGit()))
		}
	}
	if err == nil {
		err = os.RemoveAll(notes)
	}
	if err != nil {
		r.Log.Error().Err(err).Msg("cannot put back the files that the agent's driver changed")
	}
}

func setupError(message string) *work.AgentError {
	return &work.AgentError{Category: work.CategorySetup, Message: message}
}
