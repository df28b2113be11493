// Package forges has the interface to GitHub and GitLab, and picks the forge that has a repository.
package forges

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
)

// PollsPerHour is how many HTTP requests the polls of one forge may make in an hour. The rest of GitHub's 5,000 is
// kept for the other methods. As on GitHub, a request that finds nothing changed does not count.
const PollsPerHour = 4000

// A Forge is a client for one instance of GitHub or GitLab. It is safe for concurrent use.
//
// No method retries or waits for a rate limit: see IsPermanent and RetryAt. A write that has failed may still have
// taken effect, so look before repeating it. Every read is conditional, and the methods that are polls share
// PollsPerHour. A caller must not change the slices that it gets.
type Forge interface {
	Kind() forge.Kind
	// Hosts returns nil if the forge could have the repository, which is cloned from host, and else an error that says
	// why not. Host is "" if it is not known. It makes no request.
	Hosts(ctx context.Context, repo, host string) error
	// Self returns the token's own user. The token of a GitHub App has none, and gets a permanent error.
	Self(ctx context.Context) (forge.User, error)
	// CanWrite reports whether a user may push to the repository.
	CanWrite(ctx context.Context, repo string, user forge.User) (bool, error)
	DefaultBranch(ctx context.Context, repo string) (string, error)
	// Head returns the commit that a branch is at. It is a poll.
	Head(ctx context.Context, repo, branch string) (ci.Commit, error)

	// Poll returns all results that the forge has for a commit. It may return some together with an error. It is a poll.
	Poll(ctx context.Context, commit ci.Commit) ([]ci.Result, error)
	// PollBranch is like Poll, but leaves out the runs for requests, for other branches and for forks.
	PollBranch(ctx context.Context, commit ci.Commit, branch string) ([]ci.Result, error)
	// Log returns the end of a failed run's log, or "" if the run is not from this forge.
	Log(ctx context.Context, run ci.Result) (string, error)

	// FindRequest returns the open request from a branch of the repository itself, or else the latest one that was
	// merged or closed. Its Number is 0 if there is none.
	FindRequest(ctx context.Context, repo, branch string) (forge.Request, error)
	// OpenRequest opens a request. If the branch has an open one already, it returns that, unchanged.
	OpenRequest(ctx context.Context, repo string, p forge.Proposal) (forge.Request, error)
	// EditRequest replaces a request's text. The title stays, since people edit it, and GitLab keeps "Draft:" there.
	EditRequest(ctx context.Context, repo string, number int, body string) error
	Request(ctx context.Context, repo string, number int) (forge.Request, error)
	// ChangedRequests returns the requests in any state whose Updated is not before since, the latest first. It is a
	// poll, of one HTTP request for each 100 of them, whatever since is. If they are more than a list may have, it
	// returns the latest ones together with an error.
	ChangedRequests(ctx context.Context, repo string, since time.Time) ([]forge.Request, error)

	// Comments returns what people and Turnlog have written on a request, the oldest first. It leaves out system notes,
	// internal notes and reviews that are not submitted. Comment.IsFeedback tells which ones are still to be heard.
	Comments(ctx context.Context, repo string, number int) ([]forge.Comment, error)
	// Reply adds text, which must be inert already, to a thread, or to the conversation if thread is "".
	Reply(ctx context.Context, repo string, number int, thread, text string) error

	// LabeledIssues returns the open issues that have a label, the oldest first. It is a poll, of one HTTP request for
	// each 100 of them, and one for each that has changed.
	LabeledIssues(ctx context.Context, repo, label string) ([]forge.Issue, error)
	// EditorsSince returns who has changed an issue's title or text at or after a time. GitHub tells only of the last
	// change of each.
	EditorsSince(ctx context.Context, repo string, number int, since time.Time) ([]forge.User, error)
}

// A Set has the forges that the service has a token for. It is empty if there is none.
type Set []Forge

// For returns the first forge that could have the repository, which is cloned from host. Host is "" if it is not
// known. It only picks among the configured addresses, so an agent may have chosen it. The error is permanent.
func (s Set) For(ctx context.Context, repo, host string) (Forge, error) {
	if len(s) == 0 {
		return nil, fault.New(fault.Invalid, "the service has no token for a forge; start it with GH_TOKEN or GITLAB_TOKEN set, and name your own GitLab in gitlab.api")
	}
	var reasons []string
	for _, f := range s {
		err := f.Hosts(ctx, repo, host)
		if err == nil {
			return f, nil
		}
		reasons = append(reasons, err.Error())
	}
	return nil, fault.New(fault.Invalid, "%s", strings.Join(reasons, "; "))
}

// Of returns the forge of a kind, or nil.
func (s Set) Of(kind forge.Kind) Forge {
	for _, f := range s {
		if f.Kind() == kind {
			return f
		}
	}
	return nil
}

// Log returns the end of a failed run's log, or "" if no forge has it.
func (s Set) Log(ctx context.Context, run ci.Result) (string, error) {
	for _, f := range s {
		if log, err := f.Log(ctx, run); log != "" || err != nil {
			return log, err
		}
	}
	return "", nil
}

// IsPermanent reports whether a forge has refused a call in a way that a retry cannot mend. The code is then
// fault.Forbidden if the token is wrong or lacks a right, fault.NotFound, or fault.Invalid.
func IsPermanent(err error) bool {
	code := fault.CodeOf(err)
	return code == fault.Forbidden || code == fault.NotFound || code == fault.Invalid
}

// A LimitError says that a rate limit is in force, or that polls have used their budget.
type LimitError struct {
	// Limit names it, such as "GitHub's rate limit".
	Limit string
	Until time.Time
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s allows no request until %s", e.Limit, e.Until.Format(time.TimeOnly))
}

// RetryAt returns the time before which a retry would fail again, or the zero time if err names none.
func RetryAt(err error) time.Time {
	if limit, ok := errors.AsType[*LimitError](err); ok {
		return limit.Until
	}
	return time.Time{}
}
