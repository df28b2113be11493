// Package jsonfile edits somebody else's JSON file, and leaves every other byte as it is.
package jsonfile

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Blanks are the white space of JSON.
const Blanks = " \t\r\n"

// A Span is the bytes text[Start:End].
type Span struct{ Start, End int }

var stringOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|//[^\r\n]*|(?s:/\*.*?\*/)`)

// Uncomment returns text with blanks in place of its comments, and so with the same offsets.
func Uncomment(text []byte) []byte {
	return stringOrComment.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return bytes.Repeat([]byte(" "), len(match))
	})
}

// Locate finds an object or a list in JSON text without comments.
func Locate(text []byte, pointer jsontext.Pointer) (at Span, found bool) {
	dec := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return Span{}, false
		} else if dec.StackPointer() != pointer {
			continue
		}
		switch offset := int(dec.InputOffset()); token.Kind() {
		case '{', '[':
			at.Start = offset - 1
		case '}', ']':
			return Span{at.Start, offset}, true
		}
	}
}

// Cut removes a value, with its name if it has one, and with one comma beside it.
// The name must hold no quote.
func Cut(text []byte, at Span) []byte {
	plain := Uncomment(text)
	before := bytes.TrimRight(plain[:at.Start], Blanks)
	if bytes.HasSuffix(before, []byte(":")) {
		at.Start = bytes.LastIndexByte(before[:bytes.LastIndexByte(before, '"')], '"')
		before = bytes.TrimRight(plain[:at.Start], Blanks)
	}
	head, tail := bytes.TrimRight(text[:at.Start], Blanks), text[at.End:]
	after, more := bytes.CutPrefix(bytes.TrimLeft(plain[at.End:], Blanks), []byte(","))
	if rest := len(tail) - len(after); more {
		tail = slices.Concat(bytes.TrimLeft(tail[:rest-1], Blanks), tail[rest:])
	}
	if len(head) > len(before) && !bytes.HasPrefix(bytes.TrimLeft(tail, " \t\r"), []byte("\n")) {
		head = text[:at.Start] // the line break may end a comment
	}
	if !more && bytes.HasSuffix(before, []byte(",")) {
		return slices.Concat(head[:len(before)-1], head[len(before):], tail)
	}
	return slices.Concat(head, tail)
}
