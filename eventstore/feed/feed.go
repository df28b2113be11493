// Package feed carries the log to its followers, as a Watermill subscriber.
// One message is one batch of entries, and the next is sent only after it is
// acknowledged, so a follower sees every entry in order.
package feed

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/eventstore"
)

const (
	// BatchSize is the most entries in a batch.
	BatchSize = 4096
	// pace is the time between batches while a follower keeps up, which lets a busy log share each commit among many events.
	pace = 50 * time.Millisecond
	// haste is that time while a query waits. It is also how long a quiet log's news waits, so that the work it brings starts first.
	haste      = 4 * time.Millisecond
	retryDelay = time.Second
)

// A Follower keeps its own place in the log.
type Follower interface {
	// Cursor returns the end of the last batch that it has applied.
	Cursor() eventstore.Cursor
	// Apply takes the entries after its cursor. After an error it gets them again.
	Apply(ctx context.Context, batch []eventstore.Entry) error
}

// A Queried follower says when somebody waits for it to catch up.
type Queried interface {
	Asked() <-chan struct{}
}

// Run feeds each named follower until ctx ends.
func Run(ctx context.Context, store eventstore.Store, log zerolog.Logger, followers map[string]Follower) error {
	router, err := message.NewRouter(message.RouterConfig{}, logAdapter{log})
	if err != nil {
		return err
	}
	router.AddMiddleware(middleware.Recoverer)
	subscriber := &subscriber{store: store, log: log, followers: followers}
	subscriber.closed, subscriber.close = context.WithCancel(context.WithoutCancel(ctx))
	for name, follower := range followers {
		router.AddConsumerHandler(name, name, subscriber, func(m *message.Message) error {
			return follower.Apply(m.Context(), m.Context().Value(batchKey{}).([]eventstore.Entry))
		})
	}
	if err := router.Run(ctx); err != nil {
		return fmt.Errorf("feed: %w", err)
	}
	return subscriber.Close()
}

// batchKey holds the batch in a message's context, which spares encoding it as a payload.
type batchKey struct{}

// A subscriber has one topic per follower.
type subscriber struct {
	store     eventstore.Store
	log       zerolog.Logger
	followers map[string]Follower

	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

func (s *subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.closed, cancel)
	out := make(chan *message.Message)
	s.running.Go(func() {
		defer close(out)
		defer stop()
		follower, asked := s.followers[topic], (<-chan struct{})(nil)
		if queried, ok := follower.(Queried); ok {
			asked = queried.Asked()
		}
		for ctx.Err() == nil {
			rest := s.deliver(ctx, follower.Cursor(), out)
			if rest != pace {
				sleep(ctx, rest, nil)
				continue
			}
			sleep(ctx, haste, nil)
			rested := time.Now().Add(pace - haste)
			_ = s.store.Await(ctx, follower.Cursor().After) // deliver meets its error again
			sleep(ctx, max(haste, time.Until(rested)), asked)
		}
	})
	return out, nil
}

func sleep(ctx context.Context, d time.Duration, unless <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-unless:
	case <-ctx.Done():
	}
}

func (s *subscriber) Close() error {
	s.close()
	s.running.Wait()
	return nil
}

// deliver sends the next batch, and returns how long to rest before another.
func (s *subscriber) deliver(ctx context.Context, from eventstore.Cursor, out chan<- *message.Message) time.Duration {
	var batch []eventstore.Entry
	err := s.store.Await(ctx, from.After)
	if err == nil {
		batch, err = s.store.ReadAll(ctx, from, BatchSize)
	}
	if err != nil || len(batch) == 0 {
		if ctx.Err() == nil {
			s.log.Error().Err(err).Int64("index", from.Count).Msg("cannot follow the log; trying again")
		}
		return retryDelay
	}
	m := message.NewMessage(strconv.FormatInt(from.Count, 10), nil)
	m.SetContext(context.WithValue(ctx, batchKey{}, batch))
	select {
	case out <- m:
	case <-ctx.Done():
		return 0
	}
	select {
	case <-m.Acked():
		if len(batch) < BatchSize {
			return pace
		}
	case <-m.Nacked():
		return retryDelay
	case <-ctx.Done():
	}
	return 0
}
