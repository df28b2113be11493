package seal

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// statementPrefix has a space, which no key's name has. So a statement's first
// line is never an origin, and no statement is a checkpoint.
const statementPrefix = "turnlog "

// ErrOtherKey says that a statement has no signature by the given key.
var ErrOtherKey = errors.New("it is not signed by that key")

// SignStatement returns a signed note of "turnlog " and then text, which must end in a newline.
func (w Witness) SignStatement(text string) (string, error) {
	signer, err := w.signer(false)
	if err != nil {
		return "", err
	}
	signed, err := note.Sign(&note.Note{Text: statementPrefix + text}, signer)
	return string(signed), err
}

// StatementText returns what SignStatement was given, without looking at the signature.
func StatementText(signed string) (text string, ok bool) {
	text, ok = strings.CutPrefix(signed[:strings.LastIndex(signed, "\n\n")+1], statementPrefix)
	return text, ok
}

// CheckStatement reports whether the key's signature is good. It is an error if there is none.
func CheckStatement(signed, key string) (bool, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(key))
	if err != nil {
		return false, errors.New("that is no public key; `turnlog key` prints one")
	}
	_, err = note.Open([]byte(signed), note.VerifierList(verifier))
	if _, unsigned := errors.AsType[*note.UnverifiedNoteError](err); unsigned {
		return false, fmt.Errorf("%w, %s", ErrOtherKey, verifier.Name())
	}
	return err == nil, nil
}
