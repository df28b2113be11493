// Package incident writes, reads and verifies incident files. An incident file holds the events and
// blobs of one execution or plan, with proofs that anybody can check with the public key of the log.
package incident

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/projections/timeline"
)

// An incident file is a ustar archive, specified in docs/reference/formats.md. It is not compressed, so no entry
// can be larger than the file, and blobs can be read in place.
const (
	// formatVersion is the version that Export writes. Every later release must still read it.
	formatVersion = 1

	manifestEntry   = "manifest"
	checkpointEntry = "checkpoint"
	eventsEntry     = "events.jsonl"
	blobEntryPrefix = "blobs/"

	maxManifestBytes   = 32 << 20
	maxCheckpointBytes = 64 << 10
	maxEventsBytes     = 1 << 30
	maxEvents          = 1_000_000
	maxEventLineBytes  = 2 * eventstore.MaxAppendBytes
)

// A manifest is the exporter's signed list of the file's contents. It shows that nothing was removed,
// which inclusion proofs cannot.
type manifest struct {
	Execution        string   `json:"execution,omitempty"`
	Plan             string   `json:"plan,omitempty"`
	Executions       []string `json:"executions,omitempty"`
	CheckpointSHA256 string   `json:"checkpoint_sha256"`
	Events           int64    `json:"events"`
	EventsSHA256     string   `json:"events_sha256"`
	Blobs            []string `json:"blobs"`
}

func (m manifest) subject() timeline.Subject {
	if m.Plan != "" {
		return timeline.Subject{ID: m.Plan, IsPlan: true}
	}
	return timeline.Subject{ID: m.Execution}
}

// subjects returns the execution, or the plan and its executions. The file has their streams in full.
func (m manifest) subjects() []timeline.Subject {
	subjects := []timeline.Subject{m.subject()}
	for _, id := range m.Executions {
		subjects = append(subjects, timeline.Subject{ID: id})
	}
	return subjects
}

func (m manifest) sign(witness seal.Witness) (string, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return "", err
	}
	return witness.SignStatement(fmt.Sprintf("incident %d\n%s\n", formatVersion, body))
}

func parseManifest(signed string) (m manifest, err error) {
	text, _ := seal.StatementText(signed)
	head, body, _ := strings.Cut(text, "\n")
	number, ok := strings.CutPrefix(head, "incident ")
	switch {
	case !ok:
		return m, errors.New("its manifest is not Turnlog's")
	case number != strconv.Itoa(formatVersion):
		return m, fmt.Errorf("it has format %.20s, and this Turnlog knows up to %d; upgrade Turnlog", number, formatVersion)
	case json.Unmarshal([]byte(body), &m) != nil || (m.Execution == "") == (m.Plan == ""):
		return m, errors.New("its manifest is damaged")
	}
	return m, nil
}

// A provenRecord is one line of the events entry.
type provenRecord struct {
	Index  int64            `json:"index"`
	Proof  tlog.RecordProof `json:"proof"`
	stored []byte
}

// recordMember starts the last member of a line. The record is added and cut out as text, so that no
// JSON library can change its bytes.
const recordMember = `,"record":`

func (p provenRecord) line() ([]byte, error) {
	if bytes.ContainsRune(p.stored, '\n') || len(p.stored) > eventstore.MaxAppendBytes {
		return nil, fmt.Errorf("event %d is no record that Turnlog wrote; run `turnlog verify`", p.Index)
	}
	head, err := json.Marshal(p)
	return fmt.Appendf(bytes.TrimSuffix(head, []byte("}")), "%s%s}\n", recordMember, p.stored), err
}

func parseProvenRecord(line string) (p provenRecord, ok bool) {
	head, rest, _ := strings.Cut(line, recordMember)
	stored, ok := strings.CutSuffix(rest, "}")
	ok = ok && json.Unmarshal([]byte(head+"}"), &p) == nil && p.Index >= 0
	p.stored = []byte(stored)
	return p, ok
}
