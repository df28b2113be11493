// Package strict rewrites a shell script so that it fails if any statement or any stage of a pipe fails.
//
// The shell's own options cannot do that: `set -e` misses `a && b` and `! a`, not every /bin/sh has pipefail, and
// pipefail makes `yes | head` fail. The added code is POSIX shell, and keeps the script's line numbers.
package strict

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Rewrite returns the script to pass to `sh -c`. The rewritten script exits at the first statement that fails, with
// that statement's exit code, unless the next statement uses `$?` for more than printing it. Conditions and functions
// are left as they are. A script that cannot be parsed is only prefixed with `set -e`, so that the shell reports the
// syntax error.
func Rewrite(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	file, err := parse(text)
	if err != nil {
		return "set -e; " + text
	}
	r := rewriter{text: text}
	r.checkEach(file.Stmts)
	var functions string
	if len(r.insertions) > 0 {
		functions = afterLineFunction
	}
	if pipes := pipesIn(file); len(pipes) > 0 {
		fds := freeDescriptors(file)
		functions += pipeFunctions
		for _, stages := range pipes {
			r.watchPipe(stages, fds)
		}
	}
	return oneLine(functions) + r.apply()
}

// checkEach inserts a check after each statement of a list, so that the list stops at its first failure. It does the
// same inside the groups, branches and loops whose failure would fail the statement.
func (r *rewriter) checkEach(list []*syntax.Stmt) {
	for i, s := range list {
		if i > 0 && !testsStatus(s) && !r.steersLoop(list[i-1]) {
			r.insert(s.Pos(), checkAfter(list[i-1]))
		}
		// Leave the groups alone if the next statement tests `$?`, because an exit in a group would end the shell
		// before that.
		if i+1 == len(list) || !testsStatus(list[i+1]) {
			r.checkGroupsIn(s)
		}
	}
}

func (r *rewriter) checkGroupsIn(s *syntax.Stmt) {
	if s.Negated || s.Background {
		return
	}
	switch cmd := s.Cmd.(type) {
	case *syntax.Block:
		r.checkEach(cmd.Stmts)
	case *syntax.Subshell:
		r.checkEach(cmd.Stmts)
	case *syntax.BinaryCmd:
		if cmd.Op != syntax.OrStmt {
			r.checkGroupsIn(cmd.X)
			r.checkGroupsIn(cmd.Y)
		}
	case *syntax.IfClause:
		for branch := cmd; branch != nil; branch = branch.Else {
			r.checkEach(branch.Then)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			r.checkEach(item.Stmts)
		}
	case *syntax.ForClause:
		r.checkLoop(cmd.Do, cmd.DonePos)
	case *syntax.WhileClause:
		r.checkLoop(cmd.Do, cmd.DonePos)
	}
}

// checkLoop is checkEach for the body of a loop. It also checks the last statement, whose exit code the next round
// would replace. done is the position of the word that ends the loop.
func (r *rewriter) checkLoop(body []*syntax.Stmt, done syntax.Pos) {
	r.loops++
	defer func() { r.loops-- }()
	r.checkEach(body)
	if len(body) == 0 || r.steersLoop(body[len(body)-1]) {
		return
	}
	last := body[len(body)-1]
	check := checkAfter(last)
	// The shell needs no separator before that word in `do (a) done`, but it needs one before the check.
	gap := r.text[min(last.End().Offset(), done.Offset()):done.Offset()]
	if !last.Semicolon.IsValid() && !strings.ContainsAny(strings.ReplaceAll(gap, "\\\n", ""), "#\n") {
		check = "; " + check
	}
	r.insert(done, check)
}

func checkAfter(s *syntax.Stmt) string {
	return fmt.Sprintf("turnlog_after_line $? %d; ", s.Pos().Line())
}

// steersLoop reports whether a statement in a loop is like `a && break`, `a && continue` or `a && exit`, where a is only a
// condition.
func (r *rewriter) steersLoop(s *syntax.Stmt) bool {
	cmd, ok := s.Cmd.(*syntax.BinaryCmd)
	if r.loops == 0 || !ok || cmd.Op != syntax.AndStmt {
		return false
	}
	last := cmd.Y
	if group, ok := last.Cmd.(*syntax.Block); ok && len(group.Stmts) > 0 {
		last = group.Stmts[len(group.Stmts)-1]
	}
	return calls(last, "break", "continue", "exit")
}

// calls reports whether a statement is a plain call of one of these commands.
func calls(s *syntax.Stmt, names ...string) bool {
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains(names, path.Base(call.Args[0].Lit()))
}

// testsStatus reports whether a statement reads the exit code of the one before it, and does more with it than print it.
func testsStatus(s *syntax.Stmt) bool { return readsStatus(s) && !calls(s, "echo", "printf") }

// afterLineFunction defines the check that runs between statements. Its arguments are the exit code and the line of the
// previous statement.
const afterLineFunction = `
turnlog_after_line() {
	[ "$1" = 0 ] && return;
	echo "[a command in line $2 ended with exit code $1, so the rest did not run]" >&2;
	exit "$1";
};`

// parse parses a script as POSIX shell, or else as bash, since /bin/sh is bash on some systems.
func parse(text string) (*syntax.File, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), "")
	if err != nil {
		return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	}
	return file, nil
}

// oneLine puts the function definitions on one line, so that they do not shift the line numbers in the shell's
// messages.
func oneLine(functions string) string {
	if functions == "" {
		return ""
	}
	return strings.Join(strings.Fields(functions), " ") + " "
}

// readsStatus reports whether a statement reads the exit code of the previous statement, as opposed to that of one of
// its own commands.
func readsStatus(s *syntax.Stmt) bool {
	startsWithRead := func(list []*syntax.Stmt) bool { return len(list) > 0 && readsStatus(list[0]) }
	switch cmd := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return readsStatus(cmd.X) || isPipe(cmd) && readsStatus(cmd.Y)
	case *syntax.IfClause:
		return startsWithRead(cmd.Cond)
	case *syntax.WhileClause:
		return startsWithRead(cmd.Cond)
	case *syntax.Block:
		return startsWithRead(cmd.Stmts)
	case *syntax.Subshell:
		return startsWithRead(cmd.Stmts)
	case *syntax.CaseClause:
		return expands(cmd.Word, "?")
	case *syntax.FuncDecl, *syntax.ForClause:
		return false
	}
	return expands(s, "?") || expands(s, "PIPESTATUS")
}

func expands(node syntax.Node, parameter string) bool {
	for inner := range syntax.Preorder(node) {
		if exp, ok := inner.(*syntax.ParamExp); ok && exp.Param != nil && exp.Param.Value == parameter {
			return true
		}
	}
	return false
}

// A rewriter collects insertions into a script. It never removes or reformats text, so quotes, comments and
// here-documents stay exactly as they were written.
type rewriter struct {
	text       string
	insertions []insertion
	// loops counts the loops around the statements that are being checked.
	loops int
}

type insertion struct {
	offset uint
	text   string
}

func (r *rewriter) insert(at syntax.Pos, text string) {
	r.insertions = append(r.insertions, insertion{at.Offset(), text})
}

// apply returns the text with all insertions. Insertions at the same offset keep the order in which they were made.
func (r *rewriter) apply() string {
	slices.SortStableFunc(r.insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
	var out strings.Builder
	var copied uint
	for _, in := range r.insertions {
		out.WriteString(r.text[copied:in.offset])
		out.WriteString(in.text)
		copied = in.offset
	}
	return out.String() + r.text[copied:]
}
