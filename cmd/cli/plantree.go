package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// A taskRow is a task, or the orchestrator, as a row of the plan's board.
type taskRow struct {
	plan.TaskSummary
	// admitted is the task's execution while the task is admitted, and otherwise nil.
	admitted *readmodel.Execution
}

func rowsOf(v readmodel.Plan) []taskRow {
	admitted := map[string]*readmodel.Execution{}
	for i, e := range v.Executions {
		admitted[e.ID] = &v.Executions[i]
	}
	tasks := v.Tasks
	if o := v.Orchestrator; o != nil {
		t := plan.TaskSummary{ID: plan.RoleOrchestrator, Status: idle, Execution: o.Execution, Reason: "it gets a turn when a task fails"}
		switch {
		case o.Running:
			t.Status, t.Reason = plan.Running, ""
		case o.Proposal != "":
			t.Status, t.Reason = plan.WaitingApproval, "its proposal needs approval "+o.Proposal
		case v.Over():
			t.Reason = ""
		}
		tasks = append([]plan.TaskSummary{t}, tasks...)
	}
	rows := make([]taskRow, len(tasks))
	for i, t := range tasks {
		rows[i] = taskRow{t, admitted[t.Execution]}
	}
	return rows
}

// idle is the status shown for the orchestrator between its turns.
const idle plan.TaskStatus = "idle"

// A stateStyle says how rows in one state are drawn.
type stateStyle struct {
	state, mark string
	color       color
}

// stateStyles lists the states by urgency: the first needs a person most.
var stateStyles = []stateStyle{
	{"approval", "?", yellow}, {"interrupted", "!", red}, {"failed", "✗", red}, {"running", "●", cyan}, {"waiting", "◐", yellow},
	{"paused", "‖", yellow}, {"idle", "·", faint}, {"canceled", "–", faint}, {"queued", "○", plain}, {"blocked", "⊘", yellow},
	{"pending", "·", faint}, {"done", "✓", green},
}

// state returns the task's status, refined for an admitted task whose execution is paused or waiting.
func (r taskRow) state() string {
	switch {
	case r.Status == plan.WaitingApproval || r.admitted != nil && len(r.admitted.Approvals) > 0:
		return "approval"
	case r.admitted != nil && r.admitted.Status == execution.StatusPaused:
		return "paused"
	case r.admitted != nil && r.admitted.Barrier != nil && r.admitted.Barrier.Kind != work.BarrierJob:
		return "waiting"
	}
	return string(r.Status)
}

// urgency returns the index of the row's state in stateStyles, so lower is more urgent. An unknown
// state, which a newer service may send, counts as the most urgent.
func (r taskRow) urgency() int {
	state := r.state()
	return max(0, slices.IndexFunc(stateStyles, func(l stateStyle) bool { return l.state == state }))
}

// detail says what the task is doing, or what blocks it.
func (r taskRow) detail() string {
	var parts []string
	if r.Attempt > 1 {
		parts = append(parts, fmt.Sprint("attempt ", r.Attempt))
	}
	switch {
	case r.admitted != nil && r.admitted.Steps > 1:
		parts = append(parts, r.admitted.Step, briefActivity(*r.admitted))
	case r.admitted != nil:
		parts = append(parts, briefActivity(*r.admitted))
	case r.Status == plan.Done && r.Verified && r.NotApplied:
		parts = append(parts, "verified", r.Reason)
	case r.Status == plan.Done && r.Verified:
		parts = append(parts, "verified")
	case r.Status == plan.Done:
		parts = append(parts, cmp.Or(r.Reason, account.NotVerified(r.Unverified)))
	case r.Reason != "":
		parts = append(parts, strings.TrimPrefix(r.Reason, "it "))
	}
	if r.admitted == nil && r.CostUSD != nil {
		parts = append(parts, account.Dollars(*r.CostUSD))
	}
	return strings.Join(parts, " · ")
}

// briefActivity is Doing with a shorter prefix, which leaves more of the row for the agent's text.
func briefActivity(v readmodel.Execution) string {
	if activity, ok := strings.CutPrefix(v.Doing(), "the agent is working: "); ok {
		return "agent: " + activity
	}
	return v.Doing()
}

// mostUrgent returns the n most urgent rows, or all if there are fewer, in their original order.
func mostUrgent(rows []taskRow, n int) (chosen []taskRow) {
	room := make([]int, len(stateStyles))
	for _, r := range rows {
		room[r.urgency()]++
	}
	for i := range room {
		room[i] = min(room[i], n)
		n -= room[i]
	}
	for _, r := range rows {
		if u := r.urgency(); room[u] > 0 {
			room[u]--
			chosen = append(chosen, r)
		}
	}
	return chosen
}

// A treeNode is a row with its position in the tree of tasks.
type treeNode struct {
	taskRow
	parent   *treeNode
	children []*treeNode
	// rank is the length of the longest chain of dependencies that ends in this row.
	rank int
	// depth is the level of indentation.
	depth int
	// prefix has the box-drawing characters in front of the row.
	prefix string
}

// maxTreeDepth limits the indentation. The rest of a longer chain is listed at this depth.
const maxTreeDepth = 3

// treeOf puts each row under its dependency of the highest rank, and returns the nodes from top to
// bottom. It ignores dependencies that are not among the rows.
func treeOf(rows []taskRow) (ordered []*treeNode) {
	root := &treeNode{depth: -1}
	byID := make(map[string]*treeNode, len(rows))
	for _, r := range rows {
		byID[r.ID] = &treeNode{taskRow: r}
	}
	var place func(*treeNode)
	place = func(node *treeNode) {
		if node.parent != nil {
			return
		}
		node.parent = root
		for _, id := range node.DependsOn {
			if dependency := byID[id]; dependency != nil {
				place(dependency)
				if dependency.rank > node.parent.rank {
					node.parent = dependency
				}
			}
		}
		node.rank = node.parent.rank + 1
		if node.parent.depth == maxTreeDepth {
			node.parent = node.parent.parent
		}
		node.depth = node.parent.depth + 1
		node.parent.children = append(node.parent.children, node)
	}
	for _, r := range rows {
		place(byID[r.ID])
	}
	var walk func(*treeNode, string)
	walk = func(parent *treeNode, indent string) {
		for i, node := range parent.children {
			fork, stem := "├ ", "│ "
			if parent == root {
				fork, stem = "", ""
			} else if i == len(parent.children)-1 {
				fork, stem = "└ ", "  "
			}
			node.prefix = indent + fork
			ordered = append(ordered, node)
			walk(node, indent+stem)
		}
	}
	walk(root, "")
	return ordered
}

// otherDependencies names the dependencies that the node's position in the tree does not show.
func (node *treeNode) otherDependencies() string {
	const maxNamed = 2
	ids := slices.DeleteFunc(slices.Clone(node.DependsOn), func(id string) bool { return id == node.parent.ID })
	lead, more := " after ", ""
	if len(ids) == 0 {
		return ""
	} else if len(ids) < len(node.DependsOn) {
		lead = " + "
	}
	if len(ids) > maxNamed {
		more = fmt.Sprintf(" +%d", len(ids)-maxNamed)
		ids = ids[:maxNamed]
	}
	return lead + strings.Join(ids, ", ") + more
}
