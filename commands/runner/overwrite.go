package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/secret"
)

// maxOverwrittenBytes is the size of the largest file that ReadOverwritten returns.
const maxOverwrittenBytes = 1 << 20

// ReadOverwritten returns the content of a file that the agent of an execution which is running here wants to replace.
//
// The agent chooses the path, and the content goes on record before anybody has agreed. Redaction finds only the secrets
// that it knows, so every file that is likely to hold others is refused. The errors name no path.
func (r *Runner) ReadOverwritten(id string, file policy.Overwrite) (string, error) {
	held, isHere := r.leases.Find(id)
	if !isHere {
		return "", errors.New("the agent does not run inside this service")
	}
	if err := checkPathForSecrets(file); err != nil {
		return "", err
	}
	if held.Policy.Conceals(file.Path, r.Sandboxes.Home) {
		return "", errors.New("it is one of the files that a sandbox hides")
	}
	return readPublicText(held.View.Source(file.Path))
}

// checkPathForSecrets returns an error if a file's path alone suggests that it holds secrets.
func checkPathForSecrets(file policy.Overwrite) error {
	isIn := func(folder string) bool { return paths.Within(folder, file.Path) }
	switch {
	case isNamedLikeSecrets(file.Path) || isNamedLikeSecrets(file.Written):
		return errors.New("it is named like a file of secrets")
	case isIn("/proc") || isIn("/sys"):
		return errors.New("it belongs to the kernel")
	case file.InWorkspace:
		return nil
	case isIn("/run") || isIn("/var/run") || isIn("/private/var/run") || isIn("/dev"):
		// A sandbox has its own /run and /dev. Containers get their secrets in /run, with a mode that lets everybody read them.
		return errors.New("it is in a folder where running programs keep their state and their secrets")
	case strings.Contains(file.Path+file.Written, "/."):
		return errors.New("it is a dot file or in a dot folder outside the workspace, where settings often hold keys")
	}
	return nil
}

func isNamedLikeSecrets(path string) bool {
	return git.IsSecretFile(path) || secret.IsEnvFile(filepath.Base(path))
}

// readPublicText reads a text file whose mode lets every user read it.
func readPublicText(path string) (string, error) {
	errUnreadable := errors.New("it cannot be read as a plain file")
	f, err := paths.OpenRegular(path)
	if err != nil {
		return "", errUnreadable
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return "", errUnreadable
	} else if info.Mode().Perm()&0o004 == 0 {
		return "", errors.New("its mode keeps other users from reading it")
	}
	content, err := io.ReadAll(io.LimitReader(f, maxOverwrittenBytes+1))
	switch {
	case err != nil:
		return "", errUnreadable
	case len(content) > maxOverwrittenBytes:
		return "", fmt.Errorf("it is over %d MiB", maxOverwrittenBytes>>20)
	case bytes.IndexByte(content, 0) >= 0 || !utf8.Valid(content):
		return "", errors.New("it is binary")
	}
	return string(content), nil
}
