package triggers

import (
	"context"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/forges"
	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/work"
)

const (
	// requestsPerInterval bounds what the polls of all triggers ask for in one poll interval. With more triggers than
	// that, each is polled less often, and the rest of the forge's budget is left to pull requests and CI gates.
	requestsPerInterval = 30
	burstOfRequests     = 2 * requestsPerInterval
	// requestsForResults is what it usually takes to read a commit's results.
	requestsForResults = 3
	// A commit's results are read at each of its first polls, and while a check is running.
	// After that only a rerun can change them, so they are read at one poll in this many.
	pollsPerRefresh = 10
)

// A Poller polls the forge for the triggers of one repository. It is not safe for concurrent use.
type Poller struct {
	service *Service
	heads   map[string]*polledHead // by the trigger's name
}

// A polledHead is the last commit of a branch, and how many polls have found it.
type polledHead struct {
	ci.Commit
	polls     int
	isPending bool
}

// NewPoller returns a Poller.
func (s *Service) NewPoller() *Poller { return &Poller{s, map[string]*polledHead{}} }

// Wanted implements react.Poller.
func (*Poller) Wanted() <-chan struct{} { return nil }

// Close implements react.Poller.
func (*Poller) Close() {}

// Poll implements react.Poller.
func (p *Poller) Poll(ctx context.Context, waits []work.Wait) (needed bool, newProblem string) {
	s := p.service
	var problems []string
	for _, w := range waits {
		d, isDefined := s.Definitions[w.ID]
		if !isDefined || d.Repository().Poll() != w.Awaited {
			continue // another node has configured it
		}
		f, err := d.forgeIn(ctx, s.parts.Forges)
		if err != nil {
			continue // only webhooks tell of it
		}
		needed = true
		if s.pace.Wait(ctx) != nil {
			break
		}
		if d.CIFailed != nil {
			err = p.checkBranch(ctx, w.ID, f)
		} else {
			err = s.checkIssues(ctx, w.ID, f)
		}
		if problem := s.noteProblem(w.ID, err); problem != "" {
			problems = append(problems, problem)
		}
	}
	return needed, strings.Join(problems, ". ")
}

// checkBranch reads a branch's last commit, and checks its results if they are due to be read.
func (p *Poller) checkBranch(ctx context.Context, name string, f forges.Forge) error {
	s, d := p.service, p.service.Definitions[name]
	commit, err := f.Head(ctx, d.Repository().Repo, d.CIFailed.Branch)
	if err != nil {
		s.noteRefusal(ctx, name, err)
		return err
	}
	head := p.heads[name]
	if head == nil || head.Commit != commit {
		head = &polledHead{Commit: commit}
		p.heads[name] = head
	}
	head.polls++
	if head.polls > pollsPerRefresh && head.polls%pollsPerRefresh != 0 && !head.isPending && !s.recordMatters(ctx, name, commit) {
		return nil
	}
	// The next poll waits for these requests. Waiting here would let the commit grow old before it is judged.
	s.pace.ReserveN(time.Now(), requestsForResults)
	build, err := s.checkHead(ctx, name, f, commit)
	head.isPending = build.IsPending
	return err
}
