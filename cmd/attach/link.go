// Package attach is the user's side of attached agents: the hooks in their
// settings, the token that these use, and the reports that are yet to be sent.
package attach

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/commands/runner/jsonfile"
)

// A Link is all that a hook knows of the service.
type Link struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Name is the token's.
	Name string `json:"name"`
	// Certificate, in PEM, is the only one to trust, if it is set.
	Certificate string `json:"certificate,omitempty"`
}

// LinkPath is where the link is kept.
func LinkPath() string { return filepath.Join(config.Folder(), "hook.json") }

// LoadLink returns the zero Link if none was saved.
func LoadLink() (Link, error) { return load[Link](LinkPath()) }

// Save keeps the link for installed hooks.
func (l Link) Save() error { return save(LinkPath(), l) }

// Forget deletes the saved link, and what was still to be sent with it.
func (l Link) Forget() error {
	return errors.Join(os.RemoveAll(LinkPath()), os.RemoveAll(l.Spool().Dir))
}

func load[T any](path string) (v T, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return v, nil
	} else if err != nil {
		return v, err
	}
	if err := json.Unmarshal(text, &v); err != nil {
		return v, fmt.Errorf("%s is damaged; delete it, and run `turnlog hook install` again: %w", path, err)
	}
	return v, nil
}

// save writes a file that only its owner can read.
func save(path string, v any) error {
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.WithIndent("  "))
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return jsonfile.Replace(path, append(text, '\n'), 0o600)
}
