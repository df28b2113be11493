package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

// contents lists what copyFolder writes. The log is last: a folder that has it has the rest.
var contents = []string{datadir.Blobs, datadir.Key, datadir.AdminToken, datadir.Tree, datadir.Log}

// A blobCount has the blobs that are whole, and those that are not though no purge gave them up.
type blobCount struct{ whole, lost int }

// copyFolder copies the events of a checkpoint and the blobs that they name to
// an empty folder, and proves that the copy is what was sealed.
func copyFolder(ctx context.Context, from, to datadir.Folder, c seal.Checkpoint) (blobs blobCount, err error) {
	if err := copyLog(ctx, from, to, c.Size); err != nil {
		return blobs, err
	}
	log, err := sqlite.OpenSnapshot(ctx, to.Path(datadir.Log))
	if err != nil {
		return blobs, err
	}
	defer log.Close()
	tree, err := seal.BuildTree(ctx, log, to.Path(datadir.Tree))
	if err != nil {
		return blobs, err
	}
	defer tree.Close()
	if !tree.Has(c) {
		return blobs, fmt.Errorf("%w; `turnlog verify --data %s` tells more", seal.LossOf(c, tree.Size()), from)
	}
	for _, name := range []string{datadir.Key, datadir.AdminToken} {
		text, err := readSmall(from.Path(name))
		if err == nil {
			err = blob.WriteFile(to.Path(name), text)
		}
		if err != nil {
			return blobs, err
		}
	}
	return copyBlobs(ctx, log, from, to)
}

func copyLog(ctx context.Context, from, to datadir.Folder, size int64) error {
	log, err := sqlite.OpenSnapshot(ctx, from.Path(datadir.Log))
	if err != nil {
		return err
	}
	defer log.Close()
	if err := sqlite.Copy(ctx, log, size, to.Path(datadir.Log)); err != nil {
		return fmt.Errorf("copy %s: %w", from.Path(datadir.Log), err)
	}
	return nil
}

func copyBlobs(ctx context.Context, log eventstore.Reader, from, to datadir.Folder) (blobs blobCount, err error) {
	names, err := namedBlobs(ctx, log)
	if err != nil {
		return blobs, err
	}
	source := blob.ReadFolder(from.Path(datadir.Blobs))
	target, err := blob.OpenFolder(to.Path(datadir.Blobs))
	if err != nil {
		return blobs, err
	}
	for name, needed := range names {
		content, err := source.Open(ctx, name)
		// A blob that is lost must not cost the backups of all else. Verify names it.
		if errors.Is(err, blob.ErrNotFound) {
			if needed {
				blobs.lost++
			}
			continue
		} else if err != nil {
			return blobs, err
		}
		stored, err := target.Put(ctx, content)
		if err := errors.Join(err, content.Close(), ctx.Err()); err != nil {
			return blobs, err
		} else if stored == name {
			blobs.whole++
		} else if needed {
			blobs.lost++
		}
	}
	return blobs, nil
}

// namedBlobs says of each blob whether an event names it that no purge has followed.
func namedBlobs(ctx context.Context, log eventstore.Reader) (map[string]bool, error) {
	names, registry := map[string]bool{}, new(execution.State).Registry()
	unpurged := map[string][]string{} // by stream
	for batch, err := range eventstore.Batches(ctx, log, eventstore.Cursor{}) {
		if err != nil {
			return nil, err
		}
		for _, e := range batch {
			r := eventstore.Decode(e.Record)
			if fact, err := registry.Decode(r.Type, r.Schema, r.Data); err == nil {
				if _, purged := fact.(*execution.BlobsPurged); purged {
					delete(unpurged, e.Stream)
				}
				for _, name := range execution.BlobsOf(fact) {
					names[name], unpurged[e.Stream] = false, append(unpurged[e.Stream], name)
				}
			}
		}
	}
	for _, needed := range unpurged {
		for _, name := range needed {
			names[name] = true
		}
	}
	return names, nil
}

func readSmall(path string) (string, error) {
	const limit = 64 << 10
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return "", &fs.PathError{Op: "read", Path: path, Err: errors.New("want a plain file of up to 64 KiB")}
	}
	text, err := os.ReadFile(path)
	return string(text), err
}
