package strict

import (
	"fmt"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// pipeFunctions are the shell functions that check a pipe. Each stage runs in a subshell, and then reports its exit
// code and whether it has left input unread. The pipe's exit code is that of the first stage which failed even though
// the next stage read all of its output.
//
// An exit code alone cannot tell a broken pipe from a real failure, because Python and Node exit with 1 for both. So
// the pipe is kept open after its reader has exited, until one more byte arrives or the writer exits. A writer that
// does neither within two seconds, such as `tail -f`, also counts as cut off by its reader.
const pipeFunctions = `
turnlog_pipe() { turnlog_before=$? turnlog_options=$-; set +ex; };
turnlog_stage() {
	case $turnlog_options in *e*) set -e;; esac;
	case $turnlog_options in *x*) set -x;; esac;
	return "$turnlog_before";
};
turnlog_next_byte() (
	PATH=/usr/bin:/bin:$PATH;
	exec 3<&0 </dev/null 2>/dev/null;
	LC_ALL=C dd bs=1 count=1 <&3 2>&1 >/dev/null &
	reader=$!;
	exec 3<&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-;
	(exec >/dev/null; sleep 2 && kill -9 "$reader") &
	wait "$reader";
	echo "exit $?";
	kill "$!";
);
turnlog_report() {
	turnlog_unread=no;
	[ "$2" = 1 ] || case $(turnlog_next_byte) in 1+0* | *"exit 137") turnlog_unread=yes;; esac;
	echo "turnlog_code$2=$1 turnlog_unread$2=$turnlog_unread";
};
turnlog_verdict() {
	while IFS= read -r report; do eval "$report"; done;
	stage=0;
	while [ "$stage" -lt "$1" ]; do
		stage=$((stage + 1));
		eval "code=\${turnlog_code$stage-1} cut_off=\${turnlog_unread$((stage + 1))-no} last=\${turnlog_code$1-1}";
		[ "$code" = 0 ] || [ "$cut_off" = yes ] && continue;
		[ "$last" != 0 ] || echo "[stage $stage of the pipe in line $2 ended with exit code $code]" >&2;
		return "$code";
	done;
};`

// descriptors are the two file descriptors that keep a pipe's real output apart from the status reports of its stages.
type descriptors struct{ output, reports int }

// freeDescriptors picks two descriptors that the script does not redirect, if there are that many. POSIX guarantees
// none above 9.
func freeDescriptors(file *syntax.File) descriptors {
	free := []int{9, 8, 7, 6, 5, 4, 3}
	for node := range syntax.Preorder(file) {
		if r, ok := node.(*syntax.Redirect); ok && r.N != nil && len(free) > 2 {
			free = slices.DeleteFunc(free, func(fd int) bool { return strconv.Itoa(fd) == r.N.Value })
		}
	}
	return descriptors{free[0], free[1]}
}

// watchPipe wraps a pipe and each of its stages in calls of the pipeFunctions.
func (r *rewriter) watchPipe(stages []*syntax.Stmt, fds descriptors) {
	first, _ := extent(stages[0])
	_, last := extent(stages[len(stages)-1])
	r.insert(first, " ( turnlog_pipe; { ")
	for i, stage := range stages {
		start, end := extent(stage)
		// With `&& :`, turnlog_stage can restore a non-zero `$?` without ending the shell under `set -e`.
		r.insert(start, "{ ( turnlog_stage && :; ")
		r.insert(end, fmt.Sprintf(" ) %[1]d>&- %[2]d>&-; turnlog_report $? %[3]d >&%[2]d; }", fds.output, fds.reports, i+1))
	}
	r.insert(last, fmt.Sprintf("; } %[2]d>&1 >&%[1]d | turnlog_verdict %[3]d %[4]d ) %[1]d>&1 ", fds.output, fds.reports, len(stages), first.Line()))
}

// extent returns where a statement starts and ends, leaving out a leading `!` and the bodies of its here-documents.
func extent(s *syntax.Stmt) (start, end syntax.Pos) {
	if s.Cmd != nil {
		start, end = s.Cmd.Pos(), s.Cmd.End()
	}
	for _, redirect := range s.Redirs {
		if !start.IsValid() || start.After(redirect.Pos()) {
			start = redirect.Pos()
		}
		if !end.IsValid() || redirect.Word.End().After(end) {
			end = redirect.Word.End()
		}
	}
	return start, end
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// stagesOf returns the stages of a pipe. A statement that is not a pipe is its own only stage.
func stagesOf(s *syntax.Stmt) []*syntax.Stmt {
	if cmd, ok := s.Cmd.(*syntax.BinaryCmd); ok && isPipe(cmd) {
		return append(stagesOf(cmd.X), stagesOf(cmd.Y)...)
	}
	return []*syntax.Stmt{s}
}

// pipesIn returns the stages of each pipe that has to be rewritten. An outer pipe comes before the pipes inside it.
func pipesIn(file *syntax.File) (pipes [][]*syntax.Stmt) {
	if expands(file, "PIPESTATUS") {
		return nil // the script checks the stages itself, and rewriting would hide their exit codes
	}
	conditions := conditionsIn(file)
	var visit func(node syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			return false
		case *syntax.CmdSubst:
			return !node.Backquotes // inside backquotes, the parser's offsets do not count backslashes
		case *syntax.Stmt:
			stages := stagesOf(node)
			if len(stages) == 1 || node.Background {
				return !node.Background
			}
			// Leave a search in a condition alone. `! go vet 2>&1 | grep unused` asks only whether the output has a
			// match. If a failure of go vet failed the pipe, the negation would make the check pass.
			if !conditions[node] || !isSearch(stages[len(stages)-1]) {
				pipes = append(pipes, stages)
			}
			for _, stage := range stages {
				syntax.Walk(stage, visit)
			}
			return false
		}
		return true
	}
	syntax.Walk(file, visit)
	return pipes
}

// conditionsIn finds the statements whose failure can make the script succeed: negated statements, those in the
// condition of an if or a loop, and the a in `a && b || c`.
func conditionsIn(file *syntax.File) map[*syntax.Stmt]bool {
	found := map[*syntax.Stmt]bool{}
	mark := func(list ...*syntax.Stmt) {
		for _, s := range list {
			for node := range syntax.Preorder(s) {
				if inner, ok := node.(*syntax.Stmt); ok {
					found[inner] = true
				}
			}
		}
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Stmt:
			if node.Negated {
				mark(node)
			}
		case *syntax.IfClause:
			mark(node.Cond...)
		case *syntax.WhileClause:
			mark(node.Cond...)
		case *syntax.BinaryCmd:
			if left, ok := node.X.Cmd.(*syntax.BinaryCmd); ok && node.Op == syntax.OrStmt && left.Op == syntax.AndStmt {
				mark(left.X)
			}
		}
	}
	return found
}

func isSearch(s *syntax.Stmt) bool { return calls(s, "grep", "egrep", "fgrep", "rg") }
