package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/turnlog/turnlog/eventstore/blob"
)

// The files of a witness.
const (
	CheckpointFile = "checkpoint"
	PublicKeyFile  = "key.pub"
	signingKeyFile = "key"
	viewsFile      = "views"
)

// A Witness is the path of a folder that holds the signing key and the newest checkpoint. It lies outside
// the data folder, so that it survives a loss or rollback of that folder. It need not exist yet.
type Witness string

func (w Witness) read(name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(string(w), name))
	return string(text), err
}

func (w Witness) write(name, text string) error {
	return blob.WriteFile(filepath.Join(string(w), name), text)
}

// Key returns the public key. If there is none, the error wraps fs.ErrNotExist.
func (w Witness) Key() (string, error) {
	key, err := w.read(PublicKeyFile)
	return strings.TrimSpace(key), err
}

// Checkpoint returns the newest checkpoint. If there is none, the error wraps fs.ErrNotExist.
func (w Witness) Checkpoint() (c Checkpoint, err error) {
	signed, err := w.read(CheckpointFile)
	if err != nil {
		return c, err
	}
	key, err := w.Key()
	if err == nil {
		c, err = ParseCheckpoint(signed, key)
	}
	if err != nil {
		return c, w.damaged(err)
	}
	return c, nil
}

// damaged deliberately does not wrap cause. Otherwise one missing file would match
// fs.ErrNotExist, which callers take to mean that there is no witness at all.
func (w Witness) damaged(cause error) error {
	return fmt.Errorf("the witness %s is damaged: %s. Repair it from a copy, or move it away: the next start then creates a new witness, and trusts the log as it is", w, cause.Error())
}

// ViewsCount returns the number of events that the views are known to have held. Views that
// hold fewer are treated as an older copy, rather than as merely behind after a crash.
func (w Witness) ViewsCount() int64 {
	text, _ := w.read(viewsFile)
	count, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return count
}

// SetViewsCount stores the number that ViewsCount returns.
func (w Witness) SetViewsCount(count int64) error { return w.write(viewsFile, fmt.Sprintln(count)) }

// DeriveKey returns a secret key for one purpose, which only those who can read the signing key can know.
func (w Witness) DeriveKey(purpose string) ([]byte, error) {
	secret, err := w.read(signingKeyFile)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil), nil
}

// signer returns the signing key. If create is set and either key file is missing, it generates a new key pair.
func (w Witness) signer(create bool) (note.Signer, error) {
	secret, err := w.read(signingKeyFile)
	_, publicErr := w.Key()
	if create && errors.Is(errors.Join(err, publicErr), fs.ErrNotExist) {
		secret, err = w.makeKey()
	}
	if err != nil {
		return nil, w.damaged(fmt.Errorf("it has no signing key that can be used: %w", err))
	}
	signer, err := note.NewSigner(strings.TrimSpace(secret))
	if err != nil {
		return nil, w.damaged(fmt.Errorf("its signing key is invalid: %w", err))
	}
	return signer, nil
}

func (w Witness) makeKey() (string, error) {
	secret, public, err := note.GenerateKey(rand.Reader, "turnlog/"+strings.ToLower(rand.Text()[:16]))
	if err == nil {
		err = os.MkdirAll(string(w), 0o700)
	}
	if err == nil {
		err = w.write(PublicKeyFile, public+"\n")
	}
	if err == nil {
		err = errors.Join(w.write(signingKeyFile, secret+"\n"), blob.SyncDir(filepath.Dir(string(w))))
	}
	return secret, err
}
