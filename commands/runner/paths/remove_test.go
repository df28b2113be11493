package paths

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestRemoveAllRemovesAWholeTreeAndNothingThatItLinksTo(t *testing.T) {
	dir := t.TempDir()
	tree, outside := dir+"/tree", dir+"/outside"
	err := errors.Join(os.Mkdir(outside, 0o700), os.WriteFile(outside+"/kept", nil, 0o600), os.Symlink(outside, dir+"/link"))
	for i := range 60 {
		folder := fmt.Sprintf("%s/%d/%d/%d", tree, i%3, i%7, i)
		err = errors.Join(err, os.MkdirAll(folder, 0o700), os.WriteFile(folder+"/file", nil, 0o400), os.Symlink(outside, folder+"/link"))
		if i%10 == 0 {
			err = errors.Join(err, os.Chmod(folder, 0o500))
		}
	}
	if err := errors.Join(err, RemoveAll(tree), RemoveAll(dir+"/link")); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || !Exists(outside+"/kept") {
		t.Errorf("left: %v; the file outside exists: %v", left, Exists(outside+"/kept"))
	}
}
