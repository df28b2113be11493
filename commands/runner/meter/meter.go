// Package meter adds up the tokens and the cost of one call of an agent, and cancels the call at a cap.
// It also saves the running total to a file, so that a call that a crash ends is still counted.
package meter

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// The causes with which a Meter cancels its call.
var (
	ErrCostCap  = errors.New("it reached the cost cap")
	ErrTokenCap = errors.New("it reached the token cap")
	ErrNoPrice  = errors.New("its model has no price")
)

const maxModelName = 100

// A Meter is the agent.Meter of one call. Set all exported fields before use.
type Meter struct {
	// Order has the prices and the caps. Its CostLeft is the lowest of all cost caps, including the daily one.
	Order *work.TurnOrder
	Agent *spec.Agent
	// Cancel ends the call.
	Cancel context.CancelCauseFunc
	// Account is told the cost as it grows.
	Account *Account
	// File is where the running total is saved.
	File    File
	Secrets secret.Redactor
	Log     zerolog.Logger

	mu sync.Mutex
	// seen has the tokens so far, and cost the price of those that have one.
	seen pricing.Usage
	cost float64
	// unpricedTokens counts those that have no price.
	unpricedTokens int64
	// refusedModel is set if the call was canceled because that model has no price.
	refusedModel string
}

// Add implements agent.Meter.
func (m *Meter) Add(model string, used agent.TokenCount) {
	m.mu.Lock()
	defer m.mu.Unlock()
	model = texts.Cut(m.Secrets.Text(cmp.Or(model, m.seen.Model, m.Agent.Model())), maxModelName)
	m.seen.Model = model
	m.seen.InputTokens += used.Input
	m.seen.CachedTokens += used.Cached
	m.seen.OutputTokens += used.Output
	price, priced := m.Order.Prices.Of(model)
	if priced {
		m.cost = min(pricing.AddCost(m.cost, price.Cost(used)), pricing.MaxCostUSD)
	} else {
		m.unpricedTokens += used.Input + used.Output
	}
	if m.seen.IsMetered() && m.seen.Tokens() > 0 {
		if err := m.File.save(m.Order.Call, m.usage()); err != nil {
			m.Log.Warn().Err(err).Msg("cannot save the agent's usage so far")
		}
	}

	// An agent that knows its own cost stops itself at a cost cap, and then reports the exact amount.
	enforcesCost := m.Order.CostLeft > 0 && m.Agent.NeedsPrices()
	switch {
	case enforcesCost && !priced && model != "":
		m.refusedModel = model
		m.Cancel(ErrNoPrice)
	case enforcesCost && m.cost >= m.Order.CostLeft:
		m.Cancel(ErrCostCap)
	case m.Order.TokensLeft > 0 && m.seen.Tokens() >= m.Order.TokensLeft:
		m.Cancel(ErrTokenCap)
	}
	m.Account.setCost(m.cost)
}

// usage returns the total so far. It has a cost only if tokens were used and all of them have a price.
func (m *Meter) usage() pricing.Usage {
	u := m.seen
	if u.Tokens() > 0 && m.unpricedTokens == 0 {
		u.CostUSD = new(m.cost)
		u.Estimated = true
	}
	return u
}

// Complete sets the final usage in a driver's result. It makes the result a failure if the call was canceled for lack of a price.
func (m *Meter) Complete(r *work.TurnResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var counted pricing.Usage
	if s := m.Order.Session; s != nil && s.ID == r.AgentSession && r.SessionTotals != (pricing.Usage{}) {
		counted = s.SinceTotals
	}
	r.Usage = reconcile(r.Usage, m.usage(), counted)
	m.Account.setCost(r.Usage.Cost())
	if m.refusedModel != "" {
		r.Error = agent.Failure(work.CategorySetup, "%s", pricing.ExplainMissing(m.refusedModel)).Error
		r.Interrupted = ""
		r.Wait = nil
	}
}

// reconcile returns a call's usage: what the agent has reported, or else what the meter has seen.
// counted is what earlier calls have already been charged, and the agent's running totals may include again.
func reconcile(reported, seen, counted pricing.Usage) pricing.Usage {
	u := seen
	if reported.Tokens() > 0 {
		u.InputTokens = withoutCounted(reported.InputTokens, seen.InputTokens, counted.InputTokens)
		u.OutputTokens = withoutCounted(reported.OutputTokens, seen.OutputTokens, counted.OutputTokens)
	}
	// Claude Code may report a cost of zero after it has crashed, and the estimate is better than that.
	if reported.CostUSD != nil && (*reported.CostUSD > 0 || seen.CostUSD == nil) {
		u.CostUSD = new(pricing.AddCost(0, withoutCounted(reported.Cost(), seen.Cost(), counted.Cost())))
		u.Estimated = false
	}
	return u
}

// withoutCounted subtracts counted from reported, but does not go below what the meter has seen of this call.
// An agent that was killed may have left the earlier call out of its totals.
func withoutCounted[N int64 | float64](reported, seen, counted N) N {
	return max(reported-counted, min(reported, seen))
}
