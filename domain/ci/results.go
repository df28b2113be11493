package ci

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func badness(v Verdict) int { return slices.Index(Verdicts(), v) }

// withinRun orders the reports of one run; the greatest counts.
func withinRun(a, b *Reported) int {
	final := func(r *Reported) int {
		if r.Verdict == Pending {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), final(a)-final(b), a.Time.Compare(b.Time), badness(a.Verdict)-badness(b.Verdict), cmp.Compare(a.Lane, b.Lane))
}

// Results returns the report that counts for each run that no later one has
// replaced, by name and then from worst to best.
func (s *State) Results() []Reported {
	type runKey struct {
		name, family string
		run          int64
	}
	type laneKey struct{ name, family, lane string }
	counting, latest := map[runKey]*Reported{}, map[laneKey]int64{}
	for _, r := range s.reports {
		run, lane := runKey{r.Name, r.Family, r.Run}, laneKey{r.Name, r.Family, r.Lane}
		if old, ok := counting[run]; !ok || withinRun(r, old) > 0 {
			counting[run] = r
		}
		if old, ok := latest[lane]; !ok || r.Run > old {
			latest[lane] = r.Run
		}
	}
	for _, r := range s.reports {
		if r.Run < latest[laneKey{r.Name, r.Family, r.Lane}] {
			delete(counting, runKey{r.Name, r.Family, r.Run})
		}
	}
	var results []Reported
	for _, r := range counting {
		results = append(results, *r)
	}
	slices.SortFunc(results, func(a, b Reported) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), badness(b.Verdict)-badness(a.Verdict), cmp.Compare(a.Family, b.Family), cmp.Compare(b.Run, a.Run))
	})
	return results
}

// Checks returns the worst result of each name.
func (s *State) Checks() []Reported {
	return slices.CompactFunc(s.Results(), func(a, b Reported) bool { return a.Name == b.Name })
}

// An Outcome is where a commit stands against the checks that are required.
type Outcome struct {
	// Passed and Failed are the results that have passed, and those that have not.
	Passed, Failed []Reported
	// Missing names the required checks that have no verdict yet.
	Missing []string
}

// Judge passes a success, and the other verdicts in accept.
func (s *State) Judge(required []string, accept []Verdict) (o Outcome) {
	results := s.Results()
	for _, name := range required {
		seen, pending := false, false
		for _, r := range results {
			switch {
			case r.Name != name:
				continue
			case r.Verdict == Pending:
				pending = true
			case r.Verdict == Success || slices.Contains(accept, r.Verdict):
				o.Passed = append(o.Passed, r)
			default:
				o.Failed = append(o.Failed, r)
			}
			seen = true
		}
		if !seen || pending {
			o.Missing = append(o.Missing, name)
		}
	}
	return o
}

// Green reports whether every required check has passed.
func (o Outcome) Green() bool { return len(o.Failed)+len(o.Missing) == 0 }

// Decided reports whether waiting is of no more use: all is in, or something has failed.
func (o Outcome) Decided() bool { return len(o.Failed) > 0 || len(o.Missing) == 0 }

// Describe lists results in words.
func Describe(results []Reported) string {
	var parts []string
	for _, r := range results {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s (%s) %s", r.Name, r.Verdict, r.URL)))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
