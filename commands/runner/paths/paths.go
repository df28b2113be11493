// Package paths has the file and path operations that the runner's packages share.
//
// In these packages, a real path is an absolute path in which all symlinks are resolved, as Real returns it.
package paths

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Within reports whether path is dir or lies below dir. Both must be clean paths.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// Exists reports whether anything exists at a path. A broken symlink counts.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A Resolver resolves symlinks, and caches what it finds at each path. So it suits resolving many paths at one moment,
// and does not see later changes. The zero value is ready for use. It is not safe for concurrent use.
type Resolver struct {
	// View, if it is set, means that paths are given as programs see them through that view.
	View *View
	seen map[string]entry
}

type entry struct {
	exists bool
	// target is set if the entry is a symlink.
	target string
}

func (r *Resolver) look(path string) entry {
	e, known := r.seen[path]
	if known {
		return e
	}
	if parent, known := r.seen[filepath.Dir(path)]; !known || parent.exists {
		target, err := os.Readlink(r.View.Source(path))
		e = entry{exists: err == nil || errors.Is(err, syscall.EINVAL), target: target}
	}
	if r.seen == nil {
		r.seen = map[string]entry{}
	}
	r.seen[path] = e
	return e
}

// Exists is a cached version of the function Exists, for a path that Follow has returned.
func (r *Resolver) Exists(path string) bool { return r.look(path).exists }

// IsFolder reports whether a path that Follow has returned is a folder.
func (r *Resolver) IsFolder(path string) bool { return r.Exists(path) && r.Exists(path+"/.") }

// Follow resolves the symlinks in an absolute path. Unlike filepath.EvalSymlinks, it also works if the path does not
// exist yet, and then returns where a write would create the file. It resolves nothing below /proc.
//
// If visit is not nil, it is called for every existing folder, symlink and file on the way.
func (r *Resolver) Follow(name string, visit func(path string, isLink bool)) string {
	const maxLinks = 255
	resolved := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := step(resolved, rest[0])
		rest = rest[1:]
		// The targets of the symlinks in /proc depend on the process that reads them.
		if next == "/proc" {
			return filepath.Join(next, strings.ReplaceAll(strings.Join(rest, "/"), "..", "up"))
		} else if next == resolved {
			continue
		}
		found := r.look(next)
		if visit != nil && found.exists {
			visit(next, found.target != "")
		}
		if found.target == "" || links == maxLinks {
			resolved = next
			continue
		}
		links++
		if filepath.IsAbs(found.target) {
			resolved = "/"
		}
		rest = append(strings.Split(found.target, "/"), rest...)
	}
	return resolved
}

// step is filepath.Join for a clean folder and one name. It is much faster, and each start of a sandbox takes thousands of steps.
func step(folder, name string) string {
	if folder == "/" || name == "" || name == "." || name == ".." {
		return filepath.Join(folder, name)
	}
	return folder + "/" + name
}

// Follow calls Resolver.Follow on a new Resolver.
func Follow(name string, visit func(path string, isLink bool)) string {
	return new(Resolver).Follow(name, visit)
}

// Real returns the path with its symlinks resolved. See Resolver.Follow.
func Real(name string) string { return Follow(name, nil) }

// Aliases returns the absolute paths by which a record may know a file: its real path, and for each symlink on the way, the
// path that goes through that link. A link is itself a file, and a folder or a file may have been in its place before.
func Aliases(name string) (aliases []string, _ error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	var resolver Resolver
	for start := name; ; start = filepath.Dir(start) {
		aliases = append(aliases, filepath.Join(resolver.Follow(start, nil), strings.TrimPrefix(name, start)))
		if start == "/" {
			return slices.Compact(aliases), nil
		}
	}
}

// From is like Real, but takes a relative path as relative to folder.
func From(folder, path string) string {
	if !filepath.IsAbs(path) {
		path = folder + "/" + path
	}
	return Real(path)
}

// Sync flushes a file's content, or a folder's directory entries, to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Append adds text to the end of a file, which it creates if necessary.
func Append(path, text string) error {
	file, err := openFile(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// IsFolder reports whether a path is a folder. A symlink to a folder does not count.
func IsFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
