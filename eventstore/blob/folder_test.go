package blob_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/eventstore/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type folder struct {
	testing.TB
	*blob.Folder
	dir string
}

func newFolder(t testing.TB) folder {
	dir := t.TempDir()
	f, err := blob.OpenFolder(dir)
	must(t, err)
	return folder{t, f, dir}
}

func (f folder) put(content []byte) (name, path string) {
	name, err := f.Put(f.Context(), bytes.NewReader(content))
	must(f, err)
	return name, filepath.Join(f.dir, name[:2], name)
}

func (f folder) read(name string) ([]byte, error) {
	content, err := f.Open(f.Context(), name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (f folder) files() (paths []string) {
	must(f, filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// stored returns the number of files and their size. Links to one file count once.
func (f folder) stored() (files, size int) {
	var seen []fs.FileInfo
	for _, path := range f.files() {
		info, err := os.Stat(path)
		must(f, err)
		if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			seen = append(seen, info)
			size += int(info.Size())
		}
	}
	return len(seen), size
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func TestConformance(t *testing.T) {
	storetest.RunBlobs(t, func(t *testing.T) storetest.Blobs {
		f := newFolder(t)
		return storetest.Blobs{
			Store: f.Folder, Stored: f.stored,
			PutPlain: func(name string, content []byte) {
				shard := filepath.Join(f.dir, name[:2])
				must(t, errors.Join(os.MkdirAll(shard, 0o700), os.WriteFile(filepath.Join(shard, name), content, 0o600)))
			},
			Overwrite: func(frame []byte) {
				for _, path := range f.files() {
					if strings.HasSuffix(path, ".zst") {
						must(t, os.WriteFile(path, frame, 0o600))
					}
				}
			},
		}
	})
}

func TestAnOpenBlobReadsAndSeeksLikeAFile(t *testing.T) {
	f := newFolder(t)
	for _, want := range [][]byte{noise(100), noise(1<<20 + 1)} {
		name, _ := f.put(want)
		content, err := f.Open(t.Context(), name)
		must(t, err)
		must(t, errors.Join(iotest.TestReader(content, want), content.Close(), content.Close()))
		if _, err := content.Read(make([]byte, 1)); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("Read after Close: %v", err)
		}
	}
}

func TestADamagedFolderOfPiecesIsLostUntilItIsPutAgain(t *testing.T) {
	f, content := newFolder(t), noise(2<<20)
	name, path := f.put(content)
	pieces, _ := filepath.Glob(path + ".pieces/*.zst")
	index := path + ".pieces/index.json"
	good, err := os.ReadFile(index)
	must(t, err)
	indexOf := func(text string) func() error {
		return func() error { return os.WriteFile(index, []byte(text), 0o600) }
	}
	for damage, do := range map[string]func() error{
		"no piece":          func() error { return os.Remove(pieces[0]) },
		"a huge piece":      func() error { return os.Truncate(pieces[0], 1<<30) },
		"no index":          func() error { return os.Remove(index) },
		"half an index":     indexOf(string(good[:len(good)/2])),
		"an empty index":    indexOf("[]"),
		"a path as a piece": indexOf(strings.ReplaceAll(string(good), `"piece":"`, `"piece":"./`)),
		"huge sizes":        indexOf(strings.ReplaceAll(string(good), `"size":`, `"size":999`)),
		"negative sizes":    indexOf(strings.ReplaceAll(string(good), `"size":`, `"size":-`)),
	} {
		must(t, do())
		if _, err := f.read(name); !blob.Lost(err) {
			t.Errorf("%s: %v", damage, err)
		}
		f.put(content)
		if got, err := f.read(name); !bytes.Equal(got, content) {
			t.Errorf("%s, and then a Put: %v", damage, err)
		}
	}
}

func TestADeleteThatWasCutShortCanBeRepeated(t *testing.T) {
	f := newFolder(t)
	name, path := f.put(noise(2 << 20))
	must(t, errors.Join(os.Rename(path+".pieces", path+".deleting"), os.Remove(path+".deleting/index.json")))
	if gone, err := f.Delete(t.Context(), name, time.Time{}); !gone || err != nil || len(f.files()) > 0 {
		t.Errorf("gone: %v, %v; left: %v", gone, err, f.files())
	}
}

// Two Folders share no memory, so they stand for two processes.
func TestADeleteOfOneProcessNeverTakesWhatAnotherHasJustPut(t *testing.T) {
	for _, open := range []func(string) (*blob.Folder, error){blob.OpenFolder, blob.OpenSharedFolder} {
		dir := t.TempDir() + "/blobs"
		writer, writerErr := open(dir)
		deleter, deleterErr := open(dir)
		must(t, errors.Join(writerErr, deleterErr))
		f, content, old := folder{t, writer, dir}, noise(10), time.Now().Add(-2*time.Hour)
		name, path := f.put(content)
		var stop atomic.Bool
		var deleting sync.WaitGroup
		deleting.Go(func() {
			for !stop.Load() {
				if _, err := deleter.Delete(t.Context(), name, old.Add(time.Hour)); err != nil {
					t.Error(err)
				}
			}
		})
		for start := time.Now(); time.Since(start) < 300*time.Millisecond && !t.Failed(); {
			f.put(content)
			if _, err := f.read(name); err != nil {
				t.Errorf("after a Put: %v", err)
			}
			_ = os.Chtimes(path+".zst", old, old) // it fails only after the error above
		}
		stop.Store(true)
		deleting.Wait()
	}
}

func TestACopyWithoutHardLinksIsWholeAndPurgesExactly(t *testing.T) {
	original, copied := newFolder(t), newFolder(t)
	first, _ := original.put(noise(3 << 20))
	second, _ := original.put(noise(3<<20 + 1))
	must(t, os.CopyFS(copied.dir, os.DirFS(original.dir)))
	for f, want := range map[folder]int64{original: 4 << 20, copied: 11 << 20} {
		if space, err := blob.FolderSpace(t.Context(), f.dir); err != nil || space > want || space < want*3/4 {
			t.Errorf("FolderSpace: %d, %v; want a little below %d", space, err, want)
		}
	}
	for _, name := range []string{first, second} {
		_, readErr := copied.read(name)
		_, err := copied.Delete(t.Context(), name, time.Now().Add(time.Hour))
		must(t, errors.Join(readErr, err))
	}
	if left := copied.files(); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestAnUploadThatACrashLeftIsRemovedUnlessItMayBeAnotherMachines(t *testing.T) {
	f := newFolder(t)
	for _, name := range []string{"old", "recent"} {
		must(t, errors.Join(os.Mkdir(f.dir+"/incoming/"+name, 0o700), os.WriteFile(f.dir+"/incoming/"+name+"/piece", nil, 0o600)))
	}
	must(t, os.Chtimes(f.dir+"/incoming/old", time.Time{}, time.Now().Add(-2*time.Hour)))
	_, err := blob.OpenSharedFolder(f.dir)
	if want := []string{f.dir + "/incoming/recent/piece"}; err != nil || !slices.Equal(f.files(), want) {
		t.Errorf("left in a shared folder: %v, %v", f.files(), err)
	}
	if _, err := blob.OpenFolder(f.dir); err != nil || len(f.files()) > 0 {
		t.Errorf("left: %v, %v", f.files(), err)
	}
}

// A pause is an empty reader that calls a function first.
type pause func()

func (p pause) Read([]byte) (int, error) { p(); return 0, io.EOF }

func TestManyPutsAtOnceHoldAboutOnePieceEach(t *testing.T) {
	const puts = 32
	f, content := newFolder(t), make([]byte, 5<<19)
	f.put(content) // makes the encoders
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	var paused, measured, done sync.WaitGroup
	paused.Add(puts)
	measured.Add(1)
	for range puts {
		done.Go(func() {
			if _, err := f.Put(t.Context(), io.MultiReader(bytes.NewReader(content), pause(func() { paused.Done(); measured.Wait() }))); err != nil {
				t.Error(err)
			}
		})
	}
	paused.Wait()
	grown := heap() - before
	measured.Done()
	done.Wait()
	if grown > puts*2<<20 {
		t.Errorf("%d uploads hold %d MiB", puts, grown>>20)
	}
}

// FuzzDecompress holds Decompress against the library's stream decoder.
func FuzzDecompress(f *testing.F) {
	for _, content := range []string{"", "abc", strings.Repeat("--- FAIL: TestOrders\n", 9000), string(noise(300))} {
		_, err := blob.Split(strings.NewReader(content), func(p blob.Piece) error { f.Add(slices.Clone(p.Frame)); return nil })
		must(f, err)
	}
	f.Add([]byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x02\x00\x02\x00\x10\x00\x03\x00\x10\x00")) // states half of its size
	stream, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(f, err)
	f.Fuzz(func(t *testing.T, frame []byte) {
		got, err := blob.Decompress(frame, nil)
		if err != nil {
			if !errors.Is(err, blob.ErrAltered) {
				t.Errorf("the error is not ErrAltered: %v", err)
			}
			return
		}
		must(t, stream.Reset(bytes.NewReader(frame)))
		if want, _ := io.ReadAll(stream); len(got) > 1<<20 || !bytes.Equal(got, want) {
			t.Errorf("it gave %d bytes, and the stream decoder %d", len(got), len(want))
		}
	})
}

func FuzzIndex(f *testing.F) {
	blobs := newFolder(f)
	name, path := blobs.put(bytes.Repeat([]byte("line\n"), 220_000))
	index, err := os.ReadFile(path + ".pieces/index.json")
	must(f, err)
	f.Add(index)
	f.Add([]byte(`[{"piece":"","size":-1}]`))
	f.Fuzz(func(t *testing.T, index []byte) {
		must(t, os.WriteFile(path+".pieces/index.json", index, 0o600))
		content, err := blobs.Open(t.Context(), name)
		if err == nil {
			_, err = io.Copy(io.Discard, content)
			must(t, content.Close())
		}
		if err != nil && !blob.Lost(err) {
			t.Errorf("the blob does not count as lost: %v", err)
		}
	})
}
