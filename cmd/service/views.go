package service

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/domain/recovery"
	"github.com/turnlog/turnlog/projections"
)

// openViews opens the views. If they are not the ones that the last service left, or a rebuild was
// requested, it empties them, the search index and the saved states, and notes the reason in s.recoveries.
func (s *Service) openViews(ctx context.Context) (err error) {
	path := s.folder.Path(datadir.Views)
	_, statErr := os.Stat(path)
	if s.views, err = projections.Open(ctx, path, s.store, s.config.Log); err != nil {
		return err
	}
	s.witnessedViewEvents = s.config.Witness.ViewsCount()
	reason := cmp.Or(s.rebuildReason, s.views.Discarded, s.inspect().WhyRebuildViews(recovery.StoredViews{
		Missing: statErr != nil, Events: s.views.Cursor().Count, Witnessed: s.witnessedViewEvents, SharedStore: s.config.Store.Shared(),
	}))
	if reason != "" && s.views.Cursor().Count > 0 {
		if err := errors.Join(s.views.Close(), projections.Discard(path)); err != nil {
			return err
		}
		if s.views, err = projections.Open(ctx, path, s.store, s.config.Log); err != nil {
			return err
		}
	}
	if reason != "" {
		s.recoveries = append(s.recoveries, &recovery.ViewsRebuilt{Reason: reason})
	}
	s.closers = append(s.closers, s.views.Close)
	s.views.OnUnreadable = s.commands.Forget
	s.index = s.views.OpenSearch(s.folder.Path(datadir.Search), s.log.Blobs)
	if reason != "" {
		return errors.Join(os.RemoveAll(s.folder.Path(datadir.Search)), os.RemoveAll(s.folder.Path(datadir.States)))
	}
	return nil
}

func (s *Service) startIndexing(ctx context.Context) error {
	s.spawn(ctx, func(ctx context.Context) error {
		s.index.Run(ctx)
		return nil
	})
	return nil
}

// whileIndexing returns a step that runs steps which fill the views, and builds the search index beside them.
func (s *Service) whileIndexing(steps ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		filled, indexed := make(chan struct{}), make(chan error)
		go func() { indexed <- s.index.UpdateUntil(ctx, filled) }()
		for _, step := range steps {
			if err := step(ctx); err != nil {
				cancel()
				<-indexed
				return err
			}
		}
		close(filled)
		return <-indexed
	}
}

func (s *Service) fillViews(ctx context.Context) error { return s.views.Fill(ctx) }
