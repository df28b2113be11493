package timeline

import (
	"context"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections/verify"
)

// A Subject is the execution or the plan that a timeline or an incident file is about.
type Subject struct {
	ID     string
	IsPlan bool
}

// Stream returns the name of the subject's stream.
func (s Subject) Stream() string {
	if s.IsPlan {
		return plan.Stream(s.ID)
	}
	return execution.Stream(s.ID)
}

// Kind is "plan" or "execution".
func (s Subject) Kind() string {
	if s.IsPlan {
		return "plan"
	}
	return "execution"
}

// checkExists returns a NotFound error if the log does not have the subject. A nil log counts as empty.
func (s Subject) checkExists(ctx context.Context, log verify.StreamReader) error {
	if log != nil {
		for e, err := range log.StreamEntries(ctx, s.Stream()) {
			if err != nil || s.existsAfter(e) {
				return err
			}
		}
	}
	return s.notFound()
}

// existsAfter reports whether an entry of the subject's stream shows that it exists. A plan that has only staged parts
// of its task list does not exist yet.
func (s Subject) existsAfter(e eventstore.Entry) bool {
	return !s.IsPlan || eventstore.Decode(e.Record).Type != new(plan.Staged).EventType()
}

func (s Subject) notFound() error {
	if s.IsPlan {
		return plan.NotFound(s.ID)
	}
	return execution.NotFound(s.ID)
}
