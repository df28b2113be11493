package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Lock takes the lock of a directory, whatever path leads there, with a file in
// locks. If somebody has it, Lock returns no file and that holder's name.
//
// The lock lasts until every copy of the file is closed, so a keeper that was
// handed one holds it through the death of the runner.
func Lock(locks, dir, name string) (lock *os.File, holder string, err error) {
	var st unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &st), os.MkdirAll(locks, 0o700)); err != nil {
		return nil, "", fmt.Errorf("lock %s: %w", dir, err)
	}
	file, err := os.OpenFile(filepath.Join(locks, fmt.Sprintf("%x-%x", st.Dev, st.Ino)), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, "", fmt.Errorf("lock %s: %w", dir, err)
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		// The name only helps whoever has to wait.
		_ = file.Truncate(0)
		_, _ = file.WriteString(name)
		return file, "", nil
	}
	defer file.Close()
	if !errors.Is(err, unix.EWOULDBLOCK) {
		return nil, "", fmt.Errorf("lock %s: %w", dir, err)
	}
	written, _ := io.ReadAll(io.LimitReader(file, 1024))
	return nil, cmp.Or(string(written), "another process"), nil
}

// Inode returns the inode number of a path, or 0 if it is not there.
func Inode(path string) uint64 {
	var st unix.Stat_t
	_ = unix.Stat(path, &st)
	return st.Ino
}

// FreeBytes returns the space that is left on the file system of dir.
func FreeBytes(dir string) (uint64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(dir, &st)
	return st.Bavail * uint64(st.Bsize), err
}
