package execution

import (
	"time"

	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/work"
)

// A DailyCap bounds what all executions together spend in a day.
type DailyCap struct {
	// LimitUSD is 0 if there is no cap.
	LimitUSD float64
	// Others is what all other executions have spent. It is needed only for a runner's report, since no other
	// command starts a turn.
	Others DaySpending
}

// DaySpending is the cost of the launches that ended on one day.
type DaySpending struct {
	Day     Day
	CostUSD float64
}

// A Day counts the days since 1970 in UTC, so that all nodes agree on it.
type Day int64

const secondsPerDay = 24 * 60 * 60

// DayOf returns the day that a time is in.
func DayOf(t time.Time) Day { return Day(t.Unix() / secondsPerDay) }

// Start returns the first moment of the day.
func (d Day) Start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (s DaySpending) on(day Day) float64 {
	if s.Day != day {
		return 0
	}
	return s.CostUSD
}

// awaitsRestart is in the Need.Awaits of a wait that a changed config can end. No stream has this name, but a
// service that starts ticks every execution that awaits any stream.
const awaitsRestart = "config"

// dailyLeft returns what the daily cap still allows. It is 0 if there is no cap, or if the cap is reached.
func (d *decision) dailyLeft() float64 {
	today := DayOf(d.Now)
	return max(0, pricing.AddCost(d.DailyCap.LimitUSD, -d.DailyCap.Others.on(today)-d.lastDay.on(today)))
}

// dailyCapReached reports whether the next turn has to wait for the next day. A capability's job never does,
// since it has no cost that Turnlog can see.
func (d *decision) dailyCapReached() bool {
	return d.DailyCap.LimitUSD > 0 && d.dailyLeft() == 0 && d.currentJob() == nil
}

func (d settler) awaitNextDay() {
	d.park(work.Barrier{Kind: work.BarrierDailyCap, At: (DayOf(d.Now) + 1).Start(), CapUSD: d.DailyCap.LimitUSD})
}

// dailyCapRaised reports whether b waits under a cap that has since been raised or removed.
func (d *decision) dailyCapRaised(b *work.Barrier) bool {
	return b.Kind == work.BarrierDailyCap && (d.DailyCap.LimitUSD == 0 || d.DailyCap.LimitUSD > b.CapUSD)
}

// stoppedAtDailyCap reports whether the launch was stopped at the daily cap, and not at one of the execution's own
// caps.
func (s *State) stoppedAtDailyCap(r work.TurnResult) bool {
	isLowestCap := s.dayLeft > 0 && (!s.capped() || s.dayLeft < s.costLeft())
	return r.Interrupted == work.CauseDailyCap || r.Interrupted == work.CauseCostCap && isLowestCap
}
