package policy

import (
	"path"
	"slices"
	"strings"
)

// WritesWholeFile reports whether the argument "content" of a tool takes the place of all that its file holds.
func WritesWholeFile(tool string) bool {
	return tool == "write" || tool == "Write" || tool == "write_file"
}

// replacing marks actions as writes of the whole file.
func replacing(actions []action) []action {
	for i := range actions {
		actions[i].replaces = true
	}
	return actions
}

// An Overwrite is an existing file whose whole content a call would replace.
type Overwrite struct {
	// Path has its symlinks resolved, and Written is the path by which the call names the file.
	Path, Written string
	// Restricted is true if the policy keeps the agent from reading the file: a deny or ask rule covers it or a
	// file that it may be a copy of, or it is one of Turnlog's own.
	Restricted  bool
	InWorkspace bool
}

// overwrites returns the existing files that the actions would replace.
func (j judge) overwrites(actions []action) (files []Overwrite) {
	for _, a := range actions {
		if !a.replaces || !path.IsAbs(a.path.real) {
			continue
		}
		reads := j.readsOfCopies(a.path)
		_, isDenied := j.restriction(Deny, reads...)
		_, isAsked := j.restriction(Ask, reads...)
		restricted := isDenied || isAsked || j.isPrivate(a.path, false)
		if i := slices.IndexFunc(files, func(f Overwrite) bool { return f.Path == a.path.real }); i >= 0 {
			files[i].Restricted = files[i].Restricted || restricted
		} else if found, _ := j.Files.Glob(escapeGlob(a.path.real)); len(found) > 0 {
			files = append(files, Overwrite{Path: a.path.real, Written: a.path.written, Restricted: restricted, InWorkspace: j.inWorkspace(a.path.real)})
		}
	}
	return files
}

// readsOfCopies returns the read of a file, and of each path in the workspace that it may be a copy of. A rule about a
// file in the workspace has to protect the same file in the user's checkout and in other workspaces too.
func (j judge) readsOfCopies(f file) []action {
	reads := []action{{category: Read, path: f}}
	if j.Workspace == "" || j.inWorkspace(f.real) {
		return reads
	}
	for i, c := range f.real {
		if c == '/' {
			copied := path.Join(j.Workspace, f.real[i:])
			reads = append(reads, action{category: Read, path: file{copied, copied}})
		}
	}
	return reads
}

// overwriteWarning returns a clause that names the files, or "". A call's arguments look the same whether or not its
// file exists, so the person who is asked could not tell.
func overwriteWarning(files []Overwrite) string {
	if len(files) == 0 {
		return ""
	}
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.Path
	}
	return "; it overwrites the existing " + strings.Join(names, ", ")
}
