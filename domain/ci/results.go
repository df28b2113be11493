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
	return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), final(a)-final(b), a.Time.Compare(b.Time), badness(a.Verdict)-badness(b.Verdict),
		cmp.Compare(a.Lane, b.Lane), a.Began.Compare(b.Began), cmp.Compare(a.Round, b.Round))
}

// A run is all that was said of one run.
type run struct {
	counting *Reported
	round    int64
	lanes    []string
}

// replaces reports whether r is a rerun of old, which has its name and family.
func (r *run) replaces(old *run) bool {
	switch {
	case r.counting.Run <= old.counting.Run || !slices.ContainsFunc(r.lanes, func(lane string) bool { return slices.Contains(old.lanes, lane) }):
		return false
	case r.round > 0 && old.round > 0:
		return r.round > old.round
	}
	return r.counting.Began.IsZero() || old.counting.Verdict != Pending && !old.counting.Time.After(r.counting.Began)
}

// Results returns the report that counts for each run that no later one has
// replaced, by name and then from worst to best.
func (s *State) Results() []Reported {
	type checkKey struct{ name, family string }
	type runKey struct {
		checkKey
		number int64
	}
	runs, byCheck := map[runKey]*run{}, map[checkKey][]*run{}
	for _, report := range s.reports {
		key := runKey{checkKey{report.Name, report.Family}, report.Run}
		r := runs[key]
		if r == nil {
			r = &run{counting: report}
			runs[key], byCheck[key.checkKey] = r, append(byCheck[key.checkKey], r)
		}
		if withinRun(report, r.counting) > 0 {
			r.counting = report
		}
		if r.round = max(r.round, report.Round); !slices.Contains(r.lanes, report.Lane) {
			r.lanes = append(r.lanes, report.Lane)
		}
	}
	var results []Reported
	for key, old := range runs {
		if !slices.ContainsFunc(byCheck[key.checkKey], func(r *run) bool { return r.replaces(old) }) {
			results = append(results, *old.counting)
		}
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
