package paths

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RemoveAll is like os.RemoveAll, but also removes the contents of read-only folders. It follows no symlink.
func RemoveAll(dir string) error {
	// With a trailing slash or dot, opening dir would follow a symlink, or empty a folder that os.RemoveAll refuses.
	if dir == filepath.Clean(dir) && filepath.IsAbs(dir) {
		removeFolder(unix.AT_FDCWD, dir, NewWorkers())
	}
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if this fails, the second RemoveAll reports the problem
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// removeFolder removes as much of a folder as it can, on all cores. It follows no symlink, and leaves the reporting of
// errors to os.RemoveAll.
func removeFolder(parent int, name string, workers Workers) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	subfolders := Group{Workers: workers}
	for _, entry := range entries {
		if entry.IsDir() {
			subfolders.Do(func() { removeFolder(fd, entry.Name(), workers) })
		} else {
			_ = unix.Unlinkat(fd, entry.Name(), 0)
		}
	}
	subfolders.Wait()
	_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
