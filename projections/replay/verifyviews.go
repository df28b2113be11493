package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/projections"
)

// A viewsCheck builds the views again in a temporary folder, up to the event
// that the stored ones stand at, and compares the two.
type viewsCheck struct {
	stored  *projections.Snapshot
	held    int64
	path    string
	rebuilt *projections.Views // nil if there is nothing to compare, or once it is closed
	failure error
}

func newViewsCheck(ctx context.Context, source Source) (*viewsCheck, error) {
	c := &viewsCheck{stored: source.Views, held: source.ViewsHeld}
	if c.stored == nil || c.stored.Unusable != "" {
		return c, nil
	}
	dir, err := os.MkdirTemp("", "turnlog-verify-")
	if err == nil {
		if c.path, err = filepath.Abs(filepath.Join(dir, "views.db")); err == nil {
			c.rebuilt, err = projections.Open(ctx, c.path, source.Log, zerolog.Nop())
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("verify needs room in TMPDIR for a copy of the views: %w", err), os.RemoveAll(dir))
	}
	return c, nil
}

// add keeps a failure for finish, since the other checks may find its cause in the log.
func (c *viewsCheck) add(ctx context.Context, batch []eventstore.Entry) error {
	if c.rebuilt == nil {
		return nil
	}
	if end := slices.IndexFunc(batch, func(e eventstore.Entry) bool { return e.Index >= c.stored.Count }); end >= 0 {
		batch = batch[:end]
	}
	if len(batch) > 0 && c.failure == nil {
		c.failure = c.rebuilt.Apply(ctx, batch)
	}
	return nil
}

// finish is given the size of the log.
func (c *viewsCheck) finish(ctx context.Context, size int64) (findings []Finding, err error) {
	switch {
	case c.stored == nil:
		return nil, nil
	case c.stored.Unusable != "" && c.held == 0 && size <= 1:
		return nil, nil // a first start writes one event before it makes the views
	case c.stored.Unusable != "":
		return []Finding{newFinding(ViewMissing, nowhere, "", "There are no views to use: %s", c.stored.Unusable)}, nil
	case c.stored.Count > size:
		return []Finding{newFinding(ViewDiverged, size, "", "The views hold %d events, and the log only %d, so it may have lost an end that was not sealed yet", c.stored.Count, size)}, nil
	case c.stored.Count < c.held:
		findings = append(findings, newFinding(ViewBehind, max(0, c.stored.Count), "", "The views hold %d events, and have held %d", c.stored.Count, c.held))
	}
	err = errors.Join(c.failure, c.rebuilt.Close())
	if c.rebuilt = nil; err != nil {
		return findings, fmt.Errorf("build a copy of the views in TMPDIR: %w", err)
	}
	differences, err := c.stored.Compare(ctx, c.path)
	for _, d := range differences {
		findings = append(findings, newFinding(ViewDiverged, nowhere, d.Stream, "The views' table %s %s", d.Table, d.What))
	}
	return findings, err
}

func (c *viewsCheck) close() {
	if c.rebuilt != nil {
		_ = c.rebuilt.Close() // the copy is thrown away
	}
	if c.path != "" {
		_ = os.RemoveAll(filepath.Dir(c.path))
	}
}
