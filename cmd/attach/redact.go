package attach

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/secret"
)

// Secrets hides those of a hook's environment. The path of a file is none: if
// it were hidden, the gate could not see that a call reads that file.
func Secrets(environ []string) secret.Redactor {
	return secret.Redactor{}.With(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if !filepath.IsAbs(value) || !secret.IsName(name) {
			return false
		}
		_, err := os.Lstat(value)
		return err == nil
	})...)
}

// CheckCommand refuses a call that the gate would misjudge once it is redacted.
func CheckCommand(secrets secret.Redactor, call policy.Call) error {
	var args struct {
		Command string `json:"command"`
		Cmd     string `json:"cmd"`
	}
	_ = json.Unmarshal(call.Args, &args) // the gate runs no command that is not text
	if call.Tool != "apply_patch" && (secrets.HidesSyntax(args.Command) || secrets.HidesSyntax(args.Cmd)) {
		return errors.New("hiding the secret in this command would hide shell syntax; pass the secret in a variable")
	}
	return nil
}

// Withheld returns a keyed digest of the values in args that redaction changes,
// so that two calls that differ only in a secret do not share an approval.
func (l Link) Withheld(secrets secret.Redactor, args []byte) string {
	redacted, _ := secrets.JSON(args) // the payload has been read as JSON
	plain := jsontext.NewDecoder(bytes.NewReader(args))
	sent := jsontext.NewDecoder(bytes.NewReader(redacted), jsontext.AllowDuplicateNames(true))
	var hidden []string
	for token, err := plain.ReadToken(); err == nil; token, err = plain.ReadToken() {
		if shown, _ := sent.ReadToken(); shown.String() != token.String() {
			hidden = append(hidden, fmt.Sprintf("%q%q", token.String(), plain.StackPointer()))
		}
	}
	slices.Sort(hidden)
	mac := hmac.New(sha256.New, []byte(l.Token))
	mac.Write([]byte(strings.Join(hidden, "")))
	return hex.EncodeToString(mac.Sum(nil))
}

// Shorten cuts the long strings of a large, redacted payload. A report that took
// longer to send than a hook may wait would hold up all the later ones.
func Shorten(payload []byte) []byte {
	const large, longest = 1 << 20, 32 << 10
	if len(payload) <= large {
		return payload
	}
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(bytes.NewReader(payload)), jsontext.NewEncoder(&out)
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return out.Bytes()
		}
		if token.Kind() == '"' {
			token = jsontext.String(execution.Cut(token.String(), longest))
		}
		if enc.WriteToken(token) != nil {
			return payload
		}
	}
}
