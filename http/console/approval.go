package console

import (
	"net/url"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections/narrate"
)

type approvalPage struct {
	execution.Approval
	Badge label
	Goal  string
	Asked []output
	// Replaced is the content of the files that the call would overwrite.
	Replaced []output
	// Work is the result that a signoff is about.
	Work *result
	// Shown is the basis of the decision: the digest of the question.
	Shown  string
	IsCall bool
	// Waiting counts the pending approvals. Previous and Next are the ids of those beside this one, or "".
	Waiting        cappedCount
	Previous, Next string
}

func (req *request) approval() error {
	a, err := req.Approval(req.ctx, req.r.PathValue("id"))
	if err != nil {
		return err
	}
	p := approvalPage{Approval: a, Badge: badge(a.Status), Asked: passages(narrate.Asked(a)), Shown: a.Digest(), IsCall: a.Kind == execution.ApprovalOfCall}
	p.Replaced = req.overwritten(a.Overwrites)
	if p.Work, err = req.signoffResult(a); err != nil {
		return err
	}
	follows := url.Values{"plan": {a.Plan}}
	if a.Execution != "" {
		e, err := req.Execution(req.ctx, a.Execution, nil, 0)
		if err != nil {
			return err
		}
		p.Goal = e.Goal
		follows = url.Values{"execution": {a.Execution}}
	}
	if a.Status == execution.Pending {
		p.Badge.Tone = narrate.Notable
	}
	waiting, err := req.Views.CountPending(req.ctx)
	if err != nil {
		return err
	}
	p.Waiting = cappedCount(waiting)
	if p.Previous, p.Next, err = req.Views.PendingAround(req.ctx, a.ID); err != nil {
		return err
	}
	return req.show(page{name: "approval", Title: "Approval " + a.ID, Follows: follows, Body: p})
}

func (req *request) decide() error {
	id, action := req.r.PathValue("id"), execution.Action(req.field("action"))
	comment, err := req.decisionComment(action)
	if err != nil {
		return err
	}
	// Repeating a decision is harmless, so the caller needs no idempotency key.
	_, err = req.unlessStale("approval "+id, access.Caller{Holder: req.session.Holder}, func() (reading, error) {
		a, err := req.Approval(req.ctx, id)
		return reading{basis: a.Digest()}, err
	}, func(c access.Caller) (string, error) {
		_, err := req.Commands.Decide(req.ctx, c, id, action, comment)
		return "", err
	})
	if err != nil {
		return err
	}
	return req.redirect(api.ApprovalPage(id))
}

// overwritten prepares what the files held that a call would replace.
func (req *request) overwritten(files []execution.OverwrittenFile) (outputs []output) {
	for _, f := range files {
		o := req.output("What "+spellName(f.Path)+" held when the call was made", f.Content, asRemoved)
		if f.NotShown != "" {
			o.Note = "Not shown: " + f.NotShown + "."
		} else if f.Content.Text == "" {
			o.Note = "It was empty."
		}
		outputs = append(outputs, o)
	}
	return outputs
}
