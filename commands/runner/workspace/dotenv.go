package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/commands/runner/envfiles"
	"github.com/turnlog/turnlog/commands/runner/snapshot"
	"github.com/turnlog/turnlog/domain/secret"
)

const (
	// dotEnvNote has every secret that the execution has found in env files. A secret that was since removed from its env
	// file can still be in the workspace or a snapshot. A fork inherits this note.
	dotEnvNote = "dotenv"
	// envFilesNote has the paths of the env files, so that the whole workspace has to be searched only once.
	envFilesNote = "envfiles"
	// finalEnvNote has the contents of the env files from when the execution last stopped running. It exists only while no
	// process of the execution runs.
	finalEnvNote = "envleft"
)

// LearnDotEnv returns the secrets that env files have or once had, as entries for a Redactor.
//
// Before the first turn, first is true. LearnDotEnv then reads all env files, and returns the latest change time of those in
// the workspace. Later calls pass that time as changed, and skip the workspace's files that have changed since, because an
// agent may have written them. Two sources always count: the env files of the user's checkout, and entries that were added
// after SaveFinalEnvFiles.
func (t *Tree) LearnDotEnv(first bool, changed int64) (entries []string, _ int64, _ error) {
	tops := []string{t.Root}
	sub := ""
	if t.Origin != nil {
		tops = append(tops, t.Origin.Checkout)
		sub = t.Origin.Sub
	}
	var rels []string
	_, err := t.Store.LoadNote(envFilesNote, &rels)
	found := make([][]string, len(tops))
	var searches sync.WaitGroup
	for i, top := range tops {
		if first {
			searches.Go(func() {
				found[i] = envfiles.Find(top, "", func(path string) bool { return !slices.Contains(t.Private, path) })
			})
		} else {
			found[i] = envfiles.Find(top, sub, nil)
		}
	}
	searches.Wait()
	rels = sortedSet(append(rels, slices.Concat(found...)...))
	if first && len(rels) > 0 {
		err = t.Store.SaveNote(envFilesNote, rels)
	}
	var later []string
	for _, top := range tops {
		for _, rel := range rels {
			content, at := envfiles.Read(filepath.Join(top, rel))
			if first && top == t.Root {
				changed = max(changed, at)
			}
			if top != t.Root || at <= changed {
				entries = append(entries, secret.InEnvFile(filepath.Base(rel), content)...)
			} else if !isLinkSince(filepath.Join(top, rel), changed) {
				later = append(later, secret.InEnvFile(filepath.Base(rel), content)...)
			}
		}
	}
	added, leftErr := t.addedWhileStopped(later)
	entries, noteErr := t.rememberDotEnv(append(entries, added...))
	if err := errors.Join(err, leftErr, noteErr); err != nil {
		return entries, changed, fmt.Errorf("remember the secrets of env files: %w", err)
	}
	return entries, changed, nil
}

// EnvFiles has the contents of env files, by path.
type EnvFiles map[string][]byte

// ReadEnvFiles returns the workspace's env files, or nil if one of them cannot be read in full.
func (t *Tree) ReadEnvFiles() EnvFiles {
	var rels []string
	if _, err := t.Store.LoadNote(envFilesNote, &rels); err != nil {
		return nil
	}
	files := EnvFiles{}
	for _, rel := range sortedSet(append(rels, envfiles.Find(t.Root, "", nil)...)) {
		path := filepath.Join(t.Root, rel)
		content, at := envfiles.Read(path)
		if _, err := os.Stat(path); at == 0 && !errors.Is(err, os.ErrNotExist) || len(content) == envfiles.MaxBytes {
			return nil
		}
		files[rel] = content
	}
	return files
}

// SaveFinalEnvFiles records the env files as they are when no process of the execution runs any more.
func (t *Tree) SaveFinalEnvFiles(files EnvFiles) error { return t.Store.SaveNote(finalEnvNote, files) }

// DeleteFinalEnvFiles deletes the record of SaveFinalEnvFiles. It has to be called before any process of the execution runs
// again.
func (t *Tree) DeleteFinalEnvFiles() error { return t.Store.DeleteNote(finalEnvNote) }

// addedWhileStopped returns the entries that no env file had when SaveFinalEnvFiles was called. An agent may have written
// the other entries.
func (t *Tree) addedWhileStopped(entries []string) ([]string, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var left EnvFiles
	if found, err := t.Store.LoadNote(finalEnvNote, &left); !found || err != nil {
		return nil, err
	}
	for rel, content := range left {
		had := map[string]bool{}
		for _, entry := range secret.InEnvFile(filepath.Base(rel), content) {
			had[valueOf(entry)] = true
		}
		entries = slices.DeleteFunc(entries, func(entry string) bool {
			return had[valueOf(entry)] || bytes.Contains(content, []byte(valueOf(entry)))
		})
	}
	return entries, nil
}

func valueOf(entry string) string {
	_, value, _ := strings.Cut(entry, "=")
	return value
}

// isLinkSince reports whether path is a symlink that was created after the time `changed`. Such a symlink could point to a
// file that anyone can write.
func isLinkSince(path string, changed int64) bool {
	var link unix.Stat_t
	return unix.Lstat(path, &link) == nil && link.Mode&unix.S_IFMT == unix.S_IFLNK && link.Ctim.Nano() > changed
}

// rememberDotEnv adds entries to the saved secrets, and returns all saved secrets.
func (t *Tree) rememberDotEnv(entries []string) ([]string, error) {
	var kept []string
	_, err := t.Store.LoadNote(dotEnvNote, &kept)
	all := sortedSet(slices.Concat(kept, entries))
	if err == nil && len(all) > len(kept) {
		err = t.Store.SaveNote(dotEnvNote, all)
	}
	return all, err
}

// inheritDotEnv adds the saved secrets of another execution's store to this tree's.
func (t *Tree) inheritDotEnv(earlier snapshot.Store) error {
	var kept []string
	_, err := earlier.LoadNote(dotEnvNote, &kept)
	_, noteErr := t.rememberDotEnv(kept)
	return errors.Join(err, noteErr)
}

// withoutCommitted returns secrets without the env file values that occur in line and that the user had already committed,
// as in .env.example. Pushing such a value again reveals nothing.
func (t *Tree) withoutCommitted(ctx context.Context, secrets secret.Redactor, line string) secret.Redactor {
	head := t.Start.Origin.Head
	return secret.Redactor{}.With(slices.DeleteFunc(secrets.Entries(), func(entry string) bool {
		value := valueOf(entry)
		return head != "" && secret.IsFromEnvFile(entry) && strings.Contains(line, value) &&
			t.Git().Run(ctx, strings.NewReader(value), io.Discard, "grep", "--quiet", "--fixed-strings", "-f", "-", head, "--", ":/") == nil
	})...)
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
