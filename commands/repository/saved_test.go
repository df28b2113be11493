package repository_test

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/commands/commandstest"
	"github.com/turnlog/turnlog/commands/repository"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/eventstore"
)

// A longFixture has the execution "e", whose stream is long enough to have been saved twice.
type longFixture struct {
	*commandstest.Fixture
	dir string
	// The rest is about the last restart.
	recordsRead int
	warnings    []error
}

const (
	extensions = 2*repository.SaveEvery + 10
	firstKey   = "first"
)

func newLongFixture(t *testing.T) *longFixture {
	f := &longFixture{dir: t.TempDir()}
	f.Fixture = commandstest.New(t, func(c *commands.Config) { c.SavedStates = f.savedStates("key") })
	f.CreateWithURL("e", "http://127.0.0.1:1", 1)
	caller := f.Admin
	caller.Key = firstKey
	for range extensions {
		_, err := f.Extend(t.Context(), caller, "e", 1, 0, 0, "")
		f.Must(err)
		caller.Key = ""
	}
	return f
}

func (f *longFixture) savedStates(key string) *repository.SavedStates {
	return repository.NewSavedStates(f.dir, []byte(key), func(err error) { f.warnings = append(f.warnings, err) })
}

// An editedStore passes each stream's records through edit.
type editedStore struct {
	eventstore.Store
	edit func(from int64, records [][]byte) [][]byte
}

func (s editedStore) ReadStream(ctx context.Context, stream string, from int64, limit int) ([][]byte, error) {
	records, err := s.Store.ReadStream(ctx, stream, from, limit)
	return s.edit(from, records), err
}

// restart returns a new service on the same log and folder. If edit is not nil, it changes what the service reads.
func (f *longFixture) restart(key string, edit func(from int64, records [][]byte) [][]byte) *commands.Service {
	f.recordsRead, f.warnings = 0, nil
	config := f.Config
	config.SavedStates = f.savedStates(key)
	config.Store = editedStore{f.Store, func(from int64, records [][]byte) [][]byte {
		f.recordsRead += len(records)
		if edit != nil {
			return edit(from, records)
		}
		return records
	}}
	return commands.New(config)
}

func (f *longFixture) load(s *commands.Service) *execution.State {
	f.Helper()
	state, err := s.Executions.Load(f.Context(), execution.Stream("e"))
	f.Must(err)
	return state
}

func (f *longFixture) expectLoad(when, key string, wantsReplay bool, warnings int) {
	f.Helper()
	config := f.Config
	config.SavedStates = nil
	want, got := f.load(commands.New(config)), f.load(f.restart(key, nil))
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: the state differs from that of a replay", when)
	}
	if replayed := f.recordsRead > repository.SaveEvery; replayed != wantsReplay || len(f.warnings) != warnings {
		f.Errorf("%s: %d records were read, with the warnings %v", when, f.recordsRead, f.warnings)
	}
}

func TestOnlyAnIntactSavedStateOfThisBuildIsUsed(t *testing.T) {
	f := newLongFixture(t)
	f.expectLoad("after a restart", "key", false, 0)

	files, _ := filepath.Glob(f.dir + "/*")
	content, err := os.ReadFile(files[0])
	f.Must(err)
	content[len(content)/2]++
	f.Must(os.WriteFile(files[0], content, 0o600))
	f.expectLoad("with a changed byte", "key", true, 1)
	f.expectLoad("once it is made again", "key", false, 0)

	f.Must(os.RemoveAll(f.dir))
	f.expectLoad("without the folder", "key", true, 0)
	f.expectLoad("with another key", "other", true, 0)
}

func TestSavingAStateDeletesTheOldOnes(t *testing.T) {
	f := newLongFixture(t)
	for name, days := range map[string]int{"old": 31, "recent": 29} {
		written := time.Now().AddDate(0, 0, -days)
		f.Must(os.WriteFile(filepath.Join(f.dir, name), nil, 0o600))
		f.Must(os.Chtimes(filepath.Join(f.dir, name), written, written))
	}
	f.load(f.restart("other", nil))
	files, err := os.ReadDir(f.dir)
	if err != nil || len(files) != 2 || files[1].Name() != "recent" {
		t.Errorf("got %v, %v; want the new file and the recent one", files, err)
	}
}

func TestARepeatIsRecognizedFromASavedState(t *testing.T) {
	f := newLongFixture(t)
	f.Admin.Key = firstKey
	view, err := f.restart("key", nil).Extend(t.Context(), f.Admin, "e", 1, 0, 0, "")
	if err != nil || view.Version != extensions || f.recordsRead > repository.SaveEvery {
		t.Errorf("version %d after reading %d records: %v", view.Version, f.recordsRead, err)
	}
}

func TestASavedStateFollowsTheLog(t *testing.T) {
	f := newLongFixture(t)
	broken := f.restart("key", func(from int64, records [][]byte) [][]byte {
		if i := 5 - from; i >= 0 && i < int64(len(records)) {
			records[i] = []byte("junk")
		}
		return records
	})
	f.load(broken)
	broken.Forget(execution.Stream("e"))
	for range 2 {
		if _, err := broken.Pause(t.Context(), f.Admin, "e", ""); fault.CodeOf(err) != fault.Unreadable {
			t.Fatalf("a command on a stream that is known to be damaged: %v", err)
		}
	}
	f.expectLoad("after the log was mended", "key", true, 0)

	const kept = 100
	rolledBack := f.restart("key", func(from int64, records [][]byte) [][]byte {
		return records[:min(len(records), int(max(0, kept-from)))]
	})
	if version := f.load(rolledBack).Version(); version != kept-1 {
		t.Errorf("a log that was rolled back has the version %d", version)
	}
}
