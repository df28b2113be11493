package agent

import "github.com/turnlog/turnlog/domain/execution"

// Since turns a session's running totals into the usage of one call. A total
// that has fallen has started again from nothing.
func Since(before, totals execution.Usage) execution.Usage {
	used := totals
	if totals.InputTokens >= before.InputTokens && totals.OutputTokens >= before.OutputTokens {
		used.InputTokens, used.OutputTokens = totals.InputTokens-before.InputTokens, totals.OutputTokens-before.OutputTokens
	}
	if totals.CostUSD != nil && before.CostUSD != nil && *totals.CostUSD >= *before.CostUSD {
		used.CostUSD = new(execution.AddCost(*totals.CostUSD, -*before.CostUSD))
	}
	return used
}
