package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/subscription"
	"github.com/turnlog/turnlog/eventstore"
)

const (
	// maxRescan bounds the events that a restart reads again only to pass them over.
	maxRescan = 4096
	// saveEvery bounds what a crash repeats of a long backlog.
	saveEvery = time.Second
)

// A follower is the feed.Follower of one target.
type follower struct {
	id        string
	wanted    *subscription.State
	marks     [][]byte // a record of a wanted type has one of these
	receiver  *receiver
	composer  composer
	commands  *commands.Service
	log       zerolog.Logger
	failures  prometheus.Counter
	abandoned prometheus.Counter

	cursor  atomic.Pointer[eventstore.Cursor]
	saved   int64 // the count of the cursor that the log has
	savedAt time.Time
	unsaved bool // something was sent since
}

func (f *follower) Cursor() eventstore.Cursor { return *f.cursor.Load() }

func (f *follower) Apply(ctx context.Context, batch []eventstore.Entry) error {
	defer f.save(ctx)
	for i := range batch {
		record := f.match(&batch[i])
		if record == nil {
			continue
		}
		if i > 0 {
			f.cursor.Store(new(batch[i-1].Cursor()))
		}
		if err := f.deliver(ctx, batch[i], record); err != nil {
			return err
		}
		if f.cursor.Store(new(batch[i].Cursor())); time.Since(f.savedAt) >= saveEvery {
			f.save(ctx)
		}
	}
	f.cursor.Store(new(batch[len(batch)-1].Cursor()))
	return nil
}

// match returns the record of an entry that is to be sent. It passes over most others undecoded.
func (f *follower) match(entry *eventstore.Entry) *eventstore.Record {
	if !isWork(entry.Stream) || !slices.ContainsFunc(f.marks, func(m []byte) bool { return bytes.Contains(entry.Record, m) }) {
		return nil
	}
	if record := eventstore.Decode(entry.Record); f.wanted.Wants(record.Type, entry.Index) {
		return record
	}
	return nil
}

// save records the cursor if that spares a repeat or a long rescan. Its own
// event does neither, so an idle log stays still. It also runs at shutdown.
func (f *follower) save(ctx context.Context) {
	cursor := f.Cursor()
	if !f.unsaved && cursor.Count-f.saved < maxRescan {
		return
	}
	if err := f.commands.AdvanceSubscriber(context.WithoutCancel(ctx), f.id, cursor); err != nil {
		f.log.Error().Err(err).Msg("cannot record how far notifications have got; a restart may repeat some")
		return
	}
	f.saved, f.savedAt, f.unsaved = cursor.Count, time.Now(), false
}

// deliver returns nil once the notification is accepted, or given up on record.
func (f *follower) deliver(ctx context.Context, entry eventstore.Entry, record *eventstore.Record) error {
	hash := sha256.Sum256(append([]byte(f.id), entry.Record...))
	lost := subscription.Abandoned{Notification: fmt.Sprintf("msg_%x", hash[:16]), Event: record.Type}
	lost.Execution, _ = execution.IDOf(entry.Stream)
	n, err := f.composer.compose(ctx, entry, record)
	if err != nil && !errors.Is(err, eventstore.ErrUnreadable) {
		return err
	}
	var body []byte
	if err == nil {
		body, err = f.receiver.encode(n)
	}
	if err != nil {
		lost.Reason = err.Error()
		return f.abandon(ctx, entry, lost)
	}
	last, attempts, err := f.send(ctx, lost.Notification, body, entry.Index, record.Time)
	if last == nil {
		return err
	}
	lost.Reason, lost.Attempts = last.reason, attempts
	return f.abandon(ctx, entry, lost)
}

// awaitTurn returns once this node is the target's sender, or another has sent the event.
func (f *follower) awaitTurn(ctx context.Context, index int64) (sent bool, err error) {
	for {
		granted, sent, err := f.commands.ClaimNotification(ctx, f.id, index)
		if granted || sent || err != nil {
			return sent, err
		}
		select {
		case <-time.After(saveEvery / 2):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// send tries until the body is accepted, ctx ends, or a failure is final, which it returns.
func (f *follower) send(ctx context.Context, id string, body []byte, index int64, happened time.Time) (*failure, int, error) {
	for attempt := 1; ; attempt++ {
		if sent, err := f.awaitTurn(ctx, index); sent || err != nil {
			return nil, attempt, err
		}
		failed := f.receiver.post(ctx, id, body)
		if failed == nil {
			f.unsaved = true
			return nil, attempt, nil
		}
		if ctx.Err() != nil {
			return nil, attempt, ctx.Err()
		}
		f.failures.Inc()
		if failed.final(attempt, time.Since(happened)) {
			return failed, attempt, nil
		}
		if attempt&(attempt-1) == 0 { // ever more rarely, for a receiver that stays down
			f.log.Warn().Str("notification", id).Int("attempt", attempt).Str("reason", failed.reason).Msg("cannot deliver a notification; trying again")
		}
		f.save(ctx)
		select {
		case <-time.After(failed.delay(attempt)):
		case <-ctx.Done():
			return nil, attempt, ctx.Err()
		}
	}
}

func (f *follower) abandon(ctx context.Context, entry eventstore.Entry, lost subscription.Abandoned) error {
	if err := f.commands.AbandonNotification(ctx, f.id, entry.Cursor(), lost); err != nil {
		return err
	}
	f.saved, f.unsaved = entry.Index+1, false
	f.abandoned.Inc()
	f.log.Error().Str("notification", lost.Notification).Str("execution", lost.Execution).Str("reason", lost.Reason).Msg("gave up a notification")
	return nil
}
