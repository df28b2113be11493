package blob

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteFile replaces a small private file durably, and whole or not at all. It must have one writer.
func WriteFile(path, text string) error {
	_ = os.Remove(path + ".new") // what a crash has left
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	return errors.Join(err, SyncDir(filepath.Dir(path)))
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
