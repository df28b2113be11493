package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// This file finds the calls that obviously destroy something in the user's own folder that no snapshot can restore. It
// only guards against accidents: a call whose effect is not obvious is allowed.

const allOfTheWorkspace = "everything in the workspace"

// losses returns an action for each command in the shell lines that destroys something irreversibly.
func (p *Policy) losses(dir string, lines ...string) (actions []action) {
	if !p.Sandboxed || !p.OwnFolder || p.Workspace == "" {
		return nil
	}
	for _, line := range lines {
		for _, c := range p.likelyCommands(line, dir) {
			if loss := p.lossBy(c); loss != "" {
				actions = append(actions, action{category: Shell, words: c.whole, dir: c.dir, loss: loss})
			}
		}
	}
	return actions
}

// lossBy describes what a command destroys, or returns "".
func (p *Policy) lossBy(c likelyCommand) string {
	args := c.program[1:]
	switch path.Base(c.program[0].text) {
	case "rm":
		return removal(p.lostAmong(c.dir, operandsAmong(args), hasOption(textsOf(args), "rR", "recursive")))
	case "unlink", "shred":
		return removal(p.lostAmong(c.dir, operandsAmong(args), false))
	case "find":
		return removal(p.lostByFind(c.dir, args))
	case "mv":
		if lost := p.lostByMove(c.dir, args); lost != "" {
			return "moves away " + lost
		}
	case "git":
		return p.lossByGit(c)
	}
	return ""
}

func removal(lost string) string {
	if lost == "" {
		return ""
	}
	return "removes " + lost
}

// lostAmong describes the first thing that removing the operands would destroy irreversibly, or returns "".
func (p *Policy) lostAmong(dir string, operands []spelling, recursive bool) string {
	for _, operand := range operands {
		if recursive && p.isWholeWorkspace(dir, operand) {
			return allOfTheWorkspace
		}
		for _, entry := range p.entries(dir, operand) {
			if lost := p.lostWith(entry, recursive); lost != "" {
				return lost
			}
		}
	}
	return ""
}

// isWholeWorkspace reports whether operand is a * at the top of the workspace.
func (p Place) isWholeWorkspace(dir string, operand spelling) bool {
	parent, name := path.Split(operand.pattern)
	return (name == "*" || name == "**") && p.enter(dir, spelling{pattern: parent, home: operand.home}) == p.Workspace
}

// entries returns the absolute paths that an operand expands to. It skips the paths that cannot be determined.
func (p Place) entries(dir string, operand spelling) (paths []string) {
	for _, name := range p.expand(operand, dir) {
		if name != "" && !strings.Contains(name, unknown) && (dir != unknownDir || path.IsAbs(name)) {
			paths = append(paths, p.entry(dir, name))
		}
	}
	return paths
}

// entry resolves the symlinks in a path except in its last element, since removing a symlink does not remove its
// target.
func (p Place) entry(dir, name string) string {
	parent, last := path.Split(name)
	return path.Join(p.resolve(dir, parent)[0].real, last)
}

// lostWith describes what removing the file or folder at an absolute path would destroy irreversibly, or returns "".
func (p *Policy) lostWith(entry string, recursive bool) string {
	if _, holdsWorkspace := below(entry, p.Workspace); holdsWorkspace && recursive {
		return allOfTheWorkspace
	}
	rel, inside := below(p.Workspace, entry)
	if !inside || IsCache(rel) {
		return ""
	}
	if _, ofGit := below(".git", rel); ofGit && !strings.HasSuffix(rel, ".lock") {
		return rel + ", where git keeps the repository"
	}
	for _, ignored := range p.Ignored {
		ignored = strings.TrimSuffix(ignored, "/")
		if _, within := below(ignored, rel); within {
			return rel + ", which git ignores"
		}
		if _, holds := below(rel, ignored); holds && recursive && !IsCache(ignored) {
			return ignored + ", which git ignores"
		}
	}
	return ""
}

// IsCache reports whether a relative path is, or is inside, a cache that tools regenerate.
func IsCache(rel string) bool {
	const (
		names    = "__pycache__ .cache .eslintcache .stylelintcache .hypothesis .turbo .vite .nyc_output .coverage .DS_Store"
		suffixes = ".pyc .pyo .tsbuildinfo"
	)
	for part := range strings.SplitSeq(rel, "/") {
		// This matches names such as .pytest_cache and .parcel-cache.
		ofATool := strings.HasPrefix(part, ".") && (strings.HasSuffix(part, "_cache") || strings.HasSuffix(part, "-cache"))
		if ofATool || slices.Contains(strings.Fields(names), part) || slices.Contains(strings.Fields(suffixes), path.Ext(part)) {
			return true
		}
	}
	return strings.Contains("/"+rel+"/", "/.next/cache/")
}

// lostByMove describes what mv destroys. A move out of the workspace counts as a removal. A move within the workspace
// loses nothing, unless it moves git's own files.
func (p *Policy) lostByMove(dir string, args []spelling) string {
	operands := operandsAmong(args)
	if len(operands) < 2 {
		return ""
	}
	sources, target := operands[:len(operands)-1], operands[len(operands)-1]
	if hasOption(textsOf(args), "t", "target-directory") {
		sources, target = operands[1:], operands[0]
	}
	if !p.inWorkspace(p.enter(dir, target)) {
		return p.lostAmong(dir, sources, true)
	}
	onlyGit := Policy{Place: p.Place}
	return onlyGit.lostAmong(dir, sources, false)
}

// lostByFind describes what find destroys. It understands only a find that deletes everything below its roots, or
// everything there that matches one -name.
func (p *Policy) lostByFind(dir string, args []spelling) string {
	end := slices.IndexFunc(args, func(arg spelling) bool { return strings.IndexAny(arg.text, "-(!") == 0 })
	if end < 0 {
		return ""
	}
	name, plainlyDeletes := deletedByFind(textsOf(args[end:]))
	if !plainlyDeletes {
		return ""
	}
	roots := args[:end]
	if len(roots) == 0 {
		roots = []spelling{{text: ".", pattern: "."}}
	}
	if name == "" {
		return p.lostAmong(dir, roots, true)
	}
	for _, root := range roots {
		for _, start := range p.entries(dir, root) {
			if lost := p.lostByName(start, name); lost != "" {
				return lost
			}
		}
	}
	return ""
}

// lostByName describes what removing everything below start whose name matches pattern would destroy irreversibly.
func (p *Policy) lostByName(start, pattern string) string {
	if lost := p.lostWith(path.Join(start, pattern), false); lost != "" {
		return lost
	}
	for _, rel := range append([]string{".git"}, p.Ignored...) {
		entry := path.Join(p.Workspace, rel)
		if _, reached := below(start, entry); reached && doublestar.MatchUnvalidated(pattern, path.Base(entry)) {
			if lost := p.lostWith(entry, true); lost != "" {
				return lost
			}
		}
	}
	return ""
}

// deletedByFind parses the expression of find, and returns its -name pattern, if any. It reports false unless the
// expression deletes files, and selects them by at most one name.
func deletedByFind(expression []string) (name string, ok bool) {
	for i := 0; i < len(expression); i++ {
		next := ""
		if i+1 < len(expression) {
			next = expression[i+1]
		}
		switch word := expression[i]; {
		case word == "-delete", (word == "-exec" || word == "-execdir") && path.Base(next) == "rm":
			return name, true
		case word == "-name" && name == "":
			name = next
			i++
		case word == "-mindepth", word == "-maxdepth" && next == "1" && !slices.Contains(expression, "-name"), word == "-type" && next != "l":
			i++
		case word != "-depth" && word != "-prune" && word != "-print":
			return "", false
		}
	}
	return "", false
}

// hasOption reports whether args have one of the short options in letters, or one of the long ones.
func hasOption(args []string, letters string, long ...string) bool {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		switch {
		case arg == "--":
			return false
		case strings.HasPrefix(arg, "--"):
			if slices.Contains(long, name[2:]) {
				return true
			}
		case strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, letters):
			return true
		}
	}
	return false
}
