package commands

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
)

// Snapshots is the store of the snapshots that runners on this machine have taken.
// An execution is identified by its id and the time of its creation.
type Snapshots interface {
	Has(id string, created time.Time, snapshots ...string) bool
	Patch(ctx context.Context, id string, created time.Time, from, to string, out io.Writer) error
}

// history reads an execution's events up to a version, or all of them for nil.
func (s *Service) history(ctx context.Context, id string, version *int64) (*execution.State, *execution.History, error) {
	state, err := s.existing(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	var h execution.History
	length := *cmp.Or(version, new(state.Version())) + 1
	err = new(eventstore.Tip).CatchUp(ctx, s.Store, execution.Stream(id), length, func(r *eventstore.Record) error {
		fact, err := state.Registry().Decode(r.Type, r.Schema, r.Data)
		h.Add(fact)
		return err
	})
	h.Purged = state.PurgedAt() > 0
	return state, &h, repository.StoreFault(err)
}

// TurnPatches returns the changes of one turn as the log has them, up to a version.
func (s *Service) TurnPatches(ctx context.Context, id string, version int64, turn int) ([]execution.Patch, error) {
	_, h, err := s.history(ctx, id, &version)
	if err != nil {
		return nil, err
	}
	return h.Select(turn)
}

// A DiffQuery selects a diff.
type DiffQuery struct {
	// Turn selects one turn. It is 0 for the whole execution.
	Turn int
	// Version, if set, is the last event to include.
	Version *int64
	// Redacted asks for the redacted diff in the log. A caller without MayReadSecrets gets that in any case.
	Redacted, MayReadSecrets bool
}

// A Diff is a patch that is ready to be written. Exact is true if it comes from the snapshots, and false for the redacted one in the log.
type Diff struct {
	Exact bool
	Write func(ctx context.Context, out io.Writer) error
}

// Diff returns what an execution has changed, as a patch.
func (s *Service) Diff(ctx context.Context, id string, q DiffQuery) (Diff, error) {
	state, err := s.existing(ctx, id)
	if err != nil {
		return Diff{}, err
	} else if state.Spec().Workspace.IsZero() {
		return Diff{}, fault.New(fault.WrongState, "%s has no workspace of which Turnlog takes snapshots, so it has no diff", id)
	}
	isHere := func(p execution.Patch) bool {
		return s.Snapshots != nil && s.Snapshots.Has(id, state.Created(), p.From, p.To)
	}
	// The usual diff, the exact one of the whole execution, needs none of its events.
	if whole := state.WholeSpan(); q == (DiffQuery{MayReadSecrets: true}) && whole.From != "" && state.PurgedAt() == 0 && isHere(whole) {
		return s.exactDiff(state, []execution.Patch{whole}), nil
	}
	_, h, err := s.history(ctx, id, cmp.Or(q.Version, new(state.Version())))
	if err != nil {
		return Diff{}, err
	}
	patches, err := h.Select(q.Turn)
	if err != nil {
		return Diff{}, err
	}
	spans := execution.Spans(patches)
	var whyRedacted string
	switch {
	case len(patches) == 0:
	case h.First == "":
		whyRedacted = "the work began under a version that took no snapshots"
	case q.Redacted:
		whyRedacted = "that was asked for"
	case !q.MayReadSecrets:
		whyRedacted = "only an operator may read the snapshots"
	case slices.ContainsFunc(spans, func(p execution.Patch) bool { return !isHere(p) }):
		whyRedacted = "its snapshots are not on the service's machine"
	}
	if whyRedacted == "" {
		return s.exactDiff(state, spans), nil
	}
	return s.recordedDiff(ctx, id, patches, whyRedacted)
}

func (s *Service) exactDiff(state *execution.State, spans []execution.Patch) Diff {
	return Diff{Exact: true, Write: func(ctx context.Context, out io.Writer) (err error) {
		for i := 0; i < len(spans) && err == nil; i++ {
			err = s.Snapshots.Patch(ctx, state.Spec().ID, state.Created(), spans[i].From, spans[i].To, out)
		}
		return err
	}}
}

// recordedDiff returns the redacted diffs from the log. why says why the diff is not exact.
func (s *Service) recordedDiff(ctx context.Context, id string, patches []execution.Patch, why string) (Diff, error) {
	// Write is too late to say that a blob is lost.
	for _, p := range patches {
		if p.Diff.Blob != "" {
			if err := s.checkBlob(ctx, p.Diff.Blob); err != nil {
				return Diff{}, fault.New(fault.CodeOf(err), "cannot read the diff of turn %d of %s: %v", p.Turn, id, err)
			}
		}
	}
	return Diff{Write: func(ctx context.Context, out io.Writer) error {
		_, _ = io.WriteString(out, execution.RecordedNote(why)) // if this fails, so does the next write
		return execution.WriteRecorded(out, patches, func(blob string) (io.ReadCloser, error) { return s.OpenBlob(ctx, blob) })
	}}, nil
}
