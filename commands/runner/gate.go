package runner

import (
	"context"
	"sync/atomic"

	"github.com/turnlog/turnlog/domain/execution"
)

// A gate is the agent.Gate of one turn.
type gate struct {
	*visit
	turn *execution.Assignment
	// unchecked is why a call that ran could not be held against what was allowed.
	unchecked atomic.Pointer[error]
}

func (g *gate) Ask(ctx context.Context, call execution.CallRequest) execution.Answer {
	answer, err := persist(ctx, g.Log, func() (execution.Answer, error) { return g.Control.CallTool(ctx, g.id, g.turn.Serial, call) })
	if err != nil {
		return execution.Answer{Decision: execution.DecisionDeny, Reason: "the call could not be checked, so it is denied: " + err.Error()}
	}
	return answer
}

func (g *gate) Finished(o execution.CallOutcome) {
	_, err := persist(g.reporting, g.Log, func() (struct{}, error) {
		return struct{}{}, g.Control.FinishTool(g.reporting, g.turn.Lease, g.turn.Serial, o)
	})
	if err != nil && o.Ran {
		g.unchecked.Store(&err)
	}
}
