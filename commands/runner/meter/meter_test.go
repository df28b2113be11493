package meter

import (
	"path/filepath"
	"testing"

	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

func TestARunningTotalIsNotChargedTwice(t *testing.T) {
	for name, c := range map[string]struct{ reported, seen, counted, want float64 }{
		"no call was cut":                 {reported: 3, seen: 2, want: 3},
		"the total has the cut call":      {reported: 7, seen: 2, counted: 4, want: 3},
		"the total has lost the cut call": {reported: 2, seen: 2, counted: 4, want: 2},
		"the agent wrongly says zero":     {seen: 2, want: 2},
	} {
		got := reconcile(pricing.Usage{CostUSD: &c.reported}, pricing.Usage{CostUSD: &c.seen, Estimated: true}, pricing.Usage{CostUSD: &c.counted})
		if got.Cost() != c.want || got.Estimated != (c.reported == 0) {
			t.Errorf("%s: got $%g, estimated %t, want $%g", name, got.Cost(), got.Estimated, c.want)
		}
	}
}

func TestSavedUsageIsLoadedOnlyForItsOwnCall(t *testing.T) {
	file := File(filepath.Join(t.TempDir(), "usage"))
	m := &Meter{Order: &work.TurnOrder{Call: 7}, Agent: &spec.Agent{}, Account: &Account{Ledger: &Ledger{}}, File: file}
	m.Add("m", pricing.TokenCount{Input: 2})
	m.Add("m", pricing.TokenCount{Output: 3})
	if own, other := file.Load(7).Tokens(), file.Load(8).Tokens(); own != 5 || other != 0 {
		t.Errorf("got %d tokens for its own call and %d for another, want 5 and 0", own, other)
	}
}
