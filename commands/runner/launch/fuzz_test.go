package launch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"testing"
)

// The agent can write anything into its copy of the login, which is then synced to the user's file.
func FuzzTheUsersLoginIsReplacedOnlyByALogin(f *testing.F) {
	const login = `{"tokens": {"access": "a"}, "mode": "chat"}`
	for _, seed := range []string{`{"tokens": {"access": "b"}, "mode": "chat"}`, `{}`, `{"tokens": null, "mode": "a"}`, `{"tokens": {}, "mode": "a", "mode": 1}`, login + "x", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, written []byte) {
		dir := t.TempDir()
		l := loginCopy{Real: dir + "/real", Copy: dir + "/copy", Sum: sha256.Sum256([]byte(login))}
		if err := errors.Join(os.WriteFile(l.Real, []byte(login), 0o600), os.WriteFile(l.Copy, written, 0o600), l.sync(dir+"/record")); err != nil {
			t.Fatal(err)
		}
		var members map[string]json.RawMessage
		content, _ := os.ReadFile(l.Real)
		begins := func(name string, first byte) bool { return len(members[name]) > 0 && members[name][0] == first }
		if json.Unmarshal(content, &members) != nil || !begins("tokens", '{') || !begins("mode", '"') {
			t.Errorf("the user's login is now %q", content)
		}
	})
}
