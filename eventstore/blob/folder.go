package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// A Folder is a Store in the file system. A blob has one of three forms:
//
//	ab/NAME          the plain content, from before compression
//	ab/NAME.zst      its only piece
//	ab/NAME.pieces/  HASH.zst for each piece, and index.json, which lists them in order
//
// Blobs share a piece as hard links to one file. So each blob is complete in itself, and the
// file system frees a piece with the last blob that has it. Nothing has to be counted or collected.
type Folder struct {
	dir          string
	lockFile     string   // "" if the folder itself is locked
	syncedShards sync.Map // the subfolders that are known to be on disk
}

const (
	frameSuffix  = ".zst"
	piecesSuffix = ".pieces"
	// deletingSuffix replaces piecesSuffix while a blob is being deleted.
	deletingSuffix = ".deleting"
	indexFile      = "index.json"
	// incomingDir is the subfolder that holds a blob until it is complete and its name is known.
	incomingDir = "incoming"
	// sharedDir is the subfolder with one more link to each piece, by which Put finds
	// it. Nothing else reads it: a piece that is missing there is only stored again.
	sharedDir = "shared"
)

// An indexEntry is an item of index.json.
type indexEntry struct {
	Hash string `json:"piece"`
	Size int    `json:"size"`
}

// OpenFolder creates dir if needed, and removes partial blobs left by a crash. No other process may be writing to dir.
func OpenFolder(dir string) (*Folder, error) { return openFolder(dir, time.Time{}) }

// openFolder leaves alone the partial blobs that were written after inUseSince, unless that is the zero time.
func openFolder(dir string, inUseSince time.Time) (*Folder, error) {
	leftovers, _ := os.ReadDir(filepath.Join(dir, incomingDir)) // MkdirAll below reports any problem with the folder
	for _, entry := range leftovers {
		if info, err := entry.Info(); err == nil && (inUseSince.IsZero() || info.ModTime().Before(inUseSince)) {
			_ = os.RemoveAll(filepath.Join(dir, incomingDir, entry.Name())) // another process may have removed it first
		}
	}
	return &Folder{dir: dir}, os.MkdirAll(filepath.Join(dir, incomingDir), 0o700)
}

// OpenSharedFolder is OpenFolder for a folder that several machines write to. They
// need a file to lock, since a network file system locks a folder only for one machine.
// A partial blob may be another machine's, so it is removed only once it is an hour old.
func OpenSharedFolder(dir string) (*Folder, error) {
	f, err := openFolder(dir, time.Now().Add(-time.Hour))
	f.lockFile = dir + ".lock"
	return f, err
}

// ReadFolder returns a read-only view of the blobs in dir. Another process may be writing to it.
func ReadFolder(dir string) Reader { return &Folder{dir: dir} }

// path returns the path of a blob's plain form. The other forms add a suffix to it.
func (f *Folder) path(name string) string { return filepath.Join(f.dir, name[:2], name) }

// Open implements Store.
func (f *Folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	if !IsName(name) {
		return nil, ErrNotFound
	}
	// The plain form comes first, since Put removes it only after it has published another.
	path := f.path(name)
	if plain, err := os.Open(path); err == nil {
		return plain, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	content, err := openFrame(path + frameSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = openPieces(path + piecesSuffix)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	return content, err
}

func openFrame(path string) (_ io.ReadCloser, err error) {
	content := borrowBuffer()
	if content.bytes, err = readPiece(path, content.bytes); err != nil {
		content.release()
		return nil, err
	}
	return whole(content), nil
}

func openPieces(dir string) (io.ReadCloser, error) {
	const maxIndex = 4 << 20 // enough for the largest blob
	var text buffer
	if err := text.readFile(filepath.Join(dir, indexFile), maxIndex); err != nil {
		return nil, err
	}
	var index []indexEntry
	if json.Unmarshal(text.bytes, &index) != nil || len(index) == 0 || slices.ContainsFunc(index, func(e indexEntry) bool { return !IsName(e.Hash) }) {
		return nil, fmt.Errorf("%w: its %s is not a list of pieces", ErrAltered, indexFile)
	}
	sizes := make([]int, len(index))
	for n, entry := range index {
		sizes[n] = entry.Size
	}
	return Join(sizes, func(n int, buffer []byte) ([]byte, error) {
		content, err := readPiece(filepath.Join(dir, index[n].Hash+frameSuffix), buffer)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("piece %d is missing, or the blob was deleted while it was read: %w", n, ErrNotFound)
		}
		return content, err
	})
}

// readPiece returns the content of the piece in a file, in buffer if that has room.
func readPiece(path string, buffer []byte) ([]byte, error) {
	frame := borrowBuffer()
	defer frame.release()
	if err := frame.readFile(path, maxFrame); err != nil {
		return nil, err
	}
	return Decompress(frame.bytes, buffer)
}

// readFile reads a whole file into b. A file that is larger than limit is ErrAltered.
func (b *buffer) readFile(path string, limit int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return fmt.Errorf("%w: %s is not a plain file of up to %d bytes", ErrAltered, info.Name(), limit)
	}
	b.bytes = slices.Grow(b.bytes[:0], int(info.Size()))[:info.Size()]
	if _, err := io.ReadFull(file, b.bytes); err != nil {
		return fmt.Errorf("read %s: %w", path, err) // a bare io.EOF would pass for the end of the blob
	}
	return nil
}

// Delete implements Store.
func (f *Folder) Delete(_ context.Context, name string, unlessAfter time.Time) (gone bool, _ error) {
	if !IsName(name) {
		return true, nil
	}
	path := f.path(name)
	// An interrupted Delete may have left that folder, whose name is needed below.
	if err := f.removePieces(path + deletingSuffix); err != nil {
		return false, err
	}
	err := f.whileLocked(exclusiveLock, func() (err error) {
		gone, err = withdraw(path, unlessAfter)
		return err
	})
	if gone {
		err = errors.Join(f.removePieces(path+deletingSuffix), unlessMissing(SyncDir(filepath.Dir(path))))
	}
	return gone && err == nil, err
}

// withdraw takes each form of a blob from its place, unless one was stored after the given time. It leaves the pieces in a folder with deletingSuffix.
func withdraw(path string, unlessAfter time.Time) (gone bool, _ error) {
	// Put changes the time of the folder of pieces too, since it moves files into it.
	for _, form := range []string{path, path + frameSuffix, path + piecesSuffix} {
		if info, err := os.Lstat(form); unlessMissing(err) != nil || err == nil && info.ModTime().After(unlessAfter) {
			return false, err
		}
	}
	err := errors.Join(unlessMissing(os.Rename(path+piecesSuffix, path+deletingSuffix)), os.RemoveAll(path), os.RemoveAll(path+frameSuffix))
	return err == nil, err
}

// removePieces removes a blob's folder of pieces, if it is there. It first removes their links in sharedDir,
// so that a crash leaves none that no blob accounts for. Other blobs keep their own links.
func (f *Folder) removePieces(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return unlessMissing(err)
	}
	for _, file := range files {
		err = errors.Join(err, unlessMissing(os.Remove(filepath.Join(f.dir, sharedDir, file.Name()))))
	}
	if err := errors.Join(err, unlessMissing(SyncDir(filepath.Join(f.dir, sharedDir)))); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir), SyncDir(filepath.Dir(dir)))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// FolderSpace returns the bytes of disk that the blobs in dir take. It counts a shared piece once.
func FolderSpace(ctx context.Context, dir string) (space int64, _ error) {
	linked := map[uint64]bool{}
	err := filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err != nil {
			return unlessMissing(err) // a service may be running
		}
		stat := info.Sys().(*syscall.Stat_t)
		if !linked[stat.Ino] {
			space += stat.Blocks * 512
		}
		if stat.Nlink > 1 {
			linked[stat.Ino] = true
		}
		return ctx.Err()
	})
	return space, err
}
