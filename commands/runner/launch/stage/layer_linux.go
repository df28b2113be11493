package stage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

// scratchMount is where the stage mounts a tmpfs for its own temporary files. The program cannot see it, because the
// sandbox's /dev is later mounted on top.
const scratchMount = "/dev/pts"

// newScratchFolder creates a folder in the scratchMount.
func newScratchFolder() (string, error) { return os.MkdirTemp(scratchMount, "") }

// layerTrees returns the trees for a Layer mount. The absent paths appear not to exist in them.
func layerTrees(m Mount, absent []string) ([]tree, error) {
	mask, err := newScratchFolder()
	if err != nil {
		return nil, err
	}
	if m.Store == "" {
		m.Store = mask + ".store"
	}
	if err := makeStore(m); err != nil {
		return nil, err
	}
	if isEmpty(m.Path) {
		fd, err := clone(Upper(m.Store), noSuidNoDev)
		return []tree{{Mount: m, fd: fd}}, err
	}
	if err := whiteOut(mask, m.Path, absent); err != nil {
		return nil, err
	}
	if fd, err := overlay(m, mask, m.Path); err == nil {
		return []tree{{Mount: m, fd: fd}}, nil
	}
	return splitLayer(m, absent)
}

// layerOfSources returns a detached mount for a Layer whose content comes from its Sources, and not from its Path.
func layerOfSources(m Mount) (int, error) {
	m.Path = m.Sources[len(m.Sources)-1]
	lower := slices.DeleteFunc(slices.Clone(m.Sources), func(source string) bool { return isEmpty(source) || !isRealPath(source) })
	if err := makeStore(m); err != nil {
		return -1, err
	} else if len(lower) == 0 {
		return clone(Upper(m.Store), noSuidNoDev)
	}
	fd, err := overlay(m, lower...)
	return fd, mountError(m.Path, err)
}

// splitLayer makes a layer of a folder that overlayfs rejects, such as one with another mount below it. The overlay's
// lower folder is a copy of the folder's top level, and each subfolder becomes a separate layer.
func splitLayer(m Mount, absent []string) ([]tree, error) {
	copied, err := newScratchFolder()
	if err != nil {
		return nil, err
	}
	var trees []tree
	entries, _ := os.ReadDir(m.Path) // an unreadable folder appears empty
	for _, entry := range entries {
		path := filepath.Join(m.Path, entry.Name())
		if slices.Contains(absent, path) {
			continue
		}
		whole, err := copyEntry(path, filepath.Join(copied, entry.Name()))
		if err != nil {
			return nil, err
		} else if !whole {
			inner := Mount{Path: path, Kind: Layer, Store: fmt.Sprintf("%s/below/%.8x", m.Store, sha256.Sum256([]byte(entry.Name())))}
			trees = append(trees, entryTrees(inner, pathsWithin(path, absent))...)
		}
	}
	fd, err := overlay(m, copied)
	if err != nil {
		return nil, fmt.Errorf("mount an overlay on %s with its writes in %s: %w", m.Path, m.Store, err)
	}
	return append([]tree{{Mount: m, fd: fd}}, trees...), nil
}

// entryTrees returns the trees for one entry of a split layer. A folder becomes a layer if possible, and anything else
// is mounted read-only. An entry that cannot even be opened gets no tree, and so appears empty.
func entryTrees(m Mount, absent []string) []tree {
	if paths.IsFolder(m.Path) && canOverlay(m.Path) {
		if trees, err := layerTrees(m, absent); err == nil {
			return trees
		}
	}
	shown, err := makeTree(Mount{Path: m.Path, Kind: ReadOnly})
	if err != nil {
		return nil
	}
	trees := []tree{shown}
	for _, path := range absent {
		trees = append(trees, tree{Mount: Mount{Path: path, Kind: Hidden}, fd: -1})
	}
	return trees
}

// canOverlay reports whether a folder is readable and worth trying as a layer. It is false on the file systems that
// splitLayer would walk slowly and without success.
func canOverlay(path string) bool {
	var st unix.Statfs_t
	slow := []int64{unix.FUSE_SUPER_MAGIC, unix.AUTOFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}
	return unix.Statfs(path, &st) == nil && !slices.Contains(slow, int64(st.Type)) && unix.Access(path, unix.R_OK|unix.X_OK) == nil //nolint:unconvert // The field's type depends on the architecture.
}

// copyEntry copies a symlink or a small file, and skips special files. For a folder or any other regular file, it
// creates an empty mount point instead, and reports that the copy is not whole.
func copyEntry(from, to string) (whole bool, _ error) {
	const small = 1 << 20
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return true, nil //nolint:nilerr // The file has been removed, or this user cannot access it.
	case info.IsDir():
		return false, os.Mkdir(to, 0o700)
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(from)
		return true, os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return true, nil
	case info.Size() <= small:
		if content, err := os.ReadFile(from); err == nil {
			return true, errors.Join(os.WriteFile(to, content, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
		}
	}
	return false, os.WriteFile(to, nil, 0o600)
}

func pathsWithin(folder string, all []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(path string) bool { return !paths.Within(folder, path) })
}

func isEmpty(folder string) bool {
	dir, err := os.Open(folder)
	if err != nil {
		return true
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) == 0
}

// makeStore creates a layer's upper folder if it is missing. The folder gets the mode of the real folder, because an
// overlay shows the mode of its upper folder.
func makeStore(m Mount) error {
	upper := Upper(m.Store)
	if paths.Exists(upper) {
		return nil
	}
	if err := os.MkdirAll(upper, 0o700); err != nil {
		return err
	}
	return copyMode(m.Path, upper)
}

func copyMode(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return nil //nolint:nilerr // There is no real folder whose mode could be copied.
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		_ = os.Chown(to, int(st.Uid), int(st.Gid)) // the owner may not be mapped in this user namespace
	}
	return os.Chmod(to, info.Mode())
}

// whiteOut creates a whiteout in mask for each absent path below top. The caller stacks mask above the real folder as a
// lower layer, so that those paths appear deleted.
func whiteOut(mask, top string, absent []string) error {
	made := map[string]bool{top: true}
	var makeParents func(folder string) error
	makeParents = func(folder string) error {
		if made[folder] {
			return nil
		}
		made[folder] = true
		own := mask + strings.TrimPrefix(folder, top)
		return errors.Join(makeParents(filepath.Dir(folder)), os.Mkdir(own, 0o700), copyMode(folder, own))
	}
	first := ""
	for _, path := range absent {
		mark := mask + strings.TrimPrefix(path, top)
		err := makeParents(filepath.Dir(path))
		if err == nil && first == "" {
			first = mark
			err = unix.Mknod(mark, unix.S_IFCHR, 0)
		} else if err == nil {
			err = unix.Link(first, mark) // a hard link is faster to create than another device node
		}
		if err != nil {
			return mountError(path, err)
		}
	}
	return nil
}

// overlay returns a detached overlay mount of the store's upper folder over the lower folders. The first lower folder
// is the topmost.
func overlay(m Mount, lower ...string) (int, error) {
	// Without the volatile option, every unmount would sync the whole disk. With it, the kernel leaves a marker in
	// work/incompat that has to be removed before the work folder can be used again.
	work := m.Store + "/work"
	if m.StoreInUse {
		work += "-beside"
	}
	if err := errors.Join(os.MkdirAll(work, 0o700), os.RemoveAll(work+"/work/incompat")); err != nil {
		return -1, err
	}
	var names []string
	for _, folder := range append([]string{Upper(m.Store), work}, lower...) {
		fd, err := openPath(folder)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		names = append(names, fdPath(fd))
	}
	mount, err := newFileSystem("overlay", noSuidNoDev, option{"upperdir", names[0]}, option{"workdir", names[1]}, option{"lowerdir", strings.Join(names[2:], ":")},
		option{name: "userxattr"}, option{name: "volatile"}, option{"index", "off"})
	// The kernel makes these folders with mode 0, on which the user's own `rm -r` or backup would fail.
	for _, folder := range []string{"/work", "/work/incompat", "/work/incompat/volatile"} {
		_ = os.Chmod(work+folder, 0o700) // the mount works without it
	}
	return mount, err
}
