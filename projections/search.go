package projections

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore/blob"
)

// A search looks for text in JSON, in any letter case and however it is escaped.
// It is not safe for concurrent use.
type search struct {
	text  []byte
	blobs blob.Reader
	plain []byte // reused
}

func newSearch(text string, blobs blob.Reader) *search {
	return &search{text: appendLower(nil, []byte(text)), blobs: blobs}
}

// largeField starts the name of each field whose blob is searched.
var largeField = []byte(`"large_`)

// mayFind spares decoding the stored records that cannot match.
func (s *search) mayFind(record []byte) bool {
	return s.in(record) || bytes.Contains(record, largeField)
}

// finds reports whether an event's data has the text, or the arguments that were too large for it.
func (s *search) finds(ctx context.Context, data jsontext.Value) (bool, error) {
	if len(s.text) == 0 || s.in(data) {
		return true, nil
	}
	var large struct {
		Args execution.Output `json:"large_args"`
		Data execution.Output `json:"large_data"`
	}
	namesBlobs := s.blobs != nil && bytes.Contains(data, largeField) && json.Unmarshal(data, &large) == nil
	if !namesBlobs {
		return false, nil
	}
	if found, err := s.inBlob(ctx, large.Args.Blob); found || err != nil {
		return found, err
	}
	return s.inBlob(ctx, large.Data.Blob)
}

// inBlob finds nothing in a blob that was purged.
func (s *search) inBlob(ctx context.Context, name string) (bool, error) {
	content, err := s.blobs.Open(ctx, name)
	if errors.Is(err, blob.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer content.Close()
	value, err := io.ReadAll(content) // the limit of a tool call bounds it
	return s.in(value), err
}

func (s *search) in(value []byte) bool {
	s.plain = s.plain[:0]
	for {
		at := bytes.IndexByte(value, '\\')
		if at < 0 {
			s.plain = appendLower(s.plain, value)
			return bytes.Contains(s.plain, s.text)
		}
		r, size := unescape(value[at:])
		s.plain = utf8.AppendRune(appendLower(s.plain, value[:at]), unicode.ToLower(r))
		value = value[at+size:]
	}
}

// unescape reads the JSON escape that text starts with. Where there is none, the backslash stands for itself.
func unescape(text []byte) (r rune, size int) {
	const spelled, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if len(text) > 1 {
		if i := strings.IndexByte(spelled, text[1]); i >= 0 {
			return rune(meant[i]), 2
		}
	}
	for _, size := range [...]int{len(`\u0000`), len(`\ud800\udc00`)} {
		if plain, err := jsontext.AppendUnquote(nil, `"`+string(text[:min(size, len(text))])+`"`); err == nil {
			r, _ = utf8.DecodeRune(plain)
			return r, min(size, len(text))
		}
	}
	return '\\', 1
}

func appendLower(to, text []byte) []byte {
	start := len(to)
	to = append(to, text...)
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return append(to[:start+i], bytes.ToLower(text[i:])...)
		} else if 'A' <= c && c <= 'Z' {
			to[start+i] = c + 'a' - 'A'
		}
	}
	return to
}

// inJSON spells text as it stands inside a JSON string.
func inJSON(text string) []byte {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "")) // valid text always encodes
	return quoted[1 : len(quoted)-1]
}
