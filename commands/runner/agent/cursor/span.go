package cursor

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const blanks = " \t\r\n"

// A span is the bytes text[start:end].
type span struct{ start, end int }

// locate finds an object or a list in JSON text.
func locate(text []byte, pointer jsontext.Pointer) (at span, found bool) {
	dec := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return span{}, false
		} else if dec.StackPointer() != pointer {
			continue
		}
		switch offset := int(dec.InputOffset()); token.Kind() {
		case '{', '[':
			at.start = offset - 1
		case '}', ']':
			return span{at.start, offset}, true
		}
	}
}

// cutElement removes an element of a list, with one comma beside it.
func cutElement(text []byte, at span) []byte {
	head, tail := bytes.TrimRight(text[:at.start], blanks), text[at.end:]
	if rest, ok := bytes.CutSuffix(head, []byte(",")); ok {
		return slices.Concat(rest, tail)
	}
	if rest, ok := bytes.CutPrefix(bytes.TrimLeft(tail, blanks), []byte(",")); ok {
		tail = rest
	}
	return slices.Concat(head, tail)
}
