package transcript

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/secret"
)

func TestCollectCanBeRepeatedUntilTheBlobIsStored(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool")
	spool := New(path, secret.Redactor{})
	text := strings.Repeat("a line\n", 1000) + "no line end"
	_, _ = io.WriteString(spool.Source(nil), text)
	if err := spool.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := Collect(path, func(io.Reader) (string, error) { return "", errors.New("away") }); err == nil {
		t.Fatal("the error was swallowed")
	}
	var stored strings.Builder
	output, err := Collect(path, func(r io.Reader) (string, error) {
		_, err := io.Copy(&stored, r)
		return "name", err
	})
	if err != nil || stored.String() != text || output.Blob != "name" || !strings.HasSuffix(output.Text, "no line end") {
		t.Errorf("%+v, %v", output, err)
	}
	if left, _ := filepath.Glob(path + "*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestASpoolThatCannotBeWrittenDoesNotBreakTheProcess(t *testing.T) {
	spool := New(filepath.Join(t.TempDir(), "missing", "spool"), secret.Redactor{})
	if _, err := io.WriteString(spool.Source(nil), "text\n"); err != nil {
		t.Error(err)
	}
	if spool.Close() == nil {
		t.Error("the loss was not reported")
	}
}
