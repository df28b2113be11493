package console

import (
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections"
	"github.com/turnlog/turnlog/projections/narrate"
)

// A result is what an execution has changed, and the evidence about that. Its page and its signoffs both show it.
type result struct {
	Summary  execution.Summary
	Evidence []finding
	// Unjudged is true if no gate has given a verdict on the files as they are.
	Unjudged bool
	Changes  changes
	// Inherited is the address of the changes that a fork has started from, which its own diff lacks.
	Inherited string
}

// Caution returns a warning for the forms that decide on the work, or "" if the diff has all of its changes. Such forms
// stay, because the diff cannot come back, and a person with only a browser could never settle the work.
func (r *result) Caution() string {
	if !r.Changes.Incomplete {
		return ""
	}
	return "This page cannot show all of the changes. Before you decide, try `turnlog diff " + r.Summary.ID + "`."
}

// A finding is one piece of evidence, with its output.
type finding struct {
	Title, Text string
	Badge       label
	Output      output
}

// stateAt returns an execution's state at a moment, or now for nil. It returns nil if its stream is unreadable.
func (req *request) stateAt(id string, at *projections.PointInTime) (*execution.State, error) {
	if at != nil {
		return req.Views.ExecutionStateAt(req.ctx, id, *at)
	}
	return req.Commands.Executions.Load(req.ctx, execution.Stream(id))
}

// resultAt returns an execution's result at a moment, or now for nil.
func (req *request) resultAt(id string, at *projections.PointInTime) (*result, error) {
	state, err := req.stateAt(id, at)
	if state == nil || err != nil {
		return nil, err
	}
	return req.result(state, diffSource{Output: state.WholeDiff()})
}

// result takes the evidence and the diff from one state, so that they are about the same snapshot.
func (req *request) result(state *execution.State, whole diffSource) (*result, error) {
	r := &result{Summary: state.Summary()}
	findings := account.Of(state).Evidence
	r.Unjudged = !slices.ContainsFunc(findings, func(f execution.Finding) bool { return f.Kind != execution.FindingBaseline })
	for _, f := range findings {
		shown := req.finding(f)
		if f.Kind == execution.GateCheck && f.Verdict == execution.VerdictPassed && len(r.Summary.GuardChanged) > 0 {
			shown.Badge = label{"passed with a changed guard", narrate.Notable}
		}
		r.Evidence = append(r.Evidence, shown)
	}
	var err error
	if v := r.Summary; v.ForkedFrom != "" {
		if r.Inherited, err = req.changesAfter(v.ForkedFrom, *v.ForkedAfter); err != nil {
			return nil, err
		}
	}
	r.Changes, err = req.changes(state, whole)
	return r, err
}

// changesAfter returns the address of an execution's whole diff as it was after a turn.
func (req *request) changesAfter(id string, turn int) (string, error) {
	next, err := req.startOfTurn(id, turn+1)
	if fault.CodeOf(err) == fault.NotFound {
		return api.ExecutionPage(id) + "#changes", nil
	}
	return fmt.Sprintf("%s?at=%d#changes", api.ExecutionPage(id), next), err
}

func (req *request) finding(f execution.Finding) finding {
	titles := map[string]string{
		execution.FindingBaseline: "The check, before the work", execution.GateCheck: "The check, after the work", execution.GateReview: "The review",
		execution.GatePullRequest: "The pull request", execution.GateCI: "CI", execution.GateQA: "QA", "": "The gate",
	}
	tones := map[execution.Verdict]narrate.Tone{execution.VerdictPassed: narrate.Good, execution.VerdictFailed: narrate.Bad, execution.VerdictWaived: narrate.Notable}
	shown := finding{Title: titles[f.Kind], Text: f.Text, Badge: label{string(f.Verdict), tones[f.Verdict]}, Output: req.output("", f.Output, asText)}
	if shown.Title == "" {
		shown.Title = "The " + f.Kind
	}
	shown.Output.ID = fmt.Sprintf("evidence-%s-%s", f.Kind, f.Step)
	shown.Output.Open = f.Kind != execution.FindingBaseline
	if f.Kind == execution.FindingBaseline { // a failure is expected then, and a pass proves nothing
		shown.Badge.Tone = narrate.Quiet
	}
	return shown
}

// signoffResult returns the result that a signoff is about, or nil for any other approval. Once the signoff is no longer
// pending, that is the result as it was when the signoff was asked for.
func (req *request) signoffResult(a execution.Approval) (*result, error) {
	if a.Kind != execution.ApprovalOfSignoff {
		return nil, nil
	}
	var at *projections.PointInTime
	if a.Status != execution.Pending {
		at = &projections.PointInTime{Time: a.RequestedAt}
	}
	state, err := req.stateAt(a.Execution, at)
	if state == nil || err != nil {
		return nil, err
	}
	return req.result(state, diffSource{Output: a.Diff, isMerge: a.Commit != "", verify: true})
}
