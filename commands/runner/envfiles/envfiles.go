// Package envfiles finds and reads env files, such as .env. Package secret says which of their values are secrets.
package envfiles

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// maxParsedBytes bounds how much Secrets parses, for all its folders together.
const maxParsedBytes = 2 * MaxBytes

// Secrets returns the secrets to hide in a person's text about work in these folders, as entries for a secret.Redactor.
// It skips what is not the absolute path of something that exists.
func Secrets(folders []string) (entries []string) {
	parsed := 0
	for _, path := range near(folders) {
		if parsed >= maxParsedBytes {
			break
		}
		content, _ := Read(path)
		parsed += len(content)
		entries = append(entries, secret.InEnvFileForPeople(filepath.Base(path), content)...)
	}
	// A password for development may be the project's name. The path of the folder is recorded in any case.
	return slices.DeleteFunc(entries, func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(folders, func(dir string) bool { return strings.Contains(dir, value) })
	})
}

// near returns the paths of the env files in these folders, and in the rest of their git repositories. It searches a
// folder first, since the search of a large repository may end before it gets there.
func near(folders []string) (paths []string) {
	seen := map[string]bool{} // has both the folders that were searched and the files that were found
	isNew := func(path string) bool {
		wasSeen := seen[path]
		seen[path] = true
		return !wasSeen
	}
	for _, dir := range folders {
		if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) {
			continue
		}
		starts := []string{filepath.Clean(dir)}
		if top, found := repositoryOf(starts[0]); found {
			starts = append(starts, top)
		}
		for _, start := range starts {
			if isNew(start) {
				paths = append(paths, slices.DeleteFunc(search(start), func(path string) bool { return !isNew(path) })...)
			}
		}
	}
	return paths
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
