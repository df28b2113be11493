package purge

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
)

// A fate is what a purge has done with a blob.
type fate int

const (
	deleted fate = iota
	// kept is a blob that an execution still names.
	kept
	// postponed is a blob that other work may have stored too, so that an event may be about to name it.
	postponed
)

// finish deletes the blobs of executions whose purge is on record, and asks the runners to delete their files.
// It returns the numbers of blobs.
func (p *Purger) finish(ctx context.Context, ids []string) (report execution.PurgeReport, _ error) {
	if len(ids) == 0 {
		return report, nil
	}
	h, err := p.findHorizon(ctx)
	if err != nil {
		return report, err
	}
	b := &batch{Purger: p, horizon: h, users: map[string]func() (users, error){}, fates: map[string]fate{}}
	err = forEach(ids, func(_ int, id string) error { return b.finishOne(ctx, id) })
	report.Deleted, report.Kept, report.Postponed = count(b.fates, deleted), count(b.fates, kept), count(b.fates, postponed)
	return report, repository.StoreFault(err)
}

// A batch finishes several purges at once. It looks up only once who names a blob that they share.
type batch struct {
	*Purger
	horizon horizon

	mu    sync.Mutex
	users map[string]func() (users, error)
	fates map[string]fate
}

// users describes the events that name a blob.
type users struct {
	// needed is true if one of them still needs it. The other fields are then not set.
	needed  bool
	streams map[string]bool
	last    time.Time
}

func count(fates map[string]fate, wanted fate) (n int) {
	for _, f := range fates {
		if f == wanted {
			n++
		}
	}
	return n
}

func (b *batch) finishOne(ctx context.Context, id string) error {
	state, err := b.load(ctx, id)
	if err != nil || state.PurgedAt() == 0 {
		return err
	}
	c := execution.FinishPurge{Purge: state.PurgedAt()}
	if c.Ties, err = b.tiesOf(ctx, state); err != nil {
		return err
	}
	// The files are deleted even if the blobs cannot be. While only they are left, no blob is looked up again.
	var fates map[string]fate
	var blobsErr error
	if state.AwaitsBlobDeletion() {
		fates, blobsErr = b.deleteBlobs(ctx, state)
	}
	if blobsErr == nil && count(fates, postponed) == 0 {
		c.Blobs = &execution.BlobsDeleted{Deleted: count(fates, deleted), Kept: count(fates, kept)}
	}
	_, err = b.Commands.Execute(ctx, id, repository.Request{Actor: event.System}, c)
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.Copy(b.fates, fates)
	return cmp.Or(blobsErr, err)
}

// deleteBlobs deletes the blobs that an execution named before its purge, unless they are still needed.
func (b *batch) deleteBlobs(ctx context.Context, state *execution.State) (map[string]fate, error) {
	stream := execution.Stream(state.Spec().ID)
	names := map[string]bool{}
	err := new(eventstore.Tip).CatchUp(ctx, b.Commands.Store, stream, state.PurgedAt(), func(r *eventstore.Record) error {
		if !execution.MayNameBlobs(r.Data) {
			return nil
		}
		fact, err := state.Registry().Decode(r.Type, r.Schema, r.Data)
		for _, name := range execution.BlobsOf(fact) {
			names[name] = true
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	fates := map[string]fate{}
	for name := range names {
		f, err := b.deleteBlob(ctx, name, stream)
		if err != nil {
			return fates, err
		}
		fates[name] = f
	}
	return fates, nil
}

// deleteBlob deletes a blob that the purged stream names, unless it is still needed.
func (b *batch) deleteBlob(ctx context.Context, name, stream string) (fate, error) {
	b.mu.Lock()
	if b.users[name] == nil {
		b.users[name] = sync.OnceValues(func() (users, error) { return b.usersOf(ctx, name) })
	}
	lookUp := b.users[name]
	b.mu.Unlock()
	u, err := lookUp()
	if u.needed || err != nil {
		return kept, err
	} else if !u.streams[stream] {
		return kept, fault.New(fault.Unreadable, "the views lack the events of %s, so no blob was deleted; `turnlog rebuild` repairs them", stream)
	}
	gone, err := b.Commands.Blobs.Delete(ctx, name, b.horizon.safeUntil(u.last))
	if !gone {
		return postponed, err
	}
	return deleted, err
}

// usersOf goes through the events that name a blob, until it finds one that still needs it: one whose execution
// has not been purged since, or cannot be read. It reads the newest first, so a blob that many need costs little.
func (p *Purger) usersOf(ctx context.Context, name string) (users, error) {
	const growth = 16
	purgedAt := map[string]int64{}
	for limit := growth; ; limit *= growth {
		uses, err := p.Views.BlobUses(ctx, name, limit)
		if err != nil {
			return users{}, err
		}
		all := users{streams: map[string]bool{}}
		for _, u := range uses {
			if _, isKnown := purgedAt[u.Stream]; !isKnown {
				state, err := p.Commands.Executions.Load(ctx, u.Stream)
				if fault.CodeOf(err) == fault.Unreadable {
					return users{needed: true}, nil
				} else if err != nil {
					return users{}, err
				}
				purgedAt[u.Stream] = state.PurgedAt()
			}
			if purgedAt[u.Stream] <= u.Version {
				return users{needed: true}, nil
			}
			all.streams[u.Stream] = true
			all.last = later(all.last, u.Time)
		}
		if len(uses) < limit {
			return all, nil
		}
	}
}
