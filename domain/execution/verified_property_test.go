package execution

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestVerifiedMeansThatTheGatesPassedOnTheFinalFiles")
	seedCount = flag.Uint64("seeds", 1000, "how many seeds it runs")
)

var trialSpecs = []string{
	"steps: [{gate: {check: a}}]",
	"steps: [{gate: {check: a, repeat: 2, baseline: false, signal: go}}]",
	"steps: [{gate: {check: a, review: {agent: claude}}}]",
	"steps: [{gate: {review: {agent: claude}, signoff: true}}]",
	"steps: [{gate: {qa: true, check: a}}]",
	"steps: [{gate: {ci: {checks: [test]}}}]",
	"steps: [{gate: {check: a, review: {agent: claude}, ci: {checks: [test]}, signal: go, signoff: true}}]",
	"steps: [{gate: {check: a}}, {agent: none, gate: {review: {agent: claude}}}, {agent: none, gate: {check: b, signoff: true}}]",
	"steps: [{gate: {signal: go}}, {agent: none, gate: {check: a}}, {agent: none, gate: {ci: {checks: [test]}}}]",
	"steps: [{name: build, gate: {check: a}}, {gate: {qa: true, check: a, review: {agent: claude}}, on_fail: build}]",
	"steps: [{agent: none, gate: {check: a, review: {agent: claude}}}, {agent: none, gate: {check: b, signal: go}}]",
	private + "steps: [{gate: {check: a, review: {agent: claude}, signoff: true}}]",
	private + "steps: [{gate: {check: a}}, {agent: none, gate: {ci: {checks: [test]}}}]",
	onBranch + "steps: [{name: build, gate: {check: a}}, {gate: {qa: true, check: a, merge: true}, on_fail: build}]",
}

// The turns, crashes, edits by others, CI results, signals, signoffs, reviews, waivers and continues come in an order that the seed decides.
func TestVerifiedMeansThatTheGatesPassedOnTheFinalFiles(t *testing.T) {
	verified := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		w := newTrial(t, seed)
		if flaw := w.play(); flaw != "" {
			w.Fatalf("it is verified, but %s", flaw)
		}
		verified[w.yaml] += w.timesVerified
	}
	// A test that no longer gets that far would pass for no good reason.
	for _, spec := range trialSpecs {
		t.Logf("verified %d times: %s", verified[spec], spec)
		if verified[spec] == 0 && *seedCount >= 1000 {
			t.Errorf("this was never verified: %s", spec)
		}
	}
}

func TestTheRulesOfOlderWorkDoNotKeepThatPromise(t *testing.T) {
	missing := []string{"has not passed on", "have been edited"}
	for seed := uint64(1); len(missing) > 0; seed++ {
		if seed > 2000 {
			t.Fatalf("no seed finds that %q", missing)
		}
		w := newTrial(t, seed)
		w.s.fromBefore()
		flaw := w.play()
		missing = slices.DeleteFunc(missing, func(words string) bool { return strings.Contains(flaw, words) })
	}
}

// A tree is all that a simulated workspace holds. There are few, so that work often comes back to an earlier one.
type tree struct {
	code    codeQuality
	skipped bool // the tests are
	note    int
}

type codeQuality int

const (
	broken codeQuality = iota
	flaky
	sound
)

func (f tree) String() string { return fmt.Sprint(f.code, "/", f.skipped, "/", f.note) }

// A proof is something that has really happened: a kind of evidence has been gathered for a step on these files.
type proof struct {
	step  int
	kind  string
	files tree
}

// A trial plays the runner, the agents, CI and people for one execution. It judges the end by
// what they have really seen and done, and reads of the domain only its views and assignments.
type trial struct {
	*testing.T
	*rand.Rand
	seed  uint64
	yaml  string
	s     *scenario
	story []string

	// files is the workspace now, seen what a runner last saw of it, and guard the files whose tests count.
	files, seen, guard tree
	commits            map[ci.Commit]tree
	// shown is what each signoff was asked about.
	shown map[string]proof

	proofs                             map[proof]bool
	failed                             map[string]bool // by check and files
	signals                            int
	waived, agentChanged, greenAtStart bool
	timesVerified                      int
}

func newTrial(t *testing.T, seed uint64) *trial {
	w := &trial{
		T: t, Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed,
		commits: map[ci.Commit]tree{}, shown: map[string]proof{}, proofs: map[proof]bool{}, failed: map[string]bool{},
	}
	w.yaml, w.files = trialSpecs[w.IntN(len(trialSpecs))], tree{code: codeQuality(w.IntN(3))}
	w.seen, w.guard = w.files, w.files
	w.s = given(w, "budget: {turns: 12}\n"+w.yaml)
	return w
}

// Fatalf implements failer.
func (w *trial) Fatalf(format string, args ...any) {
	w.Helper()
	w.T.Fatalf("seed %d: %s\n%s\n%s\nrepeat it: go test ./domain/execution -run TestVerifiedMeans -seed %[1]d -seeds 1",
		w.seed, fmt.Sprintf(format, args...), w.yaml, strings.Join(w.story, "\n"))
}

func (w *trial) percent(p int) bool { return w.IntN(100) < p }

// play returns what is wrong with the first end that is verified and should not be, or "".
func (w *trial) play() (flaw string) {
	for range 150 {
		w.move()
		if v := w.s.state.Summary(); v.Status == StatusDone {
			if v.Verified {
				w.timesVerified++
				flaw = w.judge(v)
			}
			if flaw != "" || w.percent(60) || !w.continues(v) {
				return flaw
			}
		}
	}
	return ""
}

func (w *trial) send(c Command) (accepted bool) {
	w.s.by("bob", c)
	line := fmt.Sprintf("on %s, %T:", w.files, c)
	for _, e := range w.s.events {
		line += " " + e.EventType()
		if asked, ok := e.(*ApprovalRequested); ok {
			w.shown[asked.ID] = proof{w.s.state.Summary().StepNumber - 1, GateSignoff, w.seen}
		}
	}
	w.story = append(w.story, line)
	return w.s.err == nil
}

func (w *trial) move() {
	v := w.s.state.Summary()
	switch {
	case w.percent(8) && v.Phase != work.PhaseDelivery:
		w.files = w.edited()
	case w.percent(6) || v.Over() || v.Status == StatusPaused:
		w.steer()
	case w.s.state.Need().Pool != "":
		w.work()
	default:
		w.answerWait(v)
	}
}

func (w *trial) edited() tree {
	f := w.files
	switch w.IntN(6) {
	case 0:
		f.skipped = !f.skipped
	case 1:
		f.note = w.IntN(2)
	case 2:
		f.code = codeQuality(w.IntN(3))
	default:
		f.code, f.note = sound, w.IntN(3)
	}
	return f
}

func (w *trial) steer() {
	switch w.IntN(16) {
	case 0:
		w.waived = w.send(Waive{By: bob}) || w.waived
	case 1, 2, 3:
		w.send(Pause{})
	case 4, 5:
		w.signal()
	case 6:
		if w.s.assignment() == nil {
			w.send(Void{})
		}
	default:
		_ = w.send(Resume{By: bob}) || w.send(Recover{By: bob}) || w.send(Extend{By: bob, Turns: 2})
	}
}

func (w *trial) signal() {
	if w.send(Signal{Name: "go"}) {
		w.signals++
	}
}

func (w *trial) answerWait(v Summary) {
	switch awaited := w.s.state.AwaitedCI().Commit; {
	case len(v.Approvals) > 0 && w.percent(20):
		w.send(DecideApproval{ID: v.Approvals[0], Action: ActionReject})
	case len(v.Approvals) > 0:
		w.proofs[w.shown[v.Approvals[0]]] = true
		w.send(DecideApproval{ID: v.Approvals[0], Action: ActionApprove})
	case awaited.SHA != "" && w.percent(80):
		verdict := ci.Failure
		if w.percent(80) {
			verdict, w.proofs[proof{v.StepNumber - 1, GateCI, w.commits[awaited]}] = ci.Success, true
		}
		w.s.reported(awaited, verdict, "test")
		w.send(Tick{})
	case v.Barrier != nil && v.Barrier.Kind == work.BarrierSignal && w.percent(80):
		w.signal()
	default:
		w.s.after([]time.Duration{time.Hour, time.Hour, 100 * time.Hour}[w.IntN(3)])
		w.send(Tick{Polled: true})
	}
}

func (w *trial) continues(v Summary) bool {
	stands := v.Verified || w.percent(50) && w.send(Accept{})
	if w.s.state.Need().Pool == work.PoolDeliver {
		w.work()
	}
	if stands {
		w.guard = w.seen
	}
	w.waived = false
	return w.send(Continue{By: bob, Text: texts.Output{Text: "more"}})
}

// work has the runner do its next task, or crash in it.
func (w *trial) work() {
	a := w.s.assignment()
	crashes := a != nil && w.percent(6)
	if crashes {
		w.s.restarts()
	}
	if a == nil && w.s.state.Summary().Snapshot == "" {
		w.seen, w.guard, w.s.ready.Location = w.files, w.files, work.Location{Dir: "/w", Snapshot: w.files.String()}
	}
	r := w.s.answer()
	switch {
	case a == nil:
		r.Delivery = &work.DeliveryFinished{Written: true}
	case crashes:
		r.Found, r.Sweep = w.look(a), &work.Sweep{}
		if a.Operation == work.OpTurn {
			r.Sweep.Look = w.act(a)
		}
	case a.Operation != work.OpTurn && w.percent(5):
		r.Check, r.Pin, r.Merge = &work.CheckResult{Interrupted: true}, &work.PinResult{Interrupted: true}, &work.MergeResult{Interrupted: true}
	default:
		r.Found = w.look(a)
		w.do(a, &r)
	}
	if crashes || a != nil && w.percent(10) {
		r.Ready = nil
	}
	if !w.send(RecordReport{r}) {
		w.Fatalf("%v", w.s.err)
	}
}

// look takes the snapshot with which a task begins.
func (w *trial) look(a *work.Assignment) *work.Look {
	w.seen = w.files
	if a.Snapshot == w.files.String() {
		return nil
	}
	return &work.Look{Snapshot: w.files.String()}
}

func (w *trial) do(a *work.Assignment, r *work.Report) {
	passed := func(kind string, files tree) { w.proofs[proof{a.Step, kind, files}] = true }
	switch a.Operation {
	case work.OpTurn:
		before := w.files
		r.Turn = w.turn(a)
		if t := r.Turn; t.Opinion == work.OpinionApprove && t.Error == nil && t.Wait == nil && t.Interrupted == "" {
			if !a.Duty().Reviews {
				passed(GateQA, w.files)
			} else if w.files == before {
				passed(GateReview, w.files)
			}
		}
	case work.OpBaseline:
		r.Check = w.check(a, 1)
		w.greenAtStart = r.Check.Passed()
	case work.OpCheck:
		gate := a.Spec.Steps[a.Step].Gate
		needed := max(int(gate.Repeat), 1)
		if w.failed[gate.Check.Line+w.files.String()] {
			needed = max(needed, 3)
		}
		if r.Check = w.check(a, a.Passes); r.Check.Passed() && r.Check.Runs >= needed {
			passed(GateCheck, w.files)
		}
	case work.OpLook:
		r.Check = &work.CheckResult{}
	case work.OpPin:
		r.Pin = &work.PinResult{Pin: work.Pin{Commit: w.commit()}}
	case work.OpCommit:
		r.Merge = &work.MergeResult{Commit: w.commit().SHA}
	case work.OpMerge:
		r.Merge = &work.MergeResult{Merge: work.Merge{Result: a.Commit}, Check: &work.CheckResult{ExitCode: new(w.IntN(5) / 4)}}
	case work.OpLand:
		r.Merge = &work.MergeResult{}
		passed(GateMerge, w.commits[ci.Commit{Repo: "acme/shop", SHA: a.Merge.Result}])
	default:
		w.Fatalf("no runner here does %s", a.Operation)
	}
}

func (w *trial) commit() ci.Commit {
	c := ci.Commit{Repo: "acme/shop", SHA: fmt.Sprintf("%040d", len(w.commits))}
	w.commits[c] = w.files
	return c
}

// act changes the files as a turn may. A reviewer is read-only, but somebody else may write meanwhile.
func (w *trial) act(a *work.Assignment) work.Look {
	before := w.files
	if a.Duty().Reviews && w.percent(10) || !a.Duty().Reviews && w.percent(70) {
		w.files = w.edited()
	}
	if !a.Duty().Reviews {
		w.agentChanged = w.agentChanged || w.files != before
		clear(w.proofs)
	}
	w.seen = w.files
	return work.Look{Snapshot: w.files.String()}
}

func (w *trial) turn(a *work.Assignment) *work.TurnResult {
	r := &work.TurnResult{Trace: work.Trace{Look: w.act(a)}, Opinion: []work.Opinion{work.OpinionApprove, work.OpinionApprove, work.OpinionApprove, work.OpinionApprove, work.OpinionReject, ""}[w.IntN(6)]}
	switch w.IntN(20) {
	case 0:
		r.Interrupted = work.CauseShutdown
	case 1:
		r.Error = &work.AgentError{Category: []work.Category{work.CategoryNetwork, work.CategoryAuth}[w.IntN(2)]}
	case 2, 3:
		r.Error = &work.AgentError{Category: work.CategoryRateLimit}
	case 4:
		r.Wait = &work.Barrier{Kind: work.BarrierDeadline, At: w.s.moment.Now.Add(time.Minute)}
	}
	return r
}

func (w *trial) check(a *work.Assignment, runs int) *work.CheckResult {
	r := &work.CheckResult{ExitCode: new(0)}
	for r.Runs < runs && r.Passed() {
		r.Runs++
		if f := w.files; !f.skipped && (f.code == broken || f.code == flaky && w.percent(40)) {
			r.ExitCode, w.failed[a.Spec.Steps[a.Step].Gate.Check.Line+f.String()] = new(1), true
		}
	}
	if guardSkips := strings.Contains(a.GuardFrom, "true"); r.Passed() && w.files.skipped != guardSkips {
		r.Guard = &work.GuardResult{Files: guarded, Passed: guardSkips || w.files.code != broken}
	}
	return r
}

// judge says why an execution that has just ended should not be verified, or returns "".
func (w *trial) judge(v Summary) (flaw string) {
	final, stored := w.seen, w.s.state.Spec()
	needed := finalEvidence(stored, final)
	needs := func(kinds ...string) (n int) {
		for _, p := range needed {
			if slices.Contains(kinds, p.kind) {
				n++
			}
		}
		return n
	}
	for _, p := range needed {
		if p.kind != GateSignal && !w.proofs[p] {
			return fmt.Sprintf("the %s of step %d has not passed on %s", p.kind, p.step, final)
		}
	}
	_, firstAgent := stored.AgentOf(0)
	isApproved := needs(GateReview) > 0 || w.proofs[proof{len(stored.Steps) - 1, GateSignoff, final}]
	switch {
	case v.Snapshot != final.String():
		return fmt.Sprintf("its snapshot is %s, and the files were %s", v.Snapshot, final)
	case w.waived || len(needed) == 0:
		return "it has no gate, or one was waived"
	case w.signals < needs(GateSignal):
		return "its signal was never sent"
	case stored.Workspace.Kind() == spec.InPlace && w.files != final:
		return fmt.Sprintf("the files have been edited from %s to %s while its gate waited", final, w.files)
	case needs(GateCheck) > 0 && final.skipped && final.code == broken && !w.guard.skipped && !isApproved:
		return "its tests are skipped, and nobody has approved that"
	case !firstAgent.IsNone() && w.greenAtStart && !w.agentChanged && needs(GateCheck, GateReview) == len(needed):
		return "it has changed nothing under a check that was green"
	}
	return ""
}

// finalEvidence lists what the last step with an agent needs, and the steps after it.
func finalEvidence(spec *spec.Spec, files tree) (needed []proof) {
	for i, step := range slices.Backward(spec.Steps) {
		g := step.Gate
		for kind, isSet := range map[string]bool{
			GateQA: g.QA, GateCheck: !g.Check.IsZero(), GateReview: g.Review != nil, GateCI: g.CI != nil,
			GateSignal: g.Signal != "", GateSignoff: g.Signoff, GateMerge: g.Merge,
		} {
			if isSet {
				needed = append(needed, proof{i, kind, files})
			}
		}
		if _, agent := spec.AgentOf(i); !agent.IsNone() {
			break
		}
	}
	return needed
}
