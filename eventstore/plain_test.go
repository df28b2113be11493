package eventstore

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

const usual = `{"stream":"s","version":10,"type":"t","schema":1,"time":"2025-01-02T03:04:05.06Z","actor":"a","request":"r","digest":"d","prev":"p","data":{"n":[0,"é"]}}`

func agreesWithJSON(t *testing.T, stored []byte) (plain bool) {
	got, want := Record{stored: stored}, Record{stored: stored}
	if !got.decodePlain() {
		return false
	}
	if err := json.Unmarshal(stored, &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v, %v", stored, got, want, err)
	}
	return true
}

func TestPlainDecodingAgreesWithJSONAfterAnyChangeOfAByte(t *testing.T) {
	for _, stored := range append(chain(t), []byte(usual)) {
		if !agreesWithJSON(t, stored) {
			t.Errorf("%s is not taken as plain", stored)
		}
	}
	for i := range len(usual) {
		agreesWithJSON(t, []byte(usual[:i]))
		agreesWithJSON(t, slices.Delete([]byte(usual), i, i+1))
		for b := range 256 {
			agreesWithJSON(t, slices.Replace([]byte(usual), i, i+1, byte(b)))
			agreesWithJSON(t, slices.Insert([]byte(usual), i, byte(b)))
		}
	}
}

func TestARecordThatIsNotPlainIsStillRead(t *testing.T) {
	r := Decode(bytes.Replace([]byte(usual), []byte(`"a"`), []byte(`"zoë \"z\""`), 1))
	if r.Damaged() || r.Actor != `zoë "z"` || r.Prev != "p" {
		t.Errorf("%+v", r)
	}
}

func FuzzPlainDecodingAgreesWithJSON(f *testing.F) {
	f.Add([]byte(usual))
	f.Add([]byte(strings.Replace(usual, `]}}`, `]},"data":{}}`, 1)))
	f.Add([]byte(strings.Replace(usual, `[0,"é"]`, strings.Repeat("[", 9999)+strings.Repeat("]", 9999), 1)))
	f.Fuzz(func(t *testing.T, stored []byte) { agreesWithJSON(t, stored) })
}

func FuzzEncodingAgreesWithJSON(f *testing.F) {
	f.Add("s", "", int64(0), int64(0))
	f.Add("zoë \"z\" <\u2028\x00\\", "digest", int64(-7), int64(1_800_000_000_123_450))
	f.Add("\xff", "", int64(1), int64(1))
	f.Add(strings.Repeat("long", 200), "\xff", int64(1), int64(1))
	f.Add("s", "", int64(1), int64(1)<<62)
	f.Fuzz(func(t *testing.T, text, digest string, n, micros int64) {
		r := &Record{Stream: text, Version: n, Type: text + "t", Schema: int(n) + 1, Time: time.UnixMicro(micros).UTC(),
			Actor: text + "a", Request: text + "r", Digest: digest, Prev: text + "p", Data: []byte(`{"n":[0,"é"]}`)}
		got, err := r.encode()
		if want, wantErr := json.Marshal(r); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("got %s, %v\nwant %s, %v", got, err, want, wantErr)
		}
	})
}
