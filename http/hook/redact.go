package hook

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

	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/texts"
)

// redactorFor returns a redactor for the secrets in a hook's environment. It skips a value that is the
// path of an existing file: if that were redacted, the policy could not see that a call reads the
// file.
func redactorFor(environ []string) secret.Redactor {
	return secret.Redactor{}.With(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if !filepath.IsAbs(value) || !secret.IsName(name) {
			return false
		}
		_, err := os.Lstat(value)
		return err == nil
	})...)
}

// checkRedactable returns an error for a command whose redaction would remove shell syntax, since the
// policy would then judge a different command from the one that runs.
func checkRedactable(secrets secret.Redactor, call policy.Call) error {
	var args struct {
		Command string `json:"command"`
		Cmd     string `json:"cmd"`
	}
	_ = json.Unmarshal(call.Args, &args) // the policy allows no command that is not a string
	if call.Tool != patchTool && (secrets.HidesSyntax(args.Command) || secrets.HidesSyntax(args.Cmd)) {
		return errors.New("hiding the secret in this command would hide shell syntax; pass the secret in a variable")
	}
	return nil
}

// digestOfRedacted returns a keyed digest of the values in args that redaction changes, so that two
// calls that differ only in a secret do not share an approval.
func digestOfRedacted(key string, secrets secret.Redactor, args []byte) string {
	redacted, _ := secrets.JSON(args) // args is part of a payload that was parsed as JSON
	plain := jsontext.NewDecoder(bytes.NewReader(args))
	sent := jsontext.NewDecoder(bytes.NewReader(redacted), jsontext.AllowDuplicateNames(true))
	var hidden []string
	for token, err := plain.ReadToken(); err == nil; token, err = plain.ReadToken() {
		if shown, _ := sent.ReadToken(); shown.String() != token.String() {
			hidden = append(hidden, fmt.Sprintf("%q%q", token.String(), plain.StackPointer()))
		}
	}
	slices.Sort(hidden)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(strings.Join(hidden, "")))
	return hex.EncodeToString(mac.Sum(nil))
}

// shorten truncates the long strings of a large, redacted payload. An event that takes longer to send
// than the timeout of a hook would block all later events in the spool.
func shorten(payload []byte) []byte {
	const large, longest = 1 << 20, 32 << 10
	if len(payload) <= large {
		return payload
	}
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewReader(payload))
	enc := jsontext.NewEncoder(&out)
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return out.Bytes()
		}
		if token.Kind() == '"' {
			token = jsontext.String(texts.Cut(token.String(), longest))
		}
		if enc.WriteToken(token) != nil {
			return payload
		}
	}
}
