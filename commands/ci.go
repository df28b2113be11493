package commands

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
)

const (
	sourcePoll = "poll"
	// pollPatience bounds a poll that a decision waits for.
	pollPatience = 20 * time.Second
)

// A Forge is a host of repositories that can be asked about CI.
type Forge interface {
	// Poll returns all that the forge knows of a commit, and nothing if host is
	// another's. Host is "" if it is not known. With an error it may still return some.
	Poll(ctx context.Context, commit ci.Commit, host string) ([]ci.Report, error)
	// Log returns the end of a failed run's log, or "" if the run is not the forge's.
	Log(ctx context.Context, run ci.Report) (string, error)
}

// ReportCI durably records the reports that are news. Source is a webhook's
// name, and delivery the sender's own id. If one is invalid, none is recorded.
func (s *Service) ReportCI(ctx context.Context, source, delivery string, reports []ci.Report) error {
	byCommit := map[string][]ci.Reported{}
	for _, r := range reports {
		r.Name, r.URL, r.Lane = s.Secrets.Text(r.Name), s.Secrets.Text(r.URL), s.Secrets.Text(r.Lane)
		r, err := r.Normal()
		if err != nil {
			return err
		}
		byCommit[r.Stream()] = append(byCommit[r.Stream()], ci.Reported{Report: r, Source: source, Delivery: execution.Cut(s.Secrets.Text(delivery), 200)})
	}
	for _, stream := range slices.Sorted(maps.Keys(byCommit)) {
		for _, part := range appendsOf(byCommit[stream]) {
			if _, err := s.commits.record(ctx, stream, request{actor: "ci:" + source}, func(state *ci.State, _ event.Meta) (events, error) {
				return state.Record(part)
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendsOf splits reports between names where it can: a gate may decide after
// any append, and must not see a run without its rerun.
func appendsOf(reports []ci.Reported) (parts [][]ci.Reported) {
	const perAppend = 200
	slices.SortStableFunc(reports, func(a, b ci.Reported) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Run, a.Run)) })
	for len(reports) > perAppend {
		n := cmp.Or(slices.IndexFunc(reports, func(r ci.Reported) bool { return r.Name == reports[perAppend].Name }), perAppend)
		parts, reports = append(parts, reports[:n]), reports[n:]
	}
	return append(parts, reports)
}

// Checks returns the verdict of each check on a commit.
func (s *Service) Checks(ctx context.Context, commit ci.Commit) ([]ci.Reported, error) {
	state, err := s.commits.load(ctx, commit.Stream())
	return state.Checks(), err
}

// PollCI asks the forge about the commit that an execution waits for.
func (s *Service) PollCI(ctx context.Context, id string) error {
	state, err := s.executions.load(ctx, execution.Stream(id))
	pin := state.AwaitedCI()
	if err != nil || s.Forge == nil || pin.SHA == "" {
		return err
	}
	return s.poll(ctx, pin.Commit, pin.Host)
}

func (s *Service) poll(ctx context.Context, commit ci.Commit, host string) error {
	reports, err := s.Forge.Poll(ctx, commit, host)
	return errors.Join(err, s.ReportCI(ctx, sourcePoll, "", reports))
}

// errStale puts a decision off until the commits that it reads have been polled again.
var errStale = errors.New("the CI results on record may be stale")

func (s *Service) refresh(ctx context.Context, commits []ci.Commit) {
	ctx, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	for _, commit := range slices.Compact(commits) {
		_ = s.poll(ctx, commit, "") // if the forge does not answer, the record stands
	}
}

// CILog returns the end of a failed run's log, not yet redacted, or "" if it cannot be had.
func (s *Service) CILog(ctx context.Context, run ci.Report) (string, error) {
	if s.Forge == nil {
		return "", nil
	}
	return s.Forge.Log(ctx, run)
}
