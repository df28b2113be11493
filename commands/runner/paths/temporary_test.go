package paths

import (
	"errors"
	"os"
	"testing"
)

func TestOnlyAnAbandonedTempFolderIsRemoved(t *testing.T) {
	parent := t.TempDir()
	inUse, err := NewTempFolder(parent, "draft")
	crashed, otherErr := NewTempFolder(parent, "draft")
	if err := errors.Join(err, otherErr, os.Mkdir(parent+"/other", 0o700)); err != nil {
		t.Fatal(err)
	}
	defer inUse.Remove()
	// A process that ends loses its locks.
	if err := errors.Join(crashed.lock.Close(), RemoveAbandoned(parent, "draft", RemoveAll)); err != nil {
		t.Fatal(err)
	}
	if Exists(crashed.Path) || !Exists(inUse.Path) || !Exists(parent+"/other") {
		entries, _ := os.ReadDir(parent)
		t.Errorf("left are %v, and %s is in use", entries, inUse.Path)
	}
}
