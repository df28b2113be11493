package github

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/domain/ci"
)

// Poll returns a commit's check runs, statuses and workflow runs. A token may
// be allowed only some of them, so each list fails by itself. A list counts
// only when it is whole: its next page may have the rerun, or a failure of the same name.
func (f *Forge) Poll(ctx context.Context, commit ci.Commit, host string) (reports []ci.Report, err error) {
	if !f.hosts(commit.Repo, host) {
		return nil, nil
	}
	repo := "repos/" + commit.Repo
	for _, path := range []string{
		// Runs that were replaced are needed too: one that came as a job has no check suite on record.
		repo + "/commits/" + commit.SHA + "/check-runs?filter=all&",
		repo + "/commits/" + commit.SHA + "/status?",
		repo + "/actions/runs?head_sha=" + commit.SHA + "&",
	} {
		var listed []ci.Report
		listErr := f.list(ctx, path, func(p page) { listed = append(listed, p.reports(commit)...) })
		if err = errors.Join(err, listErr); listErr == nil {
			reports = append(reports, listed...)
		}
	}
	return reports, err
}

// reports leaves out what could not be stored, which would keep the rest from being stored too.
func (p page) reports(commit ci.Commit) (reports []ci.Report) {
	add := func(r ci.Report) {
		if r, err := r.Normal(); err == nil && r.Commit == commit {
			reports = append(reports, r)
		}
	}
	for _, run := range p.CheckRuns {
		add(run.Report(commit.Repo))
	}
	for _, status := range p.Statuses {
		add(status.Report(commit))
	}
	for _, run := range p.WorkflowRuns {
		add(run.Report(commit.Repo))
	}
	return reports
}
