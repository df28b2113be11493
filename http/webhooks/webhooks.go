// Package webhooks verifies deliveries and maps them to facts. Each format is
// one file and one line of formats. Nothing of a payload but its facts leaves here.
package webhooks

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
)

// MaxBytes bounds a body. GitHub sends none that is larger.
const MaxBytes = 25 << 20

// FormatAgent is the one format that brings notices, and no CI results.
const FormatAgent = "agent"

// A Delivery is what one request says. It has no facts if its type is of no use.
type Delivery struct {
	// ID is the sender's own.
	ID      string
	Reports []ci.Report
	Notices []execution.Notice
}

// A verifier says why a request is not from the holder of the secret, or returns nil.
type verifier func(h http.Header, body []byte) error

type format struct {
	verifier func(secret string) (verifier, error)
	read     func(h http.Header, body []byte) (Delivery, error)
}

var formats = map[string]format{
	"github":    {gitHubVerifier, readGitHub},
	"gitlab":    {gitLabVerifier, readGitLab},
	"ci":        {standardVerifier, readCI},
	FormatAgent: {standardVerifier, readAgent},
}

// Formats returns the names of the formats.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// A Source is one configured sender.
type Source struct {
	// Silence is after how long without a report its executions are abandoned.
	Silence execution.Duration

	verify verifier
	read   func(http.Header, []byte) (Delivery, error)
}

// New returns a source, or says what is wrong with its secret.
func New(formatName, secret string) (Source, error) {
	f, ok := formats[formatName]
	switch {
	case !ok:
		return Source{}, errors.New("the format is unknown")
	case secret == "":
		return Source{}, errors.New("it is not set")
	}
	verify, err := f.verifier(secret)
	return Source{Silence: execution.DefaultSilence, verify: verify, read: f.read}, err
}

// Receive refuses a request as unauthenticated before it reads any of it, and then as invalid.
func (s Source) Receive(h http.Header, body []byte) (Delivery, error) {
	if err := s.verify(h, body); err != nil {
		return Delivery{}, fault.New(fault.Unauthenticated, "%v", err)
	}
	d, err := s.read(h, body)
	if err != nil {
		return Delivery{}, fault.New(fault.Invalid, "cannot read the delivery: %.500v", err)
	}
	return d, nil
}

// decodeForeign reads a provider's payload. The parts that are skipped may hold
// anything, and not checking their names is much of the speed.
func decodeForeign(body []byte, v any) error {
	return json.Unmarshal(body, v, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
