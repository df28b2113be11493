package secret

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON returns value compacted, with secrets hidden in its strings and with
// every string or number below a secret-looking key replaced.
func (r Redactor) JSON(value []byte) ([]byte, error) {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewReader(value))
	enc := jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true))
	key, keyDepth := "", 0 // the secret-looking key that the value is below
	for {
		tok, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		} else if err != nil {
			return nil, err
		}
		container, count := dec.StackIndex(dec.StackDepth())
		switch kind := tok.Kind(); {
		case kind == '"' && container == '{' && count%2 == 1:
			if tok = jsontext.String(r.Text(tok.String())); key == "" && isKey(tok.String()) {
				key, keyDepth = tok.String(), dec.StackDepth()
			}
		case (kind == '"' || kind == '0') && key != "":
			tok = jsontext.String(mark(key))
		case kind == '"':
			tok = jsontext.String(r.Text(tok.String()))
		}
		if dec.StackDepth() == keyDepth && count%2 == 0 {
			key = ""
		}
		if err := enc.WriteToken(tok); err != nil {
			return nil, err
		}
	}
}
