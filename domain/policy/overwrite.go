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
	// Restricted is true if the policy keeps the agent from reading the file: a deny or ask rule covers it, or it is
	// one of Turnlog's own.
	Restricted  bool
	InWorkspace bool
}

// overwrites returns the existing files that the actions would replace.
func (j judge) overwrites(actions []action) (files []Overwrite) {
	for _, a := range actions {
		if !a.replaces || !path.IsAbs(a.path.real) {
			continue
		}
		read := action{category: Read, path: a.path}
		_, isDenied := j.restriction(Deny, read)
		_, isAsked := j.restriction(Ask, read)
		restricted := isDenied || isAsked || j.isPrivate(a.path, false)
		if i := slices.IndexFunc(files, func(f Overwrite) bool { return f.Path == a.path.real }); i >= 0 {
			files[i].Restricted = files[i].Restricted || restricted
		} else if found, _ := j.Files.Glob(escapeGlob(a.path.real)); len(found) > 0 {
			files = append(files, Overwrite{Path: a.path.real, Written: a.path.written, Restricted: restricted, InWorkspace: j.inWorkspace(a.path.real)})
		}
	}
	return files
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
