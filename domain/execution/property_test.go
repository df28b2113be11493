package execution

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/domain/event"
)

// TestAnyHistoryKeepsThePromises lets people, the agent, time and crashes act in any order.
func TestAnyHistoryKeepsThePromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := given(t, "budget: {turns: 4}\nsteps: "+rapid.SampledFrom([]string{
			"[{}, {}]",
			"[{gate: {check: x}}]",
			"[{gate: {check: x, signal: go}}, {}]",
			"[{name: a, gate: {signal: go}}, {agent: none, gate: {check: x}, on_fail: a}]",
		}).Draw(t, "steps"))
		history := slices.Clone(s.events)
		for range rapid.IntRange(0, 80).Draw(t, "moves") {
			was := s.state.Summary().Status
			if move(t, s); (was == StatusDone || was == StatusCanceled) && s.state.Summary().Status != was {
				t.Fatalf("it was %s, and is %s", was, s.state.Summary().Status)
			}
			history = append(history, s.events...)
			v, need := s.state.Summary(), s.state.Need()
			if v.TurnsStarted > int(v.Budget.Turns) {
				t.Fatalf("%d turns on a budget of %d", v.TurnsStarted, v.Budget.Turns)
			}
			if need == (Need{}) && !v.Over() && v.Status != StatusPaused {
				t.Fatalf("it is %s, and nothing will ever wake it", v.Status)
			}
			if v.Verified != (v.Status == StatusDone && evidenceStands(history)) {
				t.Fatalf("verified is %v", v.Verified)
			}
		}
	})
}

// evidenceStands is the rule for verified, written again from the events alone.
func evidenceStands(history []event.Data) (stands bool) {
	for _, fact := range history {
		switch e := fact.(type) {
		case *GateWaived:
			return false
		case *TurnStarted, *TurnContinued:
			stands = false
		case *GateEvaluated:
			stands = e.Verdict == VerdictPassed
		}
	}
	return stands
}

func move(t *rapid.T, s *scenario) {
	pick := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }
	switch choice := pick(10); {
	case choice == 0:
		s.when(rapid.SampledFrom([]Command{Pause{}, Resume{By: bob}, Cancel{}, Recover{By: bob}, Waive{By: bob}, Extend{By: bob, Turns: 1}}).Draw(t, "verb"))
	case choice == 1:
		s.when(Signal{Name: "go"})
	case choice == 2 || s.state.Need().Pool == "":
		s.ticks([]time.Duration{time.Second, time.Hour, 25 * time.Hour}[pick(3)])
	default:
		if choice == 3 {
			s.restarts()
		}
		r := s.answer()
		r.Sweep, r.Watch = &Sweep{}, &Sighting{Clear: pick(2) == 0}
		if r.Task == TaskCheck {
			r.Check = &CheckResult{ExitCode: new(pick(2)), Interrupted: pick(5) == 0}
		} else {
			r.Turn = &[]TurnResult{
				{}, {}, {Wait: &ownJob}, {Wait: &inAnHour}, {Wait: &Barrier{Kind: BarrierSignal, Name: "go"}}, {Interrupted: CauseShutdown},
				{Error: &AgentError{Category: CategoryAuth}}, {Error: &AgentError{Category: CategoryRateLimit}}, {Error: &AgentError{Category: CategoryUnknown}},
			}[pick(9)]
		}
		if s.when(r); s.err != nil {
			t.Fatalf("%v", s.err)
		}
	}
}
