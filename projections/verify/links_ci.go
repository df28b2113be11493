package verify

import (
	"context"
	"slices"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections"
)

// ciRule checks that a ci gate passed only on results that its commit's stream already had. It
// remembers the ci gates of every execution that may still run, and reads a commit's stream when a
// gate passes.
type ciRule struct {
	log   StreamReader
	gates map[string]map[string]*spec.CIGate // by stream and step
}

func newCIRule(log StreamReader) *ciRule {
	return &ciRule{log, map[string]map[string]*spec.CIGate{}}
}

func (r *ciRule) add(ctx context.Context, e eventstore.Entry, fact event.Data) (*violation, error) {
	switch f := fact.(type) {
	case *execution.Created:
		r.rememberGates(e.Stream, f.Spec.Steps)
	case *execution.Ended:
		if f.Status == execution.StatusCanceled { // any other ended execution may run again
			delete(r.gates, e.Stream)
		}
	case *execution.GateEvaluated:
		if gate := r.gates[e.Stream][f.Step]; gate != nil && f.Kind == execution.GateCI && f.Verdict == execution.VerdictPassed {
			return r.checkPassed(ctx, e.Index, gate, f)
		}
	}
	return nil, nil
}

func (r *ciRule) rememberGates(stream string, steps []spec.Step) {
	for _, step := range steps {
		if step.Gate == nil || step.Gate.CI == nil {
			continue
		}
		if r.gates[stream] == nil {
			r.gates[stream] = map[string]*spec.CIGate{}
		}
		r.gates[stream][step.Name] = step.Gate.CI
	}
}

// checkPassed checks the results that the event lists, and not the commit's latest ones: a newer
// result may have arrived between the gate's read and its append.
func (r *ciRule) checkPassed(ctx context.Context, index int64, gate *spec.CIGate, e *execution.GateEvaluated) (*violation, error) {
	stream := e.Stream()
	entries, err := eventstore.Collect(StreamsBelow(r.log, index).StreamEntries(ctx, stream))
	if err != nil {
		return nil, err
	}
	reported := map[string]bool{}
	for _, d := range projections.Decode(entries) {
		if result, ok := d.Fact.(*ci.Reported); ok {
			reported[resultKey(result)] = true
		}
	}
	for _, result := range e.Results {
		if !reported[resultKey(&result)] || result.Verdict != ci.Success && !slices.Contains(gate.Accept, result.Verdict) {
			return &violation{stream, "CI had not reported that " + result.Name + " passed"}, nil
		}
	}
	const maxResults = 2 * spec.MaxChecks // the event lists at most this many, so a full list may omit a check
	lacksResult := func(check string) bool {
		return !slices.ContainsFunc(e.Results, func(result ci.Reported) bool { return result.Covers(check) })
	}
	if i := slices.IndexFunc(gate.Checks, lacksResult); i >= 0 && len(e.Results) < maxResults {
		return &violation{stream, "it names no result of " + gate.Checks[i]}, nil
	}
	return nil, nil
}

func resultKey(result *ci.Reported) string {
	data, _ := event.Encode(result) // it was decoded from JSON
	return string(data)
}
