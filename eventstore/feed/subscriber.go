package feed

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/eventstore"
)

const (
	// batchInterval is the time between batches while a follower keeps up.
	// It lets many events of a busy log share one commit of the follower.
	batchInterval = 50 * time.Millisecond
	// minInterval is the time between batches while a query is waiting. The first event
	// after a quiet time is also held back for this long, so that the work it causes starts first.
	minInterval = 4 * time.Millisecond
)

// A subscriber is a message.Subscriber that reads the log. It has one topic for each follower.
type subscriber struct {
	store     eventstore.Store
	log       zerolog.Logger
	followers map[string]Follower

	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

func newSubscriber(store eventstore.Store, log zerolog.Logger, followers map[string]Follower) *subscriber {
	s := &subscriber{store: store, log: log, followers: followers}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

func (s *subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.closed, cancel)
	out := make(chan *message.Message)
	s.running.Go(func() {
		defer close(out)
		defer stop()
		s.feed(ctx, s.followers[topic], out)
	})
	return out, nil
}

func (s *subscriber) Close() error {
	s.close()
	s.running.Wait()
	return nil
}

// feed sends the follower one batch after another, until ctx ends.
func (s *subscriber) feed(ctx context.Context, follower Follower, out chan<- *message.Message) {
	for ctx.Err() == nil {
		m, full, err := s.next(ctx, follower.Cursor())
		if err != nil {
			return // only the end of ctx stops the retries
		}
		m.SetContext(ctx)
		select {
		case out <- m:
		case <-ctx.Done():
			return
		}
		select {
		case <-m.Acked():
		case <-m.Nacked():
		case <-ctx.Done():
		}
		if !full {
			s.letBatchGrow(ctx, follower)
		}
	}
}

// next waits for entries after the cursor, and retries while the log cannot be read.
// It also reports whether the batch is full, in which case more entries are probably waiting.
func (s *subscriber) next(ctx context.Context, from eventstore.Cursor) (m *message.Message, full bool, err error) {
	read := func() (*message.Message, error) {
		if err := s.store.Await(ctx, from.After); err != nil {
			return nil, err
		}
		batch, err := s.store.ReadAll(ctx, from, BatchSize)
		if err != nil {
			return nil, err
		} else if len(batch) == 0 {
			return nil, errors.New("the log has grown, but returned no entries")
		}
		full = len(batch) == BatchSize
		return newMessage(batch), nil
	}
	logFailure := func(err error, _ time.Duration) {
		s.log.Error().Err(err).Int64("index", from.Count).Msg("cannot follow the log; trying again")
	}
	m, err = backoff.Retry(ctx, read, backoff.WithBackOff(backoff.NewConstantBackOff(retryDelay)), backoff.WithMaxElapsedTime(0), backoff.WithNotify(logFailure))
	return m, full, err
}

// letBatchGrow returns when there are new entries and batchInterval has passed, or sooner if a query is waiting.
func (s *subscriber) letBatchGrow(ctx context.Context, follower Follower) {
	var queryWaiting <-chan struct{}
	if queryable, ok := follower.(Queryable); ok {
		queryWaiting = queryable.QueryWaiting()
	}
	due := time.Now().Add(batchInterval)
	select {
	case <-time.After(minInterval):
	case <-ctx.Done():
	}
	_ = s.store.Await(ctx, follower.Cursor().After) // next gets the same error, and logs it
	select {
	case <-time.After(max(minInterval, time.Until(due))):
	case <-queryWaiting:
	case <-ctx.Done():
	}
}
