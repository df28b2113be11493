package triggers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnlog/turnlog/commands/forges"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/trigger"
)

const (
	// maxLogs is how many logs of failed checks a cause quotes, and maxLogBytes how much of each.
	maxLogs     = 3
	maxLogBytes = trigger.MaxData / (maxLogs + 1)
	// noticeTimeout keeps the answer to a webhook within the 10 s that its sender waits.
	noticeTimeout = 8 * time.Second
)

func (d Definition) forgeIn(ctx context.Context, all forges.Set) (forges.Forge, error) {
	of := d.Repository()
	return all.For(ctx, of.Repo, of.Host)
}

// Notice acts on a webhook's delivery, whose results must be on record already. Where a forge can be asked, it does
// what the next poll would. So it returns an error only if the delivery is the one source, and has to be sent again.
func (s *Service) Notice(ctx context.Context, n forge.Notice, results []ci.Result) error {
	if !s.Automatic || len(n.Builds)+len(n.Labeled) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	var failure error
	for name, d := range s.Definitions {
		if !d.Concerns(n) {
			continue
		}
		f, err := d.forgeIn(ctx, s.parts.Forges)
		switch {
		case err != nil && d.CIFailed != nil:
			failure = cmp.Or(failure, s.followBuilds(ctx, name, n.Builds, results))
		case err != nil:
		case d.CIFailed != nil:
			asking.Go(func() { s.noteProblem(name, s.confirmBuilds(ctx, name, f, n.Builds)) })
		default:
			asking.Go(func() { s.noteProblem(name, s.checkIssues(ctx, name, f)) })
		}
	}
	return failure
}

// noteProblem remembers how asking the forge went. It describes a failure, unless the one before was the same.
func (s *Service) noteProblem(name string, err error) (newProblem string) {
	if err == nil {
		s.problems.Delete(name)
		return ""
	}
	problem := s.describe(err)
	if before, _ := s.problems.Swap(name, problem); before == problem {
		return ""
	}
	return fmt.Sprintf("The trigger %s cannot ask its forge: %s", name, problem)
}

// describe returns an error's text as it may be stored and shown.
func (s *Service) describe(err error) string {
	return texts.Cut(s.parts.Server.Secrets.Text(err.Error()), texts.MaxSummary)
}

// noteRefusal is for the error of a request without which the trigger cannot fire. If no retry can mend that error, it
// is recorded, so that people are notified.
func (s *Service) noteRefusal(ctx context.Context, name string, err error) {
	if forges.IsPermanent(err) {
		// If this fails, the next poll records it.
		_, _ = s.record(ctx, name, func(state *trigger.State, now time.Time) []event.Data {
			return state.RecordRefusal(s.describe(err), now)
		})
	}
}

// confirmBuilds asks the forge about the branch if a delivery has brought results that would matter. Most have not.
func (s *Service) confirmBuilds(ctx context.Context, name string, f forges.Forge, builds []forge.Build) error {
	d := s.Definitions[name]
	for _, b := range builds {
		commit, err := ci.NewCommit(d.Repository().Repo, b.SHA)
		if err != nil || b.Branch != d.CIFailed.Branch || !s.recordMatters(ctx, name, commit) {
			continue
		}
		head, err := f.Head(ctx, commit.Repo, b.Branch)
		if err == nil && head == commit {
			_, err = s.checkHead(ctx, name, f, head)
		}
		return err
	}
	return nil
}

// recordMatters reports whether a trigger would act on the recorded results of a commit, or cannot tell.
func (s *Service) recordMatters(ctx context.Context, name string, commit ci.Commit) bool {
	recorded, resultsErr := s.parts.CI.Load(ctx, commit)
	state, err := s.triggers.Peek(ctx, trigger.Stream(name))
	return resultsErr != nil || err != nil || state.Matters(s.Definitions[name].CIFailed.BuildOf(commit, recorded))
}

// checkHead asks the forge for the results of the branch's last commit, and judges them. No other commit counts, so
// neither does a fork's, nor a result that comes late.
func (s *Service) checkHead(ctx context.Context, name string, f forges.Forge, head ci.Commit) (trigger.Build, error) {
	rule := s.Definitions[name].CIFailed
	polled, pollErr := f.PollBranch(ctx, head, rule.Branch)
	recorded, err := s.parts.CI.Load(ctx, head)
	// A token that may not read one list of results still gets the others.
	if err != nil || pollErr != nil && !forges.IsPermanent(pollErr) {
		return trigger.Build{IsPending: true}, cmp.Or(err, pollErr)
	}
	build := rule.BuildOf(head, trigger.OwnResults(polled, recorded))
	return build, cmp.Or(s.judge(ctx, name, build), pollErr)
}

// followBuilds does without a forge. It takes the newest commit that webhooks have told of for the branch's last, and
// believes a failure only from a delivery that is known to be about the branch itself.
func (s *Service) followBuilds(ctx context.Context, name string, builds []forge.Build, delivered []ci.Result) error {
	d := s.Definitions[name]
	hasFailure := slices.ContainsFunc(delivered, func(r ci.Result) bool { return r.Verdict == ci.Failure })
	for _, b := range builds {
		commit, err := ci.NewCommit(d.Repository().Repo, b.SHA)
		if err != nil || b.Branch != d.CIFailed.Branch || b.Origin != forge.OriginBranch {
			continue
		}
		recorded, err := s.parts.CI.Load(ctx, commit)
		if err != nil {
			return err
		}
		build := d.CIFailed.BuildOf(commit, recorded)
		state, err := s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data { return state.Follow(build) })
		if err == nil && state.Head() == commit.SHA && (hasFailure || len(build.Failed) == 0) {
			err = s.judge(ctx, name, build)
		}
		return err
	}
	return nil
}

// judge acts on the build of the branch's last commit.
func (s *Service) judge(ctx context.Context, name string, build trigger.Build) error {
	if len(build.Failed) == 0 {
		_, err := s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data { return state.Recover(build) })
		return err
	}
	cause := build.Cause()
	state, err := s.closeRuns(ctx, name)
	if err != nil || !state.IsNew(cause) {
		return err
	}
	cause.Data += s.logsOf(ctx, build.Failed)
	return s.fire(ctx, name, cause)
}

// logsOf returns the ends of the first logs that can be fetched. The agent has the URLs of all.
func (s *Service) logsOf(ctx context.Context, failed []ci.Reported) string {
	var logs []string
	for _, run := range failed {
		if log, err := s.parts.Forges.Log(ctx, run.Result); err == nil && log != "" {
			log = s.parts.Server.Secrets.Text(log) // before it is cut, which could leave a part of a secret
			logs = append(logs, fmt.Sprintf("\n\nThe end of the log of %s:\n%s", run.Name, log[max(0, len(log)-maxLogBytes):]))
		}
		if len(logs) == maxLogs {
			break
		}
	}
	return strings.Join(logs, "")
}

// checkIssues fires for each open issue whose label is new, and whose text somebody with write access has approved.
func (s *Service) checkIssues(ctx context.Context, name string, f forges.Forge) error {
	d := s.Definitions[name]
	issues, err := f.LabeledIssues(ctx, d.Repository().Repo, d.IssueLabeled.Label)
	if err != nil || len(issues) == 0 {
		s.noteRefusal(ctx, name, err)
		return err
	}
	state, err := s.closeRuns(ctx, name)
	if err != nil {
		return err
	}
	for _, issue := range issues {
		if cause := d.IssueLabeled.CauseOf(issue); state.IsNew(cause) {
			err = cmp.Or(err, s.judgeLabeling(ctx, name, f, issue, cause))
			state, _ = s.triggers.Peek(ctx, trigger.Stream(name)) // it only saves requests: the trigger decides again
		}
	}
	return err
}

func (s *Service) judgeLabeling(ctx context.Context, name string, f forges.Forge, issue forge.Issue, cause trigger.Cause) error {
	reason, err := whyUnapproved(ctx, f, s.Definitions[name].Repository().Repo, issue)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return err // the issue may have been deleted since it was listed, which needs no notification
	case err != nil:
		s.noteRefusal(ctx, name, err)
		return err
	case reason == "":
		return s.fire(ctx, name, cause)
	}
	_, err = s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data { return state.Skip(cause, reason) })
	return err
}

// whyUnapproved returns "" if those who have set an issue's label, and edited it since, all have write access. It asks
// for the edits after the text was read, so it misses none that the text has.
func whyUnapproved(ctx context.Context, f forges.Forge, repo string, issue forge.Issue) (reason string, _ error) {
	labeler := issue.Labeling.By
	if labeler.Login == "" {
		return "the forge does not say who set it", nil
	}
	if canWrite, err := f.CanWrite(ctx, repo, labeler); !canWrite || err != nil {
		return fmt.Sprintf("%.100s, who set it, has no write access", labeler.Login), err
	}
	editors, err := f.EditorsSince(ctx, repo, issue.Number, issue.Labeling.At)
	for _, editor := range editors {
		if canWrite, err := f.CanWrite(ctx, repo, editor); !canWrite || err != nil {
			return fmt.Sprintf("%.100s, who has no write access, has edited the issue since; read it, and set the label again", cmp.Or(editor.Login, "somebody")), err
		}
	}
	return "", err
}

// fire records a firing. The agenda then has its execution started.
func (s *Service) fire(ctx context.Context, name string, cause trigger.Cause) error {
	repairs, err := s.parts.Recoveries.Load(ctx, recovery.Stream)
	if err != nil {
		return err
	}
	cause, start := cause.Clean(s.parts.Server.Secrets), newStart(name)
	_, err = s.record(ctx, name, func(state *trigger.State, _ time.Time) []event.Data {
		if cause.MayHaveFired(repairs.LastLoss) {
			return state.Skip(cause, "it is older than the last accept-loss, and may have fired in the lost events")
		}
		return state.Fire(cause, start)
	})
	return err
}
