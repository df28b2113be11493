package execution

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// jobAccepted returns the execution of a plan's capability task, parked on the job "j".
// The job can be sent again safely if it is idempotent.
func jobAccepted(t *testing.T, idempotent bool) *scenario {
	t.Helper()
	return jobCreated(t, idempotent).claims().then("lease.acquired turn.started").
		waits(work.Barrier{Kind: work.BarrierJob, JobID: "j"}).then("turn.finished barrier.parked")
}

func jobCreated(t *testing.T, idempotent bool) *scenario {
	t.Helper()
	s := given(t, "")
	s.state, s.replayed = State{}, State{}
	job := &spec.Job{Capability: "export", Arguments: jsontext.Value("{}"), Key: "k", Idempotent: idempotent}
	task := spec.Spec{ID: "e", Goal: "g", Agent: spec.AgentRef{Name: "exporter"}, Steps: []spec.Step{{Gate: &spec.Gate{Job: job}}}}
	return s.when(Create{
		Spec: task.WithDefaults(), Owner: alice, Parent: &work.Parent{Plan: "p", Task: "t", Attempt: 1},
		Agents: spec.Catalog{"exporter": {MCP: "http://exporter.invalid"}},
	}).then("execution.created")
}

// seesJob reports the job's status from a runner that has been up since before the job was accepted.
func (s *scenario) seesJob(status work.JobStatus) *scenario {
	s.t.Helper()
	return s.observesJob(status, func(seen *work.JobObservation) { seen.UptimeMS = (1000 * time.Hour).Milliseconds() })
}

// seesJobAfterRestart reports the job's status a minute later, from a runner that has only just started.
func (s *scenario) seesJobAfterRestart(status work.JobStatus) *scenario {
	s.t.Helper()
	return s.after(time.Minute).restarts().observesJob(status, func(seen *work.JobObservation) { seen.UptimeMS = 1 })
}

func (s *scenario) observesJob(status work.JobStatus, fill func(*work.JobObservation)) *scenario {
	s.t.Helper()
	seen := work.JobObservation{JobFinished: work.JobFinished{JobID: "j", Status: status}}
	fill(&seen)
	return s.reports(work.OpWatch, func(r *work.Report) { r.Watch = &work.Observation{Job: &seen} })
}

func TestTheEndOfAJobDecidesItsGate(t *testing.T) {
	jobAccepted(t, false).seesJob(work.JobRunning).then("").
		seesJob(work.JobSucceeded).then("barrier.resumed job.finished gate.evaluated execution.ended").verified(true)
	jobAccepted(t, false).
		seesJob(work.JobFailed).then("barrier.resumed job.finished gate.evaluated execution.ended").failedWith(CodeJobFailed)
}

func TestARestartedRunnerRecordsWhatBecameOfAJob(t *testing.T) {
	jobAccepted(t, false).
		seesJobAfterRestart(work.JobSilent).then("recovery.errors").is(StatusWaiting, 1).
		seesJobAfterRestart(work.JobRunning).then("recovery.reattached").is(StatusWaiting, 1).
		seesJobAfterRestart(work.JobSucceeded).then("recovery.recovered barrier.resumed job.finished gate.evaluated execution.ended").verified(true)
}

func TestALostJobIsSentAgainOnlyIfItIsIdempotent(t *testing.T) {
	s := jobAccepted(t, true).seesJob(work.JobUnknown).then("barrier.resumed job.lost recovery.rescheduled").claims()
	s.expect("the idempotency key", s.assignment().Turn.JobKey, "k")

	jobAccepted(t, false).seesJob(work.JobUnknown).
		then("barrier.resumed job.lost recovery.interrupted execution.ended").failedWith(CodeInterrupted)
}

func TestACanceledExecutionEndsOnlyAfterItsJob(t *testing.T) {
	cancelSent := func(seen *work.JobObservation) { seen.CancelSent = true }
	jobAccepted(t, false).when(Cancel{}).then("execution.canceled").
		observesJob(work.JobRunning, cancelSent).then("job.cancel_sent").
		observesJob(work.JobRunning, cancelSent).then("").
		seesJob(work.JobCanceled).then("job.finished execution.ended").is(StatusCanceled, 1)
}

func TestTheDailyCapDoesNotStopTheCallThatStartsAJob(t *testing.T) {
	job, turn := jobCreated(t, false), given(t, "")
	job.moment.DailyCap.LimitUSD, turn.moment.DailyCap.LimitUSD = 10, 10
	job.claims().expect("the job's limit", job.assignment().Turn.DayLeft, 0.0)
	turn.claims().expect("the turn's limit", turn.assignment().Turn.DayLeft, 10.0)
}
