package console

import (
	"fmt"
	"net/url"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections"
	"github.com/turnlog/turnlog/projections/readmodel"
)

type executionPage struct {
	readmodel.Execution
	Badge   label
	Pending []execution.Approval
	// Verbs are the commands that the page offers. Withheld are those that need a diff which it does not show.
	Verbs, Withheld []verb
	// Checks are the CI verdicts so far, while the execution waits for CI.
	Checks []ci.Reported
	// Work is nil if an event is selected, and if Turnlog has not run the work or cannot read its record.
	Work *result
	// CommentVerb is the command that takes comments to the agent, or nil.
	CommentVerb *verb
	Hosts       hosts
	History     history
	Chart       chart
	Turn        turn
}

// Page returns the path of the page.
func (p executionPage) Page() string { return api.ExecutionPage(p.ID) }

// ResultPage returns the address of the page that shows the result as of the same moment, or "" if this one does.
func (p executionPage) ResultPage() string {
	if p.Work != nil {
		return ""
	} else if p.History.At != nil {
		return fmt.Sprintf("%s?at=%d", p.Page(), *p.History.At)
	}
	return p.Page()
}

// offer adds those of the verbs for which the page shows enough. Nobody may decide on work that they were not shown.
func (p *executionPage) offer(verbs []verb) {
	isOutdated := p.Work != nil && p.Work.Changes.Outdated
	showsAll := p.Work != nil && p.Work.Changes.IsOfAllWork && !isOutdated
	for _, v := range verbs {
		if v.NeedsDiff && !showsAll || isOutdated && p.Over() {
			p.Withheld = append(p.Withheld, v)
			continue
		}
		if v.NeedsDiff {
			v.Caution = p.Work.Caution()
		}
		p.Verbs = append(p.Verbs, v)
	}
	p.CommentVerb = commentVerb(p.Verbs)
}

func (req *request) execution() error {
	id := req.r.PathValue("id")
	at, err := req.moment()
	if err != nil {
		return err
	}
	var p executionPage
	if p.Execution, err = req.Execution(req.ctx, id, at, 0); err != nil {
		return err
	}
	if p.History, err = req.history(execution.Stream(id), at); err != nil {
		return err
	}
	if p.History.Selected == nil && !p.Attached && p.Status != execution.StatusUnreadable {
		if p.Work, err = req.resultAt(id, at); err != nil {
			return err
		}
	}
	if p.Turn, err = req.turn(p.Execution, p.History); err != nil {
		return err
	}
	if p.Hosts, err = req.hosts(id, p.History); err != nil {
		return err
	}
	shown := page{name: "execution", Title: id}
	if at == nil {
		pending, err := req.Views.Approvals(req.ctx, projections.ApprovalFilter{Execution: id, Status: execution.Pending, Paging: projections.Paging{Limit: listSize}})
		if err != nil {
			return err
		}
		p.Pending = pending.Items
		verbs, err := req.executionVerbs(p.Execution)
		if err != nil {
			return err
		}
		p.offer(verbs)
		shown.Follows = url.Values{"execution": {id}}
		if b := p.Barrier; b != nil && b.Kind == work.BarrierCI {
			if p.Checks, err = req.Commands.CI.Checks(req.ctx, b.Commit); err != nil {
				return err
			}
		}
	}
	// The chart ends at its last event, unless the execution was still going on after that.
	var until time.Time
	switch {
	case p.Over() || p.History.Later != nil:
	case at == nil:
		until = time.Now()
	default:
		until = p.UpdatedAt
	}
	p.Badge = badge(p.Status, p.Verified)
	p.Chart = drawChart(p.History.events, until)
	shown.Body = p
	return req.show(shown)
}
