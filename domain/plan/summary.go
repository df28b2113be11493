package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
)

// Unassigned is shown in place of an agent session's id while a feature is not admitted.
const Unassigned = "unassigned"

// An Overview is the view of a plan without its tasks.
type Overview struct {
	ID           string               `json:"id"`
	Goal         string               `json:"goal,omitempty" doc:"Cut at 2,000 characters"`
	Labels       map[string]string    `json:"labels,omitempty"`
	Status       execution.Status     `json:"status"`
	Reason       string               `json:"reason,omitempty" doc:"Why it is paused, or that its budget is spent"`
	Error        *execution.Failure   `json:"error"`
	Ended        bool                 `json:"ended" doc:"It has an end status, and none of its executions is at work"`
	Verified     bool                 `json:"verified" doc:"It is done, and a gate verified every task"`
	Revision     int                  `json:"revision"`
	MaxActive    int                  `json:"max_active"`
	Active       int                  `json:"active"`
	QueueDepth   int                  `json:"queue_depth"`
	TasksTotal   int                  `json:"tasks_total"`
	TasksDone    int                  `json:"tasks_done"`
	TasksFailed  int                  `json:"tasks_failed" doc:"Failed or interrupted, and not retried"`
	Progress     float64              `json:"progress" doc:"From 0 to 1"`
	Budget       Budget               `json:"budget"`
	Usage        Usage                `json:"usage"`
	Orchestrator *OrchestratorSummary `json:"orchestrator"`
	Owner        string               `json:"owner"`
	Version      int64                `json:"version"`
	CreatedAt    time.Time            `json:"created_at"`
	UpdatedAt    time.Time            `json:"updated_at"`
}

// NeedsPerson reports whether the plan or one of its tasks is stopped until a person acts. Pending approvals do not
// count.
func (v Overview) NeedsPerson() bool {
	switch v.Status {
	case execution.StatusFailed, execution.StatusBudgetExhausted, execution.StatusPaused, execution.StatusUnreadable:
		return true
	}
	return v.TasksFailed > 0 && v.Status != execution.StatusCanceled
}

// Usage is the cost that the plan has recorded. Executions send their cost when they end or ask for more budget. A
// query of the current state adds what they have spent since then.
type Usage struct {
	CostUSD   *float64 `json:"cost_usd" doc:"Null if none was reported"`
	Estimated bool     `json:"estimated,omitzero" doc:"Some of the cost was worked out from prices"`
}

// An OrchestratorSummary is the view of the orchestrator.
type OrchestratorSummary struct {
	AgentSession string `json:"agent_session"`
	Epoch        int    `json:"epoch"`
	Execution    string `json:"execution,omitempty" doc:"Of its last turn"`
	Running      bool   `json:"running"`
	Proposal     string `json:"approval_id,omitempty" doc:"Its proposal, while that is pending"`
}

// A Summary is the view of a plan.
type Summary struct {
	Overview
	Tasks []TaskSummary `json:"tasks"`
}

// A TaskSummary is the view of a task.
type TaskSummary struct {
	ID         string             `json:"id"`
	Kind       string             `json:"kind" enum:"execution,capability,feature"`
	Status     TaskStatus         `json:"status"`
	Reason     string             `json:"reason,omitempty" doc:"What it waits for, or why it is not done"`
	DependsOn  []string           `json:"depends_on,omitempty"`
	Execution  string             `json:"execution" doc:"Of its last attempt; empty before the first"`
	Attempt    int                `json:"attempt"`
	Sessions   map[string]string  `json:"agent_sessions" doc:"By role, for a feature that has not ended"`
	Approval   string             `json:"approval_id,omitempty"`
	Error      *execution.Failure `json:"error,omitzero"`
	Verified   bool               `json:"verified"`
	Unverified string             `json:"unverified,omitempty" enum:"no_gate,waived,unchanged,guard_changed" doc:"Why its execution is done and not verified"`
	NotApplied bool               `json:"not_applied,omitzero" doc:"Its result was not applied when it ended. Its execution says whether that has been done since"`
	CostUSD    *float64           `json:"cost_usd"`
}

// Overview returns the view of the plan without its tasks. Its cost does not grow with the number of tasks.
func (s *State) Overview() Overview {
	v := Overview{
		ID: s.spec.ID, Goal: texts.Cut(s.spec.Goal, texts.MaxSummary), Labels: s.spec.Labels, Status: s.status(), Ended: s.ended != nil,
		Revision: s.revision, MaxActive: int(s.spec.MaxActive), Active: s.slots, QueueDepth: s.queued,
		TasksTotal: len(s.order), TasksDone: s.done, TasksFailed: s.failed, Progress: float64(s.done) / float64(max(1, len(s.order))),
		Budget: Budget{spec.Dollars(s.limit)}, Usage: Usage{s.spent, s.estimated},
		Owner: s.owner.Name, Version: s.version, CreatedAt: s.created, UpdatedAt: s.updated,
	}
	if s.ended != nil {
		v.Verified = s.ended.Verified
		v.Error = s.ended.Error
		v.Reason = s.ended.Reason
	} else if s.paused {
		v.Reason = s.pauseReason
	}
	if t := s.tasks.get(orchestratorID); t != nil {
		v.Orchestrator = &OrchestratorSummary{s.orchestratorSession(s.epoch), s.epoch, s.executionOf(t), t.status == Running, s.proposal}
	}
	return v
}

// Summary returns the view of the plan, with its tasks in the order of the spec.
func (s *State) Summary() Summary {
	v := Summary{s.Overview(), make([]TaskSummary, len(s.order))}
	blockers := map[string]*task{}
	for i, id := range s.order {
		t := s.tasks.get(id)
		v.Tasks[i] = TaskSummary{
			ID: id, Kind: t.kind(), DependsOn: t.DependsOn, Execution: s.executionOf(t), Attempt: t.attempt,
			Sessions: s.liveSessions(t), Error: t.failure, Verified: t.verified, Unverified: t.unverified, NotApplied: t.notApplied, CostUSD: t.total(),
		}
		v.Tasks[i].Status, v.Tasks[i].Reason = s.displayStatus(t, blockers)
		if t.status == WaitingApproval {
			v.Tasks[i].Approval = t.approval
		}
	}
	return v
}

// displayStatus returns the status that views show for t, and the reason for it.
func (s *State) displayStatus(t *task, blockers map[string]*task) (TaskStatus, string) {
	switch {
	case t.status == Pending && s.blocker(t, blockers) != nil:
		return Blocked, fmt.Sprintf("it needs task %s, which is %s", blockers[t.ID].ID, blockers[t.ID].status)
	case t.status == Pending:
		return Pending, "it needs " + s.unmetOf(t)
	case t.status == WaitingApproval:
		return WaitingApproval, strings.TrimSpace("it needs approval " + t.approval)
	case t.status == Queued && !s.paused && s.locations.get(t.location) != nil:
		return Queued, fmt.Sprintf("task %s has its workspace", s.locations.get(t.location).ID)
	case t.status == Queued:
		return Queued, cmp.Or(s.obstacle(t), "a task before it runs alone")
	case t.outOfFunds:
		return Running, "it has spent its share of the cost cap, and waits for more"
	}
	return t.status, t.why()
}

// blocker returns a stuck task that t depends on, directly or indirectly, or nil. It caches its answers in known, so
// each task is visited once.
func (s *State) blocker(t *task, known map[string]*task) *task {
	if t.status.stuck() {
		return t
	}
	found, visited := known[t.ID]
	for i := 0; !visited && t.status == Pending && found == nil && i < len(t.DependsOn); i++ {
		found = s.blocker(s.tasks.get(t.DependsOn[i]), known)
	}
	known[t.ID] = found
	return found
}

func (s *State) unmetOf(t *task) string {
	const named = 5
	var ids []string
	for _, id := range t.DependsOn {
		if len(ids) == named {
			break
		} else if s.tasks.get(id).status != Done {
			ids = append(ids, id)
		}
	}
	if t.unmet > named {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), t.unmet-named)
	}
	return strings.Join(ids, ", ")
}

func (s *State) liveSessions(t *task) map[string]string {
	if t.Feature == nil || t.status == Done || t.status.stuck() {
		return nil
	}
	sessions := s.sessionsOf(t)
	for role := range sessions {
		if t.status != Running {
			sessions[role] = Unassigned
		}
	}
	if s.epoch > 0 {
		sessions[RoleOrchestrator] = s.orchestratorSession(s.epoch)
	}
	return sessions
}

// Admitted returns the execution ids of up to limit admitted tasks.
func (s *State) Admitted(limit int) (ids []string) {
	for t := range s.active.values() {
		if len(ids) == limit {
			break
		}
		ids = append(ids, s.executionOf(t))
	}
	return ids
}
