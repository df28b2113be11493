package work

import (
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/texts"
)

// A TurnResult says how one launch of the agent ended. If none of Wait, Error and Interrupted is set, the
// agent completed its turn.
type TurnResult struct {
	Wait        *Barrier    `json:"wait,omitzero"`
	Error       *AgentError `json:"error,omitzero"`
	Interrupted string      `json:"interrupted,omitempty"`
	Opinion     Opinion     `json:"verdict,omitempty"`
	Trace
}

// A Trace is what every launch of an agent leaves behind, however it ended.
type Trace struct {
	Summary       string        `json:"summary,omitempty"`
	Usage         pricing.Usage `json:"usage,omitzero"`
	AgentSession  string        `json:"agent_session,omitempty"`
	SessionTotals pricing.Usage `json:"session_totals,omitzero"`
	AgentVersion  string        `json:"agent_version,omitempty"`
	Request       texts.Output  `json:"request,omitzero"`
	Transcript    texts.Output  `json:"transcript,omitzero"`
	// Answer is the agent's final message in full. It is set if the step has a handoff, or the turn has a
	// verdict.
	Answer texts.Output `json:"answer,omitzero"`
	// Head is the workspace's commit after the launch, and Look is the snapshot of its files.
	Head string `json:"head,omitempty"`
	Look
	// Commits are those that the agent made during the launch. Imported is the redacted diff of the other commits that
	// it brought in, as by a pull, for the files in Diff.
	Commits    []string     `json:"commits,omitempty"`
	Imported   texts.Output `json:"imported,omitzero"`
	Artifacts  []Artifact   `json:"artifacts,omitempty"`
	DurationMS int64        `json:"duration_ms,omitzero"`
	// Changed says whether the workspace changed. It is nil unless the spec sets idle_turns.
	Changed *bool `json:"changed,omitzero"`
}

// An Artifact is a file that the agent wrote or named, kept as a blob.
type Artifact struct {
	Path   string `json:"path" doc:"Relative to the workspace"`
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"size,omitzero"`
	Note   string `json:"note,omitempty" doc:"Why it is not stored"`
}

// An Opinion is an agent's verdict on work.
type Opinion string

// The opinions. An agent that gives neither has not approved.
const (
	OpinionApprove Opinion = "approve"
	OpinionReject  Opinion = "reject"
)

// An AgentError says why a launch of the agent failed.
type AgentError struct {
	Category Category  `json:"category"`
	Message  string    `json:"message"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
}

// A Category says what kind of error an agent met, and so what follows.
type Category string

// The categories. Setup, job_refused and session_lost are assigned by the runner, and the others come from the
// agent.
const (
	CategoryAuth      Category = "auth"
	CategoryBilling   Category = "billing"
	CategoryModel     Category = "model"
	CategoryRateLimit Category = "rate_limit"
	CategoryNetwork   Category = "network"
	CategoryUnknown   Category = "unknown"
	// CategoryContextFull and CategorySessionGone say that the agent's session cannot go on, so a new one takes its place.
	CategoryContextFull Category = "context_full"
	CategorySessionGone Category = "session_gone"
	CategorySetup       Category = "setup"
	// CategoryRefused means that a capability agent has refused a job, and has not started it.
	CategoryRefused Category = "job_refused"
	// CategorySessionLost means that a resumed orchestrator printed nothing within Parent.Reattach.
	CategorySessionLost Category = "session_lost"
)

// Why a turn was interrupted.
const (
	CauseCrash    = "crash"
	CauseTakeover = "takeover"
	CauseShutdown = "shutdown"
	CauseCanceled = "canceled"
	CauseCostCap  = "cost_cap"
	CauseTokenCap = "token_cap"
	CauseAborted  = "aborted"
	// CauseApproval and a rate limit suspend a turn, and do not spend it.
	CauseApproval = "approval"
	// CauseDailyCap also suspends a turn. The turn has reached the daily cap together with others that ran beside it.
	CauseDailyCap = "daily_cap"
)

// A Session is an agent's own memory of earlier turns.
type Session struct {
	ID string `json:"id,omitempty"`
	// Totals is the session's total usage as the agent last reported it, for agents that report running
	// totals.
	Totals pricing.Usage `json:"totals,omitzero"`
	// SinceTotals is the usage that was counted for launches that ended without new totals. The next totals
	// may include it.
	SinceTotals pricing.Usage `json:"since_totals,omitzero"`
}

// Feedback is something that the next turn is told: Lead, then Output.
type Feedback struct {
	Kind   string       `json:"kind"`
	Lead   string       `json:"lead,omitempty"`
	Output texts.Output `json:"output,omitzero"`
	// Logs are the failed CI runs whose logs are appended, if they can be fetched.
	Logs []ci.Result `json:"logs,omitempty"`
}

// Kinds of feedback.
const (
	FeedbackCheck       = "check"
	FeedbackSignal      = "signal"
	FeedbackReview      = "review"
	FeedbackComments    = "comments"
	FeedbackMessage     = "message"
	FeedbackInterrupted = "interrupted"
	FeedbackError       = "error"
	FeedbackJob         = "job"
	FeedbackHandoff     = "handoff"
	FeedbackFork        = "fork"
)
