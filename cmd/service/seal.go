package service

import (
	"context"
	"errors"
	"time"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/eventstore/seal"
)

// sealEvery puts every write in a checkpoint within a second.
const sealEvery = 500 * time.Millisecond

// openSeal comes before all that appends.
func (s *Service) openSeal(ctx context.Context) (err error) {
	if s.seal, err = seal.Open(ctx, s.store, s.folder.Path(datadir.Tree), s.config.Witness); err != nil {
		return err
	}
	s.closers = append(s.closers, s.seal.Close)
	if loss := s.seal.Loss(); loss != nil {
		return loss
	}
	_, err = s.seal.Checkpoint(ctx)
	return err
}

// keepSealed signs what is new, until and at Close.
func (s *Service) keepSealed(ctx context.Context) error {
	s.closers = append(s.closers, func() error {
		ctx := context.WithoutCancel(ctx)
		_ = s.views.CatchUp(ctx) // else the next start does it
		return s.witness(ctx)
	})
	s.spawn(ctx, func(ctx context.Context) error {
		for tick := time.Tick(sealEvery); ; {
			select {
			case <-ctx.Done():
				return nil
			case <-tick:
			}
			if err := s.witness(context.WithoutCancel(ctx)); err != nil {
				s.config.Log.Error().Err(err).Msg("cannot put a checkpoint in the witness; trying again")
			}
		}
	})
	return nil
}

func (s *Service) witness(ctx context.Context) error {
	held := s.views.Cursor().Count
	_, err := s.seal.Checkpoint(ctx)
	if held != s.config.Witness.Views() {
		err = errors.Join(err, s.config.Witness.SetViews(held))
	}
	return err
}
