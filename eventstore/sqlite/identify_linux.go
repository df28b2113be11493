package sqlite

import "golang.org/x/sys/unix"

// identify asks for none of a file's times. Once those are read, Linux gives the next
// write a new one, and each sync would have to write the inode as well.
func identify(path string) (id fileID, err error) {
	var s unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &s) == nil {
		return fileID{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino}, nil
	}
	id, _, err = stat(path) // a sandbox may refuse statx
	return id, err
}
