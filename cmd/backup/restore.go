package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/seal"
)

// A Backup is a folder that has the form of one.
type Backup struct {
	Manifest
	Checkpoint seal.Checkpoint
	Key        string
	folder     datadir.Folder
}

// Open reads what a backup says of itself. It refuses one with anything but plain files and folders.
func Open(dir string) (*Backup, error) {
	b := &Backup{folder: datadir.Folder(dir)}
	if err := b.read(); err != nil {
		return nil, fmt.Errorf("%s is no whole backup of Turnlog's: %w", dir, err)
	}
	return b, nil
}

func (b *Backup) read() error {
	manifest, err := readSmall(b.folder.Path(datadir.Manifest))
	if err == nil {
		err = json.Unmarshal([]byte(manifest), &b.Manifest)
	}
	if err != nil {
		return err
	} else if b.Format != format {
		return fmt.Errorf("it has format %d, and this Turnlog knows %d; upgrade Turnlog", b.Format, format)
	}
	signed, signedErr := readSmall(b.folder.Path(seal.CheckpointFile))
	if b.Key, err = readSmall(b.folder.Path(seal.PublicKeyFile)); err != nil || signedErr != nil {
		return errors.Join(signedErr, err)
	}
	if b.Checkpoint, err = seal.ParseCheckpoint(signed, b.Key); err != nil {
		return err
	}
	return filepath.WalkDir(string(b.folder)+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !entry.Type().IsRegular() {
			err = fmt.Errorf("%s is no plain file", path)
		}
		return err
	})
}

// Restore fills a data folder that has nothing in it. The log appears last, and only if it is the checkpoint's.
func (b *Backup) Restore(ctx context.Context, to *datadir.Lock) error {
	staged := datadir.Folder(filepath.Join(to.Path(datadir.Spool), "restore"))
	if err := errors.Join(os.RemoveAll(string(staged)), os.Mkdir(string(staged), 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(string(staged))
	if blobs, err := copyFolder(ctx, b.folder, staged, b.Checkpoint); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	} else if blobs.whole < b.Blobs {
		return fmt.Errorf("nothing was restored: only %d of the backup's %d blobs are whole; copy it again, or lower blobs in its %s to do without them", blobs.whole, b.Blobs, datadir.Manifest)
	}
	if err := to.Write(datadir.Restored, b.Checkpoint.Note); err != nil {
		return err
	}
	for _, name := range contents {
		if err := os.Rename(staged.Path(name), to.Path(name)); err != nil {
			return err
		}
	}
	return blob.SyncDir(string(to.Folder))
}
