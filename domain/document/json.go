package document

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/fault"
)

func (d *Document) readJSON(text []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		_, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return d.refuse(fault.Invalid, 1, "", "empty; want a JSON value")
		case err != nil:
			return d.malformedJSON(text, err)
		case dec.StackDepth() > MaxNesting:
			return d.tooDeep(lineAt(text, dec.InputOffset()))
		case dec.StackDepth() > 0:
			continue
		}
		if rest := bytes.TrimSpace(text[dec.InputOffset():]); len(rest) > 0 {
			return d.refuse(fault.Invalid, lineAt(text, dec.InputOffset()), "", "more follows the JSON value")
		}
		d.json = text
		return nil
	}
}

func (d *Document) malformedJSON(text []byte, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return d.refuse(fault.Invalid, lineAt(text, syntax.ByteOffset), pathOf(syntax.JSONPointer), "malformed JSON: %v", syntax.Err)
	}
	return d.refuse(fault.Invalid, 0, "", "malformed JSON: %v", err)
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}

// jsonLines maps each path of valid JSON to the line where it starts.
func jsonLines(text []byte) map[string]int {
	lines := map[string]int{}
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	for line, counted := 1, int64(0); ; counted = dec.InputOffset() {
		if _, err := dec.ReadToken(); err != nil {
			return lines
		}
		line += bytes.Count(text[counted:dec.InputOffset()], []byte("\n"))
		if path := pathOf(dec.StackPointer()); lines[path] == 0 {
			lines[path] = line
		}
	}
}

// pathOf spells /steps/0/gate as steps[0].gate.
func pathOf(pointer jsontext.Pointer) string {
	path := ""
	for token := range pointer.Tokens() {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			path += "[" + token + "]"
		} else {
			path = member(path, token)
		}
	}
	return path
}
