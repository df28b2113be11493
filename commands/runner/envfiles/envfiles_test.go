package envfiles

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestTheWorksOwnFolderIsReadFirstAndTheRestOnlyUpToALimit(t *testing.T) {
	top := t.TempDir()
	write(t, top+"/.git/HEAD", "")
	write(t, top+"/.env", "TOP_PASSWORD=Tr0ub4dor1")
	padding := strings.Repeat("\x00", MaxBytes)
	write(t, top+"/a/.env", padding)
	write(t, top+"/b/.env", padding)
	write(t, top+"/c/d/.env", "FAR_PASSWORD=Tr0ub4dor2")
	write(t, top+"/e/f/.env", "OWN_PASSWORD=Tr0ub4dor3")
	want := []string{".env.OWN_PASSWORD=Tr0ub4dor3", ".env.TOP_PASSWORD=Tr0ub4dor1"}
	if got := Secrets([]string{top + "/e/f", top}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAPasswordThatIsTheFoldersNameDoesNotMakeItsPathASecret(t *testing.T) {
	dir := t.TempDir() + "/shop2024"
	write(t, dir+"/.env", "DB_PASSWORD=shop2024")
	if got := Secrets([]string{dir}); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}
