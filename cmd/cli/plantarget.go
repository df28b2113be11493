package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/client"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// A planTarget is a target that is a plan.
type planTarget struct {
	id   string
	view readmodel.Plan
	// lastSeen maps each task's id to its state at the last printChanges. The key "" is the plan
	// itself.
	lastSeen map[string]string
	// waitsForApply says that the plan is done, and the result of one of its tasks still needs `turnlog apply`.
	waitsForApply bool
}

// update stores the view that an API call has returned, unless the call failed.
func (t *planTarget) update(view readmodel.Plan, err error) error {
	if err == nil {
		t.view = view
	}
	return err
}

func (t *planTarget) load(ctx context.Context, c *client.Client, wait time.Duration) error {
	view, err := c.Plan(ctx, t.id, wait)
	if err == nil {
		t.waitsForApply, err = hasUnappliedResult(ctx, c, view)
	}
	return t.update(view, err)
}

// hasUnappliedResult reports whether a plan is done, and the result of a task waits for `turnlog apply`. It asks the tasks'
// executions, since a plan does not learn of a later apply.
func hasUnappliedResult(ctx context.Context, c *client.Client, v readmodel.Plan) (bool, error) {
	if v.Status != execution.StatusDone {
		return false, nil
	}
	for _, task := range v.Tasks {
		if !task.NotApplied {
			continue
		}
		if e, err := c.Execution(ctx, task.Execution, 0); err != nil || e.Result.Waits != "" {
			return err == nil, err
		}
	}
	return false, nil
}

func (t *planTarget) steer(ctx context.Context, c *client.Client, verb string, body any) error {
	return t.update(c.SteerPlan(ctx, t.id, verb, body))
}

func (t *planTarget) state() targetState {
	v := t.view
	// The cost of a view to the service grows with its tasks and executions, so poll a large plan less often.
	pollInterval := time.Duration(len(v.Tasks)+20*len(v.Executions)) * 300 * time.Microsecond
	return targetState{
		view: v, id: v.ID, status: v.Status, approvals: v.Approvals(), waitsForApply: t.waitsForApply,
		pollInterval: max(defaultPollInterval, pollInterval),
	}
}

// printChanges prints a line for each task that has changed, unless the board is about to show that.
func (t *planTarget) printChanges(_ context.Context, _ *client.Client, s *screen, willRedraw bool) error {
	before := t.lastSeen
	now := s.paint(faint, time.Now().Format(time.TimeOnly))
	t.lastSeen = make(map[string]string, len(t.view.Tasks))
	printIfChanged := func(subject, state, text string) {
		t.lastSeen[subject] = state
		if state != before[subject] && !willRedraw {
			s.line(now + "  " + oneLine(text, 300))
		}
	}
	if !t.view.Over() {
		printIfChanged("", fmt.Sprint(t.view.Status, t.view.Revision), "plan "+t.id+": "+t.view.Doing())
	}
	for _, r := range rowsOf(t.view) {
		if r.Status == plan.Pending || r.Status == plan.Queued {
			continue // the plan's own line counts these
		}
		if r.admitted != nil {
			// Leave out the agent's activity, which changes too often to deserve a line each time.
			quiet := *r.admitted
			quiet.Activity = ""
			r.admitted = &quiet
		}
		text := strings.TrimSuffix(r.ID+" "+r.state()+": "+r.detail(), ": ")
		printIfChanged(r.ID, r.Execution+text, text)
	}
	return nil
}

func (t *planTarget) showProgress(s *screen) {
	if t.view.Over() {
		s.status()
	} else if s.live {
		s.status(s.planBoard(t.view, s.spin()+" ", true)...)
	}
}

func (t *planTarget) printOutcome(s *screen, serviceRunning bool) {
	s.line("")
	t.printStatus(s, serviceRunning)
}

func (t *planTarget) printStatus(s *screen, serviceRunning bool) {
	for _, line := range s.planBoard(t.view, "", serviceRunning) {
		s.line(line)
	}
}

// executionOnlyError returns the error for a command that works on executions but was given this plan.
// It suggests the executions that the user most likely meant.
func (t *planTarget) executionOnlyError(command string) error {
	const maxNamed = 10
	var started []taskRow
	for _, r := range rowsOf(t.view) {
		if r.Execution != "" {
			started = append(started, r)
		}
	}
	text := t.id + " is a plan; use " + command + " on the execution of a task"
	if len(started) == 0 {
		text += ". None has started yet"
	}
	for _, r := range mostUrgent(started, maxNamed) {
		text += fmt.Sprintf("\n  turnlog %s %s   # %s", command, r.Execution, r.state())
	}
	if len(started) > maxNamed {
		text += "\n`turnlog status --plan " + t.id + "` lists the others."
	}
	return refusal("%s", texts.Printable(text))
}
