package execution

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
)

// Types of report. One of any other type is kept, and flagged.
const (
	ReportStarted           = "execution.started"
	ReportTurnStarted       = "turn.started"
	ReportTurnFinished      = "turn.finished"
	ReportToolCalled        = "tool.called"
	ReportToolFinished      = "tool.finished"
	ReportParked            = "barrier.parked"
	ReportResumed           = "barrier.resumed"
	ReportApprovalRequested = "approval.requested"
	ReportApprovalDecided   = "approval.decided"
	ReportEnded             = "execution.ended"
)

// MaxReports bounds the reports of one attached execution.
const MaxReports = 100_000

// DefaultSilence is after how long without a report an attached execution is abandoned.
const DefaultSilence = Duration(24 * time.Hour)

// A Source is who runs an attached execution. Only it can report on it.
type Source struct {
	Name string `json:"name"`
	// Silence is after how long without a report the execution is abandoned.
	Silence Duration `json:"silence"`
	// Hooks says that the reports are hooks of a CLI, which follow no rules of order.
	Hooks bool `json:"hooks,omitzero"`
	// Dir is the workspace that the gate judges by.
	Dir string `json:"dir,omitempty"`
}

// A Notice is what an outside agent says of its execution, as it is sent.
type Notice struct {
	ID        string    `json:"id"`
	Execution string    `json:"execution"`
	Type      string    `json:"type"`
	Time      time.Time `json:"time"`
	// Data may have goal, status, call_id, tool, args and result, and anything else.
	Data jsontext.Value `json:"data,omitzero"`
}

// ReportReceived is a notice on record. It is somebody's word, and no fact of Turnlog's own.
type ReportReceived struct {
	ID   string    `json:"id"`
	Type string    `json:"type"`
	Time time.Time `json:"time"`
	// Digest stands for its content, before redaction.
	Digest string `json:"digest"`

	Goal   string `json:"goal,omitempty"`
	Status string `json:"status,omitempty"`
	ToolCall
	Result string `json:"result,omitempty"`
	// Data is the rest, or LargeData if that is too large for an event.
	Data      jsontext.Value `json:"data,omitzero"`
	LargeData Output         `json:"large_data,omitzero"`
}

func (*ReportReceived) EventType() string { return "report.received" }

// attachment is an execution that somebody else runs. All that it shows follows
// from its reports in their own order of time, and so not from how they arrived.
type attachment struct {
	source  *Source
	reports []*ReportReceived
	heard   time.Time
}

func inTimeOrder(a, b *ReportReceived) int {
	rank := func(r *ReportReceived) int { return map[string]int{ReportStarted: -1, ReportEnded: 1}[r.Type] }
	if byTime := a.Time.Compare(b.Time); byTime != 0 {
		return byTime
	}
	return cmp.Or(rank(a)-rank(b), len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
}

func (e *ReportReceived) apply(s *State, m event.Meta) {
	at, _ := slices.BinarySearchFunc(s.reports, e, inTimeOrder)
	s.reports = slices.Insert(slices.Clip(s.reports), at, e)
	if e.Type == ReportTurnStarted {
		s.started++
	}
	s.hear(m)
}

// hear takes back an end that the reports do not bear out, such as abandonment.
func (s *State) hear(m event.Meta) {
	if s.heard = m.Time; s.ended != nil && s.reportedEnd() == nil {
		s.ended = nil
	}
}

// reportedEnd is never verified: Turnlog saw no evidence.
func (s *State) reportedEnd() *Ended {
	for _, r := range slices.Backward(s.reports) {
		switch status := Status(r.Status); {
		case r.Type == ReportStarted:
			return nil
		case r.Type != ReportEnded:
		case status == StatusDone || status == StatusCanceled || status == StatusBudgetExhausted:
			return &Ended{Status: status}
		default:
			return &Ended{Status: StatusFailed, Error: &Failure{Code: string(CategoryUnknown), Message: "it was reported to have ended as " + cmp.Or(r.Status, "nothing")}}
		}
	}
	return nil
}

func (d *decision) settleAttached() {
	switch end := d.reportedEnd(); {
	case end != nil && (d.ended == nil || canonical(end) != canonical(d.ended)):
		d.end(*end)
	case d.ended == nil && !d.Now.Before(d.abandonedAt()):
		d.end(Ended{Status: StatusFailed, Error: &Failure{Code: CodeAbandoned, Message: "nothing was reported for " + d.source.Silence.String()}})
	}
}

func (s *State) abandonedAt() time.Time { return s.heard.Add(time.Duration(s.source.Silence)) }

// Attach records reports, and creates their execution if they are the first.
type Attach struct {
	ID      string
	Source  Source
	Reports []ReportReceived
}

// Admits says why a source may not report on the execution, or returns nil.
func (s *State) Admits(source string) error {
	if s.Exists() && (s.source == nil || s.source.Name != source) {
		return fault.New(fault.WrongState, "the execution %s is not this source's to report on; use another id", s.spec.ID)
	}
	return nil
}

func (c Attach) decide(d *decision) error {
	if err := d.Admits(c.Source.Name); err != nil {
		return err
	}
	if !d.Exists() {
		spec := Spec{ID: c.ID, Agent: AgentRef{Name: NoAgent}}.WithDefaults()
		spec.Budget = Budget{}
		d.emit(&Created{Spec: spec, Owner: access.Holder{Name: d.Actor}, Source: &c.Source})
	}
	for _, r := range c.Reports {
		switch i := slices.IndexFunc(d.reports, func(known *ReportReceived) bool { return known.ID == r.ID }); {
		case i >= 0 && d.reports[i].Digest != r.Digest:
			return fault.New(fault.KeyReused, "the report %q came before with other content", r.ID)
		case i >= 0:
		case len(d.reports) >= MaxReports:
			return fault.New(fault.LimitExceeded, "%s is at the limit of %d reports", c.ID, MaxReports)
		default:
			d.emit(&r)
		}
	}
	return nil
}

// A FlaggedReport is a report, and the rule that it breaks, if any.
type FlaggedReport struct {
	*ReportReceived
	Flag string `json:"flag,omitempty"`
}

// A course is how far the reports have come.
type course struct {
	begun, ended, inTurn, parked bool
	asking                       int
}

// follow returns the rule that r breaks, or "".
func (c *course) follow(r *ReportReceived) (flag string) {
	need := func(holds bool, otherwise string) {
		if !holds && flag == "" {
			flag = otherwise
		}
	}
	if r.Type == ReportStarted {
		need(!c.begun || c.ended, "the execution had already started")
		*c = course{begun: true}
		return flag
	}
	need(c.begun, "the execution had not started")
	need(!c.ended, "the execution had already ended")
	switch r.Type {
	case ReportTurnStarted, ReportTurnFinished:
		need(c.inTurn == (r.Type == ReportTurnFinished), "turns have to start and finish by turns")
		c.inTurn = r.Type == ReportTurnStarted
	case ReportParked, ReportResumed:
		need(c.parked == (r.Type == ReportResumed), "a barrier has to park and then resume")
		c.parked = r.Type == ReportParked
	case ReportToolCalled, ReportToolFinished:
		need(r.CallID != "" && (r.Tool != "" || r.Type == ReportToolFinished), "a tool call needs a call_id and a tool")
	case ReportApprovalRequested:
		c.asking++
	case ReportApprovalDecided:
		need(c.asking > 0, "no approval was requested")
		c.asking = max(0, c.asking-1)
	case ReportEnded:
		need(slices.Contains([]Status{StatusDone, StatusFailed, StatusCanceled, StatusBudgetExhausted}, Status(r.Status)), "its status is no end")
		c.ended = true
	default:
		need(false, "its type is unknown")
	}
	return flag
}

// Reports returns the reports in their own order of time.
func (s *State) Reports() []FlaggedReport {
	reports, _ := s.course()
	return reports
}

func (s *State) course() (reports []FlaggedReport, c course) {
	reports = make([]FlaggedReport, len(s.reports))
	for i, r := range s.reports {
		if reports[i] = (FlaggedReport{r, c.follow(r)}); s.source.Hooks {
			reports[i].Flag = ""
		}
	}
	return reports, c
}

func (s *State) summarizeAttached(v *Summary) {
	v.Attached, v.Source = true, s.source.Name
	reports, c := s.course()
	for _, r := range reports {
		v.Goal = cmp.Or(v.Goal, r.Goal)
		if r.Flag != "" {
			v.Flagged++
		}
	}
	switch {
	case s.ended != nil:
		v.Phase = PhaseEnded
	case c.parked || c.asking > 0 || len(v.Approvals) > 0:
		v.Status, v.Phase = StatusWaiting, PhaseWaiting
	default:
		v.Status, v.Phase = StatusRunning, PhaseTurn
	}
}

// ReportedCall returns the view of a call that was reported, with its end if that came first.
func (s *State) ReportedCall(r *ReportReceived) CallSummary {
	v := CallSummary{Execution: s.spec.ID, Time: r.Time, ToolCall: r.ToolCall, Status: CallReported, Reported: true}
	for _, other := range s.reports {
		if other.Type == ReportToolFinished && other.CallID == r.CallID {
			v.Finished(other.AsFinished())
		}
	}
	return v
}

// AsFinished reads a report of the end of a call.
func (e *ReportReceived) AsFinished() *ToolFinished {
	status := CallCompleted
	if e.Status == string(CallFailed) {
		status = CallFailed
	}
	return &ToolFinished{CallID: e.CallID, Status: status, Result: Output{Text: e.Result}}
}
