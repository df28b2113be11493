package console

import (
	"cmp"
	"time"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/http/api"
)

func whereResultIs(v execution.Summary) string {
	text := "Result: " + cmp.Or(account.Result(v), "your folder has all of its changes") + "."
	if v.Result.Kept != "" {
		text += "\nIts workspace stays: " + v.Result.Kept
	}
	return text
}

// propose opens a pull request, and waits a while to be able to say what has come of that.
func (req *request) propose(c access.Caller, id, reason string) (outcome string, err error) {
	wanted := spec.PullRequest{Base: req.field("base"), Draft: req.field("draft") != ""}
	if _, err := req.Commands.Propose(req.ctx, c, id, wanted, reason); err != nil {
		return "", renameFlaws(err, rename{"pull_request.base", "base"})
	}
	v, err := req.Commands.AwaitExecution(req.ctx, id, 40*time.Second)
	switch {
	case err != nil:
		return "", err
	case v.PullRequest != nil:
		return "The pull request is open: " + v.PullRequest.URL, nil
	case v.Over():
		return "", fault.New(fault.WrongState, "no pull request was opened: %s", cmp.Or(v.PullRequestProblem, account.Outcome(v)))
	}
	return "The pull request is not open yet. This page follows it.", nil
}

func (req *request) fork(c access.Caller, id string) error {
	var flaws fault.List
	wanted := commands.ForkRequest{Turn: int(req.count(&flaws, "turn")), Agent: spec.AgentRef{Name: req.field("agent")}, Text: req.field("text")}
	if req.field("turn") == "" {
		flaws.Add("turn", "say after which turn to start")
	}
	if flaws.Err() != nil {
		return flaws.Err()
	}
	if err := req.Views.Admit(req.ctx); err != nil {
		return err
	}
	v, _, err := req.Commands.Fork(req.ctx, c, id, wanted)
	if fault.CodeOf(err) == fault.NotFound && wanted.Turn > 0 {
		return invalidField("turn", "%v", err)
	} else if err != nil {
		return err
	}
	return req.succeed(api.ExecutionPage(v.ID), "This is the fork of "+id+".")
}
