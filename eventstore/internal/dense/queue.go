package dense

import (
	"context"
	"runtime"
	"sync"

	"github.com/turnlog/turnlog/eventstore"
)

const (
	// maxGroup is the most calls in one group, and in the queue for the next.
	maxGroup = 512
	// A group takes no more calls once it has fullGroup bytes.
	fullGroup = 4 << 20
)

// A Call is one append, or a visit, which only waits for its group.
type Call struct {
	Visit   bool
	Stream  string
	Tip     eventstore.Tip
	Records [][]byte
	// Err is what the caller gets once the group has been served.
	Err error

	size int
	done chan struct{}
}

// A Queue serves whatever is queued as one group, with no timer: while one
// commit syncs, the next group gathers.
type Queue struct {
	calls   chan *Call
	closing sync.RWMutex // held for reading while a call is put in calls
	closed  bool
	stopped chan struct{}
}

// NewQueue starts the one goroutine that calls serve.
func NewQueue(serve func(group []*Call)) *Queue {
	q := &Queue{calls: make(chan *Call, maxGroup), stopped: make(chan struct{})}
	go q.run(serve)
	return q
}

func (q *Queue) run(serve func([]*Call)) {
	defer close(q.stopped)
	var group []*Call
	for first := range q.calls {
		if len(group) > 1 {
			runtime.Gosched() // the log is busy, so others may be about to append
		}
		group = append(group[:0], first)
		for size := first.size; len(q.calls) > 0 && len(group) < maxGroup && size < fullGroup; {
			call := <-q.calls
			group, size = append(group, call), size+call.size
		}
		serve(group)
		for _, call := range group {
			close(call.done)
		}
		clear(group)
	}
}

// Append is that of eventstore.Store. Once the call is queued it waits for the
// commit whatever becomes of ctx, so that the caller learns the outcome.
func (q *Queue) Append(ctx context.Context, stream string, tip eventstore.Tip, records [][]byte) error {
	call := &Call{Stream: stream, Tip: tip, Records: records}
	for _, r := range records {
		call.size += len(r)
	}
	if call.size > eventstore.MaxAppendBytes {
		return eventstore.ErrTooLarge
	}
	if err := q.enqueue(ctx, call); err != nil {
		return err
	}
	<-call.done
	return call.Err
}

// Visit returns once a group that began after the call has been served.
func (q *Queue) Visit(ctx context.Context) error {
	call := &Call{Visit: true}
	if err := q.enqueue(ctx, call); err != nil {
		return err
	}
	select {
	case <-call.done:
		return call.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) enqueue(ctx context.Context, call *Call) error {
	call.done = make(chan struct{})
	q.closing.RLock()
	defer q.closing.RUnlock()
	if q.closed {
		return eventstore.ErrClosed
	}
	select {
	case q.calls <- call:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close serves the calls that were accepted, and reports whether the queue was open.
func (q *Queue) Close() bool {
	q.closing.Lock()
	defer q.closing.Unlock()
	if q.closed {
		return false
	}
	q.closed = true
	close(q.calls)
	<-q.stopped
	return true
}

// Fail gives each call the same error.
func Fail(calls []*Call, err error) {
	for _, call := range calls {
		call.Err = err
	}
}
