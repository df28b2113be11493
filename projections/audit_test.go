package projections

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/sqlite"
)

func FuzzABlockGivesBackItsHeadings(f *testing.F) {
	f.Add(int64(0), int64(0), "", []byte{})
	f.Add(int64(math.MaxInt64), int64(math.MinInt64), "\xff\x00", []byte{2, 2, 2, 9})
	f.Add(int64(-1), int64(1), "turn.started", []byte{0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, version, micros int64, name string, junk []byte) {
		want := []heading{{1, version, micros, name, name, name}, {2, 0, -micros, "s", name, ""}, {9, 1, version, name, "", "s"}}
		b := newBlock()
		for _, h := range want {
			b.add(h, func(term) {})
		}
		if got, err := unpack(b.packed); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v: %v", got, want, err)
		}
		if got, err := unpack(append(b.packed, junk...)); err == nil && len(junk) > 0 && len(got) == len(want) {
			t.Error("bytes after the last heading are ignored")
		}
	})
}

func TestEventsAreFoundAroundALossAtTheEndOfABlock(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), t.TempDir()+"/log.db"
	store := must(sqlite.Open(ctx, path))
	defer store.Close()
	var tip eventstore.Tip
	for i := range 4 * blockSize {
		before := tip
		record := must(tip.Link(&eventstore.Record{Stream: "s", Type: "t", Time: time.Unix(int64(i), 0).UTC(), Data: []byte("{}")}))
		must(0, store.Append(ctx, "s", before, [][]byte{record}))
	}
	db := must(sqlite.Connect(path))
	must(db.ExecContext(ctx, "DELETE FROM events WHERE idx BETWEEN 250 AND 769"))
	must(0, db.Close())
	log := must(sqlite.OpenSnapshot(ctx, path))
	defer log.Close()
	v := must(Open(ctx, t.TempDir()+"/views.db", log, zerolog.Nop()))
	defer v.Close()
	must(0, v.Fill(ctx))
	var got []int64
	for _, e := range must(v.Events(ctx, EventFilter{Since: time.Unix(248, 0), Until: time.Unix(771, 0), Limit: 10})).Items {
		got = append(got, e.Index)
	}
	if fmt.Sprint(got) != "[248 249 770 771]" {
		t.Errorf("found %v", got)
	}
}

func TestViewsWhoseLastBlockIsLostOrDamagedStartAgain(t *testing.T) {
	t.Parallel()
	store, entries := logOf(t, "e")
	for change, want := range map[string]string{
		"DELETE FROM audit": "does not end with event 1",
		"UPDATE audit SET headings = substr(headings, 1, 20)": "is damaged",
	} {
		path := t.TempDir() + "/views.db"
		v := must(Open(t.Context(), path, store, zerolog.Nop()))
		must(0, v.Apply(t.Context(), entries))
		must(v.db.ExecContext(t.Context(), change))
		must(0, v.Close())
		v = must(Open(t.Context(), path, store, zerolog.Nop()))
		if !strings.Contains(v.Discarded, want) || v.Cursor().Count != 0 {
			t.Errorf("%s: they are at %d, after %q", change, v.Cursor().Count, v.Discarded)
		}
		must(0, v.Close())
	}
}
