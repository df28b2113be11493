package eventstore

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"
)

func chain(t *testing.T) (stored [][]byte) {
	var tip Tip
	for _, data := range []string{`{"n":0}`, `{"n":1}`, `{"n":2}`} {
		record, err := tip.Link(&Record{Stream: "s", Type: "t", Schema: 1, Time: time.Unix(0, 0).UTC(), Actor: "a", Request: "r", Data: []byte(data)})
		if err != nil {
			t.Fatal(err)
		}
		stored = append(stored, record)
	}
	return stored
}

func follow(stored [][]byte) error {
	var tip Tip
	for _, record := range stored {
		if err := tip.Follow("s", Decode(record), func(*Record) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

func TestTheStoredForm(t *testing.T) {
	const want = `{"stream":"s","version":0,"type":"t","schema":1,"time":"1970-01-01T00:00:00Z","actor":"a","request":"r","prev":"","data":{"n":0}}`
	if got := string(chain(t)[0]); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnyChangeBeforeTheLastRecordBreaksTheChain(t *testing.T) {
	good := chain(t)
	if err := follow(good); err != nil {
		t.Fatal(err)
	}
	broken := [][][]byte{good[1:], {good[0], good[2]}, {good[0], good[2], good[1]}, {good[0], append(bytes.Clone(good[1]), ' '), good[2]}}
	for record := range 2 {
		for i := range good[record] {
			altered := slices.Clone(good)
			altered[record] = bytes.Clone(good[record])
			altered[record][i] ^= 1
			broken = append(broken, altered)
		}
	}
	for _, stored := range broken {
		if err := follow(stored); !errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: %v", stored, err)
		}
	}
}
