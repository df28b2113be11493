package eventstore

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// encode gives what json.Marshal would, without reading the data again.
func (r *Record) encode() (_ []byte, err error) {
	var buffer [512]byte
	b := buffer[:0]
	text := func(name, value string) {
		var quoteErr error
		b, quoteErr = jsontext.AppendQuote(append(b, name...), value)
		err = cmp.Or(err, quoteErr)
	}
	text(`{"stream":`, r.Stream)
	b = strconv.AppendInt(append(b, `,"version":`...), r.Version, 10)
	text(`,"type":`, r.Type)
	b = strconv.AppendInt(append(b, `,"schema":`...), int64(r.Schema), 10)
	b, timeErr := r.Time.AppendText(append(b, `,"time":"`...))
	text(`","actor":`, r.Actor)
	if text(`,"request":`, r.Request); r.Digest != "" {
		text(`,"digest":`, r.Digest)
	}
	text(`,"prev":`, r.Prev)
	return slices.Concat(b, []byte(`,"data":`), r.Data, []byte("}")), cmp.Or(err, timeErr)
}

// decodePlain reads a record that is laid out as encode writes it, and has only
// plain ASCII outside its data. That is nearly all, and takes a third of the time
// of json.Unmarshal. If it reports true, json.Unmarshal would give the same record.
func (r *Record) decodePlain() bool {
	const dataName = `,"data":`
	end := bytes.Index(r.stored, []byte(dataName))
	if end < 0 || r.stored[len(r.stored)-1] != '}' {
		return false
	}
	// One string holds all the fields.
	p := plain{rest: string(r.stored[:end]), ok: true}
	r.Stream = p.text(`{"stream":"`)
	r.Version = p.number(`,"version":`)
	r.Type = p.text(`,"type":"`)
	r.Schema = int(p.number(`,"schema":`))
	at := p.text(`,"time":"`)
	r.Actor = p.text(`,"actor":"`)
	r.Request = p.text(`,"request":"`)
	if strings.HasPrefix(p.rest, `,"digest":"`) {
		r.Digest = p.text(`,"digest":"`)
	}
	r.Prev = p.text(`,"prev":"`)
	r.Data = jsontext.Value(slices.Clip(r.stored[end+len(dataName) : len(r.stored)-1]))
	return p.ok && p.rest == "" && r.setTime(at) && isShallowObject(r.Data)
}

// setTime takes only what it would write itself, since time.Parse is more lenient than JSON's rules.
func (r *Record) setTime(text string) bool {
	var err error
	var buffer [len(time.RFC3339Nano)]byte
	r.Time, err = time.Parse(time.RFC3339Nano, text)
	return err == nil && strings.HasSuffix(text, "Z") && string(r.Time.AppendFormat(buffer[:0], time.RFC3339Nano)) == text
}

// isShallowObject leaves out data so long that the record around it could pass the limit on nesting.
func isShallowObject(data jsontext.Value) bool {
	const maxLength = 16 << 10
	return len(data) >= 2 && len(data) < maxLength && data[0] == '{' && data[len(data)-1] == '}' && data.IsValid()
}

// plain takes fields off the front of a text, and is no longer ok once one does not fit.
type plain struct {
	rest string
	ok   bool
}

func (p *plain) text(opening string) string {
	rest, opens := strings.CutPrefix(p.rest, opening)
	text, rest, closes := strings.Cut(rest, `"`)
	p.rest, p.ok = rest, p.ok && opens && closes
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '\\' {
			p.ok = false
		}
	}
	return text
}

func (p *plain) number(opening string) (n int64) {
	const maxDigits = 9
	rest, opens := strings.CutPrefix(p.rest, opening)
	digits := 0
	for ; digits < min(len(rest), maxDigits) && '0' <= rest[digits] && rest[digits] <= '9'; digits++ {
		n = n*10 + int64(rest[digits]-'0')
	}
	p.rest, p.ok = rest[digits:], p.ok && opens && (digits == 1 || digits > 1 && rest[0] != '0')
	return n
}
