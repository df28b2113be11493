package console

import (
	"fmt"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/http/api"
)

// steerExecution handles the form of one of an execution's verbs.
func (req *request) steerExecution() error {
	id, name := req.r.PathValue("id"), req.r.PathValue("verb")
	if name == "fork" { // it changes nothing in this execution, and leads to the page of another
		return req.fork(req.caller(), id)
	}
	return req.sendToExecution(id, name, func(c access.Caller) (string, error) { return req.executionCommand(c, id, name) })
}

// accept handles the form that accepts changes to the guard. It has a route of its own, since an approver may use it.
func (req *request) accept() error {
	id := req.r.PathValue("id")
	return req.sendToExecution(id, "accept", func(c access.Caller) (string, error) {
		v, err := req.Commands.Accept(req.ctx, c, id, req.field("reason"))
		return "Accepted. " + whereResultIs(v), err
	})
}

// sendToExecution sends a form's command unless the form is stale, and shows the outcome on the execution's page.
func (req *request) sendToExecution(id, command string, send sender) error {
	outcome, err := req.unlessStale(id, req.caller(), func() (reading, error) {
		v, err := req.Commands.Execution(req.ctx, id)
		return reading{executionBasis(command, v), &v.Version}, err
	}, send)
	if err != nil {
		return err
	}
	return req.succeed(api.ExecutionPage(id), outcome)
}

func (req *request) executionCommand(c access.Caller, id, name string) (outcome string, err error) {
	reason := req.field("reason")
	switch name {
	case "apply":
		v, err := req.Commands.Apply(req.ctx, c, id, reason)
		return whereResultIs(v), err
	case "discard":
		v, err := req.Commands.Discard(req.ctx, c, id, reason)
		return whereResultIs(v), err
	case "pr":
		return req.propose(c, id, reason)
	case "continue":
		_, err = req.Commands.Continue(req.ctx, c, id, req.field("text"), spec.AgentRef{Name: req.field("agent")}, reason)
		return "It goes on with your request.", blame("text", err)
	case "pause":
		_, err = req.Commands.Pause(req.ctx, c, id, reason)
		return "Paused.", err
	case "resume":
		_, err = req.Commands.Resume(req.ctx, c, id, reason)
		return "Resumed.", err
	case "cancel":
		_, err = req.Commands.Cancel(req.ctx, c, id, reason)
		return "Canceled.", err
	case "takeover":
		_, err = req.Commands.Takeover(req.ctx, c, id, reason)
		return "Taken over.", err
	case "recover":
		_, err = req.Commands.Recover(req.ctx, c, id, req.field("rebind") != "", reason)
		return "Recovered.", err
	case "extend":
		return "Its budget is extended.", req.extend(c, id, reason)
	case "tell":
		_, err = req.Commands.Tell(req.ctx, c, id, req.field("text"), reason)
		return "Its next turn is given your message.", blame("text", err)
	case "signal":
		_, err = req.Commands.Signal(req.ctx, c, id, req.field("name"), []byte(req.field("body")))
		return "The signal is sent.", blame("body", err)
	case "waive":
		_, err = req.Commands.Waive(req.ctx, c, id, reason)
		return "The step is waived.", err
	}
	return "", fault.New(fault.NotFound, "an execution has no verb %.40q", name)
}

func (req *request) extend(c access.Caller, id, reason string) error {
	var flaws fault.List
	turns, cost, tokens := req.count(&flaws, "turns"), req.dollars(&flaws, "cost"), req.count(&flaws, "tokens")
	if flaws.Err() != nil {
		return flaws.Err()
	}
	_, err := req.Commands.Extend(req.ctx, c, id, turns, cost, tokens, reason)
	return err
}

// steerPlan handles the form of one of the verbs of a plan, or of its tasks.
func (req *request) steerPlan() error {
	id, name := req.r.PathValue("id"), req.r.PathValue("verb")
	var current plan.Summary
	outcome, err := req.unlessStale("plan "+id, req.caller(), func() (reading, error) {
		state, err := req.Commands.Plan(req.ctx, id)
		if err != nil {
			return reading{}, err
		}
		current = state.Summary()
		return reading{planBasis(name, current.Overview, taskOf(current, req.field("task"))), new(current.Version)}, nil
	}, func(c access.Caller) (string, error) { return req.planCommand(c, current, name) })
	if err != nil {
		return err
	}
	return req.succeed(api.PlanPage(id), outcome)
}

// taskOf returns a plan's task, or the zero value if it has none with that id.
func taskOf(p plan.Summary, id string) plan.TaskSummary {
	for _, t := range p.Tasks {
		if t.ID == id {
			return t
		}
	}
	return plan.TaskSummary{}
}

func (req *request) planCommand(c access.Caller, p plan.Summary, name string) (outcome string, err error) {
	reason, task := req.field("reason"), req.field("task")
	switch name {
	case "retry":
		_, err = req.Commands.RetryTask(req.ctx, c, p.ID, task, reason)
		return "Task " + task + " starts again.", err
	case "drop":
		_, err = req.Commands.DropTask(req.ctx, c, p.ID, task, reason)
		if others := len(p.Dependents()(task)); others > 0 {
			return fmt.Sprintf("Task %s is dropped, with %d more that needed it.", task, others), err
		}
		return "Task " + task + " is dropped.", err
	case "pause":
		_, err = req.Commands.PausePlan(req.ctx, c, p.ID, reason)
		return "Paused.", err
	case "resume":
		_, err = req.Commands.ResumePlan(req.ctx, c, p.ID, reason)
		return "Resumed.", err
	case "cancel":
		_, err = req.Commands.CancelPlan(req.ctx, c, p.ID, reason)
		return "Canceled.", err
	case "extend":
		return "Its cost cap is raised.", req.extendPlan(c, p.ID, reason)
	}
	return "", fault.New(fault.NotFound, "a plan has no verb %.40q", name)
}

func (req *request) extendPlan(c access.Caller, id, reason string) error {
	var flaws fault.List
	cost := req.dollars(&flaws, "cost")
	if flaws.Err() != nil {
		return flaws.Err()
	}
	_, err := req.Commands.ExtendPlan(req.ctx, c, id, cost, reason)
	return blame("cost", err)
}
