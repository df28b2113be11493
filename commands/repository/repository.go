// Package repository is the loop that every command goes through: load the aggregate,
// decide, and append the events. It caches aggregates, and recognizes repeated requests.
package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
)

const maxConflicts = 16

// A Log is what the repositories of one service share.
type Log struct {
	Store eventstore.Store
	Clock *Clock
	// Shared says that other processes append to the store too.
	Shared bool

	observers []func(eventstore.Entry)
}

// Observe tells all repositories of an entry that another process has appended.
func (l *Log) Observe(e eventstore.Entry) {
	for _, observe := range l.observers {
		observe(e)
	}
}

// sync returns once Observe has been called for all that other processes have appended so far.
func (l *Log) sync(ctx context.Context) error {
	if !l.Shared {
		return nil
	}
	_, err := l.Store.Head(ctx)
	return StoreFault(err)
}

// A Repository runs commands on the streams of one kind of aggregate, one at a time for each stream.
// The states that it returns are never nil, also after an error. They are shared, and must not be changed.
type Repository[S any, A event.Aggregate[S]] struct {
	// AfterWrite, if set, is called after each command that has appended events. Set it before the first command.
	AfterWrite func(stream string, state *S)
	// Saved, if set, keeps the states of long streams. Set it before the first command.
	Saved *SavedStates

	log      *Log
	empty    *S
	watchers watchers[S]

	mu   sync.Mutex
	busy map[string]*stream[S]
	idle *eventstore.StreamCache[*stream[S]]
}

// New returns the repository of one kind of aggregate. Call it before log.Observe is in use.
func New[S any, A event.Aggregate[S]](log *Log) *Repository[S, A] {
	r := &Repository[S, A]{log: log, empty: new(S), busy: map[string]*stream[S]{}, idle: eventstore.NewStreamCache[*stream[S]](cachedStreams)}
	log.observers = append(log.observers, r.observe)
	return r
}

// Empty returns the state of a stream that has no events.
func (r *Repository[S, A]) Empty() *S { return r.empty }

// Load returns the aggregate, with all events that were appended before the call.
func (r *Repository[S, A]) Load(ctx context.Context, name string) (*S, error) {
	if err := r.log.sync(ctx); err != nil {
		return r.empty, err
	}
	return r.Peek(ctx, name)
}

// Peek is like Load, but may miss what another process has only just appended.
// That saves a round trip to a shared store.
func (r *Repository[S, A]) Peek(ctx context.Context, name string) (*S, error) {
	s := r.acquire(name)
	defer r.release(name, s)
	err := r.catchUp(ctx, name, s)
	return s.state, err
}

// HasRequest reports whether a stream holds a request with the same idempotency key as req.
func (r *Repository[S, A]) HasRequest(ctx context.Context, name string, req Request) (bool, error) {
	s := r.acquire(name)
	defer r.release(name, s)
	err := r.catchUp(ctx, name, s)
	_, found := s.digests[req.ID]
	return found, err
}

// An Outcome is the result of a command.
type Outcome[S any] struct {
	State *S
	// Wrote is false if the command was a repeat, or had nothing to change.
	Wrote bool
}

// A Decision returns a command's events, and the state after them. It is given the metadata of the first event.
// It runs again after a write conflict, so it must have no side effects.
type Decision[S any] func(*S, event.Meta) (*S, []event.Data, error)

// Record is Do for a decision that returns only its events.
func (r *Repository[S, A]) Record(ctx context.Context, name string, req Request, decide func(*S, event.Meta) ([]event.Data, error)) (Outcome[S], error) {
	return r.Do(ctx, name, req, func(state *S, m event.Meta) (*S, []event.Data, error) {
		facts, err := decide(state, m)
		return new(event.Fold[S, A](*state, m, facts)), facts, err
	})
}

// Do loads the aggregate, decides, and appends the events. If another process
// has appended to the stream in between, it decides again on the new state.
func (r *Repository[S, A]) Do(ctx context.Context, name string, req Request, decide Decision[S]) (Outcome[S], error) {
	out, err := r.decideAndAppend(ctx, name, req, decide)
	if out.Wrote {
		r.watchers.notify(name, out.State)
		if r.AfterWrite != nil {
			r.AfterWrite(name, out.State)
		}
	}
	return out, err
}

func (r *Repository[S, A]) decideAndAppend(ctx context.Context, name string, req Request, decide Decision[S]) (Outcome[S], error) {
	s := r.acquire(name)
	defer r.release(name, s)
	synced := !r.log.Shared
	for conflicts := 0; conflicts < maxConflicts; {
		assumedEmpty := req.Creates && !s.loaded && s.tip.Length == 0
		req.Creates = false
		if !assumedEmpty {
			if err := r.catchUp(ctx, name, s); err != nil {
				return Outcome[S]{State: r.empty}, err
			}
		}
		var next *S
		var facts []event.Data
		now := r.log.Clock.Now()
		repeat, err := s.checkRequest(req)
		if !repeat && err == nil {
			next, facts, err = decide(s.state, event.Meta{Version: s.tip.Length, Time: now, Actor: req.Actor})
		}
		if err != nil || len(facts) == 0 {
			// With nothing to append, no write conflict can reveal an outdated state. So ask the store.
			if assumedEmpty || !synced {
				if err := r.log.sync(ctx); err != nil {
					return Outcome[S]{State: r.empty}, err
				}
				synced = true
				if !s.upToDate() {
					continue
				}
			}
			return Outcome[S]{State: s.state}, err
		}
		// After a prelude, the command is decided again. Only its last append may mark the request as done.
		stored, prelude := req, event.IsPrelude(facts)
		if prelude {
			stored.ID, stored.Digest = "", ""
		}
		if err := r.append(ctx, name, s, now, stored, facts); errors.Is(err, eventstore.ErrConflict) {
			conflicts++
			continue
		} else if err != nil {
			return Outcome[S]{State: r.empty}, StoreFault(err)
		}
		s.state = next
		if !prelude {
			return Outcome[S]{State: next, Wrote: true}, nil
		}
		if req.ExpectedVersion != nil {
			req.ExpectedVersion = new(s.tip.Length - 1)
		}
	}
	return Outcome[S]{State: r.empty}, fault.New(fault.Unavailable, "stream %s: gave up after %d write conflicts; try again", name, maxConflicts)
}

func (r *Repository[S, A]) append(ctx context.Context, name string, s *stream[S], now time.Time, req Request, facts []event.Data) error {
	if req.ID == "" {
		req.ID = rand.Text()[:16]
	}
	tip := s.tip
	records := make([][]byte, len(facts))
	for i, fact := range facts {
		data, err := event.Encode(fact)
		if err == nil {
			records[i], err = tip.Link(&eventstore.Record{Stream: name, Type: fact.EventType(), Schema: event.SchemaOf(fact),
				Time: now, Actor: req.Actor, Request: req.ID, Digest: req.Digest, Data: data})
		}
		if err != nil {
			return fault.New(fault.Invalid, "cannot record %s: %v", fact.EventType(), err)
		}
	}
	if err := r.log.Store.Append(ctx, name, s.tip, records); err != nil {
		s.loaded = false // the append may have happened all the same
		return fmt.Errorf("append to %s: %w", name, err)
	}
	s.tip, s.loaded = tip, true
	s.rememberRequest(req.ID, req.Digest)
	return nil
}

// catchUp applies the records that the cached state lacks.
func (r *Repository[S, A]) catchUp(ctx context.Context, name string, s *stream[S]) error {
	if s.loaded && r.isDueForSave(s) {
		s.reset(r.empty) // only a replayed state is saved, and the cached one has come from decisions
	}
	if s.upToDate() {
		return nil
	}
	isReplay := s.tip.Length == 0
	if isReplay && r.Saved != nil {
		r.restore(ctx, name, s)
	}
	s.state = new(*s.state) // others may still be reading the old state
	err := s.tip.CatchUp(ctx, r.log.Store, name, eventstore.ToEnd, func(rec *eventstore.Record) error {
		s.rememberRequest(rec.Request, rec.Digest)
		return event.Apply(A(s.state), event.Meta{Version: rec.Version, Time: rec.Time, Actor: rec.Actor}, rec.Type, rec.Schema, rec.Data)
	})
	s.loaded = err == nil
	if s.loaded && isReplay && r.isDueForSave(s) {
		r.save(name, s)
	}
	return StoreFault(err)
}

// StoreFault gives an error of the store its fault code. It returns nil for nil.
func StoreFault(err error) error {
	switch {
	case err == nil || fault.CodeOf(err) != "":
		return err
	case errors.Is(err, eventstore.ErrUnreadable):
		return fault.New(fault.Unreadable, "%v", err)
	case errors.Is(err, eventstore.ErrTooLarge):
		return fault.New(fault.LimitExceeded, "%v", err)
	}
	return fault.New(fault.Unavailable, "%v", err)
}
