package runner

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/domain/execution"
)

var errTimeout = errors.New("it ran out of time")

func (v *visit) runTurn(ctx context.Context, a *execution.Assignment) *execution.TurnResult {
	key, _ := v.spec.AgentOf(a.Step)
	resolved, gate := v.agents[key], &gate{visit: v, turn: a}
	before := v.snapshot()
	call := v.newCall(ctx, a, resolved.Agent)
	request := sent(call)
	call.Gate, call.Callback = gate, agent.Callback{URL: v.URL, Token: a.Turn.Token}
	l := v.equip(call, resolved)

	// The monotonic clock stands still while the machine sleeps.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(a.Turn.TimeLeft), errTimeout)
	defer cancel()
	start := time.Now()
	result := resolved.driver.Call(ctx, call)
	if result.Error != nil && ctx.Err() != nil {
		result.Error, result.Interrupted = stopped(context.Cause(ctx), a.Turn)
	}
	if err := gate.unchecked.Load(); err != nil && result.Interrupted == "" {
		result.Error = agent.Failure(execution.CategorySetup, "a tool call that ran could not be checked against the gate: %v", *err).Error
	}
	result.DurationMS = time.Since(start).Milliseconds()
	result.Request, result.Transcript = v.keep(request), v.finish(call.Transcript)
	v.redact(&result.TurnResult)

	if b := result.Wait; b != nil && b.Kind == execution.BarrierPID && result.Error == nil {
		b.Birth, b.Job = keeper.Birth(b.PID), l.keep(b.PID)
	}
	l.close()
	if l.scratchMade {
		v.restore()
	}
	v.recordChanges(a, before, &result)
	return &result.TurnResult
}

// equip gives a call all that it needs to start its agent.
func (v *visit) equip(call *agent.Call, resolved *resolvedAgent) *launcher {
	l := &launcher{visit: v, dir: v.tree.Dir}
	call.Dir, call.Secrets, call.Progress = v.tree.Dir, v.secrets, v.progress
	call.Transcript = transcript.New(v.spoolPath(), v.secrets)
	call.Env = map[string]string{"TURNLOG_URL": call.Callback.URL, "TURNLOG_TOKEN": call.Callback.Token}
	if v.Certificate != "" {
		call.Env["TURNLOG_CERTIFICATE"] = v.Certificate
	}
	maps.Copy(call.Env, resolved.Env)
	call.Getenv = func(name string) string {
		if value, ok := call.Env[name]; ok {
			return value
		}
		if i := slices.IndexFunc(v.Environ, func(e string) bool { return strings.HasPrefix(e, name+"=") }); i >= 0 {
			return v.Environ[i][len(name)+1:]
		}
		return ""
	}
	call.Scratch = func() (string, error) {
		l.scratchMade = true
		return v.scratchPath(), errors.Join(os.MkdirAll(v.scratchPath(), 0o700), l.makeDir())
	}
	call.Run = func(ctx context.Context, p keeper.Program) (keeper.Exit, error) {
		return l.run(ctx, resolved.program, call.Env, p)
	}
	return l
}

func (v *visit) scratchPath() string { return v.spoolPath() + ".scratch" }

// restore puts back what a driver has changed. Its notes stay if that fails, for the next try.
func (v *visit) restore() {
	var err error
	for _, driver := range v.drivers {
		if restorer, ok := driver.(agent.Restorer); ok {
			err = errors.Join(err, restorer.Restore(v.scratchPath()))
		}
	}
	if err == nil {
		err = os.RemoveAll(v.scratchPath())
	}
	if err != nil {
		v.Log.Error().Err(err).Str("execution", v.id).Msg("cannot put back the files that its driver changed")
	}
}

func (v *visit) progress(text string) {
	if line := agent.LastLine(v.secrets.Text(text)); line != "" && v.Control != nil {
		v.Control.Progress(v.id, line)
	}
}

// stopped says what became of a call that the runner cut short.
func stopped(cause error, order *execution.TurnOrder) (_ *execution.AgentError, interrupted string) {
	switch {
	case errors.Is(cause, errTimeout):
		return agent.Failure(execution.CategoryUnknown, "the agent timed out: it ran for the whole turn_timeout of %s", order.Timeout).Error, ""
	case errors.Is(cause, errRevoked):
		return nil, execution.CauseCanceled
	}
	return nil, execution.CauseShutdown
}

// redact covers every text of a result that an agent chose.
func (v *visit) redact(r *execution.TurnResult) {
	if r.Wait != nil {
		if _, found := v.secrets.Find(r.Wait.String()); found {
			r.Wait, r.Error = nil, agent.Failure(execution.CategoryUnknown, "what it asks to wait for holds a secret").Error
		}
	}
	r.Summary, r.AgentSession, r.AgentVersion = v.secrets.Text(r.Summary), v.secrets.Text(r.AgentSession), v.secrets.Text(r.AgentVersion)
	if r.Error != nil {
		r.Error.Message = v.secrets.Text(r.Error.Message)
	}
}
