package execution

import (
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/fault"
)

// The zero of a Duration, Count or Dollars means "not set". A written zero is
// refused, so that `cost_usd: 0` can never be taken for "no cap".

func isNull(data []byte) bool { return string(data) == "null" }

// A Duration is a positive length of time, written as 90s, 15m or 2h30m.
type Duration time.Duration

func (d Duration) String() string {
	s := time.Duration(d).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d *Duration) UnmarshalJSON(data []byte) error {
	if isNull(data) {
		return nil
	}
	var text string
	err := json.Unmarshal(data, &text)
	parsed, parseErr := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || parseErr != nil || parsed <= 0 {
		return fault.New(fault.Invalid, "want a duration above zero, such as 90s, 15m or 48h, found %.40s", data)
	}
	*d = Duration(parsed)
	return nil
}

// A Hold is a Duration that may be zero.
type Hold Duration

func (h Hold) MarshalText() ([]byte, error) { return Duration(h).MarshalText() }

func (h *Hold) UnmarshalJSON(data []byte) error {
	if zero, err := time.ParseDuration(strings.Trim(string(data), `"`)); err == nil && zero == 0 {
		return nil
	}
	return (*Duration)(h).UnmarshalJSON(data)
}

// A Count is a whole number above zero.
type Count int

func (c *Count) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*int)(c)); err != nil || *c <= 0 && !isNull(data) {
		return fault.New(fault.Invalid, "want a whole number above zero, found %.40s", data)
	}
	return nil
}

// Dollars is an amount above zero.
type Dollars float64

func (d *Dollars) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*float64)(d)); err != nil || *d <= 0 && !isNull(data) || *d > MaxCostUSD {
		return fault.New(fault.Invalid, "want an amount above zero, such as 2.50, found %.40s", data)
	}
	return nil
}

// MaxCostUSD bounds any amount, so that sums stay exact and finite.
const MaxCostUSD = 1e6

// AddCost adds to a billionth of a dollar, so that 0.1 + 0.2 is 0.3.
func AddCost(a, b float64) float64 { return math.Round((a+b)*1e9) / 1e9 }

// MaxInlineBytes is the most output that an event holds itself.
const MaxInlineBytes = 4 << 10

// An Output is text of any size. Past MaxInlineBytes, Text is its start and
// its end, and the whole is a blob.
type Output struct {
	Text string `json:"text"`
	Blob string `json:"blob,omitempty"`
	Size int64  `json:"size,omitzero"`
}

// Excerpt returns text of at most limit bytes: all of the size bytes in r, or
// their start and, at greater length, their end.
func Excerpt(r io.Reader, size, limit int64) (string, error) {
	const gap = "\n[…]\n"
	var text strings.Builder
	if size > limit {
		head, tail := limit/4, limit-limit/4-int64(len(gap))
		if _, err := io.CopyN(&text, r, head); err != nil {
			return "", err
		}
		if _, err := io.CopyN(io.Discard, r, size-head-tail); err != nil {
			return "", err
		}
		text.WriteString(gap)
		size = tail
	}
	_, err := io.CopyN(&text, r, size)
	return strings.ToValidUTF8(text.String(), "?"), err
}

// NewOutput makes an Output of the size bytes in r, which are already redacted.
// If they are too many for an event, put stores them as a blob.
func NewOutput(r io.ReaderAt, size int64, put func(io.Reader) (string, error)) (Output, error) {
	text, err := Excerpt(io.NewSectionReader(r, 0, size), size, MaxInlineBytes)
	if err != nil || size <= MaxInlineBytes {
		return Output{Text: text}, err
	}
	name, err := put(io.NewSectionReader(r, 0, size))
	return Output{Text: text, Blob: name, Size: size}, err
}

// TextOutput is NewOutput for text that is in memory.
func TextOutput(text string, put func(io.Reader) (string, error)) (Output, error) {
	if len(text) <= MaxInlineBytes {
		return Output{Text: strings.ToValidUTF8(text, "?")}, nil
	}
	return NewOutput(strings.NewReader(text), int64(len(text)), put)
}

// MaxSummary is where summaries and error messages are cut, in characters.
const MaxSummary = 2000

// Cut shortens s to at most limit characters.
func Cut(s string, limit int) string {
	if len(s) <= limit || utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s[:min(len(s), limit*utf8.UTFMax)])[:limit-1]) + "…"
}

func marshalTextOr(text string, other any) ([]byte, error) {
	if text != "" {
		return json.Marshal(text)
	}
	return json.Marshal(other, json.Deterministic(true))
}

// unmarshalTextOr reads a value that is either text, or of the other kind.
func unmarshalTextOr(dec *jsontext.Decoder, kind jsontext.Kind, text *string, other any, want string) error {
	switch dec.PeekKind() {
	case kind:
		return json.UnmarshalDecode(dec, other)
	case 'n':
		return dec.SkipValue()
	case '"':
		if err := json.UnmarshalDecode(dec, text); err != nil || strings.TrimSpace(*text) != "" {
			return err
		}
	default:
		if err := dec.SkipValue(); err != nil {
			return err
		}
	}
	return fault.New(fault.Invalid, "want %s", want)
}
