// Package claude drives the Claude Code CLI.
package claude

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/domain/execution"
)

// Driver is the agent.Driver of Claude Code.
type Driver struct{}

// confinement leaves Claude reading and editing files in the workspace.
// --restricted also ignores settings files, whose hooks and permissions an
// agent could otherwise write for its own next turn.
var confinement = []string{
	"--restricted", "--strict-mcp-config", "--tools", "Read,Edit,Write,Glob,Grep",
	"--permission-mode", "acceptEdits", "--permission-prompts", "none",
}

// tunable lists the options that an agent's args may set. Any other could widen
// what Claude may do, or break the stream.
var tunable = []string{"--model", "--fallback-model", "--effort", "--append-system-prompt", "--autocompact", "--betas", "--max-turns"}

// Program implements agent.Driver.
func (Driver) Program(a execution.Agent) (string, error) {
	for _, arg := range a.Args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && !slices.Contains(tunable, name) {
			return "", fmt.Errorf("args cannot hold %s; they may set %s", name, strings.Join(tunable, ", "))
		}
	}
	return cmp.Or(a.Path, "claude"), nil
}

// Call implements agent.Driver.
func (Driver) Call(ctx context.Context, c *agent.Call) execution.TurnResult {
	// The first id is derived, so that a turn cut by a crash can be resumed
	// although it never reported one.
	first := uuid.NewSHA1(uuid.NameSpaceURL, []byte(c.SessionSeed)).String()
	if c.Order.Session == nil {
		return launch(ctx, c, "--session-id", execution.Session{ID: first}).result()
	}
	session := *c.Order.Session
	session.ID = cmp.Or(session.ID, first)
	run := launch(ctx, c, "--resume", session)
	if run.sessionLost() {
		run = launch(ctx, c, "--session-id", execution.Session{ID: uuid.NewString()})
	}
	return run.result()
}

func launch(ctx context.Context, c *agent.Call, flag string, session execution.Session) *run {
	argv := slices.Concat([]string{"claude"}, c.Agent.Args, []string{"-p", "--output-format", "stream-json", "--verbose"}, confinement)
	for _, dir := range c.Private {
		argv = append(argv, "--disallowedTools", "Read(/"+dir+"/**)", "Edit(/"+dir+"/**)")
	}
	argv = append(argv, flag, session.ID)
	if c.Order.CostLeft > 0 {
		argv = append(argv, "--max-budget-usd", strconv.FormatFloat(c.Order.CostLeft, 'f', -1, 64))
	}
	r := &run{before: session, progress: func(activity string) { c.Progress(c.Secrets.Text(activity)) }}
	lines := agent.JSONLines{Line: r.read}
	r.exit, r.err = c.Run(ctx, keeper.Program{
		// On SIGINT, Claude ends its turn properly and reports what it cost.
		Launch: keeper.Launch{Argv: argv, StopSignal: syscall.SIGINT},
		Stdin:  []byte(c.Prompt() + "\nYou can read and edit files in this directory. You cannot run commands.\n"),
		Stdout: io.MultiWriter(&lines, c.Transcript.Source(nil)),
		Stderr: c.Transcript.Source(r.complaints.Add),
	})
	lines.Flush()
	c.Transcript.Flush()
	return r
}
