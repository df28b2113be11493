package trigger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/texts"
)

// maxFailed is how many failed checks a cause names.
const maxFailed = 20

// A Build is what CI has said so far of one commit of a rule's branch.
type Build struct {
	ci.Commit
	Branch string
	// Failed has the checks that count and have failed.
	Failed []ci.Reported
	// IsPending says that a check is still running.
	IsPending bool
	// FirstRun is the lowest id of the commit's workflow runs or pipelines, or 0 if none is known. A commit that was
	// pushed later has a higher one.
	FirstRun int64
	passed   []string
}

// BuildOf judges a commit's results. A check that was canceled has neither passed nor failed.
func (r *CIFailed) BuildOf(commit ci.Commit, results *ci.State) Build {
	b := Build{Commit: commit, Branch: r.Branch}
	for _, check := range results.Checks() {
		if (check.Family == ci.GitHubWorkflow || check.Family == ci.GitLabPipeline) && (b.FirstRun == 0 || check.Run < b.FirstRun) {
			b.FirstRun = check.Run
		}
		switch {
		case len(r.Checks) > 0 && !slices.ContainsFunc(r.Checks, check.Covers):
		case check.Verdict == ci.Failure && len(b.Failed) < maxFailed:
			b.Failed = append(b.Failed, check)
		case check.Verdict == ci.Pending:
			b.IsPending = true
		case check.Verdict == ci.Success:
			b.passed = append(b.passed, check.Name)
		}
	}
	return b
}

// OwnResults returns the results of a commit that are about the branch itself. A commit's record may also have those
// of a fork or a request at the same commit, and only the forge can tell them apart. So of the forge's results it takes
// the polled ones, and from the record only those of other CI systems.
func OwnResults(polled []ci.Result, recorded *ci.State) *ci.State {
	var own ci.State
	for _, r := range polled {
		own.Evolve(event.Meta{}, &ci.Reported{Result: r})
	}
	for _, r := range recorded.Results() {
		if !r.Family.IsOfForge() {
			own.Evolve(event.Meta{}, &r)
		}
	}
	return &own
}

// Matters reports whether the trigger would act on a build, if that were of its branch's last commit.
func (s *State) Matters(b Build) bool {
	return len(b.Failed) > 0 && s.IsNew(b.Cause()) || len(s.Recover(b)) > 0
}

// Cause returns the cause of a build that has failed. The caller may add logs to its Data.
func (b Build) Cause() Cause {
	c := Cause{ID: b.Repo + ":" + b.Branch + "@" + b.SHA, Text: fmt.Sprintf("failed CI on %s of %s, at %s", b.Branch, b.Repo, b.SHA)}
	for _, check := range b.Failed {
		c.Checks = append(c.Checks, check.Name)
		if c.Since.IsZero() || !check.Time.IsZero() && check.Time.Before(c.Since) {
			c.Since = check.Time
		}
	}
	c.Title = fmt.Sprintf("Fix CI on %s: %s", b.Branch, strings.Join(slices.Compact(slices.Sorted(slices.Values(c.Checks))), ", "))
	c.Data = texts.Cut("Failed: "+ci.Describe(b.Failed), texts.MaxSummary)
	return c
}

// Follow is for a build that a webhook has told of, where no forge can say which commit is the branch's last. It
// records a commit that is newer than all before it.
func (s *State) Follow(b Build) []event.Data {
	isOlder := s.commits.has(b.SHA) || b.FirstRun != 0 && b.FirstRun < s.head.FirstRun
	learnsRun := b.SHA == s.head.SHA && s.head.FirstRun == 0 && b.FirstRun != 0
	if s.rule == nil || isOlder && !learnsRun {
		return nil
	}
	return []event.Data{&BranchMoved{b.SHA, b.FirstRun}}
}

// Head returns the newest commit that Follow has recorded.
func (s *State) Head() string { return s.head.SHA }

// Recover closes the open run if the checks that it was started for pass on the branch's last commit, and none
// fails. So a pull request that is no longer needed does not keep a later failure from being mended.
func (s *State) Recover(last Build) []event.Data {
	run, isOpen := s.runOn("")
	stillFails := func(check string) bool { return !slices.Contains(last.passed, check) }
	if !isOpen || len(last.Failed) > 0 || last.IsPending || len(run.Cause.Checks) == 0 || slices.ContainsFunc(run.Cause.Checks, stillFails) {
		return nil
	}
	return s.Close(run.Execution, fmt.Sprintf("%s is green again, at %.12s", last.Branch, last.SHA))
}
