package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// A verb is the form for one command, such as pause. Its button only opens the form, so each command asks first.
type verb struct {
	Name, Label, Help string
	// Task is the task of a plan that the command is for, or "".
	Task   string
	Fields []field
	// Shown is the basis of the decision, by which a stale form is recognized.
	Shown string
	// NeedsDiff marks a command that takes or drops the work. Only a page with the diff of all the work offers it.
	NeedsDiff bool
	// Caution warns that this diff lacks some of the changes, or is "".
	Caution string
	// Suggested marks the command that the work waits for.
	Suggested bool
	// Irreversible marks a command that cannot be undone.
	Irreversible bool
	// ForApprovers marks a command for which the approver role is enough. The others need an operator.
	ForApprovers bool
	// NoReason marks a command that records no reason. The others have a field for it.
	NoReason bool
}

// ID is unique on the page.
func (v verb) ID() string { return strings.TrimSuffix(v.Name+"-"+v.Task, "-") }

// A field is an input of a form. Its Type is the type attribute of an input element, or "textarea" or "select".
type field struct {
	Name, Label, Type, Value string
	// Options are the choices of a select, or the suggestions for a text.
	Options []option
}

type option struct{ Value, Label string }

func hidden(name, value string) field { return field{Name: name, Type: "hidden", Value: value} }

var (
	pause     = verb{Name: "pause", Label: "Pause", Help: "Nothing new starts until it is resumed."}
	resume    = verb{Name: "resume", Label: "Resume", Help: "It goes on, under your token."}
	cancel    = verb{Name: "cancel", Label: "Cancel", Help: "It ends for good, and what it is running is stopped.", Irreversible: true}
	costField = field{Name: "cost", Label: "Dollars to add", Type: "text"}
)

// An offer is a verb as a template shows it.
type offer struct {
	verb
	Action string
	Hidden form
}

// Offer returns those of the verbs that the person who is signed in may use. path is that of their execution or plan.
func (p page) Offer(path string, verbs []verb) (offers []offer) {
	for _, v := range verbs {
		if p.May(access.Operator) || v.ForApprovers && p.May(access.Approver) {
			offers = append(offers, offer{v, path + "/" + v.Name, p.Form(fmt.Sprintf("%.8x", sha256.Sum256([]byte(v.ID()))))})
		}
	}
	return offers
}

// A verbList collects the verbs of a page.
type verbList []verb

func (l *verbList) offer(canWork bool, v verb) {
	if canWork {
		*l = append(*l, v)
	}
}

// executionVerbs returns the forms that can work in the execution's current state.
func (req *request) executionVerbs(e readmodel.Execution) ([]verb, error) {
	if e.Attached || e.Status == execution.StatusUnreadable {
		return nil, nil
	}
	choices, current, err := req.Commands.Choices(req.ctx, e.ID)
	// The result has changed since e was read. A form that is bound to e would be refused, and the page is about to update.
	if executionBasis("apply", current) != executionBasis("apply", e.Summary) {
		choices = execution.Choices{Fork: choices.Fork}
	}
	verbs := append(steeringVerbs(e), req.resultVerbs(e, choices)...)
	for i, v := range verbs {
		verbs[i].Shown = executionBasis(v.Name, e.Summary)
	}
	return verbs, err
}

func steeringVerbs(e readmodel.Execution) (verbs verbList) {
	final := e.Status == execution.StatusDone || e.Status == execution.StatusCanceled
	if e.WaitsForAccept() {
		return []verb{acceptVerb(e)}
	} else if final && !e.WaitsForBudget() {
		return nil
	}
	barrier := cmp.Or(e.Barrier, &work.Barrier{})
	extend := verb{Name: "extend", Label: "Extend", Help: "Add to its budget.", Fields: []field{{Name: "turns", Label: "Turns to add", Type: "number"}}}
	if e.Budget.CostUSD > 0 {
		extend.Fields = append(extend.Fields, costField)
	}
	if e.Budget.Tokens > 0 {
		extend.Fields = append(extend.Fields, field{Name: "tokens", Label: "Tokens to add", Type: "number"})
	}
	if final {
		return []verb{extend}
	}
	recovery := verb{Name: "recover", Label: "Recover", Help: "It goes on from where it failed."}
	if e.Error != nil && e.Error.Code == execution.CodeAgentChanged {
		recovery.Fields = []field{{Name: "rebind", Label: "Accept the agent as it is now", Type: "checkbox", Value: "yes"}}
	}
	if e.Stall != "" {
		recovery.Help = "It goes on with the turns that are left. First mend the cause, or tell the agent what it lacks."
	}
	tell := verb{Name: "tell", Label: "Tell", Help: "The next turn is given your message.", Fields: []field{{Name: "text", Label: "Message", Type: "textarea"}}}
	if e.Over() {
		tell.Help += " The work stays stopped until you recover or extend it."
	}
	verbs.offer(e.Status == execution.StatusFailed || e.Stall != "", recovery)
	verbs.offer(e.Status == execution.StatusPaused, resume)
	verbs.offer(barrier.Kind == work.BarrierTakeover, verb{Name: "takeover", Label: "Take over", Help: "Its old agent may still be running.", Irreversible: true})
	verbs.offer(barrier.Kind == work.BarrierSignal, verb{Name: "signal", Label: "Signal", Help: "Send " + barrier.Name + ".", NoReason: true,
		Fields: []field{hidden("name", barrier.Name), {Name: "body", Label: "Body, as JSON", Type: "textarea"}}})
	verbs.offer(true, tell)
	verbs.offer(e.Stall == "", extend)
	verbs.offer(!e.Over() && e.Status != execution.StatusPaused, pause)
	verbs.offer(true, verb{Name: "waive", Label: "Waive", Help: "Step " + e.Step + " passes without its evidence, and the work ends unverified.",
		NeedsDiff: e.Snapshot != "", Irreversible: true})
	verbs.offer(!e.Over(), cancel)
	return verbs
}

func acceptVerb(e readmodel.Execution) verb {
	return verb{
		Name: "accept", Label: "Accept", ForApprovers: true, Suggested: true, NeedsDiff: true,
		Help: "Its changes to " + strings.Join(e.GuardChanged, ", ") + " are wanted. The work may then be applied, and stays not verified.",
	}
}

// resultVerbs returns the forms that decide what becomes of the work.
func (req *request) resultVerbs(e readmodel.Execution, can execution.Choices) (verbs verbList) {
	agent := req.agentField("agent", "Agent", "The same")
	apply := verb{Name: "apply", Label: "Apply", Suggested: e.Result.Waits != "", NeedsDiff: true,
		Help: "Its changes are made in " + cmp.Or(e.Checkout, e.Workspace) + ", beside yours. If they conflict, nothing is changed."}
	if e.ForkedFrom != "" {
		apply.Help += " They include those of " + e.ForkedFrom + " that it started from, which its diff does not show."
	}
	if !e.Verified {
		apply.Help = "This work is not verified. " + apply.Help
	}
	verbs.offer(can.Apply, apply)
	verbs.offer(can.Propose, verb{Name: "pr", Label: "Open a pull request", NeedsDiff: true, Help: "Its branch is pushed, and a pull request is opened for it.",
		Fields: []field{{Name: "base", Label: "Branch to merge into, if not the one that it started from", Type: "text"}, {Name: "draft", Label: "As a draft", Type: "checkbox", Value: "yes"}}})
	verbs.offer(can.Continue, verb{Name: "continue", Label: "Continue", Help: "The agent does more, with a new budget, and the same gates have to pass again.",
		Fields: []field{{Name: "text", Label: "What more to do", Type: "textarea"}, agent}})
	verbs.offer(can.Fork, verb{Name: "fork", Label: "Fork", NoReason: true, Help: "A new execution starts from the files after a turn, on a branch of its own.",
		Fields: []field{{Name: "turn", Label: "After turn (0 is the start)", Type: "number", Value: strconv.Itoa(req.turnToFork(e))}, {Name: "text", Label: "What to do differently", Type: "textarea"}, agent}})
	removed := "Its workspace is"
	if e.Branch != "" {
		removed = "Its workspace and the branch " + e.Branch + " are"
	}
	verbs.offer(can.Discard, verb{Name: "discard", Label: "Discard", Irreversible: true, NeedsDiff: true,
		Help: "Discard this work? " + removed + " removed, and it can no longer be applied or continued."})
	return verbs
}

// turnToFork returns the turn that the page is narrowed to, or else the last one that has ended.
func (req *request) turnToFork(e readmodel.Execution) int {
	last := e.TurnsStarted
	if e.Phase == work.PhaseTurn {
		last--
	}
	if chosen, _ := req.index("turn"); chosen != nil && *chosen > 0 {
		return int(min(*chosen, int64(last)))
	}
	return last
}

// agentField returns a choice among the agents that take turns. none is the label for choosing no agent.
func (req *request) agentField(name, label, none string) field {
	f := field{Name: name, Label: label, Type: "select", Options: []option{{"", none}}}
	for _, name := range req.Commands.Agents.Names() {
		if agent, err := req.Commands.Agents.Resolve(spec.AgentRef{Name: name}); err == nil && agent.Kind() != spec.KindMCP {
			f.Options = append(f.Options, option{name, name})
		}
	}
	return f
}

func planVerbs(p readmodel.Plan) (verbs verbList) {
	goesOn := !p.Over() && p.Status != execution.StatusCanceled
	// More money continues nothing in a plan that has failed. One that is retried asks for it if it needs it.
	needsMoney := p.Status == execution.StatusBudgetExhausted
	verbs.offer(p.Budget.CostUSD > 0 && (goesOn || needsMoney), verb{Name: "extend", Label: "Extend", Help: "Raise its cost cap.", Suggested: needsMoney, Fields: []field{costField}})
	verbs.offer(goesOn && p.Status == execution.StatusPaused, resume)
	verbs.offer(goesOn && p.Status != execution.StatusPaused, pause)
	verbs.offer(goesOn, cancel)
	return verbs.boundTo(p.Overview, plan.TaskSummary{})
}

// taskVerbs returns the forms for one task. dependents are the tasks that need it.
func taskVerbs(p readmodel.Plan, t plan.TaskSummary, dependents []string) (verbs verbList) {
	fields := []field{hidden("task", t.ID)}
	const withdraws = " Approvals of the plan's tasks that are not used yet are asked for again."
	start := " starts afresh"
	if t.Kind == plan.KindFeature {
		start = " starts again, with the work that its branch has"
	}
	verbs.offer(t.Status.CanRetry(), verb{Name: "retry", Task: t.ID, Label: "Retry", Fields: fields, Suggested: true,
		Help: "Task " + t.ID + start + ", and the plan goes on under your token." + withdraws})
	help := "Task " + t.ID + " is taken out of the plan"
	if len(dependents) > 0 {
		help += fmt.Sprintf(", with the %d that cannot run without it: %s", len(dependents), texts.Cut(strings.Join(dependents, ", "), 300))
	}
	switch t.Status {
	case plan.Running:
		help += ". Its execution is canceled"
	case plan.Interrupted:
		help += ". Its job may still be running, and its locks are freed"
	}
	verbs.offer(len(dependents)+1 < len(p.Tasks), verb{Name: "drop", Task: t.ID, Label: "Drop", Fields: fields, Irreversible: true, Help: help + "." + withdraws})
	return verbs.boundTo(p.Overview, t)
}

// boundTo gives each verb of a plan, or of its task t, its basis.
func (l verbList) boundTo(p plan.Overview, t plan.TaskSummary) verbList {
	for i, v := range l {
		l[i].Shown = planBasis(v.Name, p, t)
	}
	return l
}
