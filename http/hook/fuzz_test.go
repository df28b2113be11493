package hook

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// A string of a payload that the hook misses is not searched for env files and their secrets.
func FuzzEveryStringOfAPayloadIsFound(f *testing.F) {
	f.Add([]byte(`{"command": "cat \u002eenv", "edits": [{"new_string": "A=\"b\"\n"}, 1e40, null]}`))
	f.Add([]byte(`"\ud83d\ude00"`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		got := stringsIn(payload)
		var value any
		if !jsontext.Value(payload).IsValid() || json.Unmarshal(payload, &value) != nil {
			return
		}
		if want := stringsOf(value); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func stringsOf(value any) (all []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case map[string]any:
		return append(slices.Collect(maps.Keys(v)), stringsOf(slices.Collect(maps.Values(v)))...)
	case []any:
		for _, item := range v {
			all = append(all, stringsOf(item)...)
		}
	}
	return all
}
