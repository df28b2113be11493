package blob

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestABlobIsStoredWholeOnceOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	f, err := OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	for range 2 {
		if name, err := f.Put(t.Context(), strings.NewReader("abc")); name != abc || err != nil {
			t.Fatalf("Put: %s, %v", name, err)
		}
	}
	if _, err := f.Put(t.Context(), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("content that broke off was stored")
	}
	if files, _ := filepath.Glob(dir + "/*/*"); len(files) != 1 {
		t.Errorf("files: %v", files)
	}
	content, err := f.Open(t.Context(), abc)
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	if err := iotest.TestReader(content, []byte("abc")); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"", strings.Repeat("0", 64), "ba/../ba/" + abc} {
		if _, err := f.Open(t.Context(), name); !errors.Is(err, ErrNotFound) {
			t.Errorf("Open(%q): %v", name, err)
		}
	}
}
