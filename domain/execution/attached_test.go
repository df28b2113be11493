package execution

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

var editor = Source{Name: "editor", Silence: spec.Duration(time.Hour)}

// story makes reports of "type" or "type=status", a second apart.
func story(types string) (reports []ReportReceived) {
	for i, word := range strings.Fields(types) {
		kind, status, _ := strings.Cut(word, "=")
		reports = append(reports, ReportReceived{ID: fmt.Sprint(i), Type: kind, Status: status, Time: start.Add(time.Duration(i) * time.Second)})
	}
	return reports
}

func attached(t *testing.T, reports ...ReportReceived) *scenario {
	s := &scenario{t: t, moment: Moment{Now: start}}
	for _, r := range reports {
		s.when(Attach{"e", editor, []ReportReceived{r}})
	}
	return s
}

func TestReportsInAnyOrderTellOneStory(t *testing.T) {
	for types, want := range map[string]string{
		"execution.started turn.started turn.finished turn.started turn.finished execution.ended=done": "done 2 []",
		"execution.started turn.started barrier.parked":                                                "waiting 1 []",
		"execution.started execution.ended=canceled execution.started turn.started":                    "running 1 []",
		"execution.started turn.finished novel approval.decided execution.ended=great turn.started":    "failed 1 [1 2 3 4 5]",
	} {
		for seed := range uint64(50) {
			random, reports := rand.New(rand.NewPCG(seed, 0)), story(types)
			reports = append(reports, reports[:random.IntN(len(reports))]...)
			random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
			s := attached(t, reports...)
			var flagged []string
			for i, r := range s.state.Reports() {
				s.expect("id", r.ID, fmt.Sprint(i))
				if r.Flag != "" {
					flagged = append(flagged, r.ID)
				}
			}
			v := s.state.Summary()
			s.expect(types, fmt.Sprint(v.Status, " ", v.TurnsStarted, " ", flagged), want).expect("attached, verified", []bool{v.Attached, v.Verified}, []bool{true, false})
		}
	}
}

func TestSilenceAbandonsAndAReportRevives(t *testing.T) {
	reports := story("execution.started turn.started execution.ended=done")
	s := attached(t, reports[0]).ticks(59*time.Minute).then("").ticks(time.Minute).failedWith(CodeAbandoned).idle().
		when(Attach{"e", editor, reports[:1]}).then("").failedWith(CodeAbandoned).
		when(Attach{"e", editor, reports[1:2]}).is(StatusRunning, 1).ticks(time.Hour).failedWith(CodeAbandoned)
	s.when(Attach{"e", editor, reports[2:]}).then("report.received execution.ended").is(StatusDone, 1)
}

func TestAReportWritesOnlyIntoItsOwnSourcesExecution(t *testing.T) {
	reports := story("execution.started execution.ended=done")
	running(t, "").when(Attach{"e", editor, reports}).refused(fault.WrongState, "not this source's")
	s := attached(t, reports[0]).when(Attach{"e", Source{Name: "other"}, reports}).refused(fault.WrongState, "not this source's")
	reports[0].Digest = "other"
	s.when(Attach{"e", editor, reports}).refused(fault.KeyReused, "other content")
	for _, c := range []Command{Create{}, Cancel{}, Recover{}, Signal{Name: "go"}, RecordReport{work.Report{Operation: work.OpPrepare}}} {
		s.when(c).refused(fault.WrongState, "is attached")
	}
}

func TestAnAttachedAgentUsesAnApprovalOnce(t *testing.T) {
	ask := func(id string) CallTool {
		return CallTool{JudgedCall{Serial: NoLaunch, ToolCall: work.ToolCall{CallID: id}, Binding: "x", Ruling: policy.Ruling{Effect: policy.Ask}}, true}
	}
	s := attached(t, story("execution.started")...).when(ask("c1")).then(asked).is(StatusWaiting, 0).
		when(ask("c2")).then("tool.called").hears("c2", work.DecisionPending).
		decides("e.1", ActionApprove).is(StatusRunning, 0).when(ask("c3")).hears("c3", work.DecisionAllow)
	s.when(ask("c3")).then(asked).hears("c3", work.DecisionPending).
		decides("e.2", ActionApprove).when(ask("c3")).hears("c3", work.DecisionAllow)
	s.when(ask("c4")).then(asked)
	running(t, "").when(ask("c1")).refused(fault.WrongState, "is over")
}

func TestASessionWhoseLastTurnFailedIsNotDone(t *testing.T) {
	for turns, want := range map[string]Status{
		"turn.finished=failed":                            StatusFailed,
		"turn.finished=error":                             StatusFailed,
		"turn.finished=failed turn.started turn.finished": StatusDone,
	} {
		s := attached(t).when(Attach{"e", Source{Name: "cli", Silence: DefaultSilence, Hooks: true}, story("turn.started " + turns + " execution.ended=done")})
		s.expect(turns, s.state.Summary().Status, want)
	}
}
