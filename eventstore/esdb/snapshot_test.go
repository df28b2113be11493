package esdb

import (
	"io/fs"
	"testing"

	"github.com/turnlog/turnlog/eventstore"
)

func snap(t *testing.T, url string) *Snapshot {
	t.Helper()
	s, err := OpenSnapshot(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestSnapshot(t *testing.T) {
	server, s := start(t)
	crowd(server, "foreign", 50)
	_, err := OpenSnapshot(t.Context(), server.URL())
	fails(t, err, fs.ErrNotExist, "")
	tip := add(t, s, "a", eventstore.Tip{}, "0")
	add(t, s, "b", eventstore.Tip{}, "x")
	tip = add(t, s, "a", tip, "1")
	snapshot := snap(t, server.URL())
	add(t, s, "a", tip, "late")
	must(t, s.Close())

	equal(t, "log", all(t, snapshot), "0:a/0=0 1:b/0=x 2:a/1=1")
	equal(t, "stream", text(t, snapshot, "a"), "0 1")
	equal(t, "live stream", text(t, snapshot.Live(), "a"), "0 1 late")
	log, err := snapshot.ReadAll(t.Context(), eventstore.Cursor{}, 10)
	must(t, err)
	entries, err := eventstore.Collect(snapshot.StreamEntries(t.Context(), "a"))
	must(t, err)
	equal(t, "entries of a", entries, []eventstore.Entry{log[0], log[2]})
	before := server.Counts().Scanned
	entries, err = eventstore.Collect(snapshot.StreamEntries(t.Context(), "b"))
	must(t, err)
	equal(t, "entries of b", entries, log[1:2])
	equal(t, "events scanned again", server.Counts().Scanned-before, 0)
}

func TestLongStreamInASnapshot(t *testing.T) {
	server, _ := start(t)
	const length = maxPage + 5
	crowd(server, ours+"s", length)
	snapshot := snap(t, server.URL())
	entries, err := eventstore.Collect(snapshot.StreamEntries(t.Context(), "s"))
	must(t, err)
	equal(t, "last entry", describe(entries[len(entries)-1]), "2052:s/2052=")
	for length, want := range map[int64]string{length: "", length + 1: "scavenged: version 2053 is gone"} {
		why, err := snapshot.Hidden(t.Context(), "s", length)
		must(t, err)
		equal(t, "why", why, want)
	}
}
