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
	batchSize = 2048
	// pace is the least time between batches while a follower keeps up. It costs
	// a quiet log nothing, and lets a busy one share each commit among many events.
	pace       = 20 * time.Millisecond
	retryDelay = time.Second
)

// A Follower keeps its own place in the log.
type Follower interface {
	// Cursor returns the end of the last batch that it has applied.
	Cursor() eventstore.Cursor
	// Apply takes the entries after its cursor. After an error it gets them again.
	Apply(ctx context.Context, batch []eventstore.Entry) error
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
		for ctx.Err() == nil {
			rest := s.deliver(ctx, s.followers[topic].Cursor(), out)
			select {
			case <-time.After(rest):
			case <-ctx.Done():
			}
		}
	})
	return out, nil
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
		batch, err = s.store.ReadAll(ctx, from, batchSize)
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
		if len(batch) < batchSize {
			return pace
		}
	case <-m.Nacked():
		return retryDelay
	case <-ctx.Done():
	}
	return 0
}
