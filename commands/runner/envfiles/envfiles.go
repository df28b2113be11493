// Package envfiles finds and reads env files, such as .env. Package secret says which of their values are secrets.
package envfiles

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/domain/secret"
)

// MaxBytes is how much of a file Read returns.
const MaxBytes = 1 << 20

// unsearched names the folders that are not searched: git's folder, installed packages and caches.
var unsearched = []string{".git", "node_modules", "site-packages", "__pycache__"}

// Find lists the env files in the folder rel, relative to top. It also searches, level by level, each subfolder for
// whose full path enter returns true; a nil enter means none. It reads only names, and follows no symlink to a folder.
func Find(top, rel string, enter func(path string) bool) (rels []string) {
	for folders := []string{rel}; len(folders) > 0; folders = folders[1:] {
		dir, err := os.OpenFile(filepath.Join(top, folders[0]), os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			continue // an agent cannot read this folder either
		}
		files, _ := dir.ReadDir(-1)
		_ = dir.Close()
		for _, file := range files {
			switch name := file.Name(); {
			case !file.IsDir() && secret.IsEnvFile(name):
				rels = append(rels, filepath.Join(folders[0], name))
			case file.IsDir() && enter != nil && !slices.Contains(unsearched, name) && enter(filepath.Join(top, folders[0], name)):
				folders = append(folders, filepath.Join(folders[0], name))
			}
		}
	}
	return rels
}

// maxSearchedFolders bounds a search that somebody waits for.
const maxSearchedFolders = 5000

// InRepository returns the paths of the env files in the git repository that has dir, if there is one.
func InRepository(dir string) []string {
	top, found := repositoryOf(dir)
	if !found {
		return nil
	}
	return search(top)
}

// Secrets returns the secrets of the env files in these folders, as entries for a secret.Redactor. For a folder in a git
// repository, it searches the whole repository. It skips what is not the absolute path of something that exists.
func Secrets(folders []string) (entries []string) {
	searched := map[string]bool{}
	for _, dir := range folders {
		if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) {
			continue
		}
		if top, found := repositoryOf(dir); found {
			dir = top
		}
		if searched[dir] {
			continue
		}
		searched[dir] = true
		for _, path := range search(dir) {
			content, _ := Read(path)
			entries = append(entries, secret.InEnvFile(filepath.Base(path), content)...)
		}
	}
	return entries
}

func repositoryOf(dir string) (top string, found bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// search returns the paths of the env files in the maxSearchedFolders folders that are nearest to top.
func search(top string) (paths []string) {
	searched := 0
	enter := func(string) bool {
		searched++
		return searched <= maxSearchedFolders
	}
	for _, rel := range Find(top, "", enter) {
		paths = append(paths, filepath.Join(top, rel))
	}
	return paths
}

// Read returns a regular file's content and its status change time, which no process can forge. For a symlink, the
// time is the later of the symlink's and the target's. The time is 0 if the file cannot be opened.
func Read(path string) (content []byte, changed int64) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		content, _ = io.ReadAll(io.LimitReader(file, MaxBytes)) // after an error, use what was read
	}
	var target, link unix.Stat_t
	if errors.Join(unix.Fstat(int(file.Fd()), &target), unix.Lstat(path, &link)) != nil {
		return nil, 0
	}
	return content, max(target.Ctim.Nano(), link.Ctim.Nano())
}
