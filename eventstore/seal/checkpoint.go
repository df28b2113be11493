// Package seal proves that the log has only grown. It builds an RFC 6962 tree
// over the stored records, and keeps a signed checkpoint of it in a witness.
package seal

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Checkpoint is a signed statement of the log's size and root hash, in the C2SP format.
type Checkpoint struct {
	// Origin is the key's name. From the second generation of the log on, a slash and its number follow.
	Origin string
	Size   int64
	Root   tlog.Hash
	// Note is the whole, with its signature.
	Note string
}

// ParseCheckpoint reads a checkpoint that the public key has signed.
func ParseCheckpoint(signed, key string) (Checkpoint, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(key))
	if err != nil {
		return Checkpoint{}, errors.New("that is no public key; `turnlog key` prints one")
	}
	n, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return Checkpoint{}, fmt.Errorf("that is no checkpoint signed by the key %s: %w", verifier.Name(), err)
	}
	lines := append(strings.Split(n.Text, "\n"), "", "")
	c := Checkpoint{Origin: lines[0], Note: signed}
	size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
	c.Size = int64(size)
	if c.Root, err = tlog.ParseHash(lines[2]); err != nil || sizeErr != nil || !strings.HasPrefix(c.Origin+"/", verifier.Name()+"/") {
		return Checkpoint{}, errors.New("that note is no checkpoint of this key's log")
	}
	return c, nil
}

// Generation counts from 1, and rises with each accepted loss.
func (c Checkpoint) Generation() int {
	if parts := strings.Split(c.Origin, "/"); len(parts) == 3 {
		n, _ := strconv.Atoi(parts[2]) // it was signed as a number
		return n
	}
	return 1
}

func sign(signer note.Signer, generation int, size int64, root tlog.Hash) (c Checkpoint, err error) {
	c = Checkpoint{Origin: signer.Name(), Size: size, Root: root}
	if generation > 1 {
		c.Origin += "/" + strconv.Itoa(generation)
	}
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", c.Origin, size, root)}, signer)
	c.Note = string(signed)
	return c, err
}
