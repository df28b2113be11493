package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	resolved, step := v.agents[key], &v.spec.Steps[a.Step]
	before := v.fingerprint()
	call := &agent.Call{
		Agent: resolved.Agent, Request: v.request(ctx, a), Order: a.Turn, Gate: step.Gate,
		SessionSeed: string(v.mark) + "/" + key + "/" + step.Role,
		Callback:    agent.Callback{URL: v.URL, Token: a.Turn.Token},
		Private:     v.Private, Secrets: v.secrets, Transcript: transcript.New(v.spoolPath(), v.secrets),
		Progress: v.progress,
	}
	l := &launcher{visit: v}
	call.Run = func(ctx context.Context, p keeper.Program) (keeper.Exit, error) {
		env := map[string]string{"TURNLOG_URL": v.URL, "TURNLOG_TOKEN": a.Turn.Token}
		maps.Copy(env, resolved.Env)
		return l.run(ctx, resolved.program, env, p)
	}

	// The monotonic clock stands still while the machine sleeps.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(a.Turn.TimeLeft), errTimeout)
	defer cancel()
	start := time.Now()
	result := resolved.driver.Call(ctx, call)
	if result.Error != nil && ctx.Err() != nil {
		result = stopped(context.Cause(ctx), a.Turn, result.Trace)
	}
	result.DurationMS = time.Since(start).Milliseconds()
	result.Transcript = v.finish(call.Transcript)
	v.redact(&result)

	if b := result.Wait; b != nil && b.Kind == execution.BarrierPID {
		b.Birth, b.Job = keeper.Birth(b.PID), l.keep(b.PID)
	}
	l.close()
	if after := v.fingerprint(); before != "" && after != "" {
		result.Changed = new(before != after)
	}
	return &result
}

func (v *visit) progress(activity string) {
	if activity != "" {
		v.Control.Progress(v.id, activity)
	}
}

// stopped is the result of a call that the runner cut short.
func stopped(cause error, order *execution.TurnOrder, trace execution.Trace) execution.TurnResult {
	result := execution.TurnResult{Interrupted: execution.CauseShutdown}
	switch {
	case errors.Is(cause, errTimeout):
		result = agent.Failure(execution.CategoryUnknown, "the agent timed out: it ran for the whole turn_timeout of %s", order.Timeout)
	case errors.Is(cause, errRevoked):
		result.Interrupted = execution.CauseCanceled
	}
	result.Trace = trace
	return result
}

// redact covers every text of a result that an agent chose.
func (v *visit) redact(r *execution.TurnResult) {
	if r.Wait != nil {
		if _, found := v.secrets.Find(r.Wait.Name); found {
			r.Wait, r.Error = nil, agent.Failure(execution.CategoryUnknown, "the name of the signal to wait for holds a secret").Error
		}
	}
	r.Summary, r.AgentSession, r.AgentVersion = v.secrets.Text(r.Summary), v.secrets.Text(r.AgentSession), v.secrets.Text(r.AgentVersion)
	if r.Error != nil {
		r.Error.Message = v.secrets.Text(r.Error.Message)
	}
}

// fingerprint is "" if no budget asks for it, or if the service is stopping.
func (v *visit) fingerprint() string {
	if v.spec.Budget.IdleTurns == 0 {
		return ""
	}
	fingerprint, _ := v.tree.Fingerprint(v.running)
	return fingerprint
}

func (v *visit) request(ctx context.Context, a *execution.Assignment) agent.Request {
	step := &v.spec.Steps[a.Step]
	r := agent.Request{
		SchemaVersion: "1.0", RunID: v.id, DefinitionID: a.Definition, CurrentStep: step.Name,
		Iteration: a.Turn.Iteration, MaxTurns: a.Turn.MaxTurns, Goal: v.spec.Goal, Role: step.Role,
		NextAction: agent.NextAction{
			Status: "continue", Summary: cmp.Or(step.Instruction, v.spec.Goal), Skills: step.Skills, Operations: step.Operations,
		},
	}
	if a.Turn.Session != nil {
		r.AgentSession = a.Turn.Session.ID
	}
	for _, f := range a.Turn.Feedback {
		r.Feedback = append(r.Feedback, agent.Feedback{Kind: f.Kind, Text: strings.Trim(f.Lead+"\n"+v.feedbackText(ctx, f), "\n")})
	}
	return r
}

// feedbackText gives what a person sent whole, and of a program's output as
// much as is worth an agent's attention.
func (v *visit) feedbackText(ctx context.Context, f execution.Feedback) string {
	if f.Output.Blob == "" {
		return f.Output.Text
	}
	limit := int64(32 << 10)
	if f.Kind == execution.FeedbackMessage || f.Kind == execution.FeedbackSignal {
		limit = f.Output.Size
	}
	content, err := v.openBlob(ctx, f.Output.Blob)
	if err == nil {
		defer content.Close()
		var text string
		if text, err = execution.Excerpt(content, f.Output.Size, limit); err == nil {
			return text
		}
	}
	v.Log.Warn().Err(err).Str("execution", v.id).Msg("cannot read a blob; the agent gets the excerpt in the log")
	return f.Output.Text
}
