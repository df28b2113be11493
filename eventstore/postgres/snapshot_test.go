package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/postgres/pgtest"
)

func TestASnapshotStaysAsItWasOpened(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.Schema(t)
	for _, none := range []string{url, url + "x", url} {
		if _, err := OpenSnapshot(ctx, none); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a snapshot of no log: %v", err)
		}
	}
	s := open(t, url)
	name, putErr := s.Blobs().Put(ctx, strings.NewReader("blob"))
	_, keyErr := s.Key(ctx, []byte("key"))
	must(t, errors.Join(putErr, keyErr, start(t, s, "a"), start(t, s, "b")))
	want, err := s.ReadAll(ctx, eventstore.Cursor{}, 10)
	must(t, err)
	snapshot, err := OpenSnapshot(ctx, url+"&default_transaction_read_only=on")
	must(t, err)
	defer snapshot.Close()
	must(t, s.Append(ctx, "b", eventstore.Tip{}.After([]byte("b")), [][]byte{[]byte("later")}))

	all, allErr := snapshot.ReadAll(ctx, eventstore.Cursor{}, 10)
	entries, entriesErr := eventstore.Collect(snapshot.StreamEntries(ctx, "b"))
	head, headErr := snapshot.Head(ctx)
	must(t, errors.Join(allErr, entriesErr, headErr))
	if !reflect.DeepEqual(all, want) || !reflect.DeepEqual(entries, want[1:]) || head != want[1].Position {
		t.Errorf("all %v, stream %v, head %q", all, entries, head)
	}
	then, thenErr := snapshot.ReadStream(ctx, "b", 0, 10)
	now, nowErr := snapshot.Live().ReadStream(ctx, "b", 0, 10)
	key, keyErr := snapshot.Key(ctx)
	content, err := snapshot.Blobs().Open(ctx, name)
	must(t, errors.Join(thenErr, nowErr, keyErr, err))
	text, err := io.ReadAll(content)
	if got := fmt.Sprintf("%s %s %s %s", then, now, key, text); got != "[b] [b later] key blob" {
		t.Errorf("got %s, %v", got, err)
	}
}

// brokenOff fails after its first page.
type brokenOff struct{ eventstore.Reader }

func (b brokenOff) ReadAll(ctx context.Context, from eventstore.Cursor, limit int) ([]eventstore.Entry, error) {
	if from.Count > 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return b.Reader.ReadAll(ctx, from, limit)
}

func TestImportCopiesIntoAnEmptyLogWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	const end = 2500
	ctx, url := t.Context(), pgtest.Schema(t)
	from, to := open(t, pgtest.Schema(t)), open(t, url)
	var records [][]byte
	for i := range end + 1 {
		records = append(records, fmt.Appendf(nil, "{\"é\\n\":\t%d}", i))
	}
	must(t, from.Append(ctx, "s", eventstore.Tip{}, records))
	fails(t, to.Import(ctx, brokenOff{from}, end), "unexpected EOF")
	holds(t, url, "")

	must(t, to.Import(ctx, from, end))
	want, wantErr := from.ReadAll(ctx, eventstore.Cursor{}, end)
	_, headErr := to.Head(ctx)
	got, gotErr := to.ReadAll(ctx, eventstore.Cursor{}, 2*end)
	must(t, errors.Join(wantErr, headErr, gotErr))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%d entries, which are not the %d of the source", len(got), len(want))
	}
	must(t, to.Append(ctx, "s", eventstore.Tip{Length: end - 1}.After(records[end-1]), records[end:]))
	fails(t, to.Import(ctx, from, end), "not empty")
}
