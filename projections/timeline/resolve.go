package timeline

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/verify"
)

// ResolveExact finds the subject named ID, plan:ID or execution:ID. It returns an error for a bare ID
// that names both a plan and an execution.
func ResolveExact(ctx context.Context, log verify.StreamReader, name string) (Subject, error) {
	kind, id := naming.CutKind(name)
	var found []naming.Candidate
	for _, each := range []naming.Kind{naming.Execution, naming.Plan} {
		if !kind.Includes(each) {
			continue
		}
		work := naming.Work{Kind: each, ID: id}
		if err := subjectOf(work).checkExists(ctx, log); err == nil {
			found = append(found, naming.Candidate{Work: work})
		} else if fault.CodeOf(err) != fault.NotFound {
			return Subject{}, err
		}
	}
	return choose(name, found)
}

// Resolve is like ResolveExact, but also accepts a unique prefix and "last". For those it asks the views, and scans
// what they lack of the log. That is all of it if they are unusable, or if the source is a backup, which has none.
func Resolve(ctx context.Context, source verify.Source, name string) (Subject, error) {
	subject, err := ResolveExact(ctx, source.Streams, name)
	if fault.CodeOf(err) != fault.NotFound || source.Log == nil {
		return subject, err
	}
	var all []naming.Candidate
	var from eventstore.Cursor
	if source.Views != nil {
		all, from = source.Views.Candidates(ctx, source.Log, name)
	}
	for batch, err := range eventstore.Batches(ctx, source.Log, from) {
		if err != nil {
			return Subject{}, err
		}
		for _, e := range batch {
			if c, ok := createdBy(e); ok {
				all = append(all, c)
			}
		}
	}
	return choose(name, all)
}

// createdBy returns the execution or plan that an entry creates, or false if it creates none.
func createdBy(e eventstore.Entry) (naming.Candidate, bool) {
	if id, ok := plan.IDOf(e.Stream); ok {
		creates := eventstore.Decode(e.Record).Type == new(plan.Created).EventType()
		return naming.Candidate{Work: naming.Work{Kind: naming.Plan, ID: id}}, creates
	}
	id, ok := execution.IDOf(e.Stream)
	if !ok || e.Version > 0 {
		return naming.Candidate{}, false
	}
	c := naming.Candidate{Work: naming.Work{Kind: naming.Execution, ID: id}}
	var created execution.Created
	// An execution whose first record is damaged is still a candidate.
	if json.Unmarshal(eventstore.Decode(e.Record).Data, &created) == nil {
		c.Attached = created.Source != nil
		if created.Parent != nil {
			c.Parent = created.Parent.Plan
		}
	}
	return c, true
}

func choose(name string, candidates []naming.Candidate) (Subject, error) {
	kind, name := naming.CutKind(name)
	work, err := naming.Choose(kind, name, candidates)
	return subjectOf(work), err
}

func subjectOf(w naming.Work) Subject { return Subject{w.ID, w.Kind == naming.Plan} }
