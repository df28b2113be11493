package service

import (
	"context"
	"strings"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/seal"
)

// Rebuild makes the tree and the views again from the log, and returns how many
// events it has read. It releases the lock.
func Rebuild(ctx context.Context, folder *datadir.Lock, c Config) (events int64, err error) {
	s := newService(folder, c)
	s.afresh = "it was asked for"
	if err := s.run(ctx, s.expectLog, s.openLog, s.openSeal, s.expectWhole, s.openCommands, s.openViews, s.recordRecoveries, s.fillViews, s.sealFirst); err != nil {
		return 0, err
	}
	return s.found, s.Close()
}

// AcceptLoss starts a new generation of a log that its witness does not vouch for. It releases the lock.
func AcceptLoss(ctx context.Context, folder *datadir.Lock, c Config, actor, reason string) (recovery.LossAccepted, error) {
	s, loss := newService(folder, c), recovery.LossAccepted{Reason: reason}
	s.afresh = "a loss was being accepted"
	find := func(context.Context) error {
		if found := s.seal.Loss(); found != nil {
			loss.Kind, loss.Checkpoint = found.Kind, found.Checkpoint.Note
		} else if loss.Kind = "witness_missing"; s.seal.Unwitnessed == 0 && !s.unvouched() {
			return fault.New(fault.WrongState, "there is no loss to accept: the log in %s has all that was sealed", folder.Folder)
		}
		loss.Events = s.found
		return nil
	}
	// Until the new generation is signed, every start is still refused.
	accept := func(ctx context.Context) error {
		reached, err := s.recordedGeneration(ctx)
		if err != nil {
			return err
		}
		ids, plans, err := s.views.IDs(ctx)
		if err == nil {
			err = s.commands.AcceptLoss(ctx, actor, loss, ids, plans)
		}
		if err == nil {
			_, err = s.seal.NextGeneration(ctx, reached)
		}
		return err
	}
	if err := s.run(ctx, s.openLog, s.openSeal, find, s.openCommands, s.openViews, s.recordRecoveries, s.fillViews, accept, s.ensureAdmin, s.fillViews, s.sealFirst); err != nil {
		return loss, err
	}
	return loss, s.Close()
}

// recordedGeneration is the one that the log's own losses have led to. A witness that is an older copy has a lower one.
func (s *Service) recordedGeneration(ctx context.Context) (int, error) {
	generation := 1
	err := new(eventstore.Tip).CatchUp(ctx, s.store, recovery.Stream, eventstore.ToEnd, func(r *eventstore.Record) error {
		fact, err := new(recovery.State).Registry().Decode(r.Type, r.Schema, r.Data)
		switch fact := fact.(type) {
		case *recovery.WitnessCreated:
			generation = 1 // of a new key
		case *recovery.LossAccepted:
			origin, _, _ := strings.Cut(fact.Checkpoint, "\n")
			generation = max(generation, seal.Checkpoint{Origin: origin}.Generation()) + 1
		}
		return err
	})
	return generation, err
}

func (s *Service) fillViews(ctx context.Context) error { return s.views.Fill(ctx) }
