package git

import (
	"context"
	"slices"
	"strings"
)

// Contains reports whether commit is tip or one of its ancestors. It returns false if either is "".
func (r Repo) Contains(ctx context.Context, tip, commit string) (bool, error) {
	if tip == "" || commit == "" {
		return false, nil
	} else if tip == commit {
		return true, nil
	}
	return r.Succeeds(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, tip)
}

// Find returns the object id that a name such as HEAD or a full ref resolves to, or "" if the name does not resolve.
func (r Repo) Find(ctx context.Context, name string) (string, error) {
	if id, certain := r.findOrdinary(name); certain {
		return id, nil
	}
	id, err := r.Text(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
	if ExitedWith1(err) {
		return "", nil
	}
	return id, err
}

// HasCommit reports whether the repository has the commit. It returns false if git fails.
func (r Repo) HasCommit(ctx context.Context, id string) bool {
	found, _ := r.Find(ctx, id+"^{commit}")
	return found != ""
}

// commitsAmong returns those of the ids that are commits of the repository. If git fails, it returns those found until then.
func (r Repo) commitsAmong(ctx context.Context, ids []string) []string {
	var found strings.Builder
	_ = r.Offline().Run(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), &found, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || !strings.Contains(found.String(), id+" commit\n") })
}

// Tip returns the commit that a branch points to, or "" if there is no such branch. Unlike rev-parse, it never falls back to
// a tag of the same name.
func (r Repo) Tip(ctx context.Context, branch string) (string, error) {
	if id, certain := r.findOrdinary(Heads + branch); certain {
		return id, nil
	}
	refs, err := r.Text(ctx, "for-each-ref", "--format=%(objectname) %(refname)", Heads+branch)
	for line := range strings.SplitSeq(refs, "\n") {
		if commit, ref, _ := strings.Cut(line, " "); ref == Heads+branch {
			return commit, err
		}
	}
	return "", err
}

// Branch returns the branch that is checked out, or "" if there is none.
func (r Repo) Branch(ctx context.Context) string {
	if o, ok := r.ordinary(); ok {
		return o.branch()
	}
	head, _ := r.Text(ctx, "symbolic-ref", "--quiet", "HEAD") // it fails if HEAD is detached
	return strings.TrimPrefix(head, Heads)
}

// ValidBranch reports whether name is a valid branch name.
func (r Repo) ValidBranch(ctx context.Context, name string) bool {
	if isSimpleBranch(name) {
		return true
	}
	checked, err := r.Text(ctx, "check-ref-format", "--branch", name)
	return err == nil && checked == name && name != "@"
}

// CommitTree creates a commit without moving any ref, and returns its id. Parents that are "" are skipped.
func (r Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	var commit strings.Builder
	err := r.Run(ctx, strings.NewReader(message), &commit, args...)
	return strings.TrimSpace(commit.String()), err
}

// Modes of the entries of a tree.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeSubmodule  = "160000"
)

// An Entry is the mode and object id at one path of a tree. The zero value means that the path does not exist.
type Entry struct{ Mode, ID string }

// Exists reports whether e is not the zero Entry.
func (e Entry) Exists() bool { return e.Mode != "" }

// IsFile reports whether the entry is a regular file.
func (e Entry) IsFile() bool { return e.Mode == ModeFile || e.Mode == ModeExecutable }

// Entries returns the files, symlinks and submodules of a tree or commit, by path. If tree is "", the map is empty.
func (r Repo) Entries(ctx context.Context, tree string) (map[string]Entry, error) {
	if tree == "" {
		return map[string]Entry{}, nil
	}
	lines, err := r.List(ctx, "ls-tree", "-r", "-z", "--full-tree", tree)
	entries := make(map[string]Entry, len(lines))
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t") // mode, type and id
		entries[path] = Entry{Mode: about[:len(ModeFile)], ID: about[strings.LastIndexByte(about, ' ')+1:]}
	}
	return entries, err
}

// A Change is a path at which two trees differ.
type Change struct {
	Path     string
	Old, New Entry
}

// Changes compares two trees or commits. A rename appears as two changes: a deletion and an addition.
func (r Repo) Changes(ctx context.Context, from, to string) (changes []Change, _ error) {
	if from == to {
		return nil, nil
	}
	items, err := r.List(ctx, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none", from, to, "--")
	entry := func(mode, id string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{mode, id}
	}
	for ; err == nil && len(items) >= 2; items = items[2:] {
		about := strings.Fields(strings.TrimPrefix(items[0], ":")) // both modes, both ids, and the status letter
		changes = append(changes, Change{Path: items[1], Old: entry(about[0], about[2]), New: entry(about[1], about[3])})
	}
	return changes, err
}
