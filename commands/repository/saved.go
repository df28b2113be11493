package repository

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/commands/repository/statecodec"
	"github.com/turnlog/turnlog/eventstore"
)

const (
	// saveEvery is how many events a stream grows by until its state is saved again. A large
	// state is saved less often, so that at most savedBytesPerEvent are written for each event.
	saveEvery          = 512
	savedBytesPerEvent = 512
	// keepSaved is how long a file is kept after it was written. Without a limit, the folder would keep a file for
	// each long execution that has ever run, also after a purge or an upgrade.
	keepSaved = 30 * 24 * time.Hour
)

// SavedStates is a folder with the states of long streams, so that loading one replays only its latest events.
// The folder may be deleted at any time, and is never synced.
//
// A saved state is used only if it is exactly what a replay has given: it is made only by a replay, it is
// authenticated with a key from outside the data folder, and the log must still have the record that it ends with,
// whose hash covers all earlier ones. Whether those are still intact is not checked here. The views check that when the
// stream next grows, and then call Repository.Forget.
type SavedStates struct {
	dir  string
	key  []byte
	warn func(error)
	// keyID starts each file, and tells a file of another build or witness from a damaged one.
	keyID [sha256.Size]byte
	// sweptOn is the day, counted from 1970, on which old files were last deleted.
	sweptOn atomic.Int64
}

// NewSavedStates returns the saved states in dir, which need not exist. Each build has to pass another key, since
// both the layout of a state and the way that events are applied may differ. warn is told of files that are damaged or
// cannot be written.
func NewSavedStates(dir string, key []byte, warn func(error)) *SavedStates {
	return &SavedStates{dir: dir, key: key, warn: warn, keyID: sha256.Sum256(key)}
}

func (f *SavedStates) path(stream string) string {
	name := sha256.Sum256([]byte(stream)) // ids may differ only by case, and file names may not
	return filepath.Join(f.dir, hex.EncodeToString(name[:16]))
}

// header returns what a file has before its content.
func (f *SavedStates) header(stream string, content []byte) []byte {
	mac := hmac.New(sha256.New, f.key)
	mac.Write([]byte(stream + "\x00"))
	mac.Write(content)
	return slices.Concat(f.keyID[:], mac.Sum(nil))
}

// read returns what write was last given for the stream, or nil.
func (f *SavedStates) read(stream string) []byte {
	const headerSize = 2 * sha256.Size
	file, _ := os.ReadFile(f.path(stream)) // whatever the error, the stream is replayed
	if !bytes.HasPrefix(file, f.keyID[:]) {
		return nil
	}
	if len(file) < headerSize || !hmac.Equal(file[:headerSize], f.header(stream, file[headerSize:])) {
		f.warn(errors.New("the saved state of " + stream + " is damaged, and is made again from the log"))
		return nil
	}
	return file[headerSize:]
}

func (f *SavedStates) write(stream string, content []byte) error {
	if err := errors.Join(os.MkdirAll(f.dir, 0o700), f.remove(stream)); err != nil {
		return err
	}
	f.deleteOldFiles(time.Now())
	if err := os.WriteFile(f.path(stream), append(f.header(stream, content), content...), 0o600); err != nil {
		return errors.Join(err, f.remove(stream)) // a part of the file would keep the last free space from the log
	}
	return nil
}

// deleteOldFiles deletes the files that are older than keepSaved, at most once a day.
func (f *SavedStates) deleteOldFiles(now time.Time) {
	if today := now.Unix() / (24 * 60 * 60); f.sweptOn.Swap(today) == today {
		return
	}
	files, _ := os.ReadDir(f.dir) // what cannot be listed or deleted today is tried again on another day
	for _, file := range files {
		if info, err := file.Info(); err == nil && now.Sub(info.ModTime()) > keepSaved {
			_ = os.Remove(filepath.Join(f.dir, file.Name()))
		}
	}
}

func (f *SavedStates) remove(stream string) error {
	if err := os.Remove(f.path(stream)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// nextSave returns the length at which to save a stream again that was saved with this length and size.
func nextSave(length int64, size int) int64 {
	return length + max(saveEvery, int64(size/savedBytesPerEvent))
}

// isDueForSave reports whether the stream has outgrown its saved state.
func (r *Repository[S, A]) isDueForSave(s *stream[S]) bool {
	return r.Saved != nil && s.tip.Length >= max(saveEvery, s.saveAt)
}

// restore gives an empty stream its saved state, if it has one that belongs to the log.
func (r *Repository[S, A]) restore(ctx context.Context, name string, s *stream[S]) {
	content := r.Saved.read(name)
	if content == nil {
		return
	}
	saved, err := statecodec.Decode[folded[S]](content)
	if err != nil {
		r.Saved.warn(err)
		return
	}
	beforeLast := eventstore.Tip{Length: saved.tip.Length - 1}
	last, _ := r.log.Store.ReadStream(ctx, name, beforeLast.Length, 1) // the replay reports an error
	if len(last) == 1 && beforeLast.After(last[0]) == saved.tip {
		s.folded = *saved
		s.saveAt = nextSave(saved.tip.Length, len(content))
	}
}

// save saves a stream that has just been replayed.
func (r *Repository[S, A]) save(name string, s *stream[S]) {
	content, err := statecodec.Encode(&s.folded)
	if err == nil {
		err = r.Saved.write(name, content)
	}
	s.saveAt = nextSave(s.tip.Length, len(content))
	if err != nil {
		r.Saved.warn(err)
		s.saveAt = 2 * s.tip.Length // the next attempt has to replay the whole stream
	}
}

// Forget drops a stream's cached and saved state, so that its next use reads and checks all its records.
func (r *Repository[S, A]) Forget(name string) {
	s := r.acquire(name)
	s.reset(r.empty)
	if r.Saved != nil {
		if err := r.Saved.remove(name); err != nil {
			r.Saved.warn(err)
		}
	}
	r.release(name, s)
	r.watchers.notify(name, nil)
}
