package git

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// Git translates its messages only where its translations are installed. Elsewhere this tests English.
func TestAFullDiskIsRecognizedInAnyLanguage(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	r := scripted(t, "").With("LC_ALL=C.UTF-8", "LANGUAGE=de")
	if err := r.Run(t.Context(), nil, full, "ls-tree", "HEAD"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("the error is %v, want one that says that the disk is full", err)
	}
}
