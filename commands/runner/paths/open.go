package paths

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// OpenRegular opens the regular file at a real path for reading. It follows no symlink in any part of the path, so a
// program that swaps a folder for a link after the path was judged cannot lead it to another file.
func OpenRegular(path string) (*os.File, error) {
	notRegular := &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
	if info, err := os.Lstat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() { // merely opening a device can have effects
		return nil, notRegular
	}
	fd, err := openWithoutLinks(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	// The file may have been swapped for a pipe meanwhile, and reading that would never end.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(notRegular, err, file.Close())
	}
	return file, nil
}

func openWithoutLinks(path string) (fd int, err error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err = unix.Open("/", flags, 0)
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if err != nil {
			break
		}
		parent := fd
		fd, err = unix.Openat(parent, name, flags, 0)
		_ = unix.Close(parent)
	}
	return fd, err
}
