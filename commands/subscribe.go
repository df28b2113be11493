package commands

import (
	"context"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/subscription"
	"github.com/turnlog/turnlog/eventstore"
)

// SubscriberID names a notification target by a keyed hash, since its address may be a secret.
func (s *Service) SubscriberID(address string) string { return s.sign("subscriber", address)[:22] }

// Subscribe returns a target's subscription to these event types. Those that are new to
// it count from the end of the log, which is looked for from known: any cursor of this log.
func (s *Service) Subscribe(ctx context.Context, id string, types []string, known eventstore.Cursor) (*subscription.State, error) {
	state, err := s.subscribers.load(ctx, subscription.Stream(id))
	if err != nil || state.Has(types) {
		return state, err
	}
	for {
		page, err := s.Store.ReadAll(ctx, known, 2048)
		if err != nil {
			return state, storeFault(err)
		}
		if len(page) == 0 {
			return s.changeSubscription(ctx, id, func(state *subscription.State) events { return state.Subscribe(types, placeOf(known)) })
		}
		known = page[len(page)-1].Cursor()
	}
}

// ClaimNotification reports whether this node is to send a target the event with
// this index, and else whether another has. A node stays the sender for a while.
func (s *Service) ClaimNotification(ctx context.Context, id string, index int64) (granted, sent bool, err error) {
	if s.Node == "" {
		return true, false, nil
	}
	state, err := s.changeSubscription(ctx, id, func(state *subscription.State) (facts events) {
		facts, granted = state.Claim(s.Node, index, s.Now(), s.LeaseTTL)
		return facts
	})
	return granted, state.Place.Next > index, err
}

// AdvanceSubscriber records that a target is owed nothing before the cursor.
func (s *Service) AdvanceSubscriber(ctx context.Context, id string, to eventstore.Cursor) error {
	_, err := s.changeSubscription(ctx, id, func(state *subscription.State) events { return state.Advance(placeOf(to)) })
	return err
}

// AbandonNotification records that a target will not get the event before the cursor.
func (s *Service) AbandonNotification(ctx context.Context, id string, past eventstore.Cursor, e subscription.Abandoned) error {
	e.Place = placeOf(past)
	_, err := s.changeSubscription(ctx, id, func(state *subscription.State) events { return state.Abandon(e) })
	return err
}

func (s *Service) changeSubscription(ctx context.Context, id string, decide func(*subscription.State) events) (*subscription.State, error) {
	out, err := s.subscribers.record(ctx, subscription.Stream(id), request{actor: event.System},
		func(state *subscription.State, _ event.Meta) (events, error) { return decide(state), nil })
	return out.state, err
}

func placeOf(c eventstore.Cursor) subscription.Place {
	return subscription.Place{Next: c.Count}
}
