package policy

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past these, a line is not analysed, and so asks.
const (
	maxLineBytes = 256 << 10
	maxBrackets  = 2000
	maxDirs      = 8
	maxActions   = 2000
	maxShells    = 4
)

// parse returns nil for a line that is no shell, or so nested that parsing could exhaust the stack.
func parse(line string) *syntax.File {
	if len(line) > maxLineBytes || strings.Count(line, "(")+strings.Count(line, "{")+strings.Count(line, "`") > maxBrackets ||
		strings.ContainsAny(line, "\x00\r") {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	return file
}

// A shellLine gathers the actions of a line.
type shellLine struct {
	Place
	actions []action
	globs   bool
	shells  int // how deep in sh -c
}

func (p Place) shellActions(line, dir string) []action {
	l := shellLine{Place: p}
	l.line(line, []string{dir})
	if l.globs && slices.ContainsFunc(l.actions, func(a action) bool { return a.category == Write }) {
		l.doubt("it writes files that its patterns could then match", unknown)
	}
	if len(l.actions) > maxActions {
		l.doubt("the line is too long to judge", unknown)
	}
	return l.actions
}

func (l *shellLine) doubt(why string, words ...string) {
	l.actions = append(l.actions, action{category: Shell, words: words, doubt: why})
}

func (l *shellLine) line(line string, dirs []string) {
	if file := parse(line); file != nil && l.shells < maxShells {
		l.sequence(file.Stmts, dirs)
	} else {
		l.doubt("the line cannot be parsed", unknown)
	}
}

// sequence returns all directories that the shell may be in afterwards.
func (l *shellLine) sequence(statements []*syntax.Stmt, dirs []string) []string {
	for _, s := range statements {
		_, dirs = l.statement(s, dirs)
	}
	return dirs
}

// statement returns where the shell may be if s succeeds, and where in any case.
func (l *shellLine) statement(s *syntax.Stmt, dirs []string) (success, anyway []string) {
	if len(l.actions) > maxActions {
		return dirs, dirs
	}
	for _, r := range s.Redirs {
		l.redirection(r, dirs)
	}
	success, anyway = dirs, dirs
	switch c := s.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		success = l.call(c, dirs)
		anyway = union(dirs, success)
	case *syntax.BinaryCmd:
		first, afterFirst := l.statement(c.X, dirs)
		if c.Op != syntax.AndStmt {
			first = afterFirst
		}
		success, anyway = l.statement(c.Y, first)
		if anyway = union(afterFirst, anyway); c.Op != syntax.AndStmt {
			success = anyway
		}
	case *syntax.Subshell:
		l.sequence(c.Stmts, dirs)
	case *syntax.Block:
		anyway = l.sequence(c.Stmts, dirs)
		success = anyway
	default:
		l.doubt("it has a loop, a condition, a function or a declaration")
		l.nested(c, dirs)
	}
	if s.Negated || s.Background {
		success = anyway
	}
	if len(anyway) > maxDirs {
		l.doubt("it changes directory too often to follow", unknown)
		return dirs, dirs
	}
	return success, anyway
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// nested finds the statements inside what is itself in doubt, for the rules that deny.
func (l *shellLine) nested(node syntax.Node, dirs []string) {
	syntax.Walk(node, func(n syntax.Node) bool {
		s, isStatement := n.(*syntax.Stmt)
		if isStatement {
			_, dirs = l.statement(s, dirs)
		}
		return !isStatement
	})
}

// call returns where the shell is if the command succeeds.
func (l *shellLine) call(c *syntax.CallExpr, dirs []string) (after []string) {
	for _, dir := range dirs {
		words := l.words(c, dir)
		a := l.commandAction(words, dir)
		l.actions = append(l.actions, a)
		if a.known == onlyReads && words[0] == "cd" {
			for _, target := range a.operands {
				after = union(after, []string{target.written, target.real})
			}
		} else {
			after = union(after, []string{dir})
		}
		for _, script := range scriptsIn(words) {
			l.shells++
			l.line(script, []string{dir})
			l.shells--
		}
	}
	return after
}

func (p Place) commandAction(words []string, dir string) action {
	a := action{category: Shell, words: words, dir: dir}
	if slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, unknown) }) {
		a.doubt = "a part of the command is known only when it runs"
	}
	var operands []string
	if paths, deep, ok := readOnly(words); ok && a.doubt == "" {
		a.known, a.deep, operands = onlyReads, deep, paths
	} else if paths, ok := presetPaths(words); ok && a.doubt == "" {
		a.known, operands = inGitPreset, slices.Concat(paths, []string{"."})
	} else {
		for _, word := range words {
			if _, value, isOption := strings.Cut(word, "="); isOption {
				operands = append(operands, p.expandHome(value))
			}
			operands = append(operands, word)
		}
	}
	for _, operand := range operands {
		if !strings.Contains(operand, unknown) && operand != devNull {
			a.operands = append(a.operands, p.resolve(dir, operand)...)
		}
	}
	return a
}

const devNull = "/dev/null"

func (l *shellLine) redirection(r *syntax.Redirect, dirs []string) {
	if r.N != nil && !isNumber(r.N.Value) {
		l.doubt("a redirection sets a variable")
	}
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		if _, known := hereDocument(r); !known {
			l.doubt("its here-document is known only when it runs")
			l.nested(r.Hdoc, dirs)
		}
		return
	}
	for _, dir := range dirs {
		for _, target := range l.word(r.Word, dir) {
			category := Write
			if r.Op == syntax.RdrIn || r.Op == syntax.DplIn || r.Op == syntax.WordHdoc {
				category = Read
			}
			switch {
			case strings.Contains(target, unknown):
				l.actions = append(l.actions, action{category: category, doubt: "the target of a redirection is known only when it runs"})
			case r.Op == syntax.WordHdoc, slices.Contains([]string{devNull, "/dev/stdout", "/dev/stderr"}, target):
			case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && (target == "-" || isNumber(target)):
			default:
				for _, f := range l.resolve(dir, target) {
					l.actions = append(l.actions, action{category: category, path: f})
				}
			}
		}
	}
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// wrappers run a command that is among their arguments.
var (
	wrappers = strings.Fields("env sudo doas command builtin exec nohup time timeout nice ionice xargs find setsid stdbuf watch flock chronic busybox")
	shells   = strings.Fields("sh bash zsh dash ksh")
)

// commandsIn returns the command that words run, and all that it may run in turn.
func commandsIn(words []string) (commands [][]string) {
	words = words[assignments(words):]
	for i := range words {
		commands = append(commands, words[i:])
		if !slices.Contains(wrappers, path.Base(words[0])) {
			break
		}
	}
	return commands
}

// scriptsIn returns the lines that words hand to another shell.
func scriptsIn(words []string) []string {
	for _, command := range commandsIn(words) {
		if command[0] == "eval" {
			return []string{strings.Join(command[1:], " ")}
		}
		if !slices.Contains(shells, path.Base(command[0])) {
			continue
		}
		for i, word := range command[:len(command)-1] {
			if strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c") {
				return command[i+1 : i+2]
			}
		}
	}
	return nil
}
