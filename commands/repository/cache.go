package repository

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/turnlog/turnlog/eventstore"
)

// cachedStreams is how many idle aggregates a repository keeps in memory.
const cachedStreams = 2048

// A stream is one cached aggregate.
type stream[S any] struct {
	// The repository's mutex guards users and exists.
	users  int
	exists bool // the stream is known to have a record

	// observedLength is the stream's length after the last append by another process.
	observedLength atomic.Int64

	sync.Mutex // guards the fields below
	folded[S]
	loaded bool  // the stream was read to its end, and no append has failed since
	saveAt int64 // the length at which to save the state again
}

// folded is all that a repository derives from the records of a stream.
type folded[S any] struct {
	state   *S
	tip     eventstore.Tip
	digests map[string]string // of the requests that had an idempotency key, by request id
}

// reset makes the stream one that has not been read yet.
func (s *stream[S]) reset(empty *S) {
	s.folded = folded[S]{state: empty}
	s.loaded = false
	s.saveAt = 0
}

func (s *stream[S]) upToDate() bool { return s.loaded && s.tip.Length >= s.observedLength.Load() }

// observe marks a cached aggregate as outdated by another process's entry, and wakes its watchers.
func (r *Repository[S, A]) observe(e eventstore.Entry) {
	r.mu.Lock()
	if s, ok := r.cached(e.Stream); ok {
		s.observedLength.Store(e.Version + 1)
	}
	r.mu.Unlock()
	r.watchers.notify(e.Stream, nil)
}

// cached returns a stream from the cache. The caller holds r.mu.
func (r *Repository[S, A]) cached(name string) (*stream[S], bool) {
	if s, ok := r.busy[name]; ok {
		return s, true
	}
	return r.idle.Peek(name)
}

// Exists reports whether a stream has any record. It reads at most one, and does not wait for a running command.
func (r *Repository[S, A]) Exists(ctx context.Context, name string) (bool, error) {
	r.mu.Lock()
	s, ok := r.cached(name)
	exists := ok && s.exists
	r.mu.Unlock()
	if exists {
		return true, nil
	}
	records, err := r.log.Store.ReadStream(ctx, name, 0, 1)
	if errors.Is(err, eventstore.ErrUnreadable) {
		return true, nil
	}
	return len(records) > 0, StoreFault(err)
}

// acquire locks a stream. A stream that is in use is never evicted, so there is only ever one copy of it.
func (r *Repository[S, A]) acquire(name string) *stream[S] {
	r.mu.Lock()
	s, ok := r.busy[name]
	if !ok {
		if s, ok = r.idle.Peek(name); !ok {
			s = &stream[S]{folded: folded[S]{state: r.empty}}
		}
		r.busy[name] = s
	}
	s.users++
	r.mu.Unlock()
	s.Lock()
	return s
}

// release unlocks a stream. Its last user moves it to the idle cache, which evicts ended work first.
func (r *Repository[S, A]) release(name string, s *stream[S]) {
	length := s.tip.Length
	state, canEnd := any(s.state).(interface{ HasEnded() bool })
	s.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	s.exists = s.exists || length > 0
	s.users--
	if s.users == 0 {
		delete(r.busy, name)
		r.idle.Add(name, length, canEnd && state.HasEnded(), s)
	}
}
