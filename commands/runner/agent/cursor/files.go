package cursor

import (
	"fmt"
	"os"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/jsonfile"
)

const draftSuffix = jsonfile.DraftSuffix

// readPlainFile refuses a link: Cursor ignores a symbolic one, and replaceFile would split a hard one.
func readPlainFile(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !info.Mode().IsRegular() || ok && stat.Nlink > 1 {
		return nil, fmt.Errorf("%s is a link or no plain file, so the gate cannot be relied on; put a copy in its place", path)
	}
	return os.ReadFile(path)
}

func replaceFile(path string, text []byte) error { return jsonfile.Replace(path, text, 0o644) }
