package paths

import (
	"errors"
	"os"
	"testing"
)

func TestOpenRegularFollowsNoLinkOnTheWay(t *testing.T) {
	top := Real(t.TempDir())
	if err := errors.Join(os.Mkdir(top+"/folder", 0o700), os.WriteFile(top+"/folder/file", nil, 0o600),
		os.Symlink("folder", top+"/way"), os.Symlink("file", top+"/folder/link")); err != nil {
		t.Fatal(err)
	}
	for path, opens := range map[string]bool{"/folder/file": true, "/way/file": false, "/folder/link": false, "/folder": false} {
		file, err := OpenRegular(top + path)
		if err == nil {
			file.Close()
		}
		if (err == nil) != opens {
			t.Errorf("%s: %v", path, err)
		}
	}
}
