package turn

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/meter"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// ErrRevoked is the cause with which to cancel an operation that the service has ordered to stop.
var ErrRevoked = errors.New("it is no longer wanted")

var (
	errSilent      = errors.New("it has gone silent")
	errSessionLost = errors.New("its session did not resume")
)

// explainStop maps the cause with which a turn was canceled to either an error of the agent, or the reason for an interruption.
func explainStop(cause error, a *work.Assignment) (_ *work.AgentError, interrupted string) {
	switch {
	case errors.Is(cause, visit.ErrTimeout):
		return agent.Failure(work.CategoryUnknown, "the agent timed out: it ran for the whole turn_timeout of %s", a.Turn.Timeout).Error, ""
	case errors.Is(cause, errSilent):
		return agent.Failure(work.CategoryNetwork, "the agent went silent: it printed nothing for the silence_timeout of %s, and ran no tool", a.Turn.Silence).Error, ""
	case errors.Is(cause, errSessionLost):
		return agent.Failure(work.CategorySessionLost, "the agent printed nothing within its reattach_timeout of %s", a.Parent.Reattach).Error, ""
	case errors.Is(cause, meter.ErrCostCap):
		return nil, work.CauseCostCap
	case errors.Is(cause, meter.ErrDailyCap):
		return nil, work.CauseDailyCap
	case errors.Is(cause, meter.ErrTokenCap):
		return nil, work.CauseTokenCap
	case errors.Is(cause, ErrRevoked):
		return nil, work.CauseCanceled
	}
	return nil, work.CauseShutdown
}

// cancelUnlessResumed cancels a call that resumes an orchestrator's session, if the agent prints nothing within the reattach timeout.
func cancelUnlessResumed(a *work.Assignment, printed *transcript.Spool, cancel context.CancelCauseFunc) (stop func() bool) {
	if a.Parent == nil || a.Parent.Reattach == 0 || a.Turn.Session == nil {
		return func() bool { return false }
	}
	return time.AfterFunc(time.Duration(a.Parent.Reattach), func() {
		if printed.Empty() {
			cancel(errSessionLost)
		}
	}).Stop
}

// cancelOnSilence cancels a call whose agent has printed nothing for the silence timeout, while none of its tools was running.
// It does not apply to capability agents, or to agents that speak the turn protocol, which need not print anything before their result.
func cancelOnSilence(ctx context.Context, call *agent.Call, clock *visit.Clock, cancel context.CancelCauseFunc) (stop func()) {
	limit := time.Duration(call.Order.Silence)
	if kind := call.Agent.Kind(); spec.SpeaksProtocol(kind) || kind == spec.KindMCP || limit <= 0 {
		return func() {}
	}
	var toolsRunning atomic.Int64
	call.ToolsRunning = func(count int) { toolsRunning.Store(int64(count)) }
	elapsed := clock.Stopwatch()
	ctx, stop = context.WithCancel(ctx)
	go func() {
		ticker := time.NewTicker(max(min(limit/10, 5*time.Second), 10*time.Millisecond))
		defer ticker.Stop()
		var printed int64
		var lastActive time.Duration
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if now := call.Transcript.Received(); now != printed || toolsRunning.Load() > 0 {
				printed = now
				lastActive = elapsed()
			} else if ctx.Err() == nil && elapsed()-lastActive >= limit {
				cancel(errSilent)
			}
		}
	}()
	return stop
}
