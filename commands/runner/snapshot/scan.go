package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

const maxFiles = 2_000_000

var errTooLarge = fmt.Errorf("the folder exceeds the limit of a snapshot, which is %d files and %d GiB of new content; before the start, list the files that are not part of the work in a .gitignore", maxFiles, maxNewBytes>>30)

// A scan is one pass over a folder. It updates the nodes, and reads only the files whose stamps have changed. It opens each
// file relative to its parent folder's descriptor and follows no symlink, so a process that is still running cannot redirect
// it to other files.
type scan struct {
	*Folder
	ctx     context.Context
	started time.Time
	// pack is nil for a scan that only lists files.
	pack *pack
	// versions takes the new versions of large files, which have versionsBytes so far.
	versions      *pack
	versionsBytes atomic.Int64
	scanOptions
	workers     paths.Workers
	files       atomic.Int64
	permissions newPermissions
}

// scanOptions say what a first scan does in addition to taking its snapshot.
type scanOptions struct {
	// learning makes the scan collect git's ignore rules.
	learning bool
	// copyTo is optional. It is a folder that receives a copy of every file that the scan includes.
	copyTo string
}

func (f *Folder) newScan(ctx context.Context, p *pack, how scanOptions) *scan {
	return &scan{Folder: f, ctx: ctx, started: time.Now(), pack: p, scanOptions: how, workers: paths.NewWorkers()}
}

func (s *scan) run() error {
	top, err := os.Open(s.Root)
	if err != nil {
		return err
	}
	defer top.Close()
	_, err = s.folder(top, "", &s.top, scope{limited: s.Rules.Only != nil})
	return err
}

// folder scans one folder, and reports whether its tree id has changed.
func (s *scan) folder(dir *os.File, rel string, n *node, outer scope) (changed bool, err error) {
	var st unix.Stat_t
	if err := cmp.Or(s.ctx.Err(), unix.Fstat(int(dir.Fd()), &st)); err != nil {
		return false, err
	}
	if err := s.copyFolder(rel, stampOf(&st)); err != nil {
		return false, err
	}
	in := s.filter.enter(outer, rel)
	changed = stampOf(&st) != n.Stamp
	if changed {
		entries, err := dir.ReadDir(-1)
		if err != nil && (rel == "" || !errors.Is(err, fs.ErrNotExist)) { // a folder that was just removed counts as empty
			return false, err
		}
		if stamp := stampOf(&st); stamp.Mode != n.Stamp.Mode && hasUnusualPermissions(stamp) {
			s.permissions.add(Version{Path: rel}, stamp)
		}
		if s.learning {
			s.filter.learn(s.ctx, s.store.Policy, s.Root, rel, entries)
			in = s.filter.enter(outer, rel)
		}
		s.relist(n, rel, in, entries)
		n.Stamp = stampOf(&st).forCache(s.started)
	}
	if s.files.Add(int64(len(n.Children))) > maxFiles {
		return false, errTooLarge
	}
	childChanged, err := s.children(int(dir.Fd()), rel, n, in)
	if err != nil || s.pack == nil || !changed && !childChanged {
		return false, err
	}
	before := n.ID
	n.ID = ""
	if tree := encodeTree(n); len(tree) > 0 || rel == "" {
		n.ID, err = s.pack.add(treeObject, bytes.NewReader(tree), int64(len(tree)))
	}
	return n.ID != before, err
}

func (s *scan) relist(n *node, rel string, in scope, entries []os.DirEntry) {
	listed := node{Children: make([]node, 0, len(entries))}
	for _, entry := range entries {
		known := n.child(entry.Name())
		if known != nil && known.Stamp.is(unix.S_IFDIR) == entry.IsDir() {
			listed.Children = append(listed.Children, *known)
			continue
		}
		switch s.filter.classify(in, path.Join(rel, entry.Name()), entry.IsDir()) {
		case included:
			listed.Children = append(listed.Children, node{Name: entry.Name()})
		case ignored:
			listed.Ignored = append(listed.Ignored, entry.Name())
		case skipped:
		}
	}
	slices.SortFunc(listed.Children, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(listed.Ignored)
	n.Children, n.Ignored = listed.Children, listed.Ignored
}

// children scans the entries of a folder. It scans subfolders in parallel while workers are free.
func (s *scan) children(dir int, rel string, n *node, in scope) (changed bool, failure error) {
	subfolders := paths.Group{Workers: s.workers}
	var mu sync.Mutex
	note := func(differs bool, err error) {
		if differs || err != nil {
			mu.Lock()
			defer mu.Unlock()
			changed = changed || differs
			failure = cmp.Or(failure, err)
		}
	}
	for i := range n.Children {
		child := &n.Children[i]
		var st unix.Stat_t
		if err := unix.Fstatat(dir, child.Name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			note(s.markAbsent(child, rel, err))
		} else if stamp := stampOf(&st); stamp.is(unix.S_IFDIR) {
			subfolders.Do(func() { note(s.subfolder(dir, rel, child, in)) })
		} else if stamp != child.Stamp && s.pack != nil {
			note(s.file(dir, rel, child, stamp))
		}
	}
	subfolders.Wait()
	return changed, failure
}

// skippableErrors are the errors from opening a file that is unreadable, has been deleted, or has just been replaced by a
// file of another type.
var skippableErrors = []error{unix.EACCES, unix.EPERM, unix.ENOENT, unix.ELOOP, unix.ENOTDIR, unix.ENXIO, unix.EINVAL}

// markAbsent treats a node as absent until the next scan, if err is one of skippableErrors. It returns any other error,
// which ends the scan.
func (s *scan) markAbsent(n *node, folder string, err error) (changed bool, _ error) {
	if !slices.Contains(skippableErrors, err) {
		return false, fmt.Errorf("%q: %w", path.Join(folder, n.Name), err)
	}
	changed = n.ID != ""
	*n = node{Name: n.Name}
	return changed, nil
}

func (s *scan) subfolder(parent int, folder string, n *node, in scope) (changed bool, _ error) {
	fd, err := unix.Openat(parent, n.Name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return s.markAbsent(n, folder, err)
	}
	rel := path.Join(folder, n.Name)
	dir := os.NewFile(uintptr(fd), s.Root+"/"+rel)
	defer dir.Close()
	return s.folder(dir, rel, n, in)
}

func (s *scan) file(dir int, folder string, n *node, stamp Stamp) (changed bool, err error) {
	before := n.entry()
	id := ""
	var copied *Stamp
	switch {
	case s.ctx.Err() != nil:
		return false, s.ctx.Err()
	case stamp.is(unix.S_IFLNK):
		target := make([]byte, unix.PathMax)
		size, readErr := unix.Readlinkat(dir, n.Name, target)
		if readErr != nil {
			return s.markAbsent(n, folder, readErr)
		}
		id, err = s.pack.add(blobObject, bytes.NewReader(target), int64(size))
		if err == nil && s.copyTo != "" {
			err = os.Symlink(string(target[:size]), path.Join(s.copyTo, folder, n.Name))
		}
	case stamp.is(unix.S_IFREG) && stamp.Size > maxNewBytes:
		err = errTooLarge
	case stamp.is(unix.S_IFREG):
		fd, openErr := unix.Openat(dir, n.Name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if openErr != nil {
			return s.markAbsent(n, folder, openErr)
		}
		if s.copyTo == "" {
			id, err = s.packFor(n, stamp.Size).addFile(descriptor(fd), stamp.Size)
		} else {
			id, copied, err = s.addAndCopy(descriptor(fd), path.Join(folder, n.Name), stamp)
		}
		_ = unix.Close(fd) // nothing was written
	}
	if err != nil {
		return false, fmt.Errorf("%q: %w", path.Join(folder, n.Name), err)
	}
	isNew := stamp.Mode != n.Stamp.Mode || id != n.ID
	*n = node{Name: n.Name, Stamp: stamp.forCache(s.started), ID: id, copy: copied}
	if isNew && id != "" && hasUnusualPermissions(stamp) {
		s.permissions.add(Version{path.Join(folder, n.Name), n.entry()}, stamp)
	}
	return n.entry() != before, nil
}

// A descriptor is an io.ReaderAt over a raw file descriptor. It avoids the system calls that setting up an os.File costs.
type descriptor int

func (d descriptor) ReadAt(b []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), b, offset)
	// EISDIR and ESPIPE mean that a folder or a named pipe replaced the file just before it was opened.
	if err == nil && n == 0 || errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ESPIPE) {
		err = io.EOF
	}
	return max(n, 0), err
}
