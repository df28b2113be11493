package github

import (
	"cmp"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
)

// The families of GitHub's runs. A job and its check run share their id.
const (
	familyJob      = "github-job"
	familyWorkflow = "github-workflow"
	familySuite    = "github-suite"
	familyStatus   = "github-status"
)

// completed is the status of a run whose conclusion counts.
const completed = "completed"

// A Run is what jobs, check runs, check suites and workflow runs have in common.
// Webhooks and the API are read into the same types, so that they give the same reports.
type Run struct {
	ID         int64  `json:"id"`
	SHA        string `json:"head_sha"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
	URL        string `json:"html_url"`
}

var conclusions = map[string]ci.Verdict{
	"success": ci.Success, "skipped": ci.Skipped, "neutral": ci.Neutral, "cancelled": ci.Canceled,
	"failure": ci.Failure, "timed_out": ci.Failure, "startup_failure": ci.Failure,
}

func (r Run) report(repo, family, lane string, at time.Time) ci.Report {
	verdict := ci.Pending
	if r.Status == completed {
		verdict = cmp.Or(conclusions[r.Conclusion], ci.Unknown)
	}
	return ci.Report{Commit: ci.Commit{Repo: repo, SHA: r.SHA}, Name: r.Name, Verdict: verdict, URL: r.URL, Family: family, Run: r.ID, Lane: lane, Time: at}
}

func lane(kind string, id int64) string { return kind + ":" + strconv.FormatInt(id, 10) }

// A Job is one job of a workflow run. A rerun of it has a new id.
type Job struct {
	Run
	RunID       int64     `json:"run_id"`
	RunAttempt  int64     `json:"run_attempt"`
	StartedAt   time.Time `json:"started_at"`
	CompletedAt time.Time `json:"completed_at"`
}

// Report returns what it says of a commit in repo.
func (j Job) Report(repo string) ci.Report {
	r := j.report(repo, familyJob, lane("run", j.RunID), j.CompletedAt)
	r.Round, r.Began = j.RunAttempt, j.StartedAt
	return r
}

// A CheckRun is a job, or another app's check.
type CheckRun struct {
	Run
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
	App struct {
		Slug string `json:"slug"`
	} `json:"app"`
	StartedAt   time.Time `json:"started_at"`
	CompletedAt time.Time `json:"completed_at"`
}

// Report returns what it says of a commit in repo.
func (c CheckRun) Report(repo string) ci.Report {
	r := c.report(repo, familyJob, lane("suite", c.Suite.ID), c.CompletedAt)
	// Other apps may leave a check run unfinished, and go on in a new one.
	if c.App.Slug == "github-actions" {
		r.Began = c.StartedAt
	}
	return r
}

// A CheckSuite is one app's check runs together. It goes by the name of the app.
type CheckSuite struct {
	Run
	App struct {
		Slug string `json:"slug"`
		Name string `json:"name"`
	} `json:"app"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Report returns what it says of a commit in repo.
func (c CheckSuite) Report(repo string) ci.Report {
	c.Name = cmp.Or(c.App.Slug, c.App.Name)
	return c.report(repo, familySuite, lane("suite", c.ID), c.UpdatedAt)
}

// A WorkflowRun keeps its id when it is rerun. Without a name it goes by its file.
type WorkflowRun struct {
	Run
	Attempt    int64     `json:"run_attempt"`
	WorkflowID int64     `json:"workflow_id"`
	Path       string    `json:"path"`
	Event      string    `json:"event"`
	Branch     string    `json:"head_branch"`
	UpdatedAt  time.Time `json:"updated_at"`
}

// Report returns what it says of a commit in repo.
func (w WorkflowRun) Report(repo string) ci.Report {
	w.Name = cmp.Or(w.Name, w.Path)
	r := w.report(repo, familyWorkflow, lane("workflow", w.WorkflowID)+":"+w.Event+":"+w.Branch, w.UpdatedAt)
	r.Attempt = w.Attempt
	return r
}

// A Status is a commit status. Each has a new id, and replaces the last of its context.
type Status struct {
	ID        int64     `json:"id"`
	Context   string    `json:"context"`
	State     string    `json:"state"`
	URL       string    `json:"target_url"`
	UpdatedAt time.Time `json:"updated_at"`
}

var states = map[string]ci.Verdict{"success": ci.Success, "pending": ci.Pending, "failure": ci.Failure, "error": ci.Failure}

// Report returns what it says of a commit.
func (s Status) Report(commit ci.Commit) ci.Report {
	return ci.Report{Commit: commit, Name: s.Context, Verdict: cmp.Or(states[s.State], ci.Unknown), URL: s.URL, Family: familyStatus, Run: s.ID, Time: s.UpdatedAt}
}
