package git

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/texts"
)

// An ordinary is the git folder of a repository in git's default layout: a .git folder at the top of its work tree, with
// SHA-1 ids and refs in files. Its methods answer simple questions from those files, which saves starting git, often in a
// sandbox. Each also reports whether it is certain. If it is not, the caller has to ask git.
//
// An agent may have written the files. So no symlink is followed, and only an id or a branch name is ever returned.
type ordinary struct {
	top string
	// head is the content of HEAD.
	head string
}

var (
	objectID = texts.Pattern(`^[0-9a-f]{40}$`)
	// simpleName matches most branch names. Git accepts each of them, unless it is HEAD or has ".lock" in it.
	simpleName = texts.Pattern(`^\w[\w-]*([./]\w[\w-]*)*$`)
)

func isSimpleBranch(name string) bool {
	return simpleName().MatchString(name) && name != "HEAD" && !strings.Contains(name, ".lock")
}

// ordinary returns r's git folder, if r.Dir is the top of an ordinary repository that belongs to this user.
func (r Repo) ordinary() (o ordinary, ok bool) {
	o.top = paths.Real(r.Dir)
	isRedirected := r.Policy.View != nil || r.Policy.Getenv("GIT_COMMON_DIR") != "" ||
		!slices.Contains([]string{"", r.Dir + "/.git"}, r.Policy.Getenv("GIT_DIR")) || !slices.Contains([]string{"", r.Dir}, r.Policy.Getenv("GIT_WORK_TREE"))
	if isRedirected || !isOwnFolder(o.top) || !isOwnFolder(o.folder()) || paths.Exists(o.folder()+"/commondir") ||
		!paths.IsFolder(o.folder()+"/objects") || !paths.IsFolder(o.folder()+"/refs") {
		return o, false
	}
	// The config is not parsed. Any mention of a setting that changes the layout leaves the repository to git.
	config, _ := o.read("config")
	config = strings.ToLower(config) + "\n"
	mentions := func(word string) bool { return strings.Contains(config, word) }
	if !mentions("\tbare = false\n") || strings.Count(config, "bare") > 1 || slices.ContainsFunc([]string{"extensions", "worktree", "ignorecase"}, mentions) {
		return o, false
	}
	o.head, _ = o.read("HEAD")
	return o, objectID().MatchString(o.head) || o.branch() != ""
}

func isOwnFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func (o ordinary) folder() string { return o.top + "/.git" }

// branch returns the branch that is checked out, or "" if HEAD is detached.
func (o ordinary) branch() string {
	if name, found := strings.CutPrefix(o.head, "ref: "+Heads); found && isSimpleBranch(name) {
		return name
	}
	return ""
}

// find resolves HEAD or a full ref, and knows when there is no MERGE_HEAD. The id is "" if the ref does not exist.
func (o ordinary) find(name string) (id string, certain bool) {
	switch {
	case name == "HEAD" && o.branch() == "":
		return o.head, true
	case name == "HEAD":
		return o.find(Heads + o.branch())
	case name == "MERGE_HEAD":
		return "", !paths.Exists(o.folder() + "/" + name)
	case !strings.HasPrefix(name, "refs/") || !isSimpleBranch(name):
		return "", false
	}
	// The loose ref comes first. It takes precedence, and `git pack-refs` deletes it only after packed-refs has it.
	if id, err := o.read(name); !errors.Is(err, os.ErrNotExist) {
		return id, objectID().MatchString(id)
	}
	packed, err := o.read("packed-refs")
	before, _, found := strings.Cut(packed+"\n", " "+name+"\n")
	if !found {
		return "", err == nil || errors.Is(err, os.ErrNotExist)
	}
	id = before[strings.LastIndexByte(before, '\n')+1:]
	return id, objectID().MatchString(id)
}

// read returns a small regular file of the git folder, without its last newline.
func (o ordinary) read(name string) (string, error) {
	const maxBytes = 1 << 20
	path := o.folder() + "/" + name
	if paths.Real(path) != path {
		return "", errors.ErrUnsupported
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return "", errors.ErrUnsupported
	}
	content, err := io.ReadAll(io.LimitReader(file, maxBytes))
	return strings.TrimSuffix(string(content), "\n"), err
}

// findOrdinary is ordinary.find for any repository.
func (r Repo) findOrdinary(name string) (id string, certain bool) {
	if o, ok := r.ordinary(); ok {
		return o.find(name)
	}
	return "", false
}
