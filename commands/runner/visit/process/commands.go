package process

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/strict"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/commands/runner/visit/agents"
	"github.com/turnlog/turnlog/commands/runner/visit/sandbox"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// Commands runs the commands that are not agents: checks, the set-up command and dependency installs. All get the launch policy of a check.
type Commands struct {
	*visit.State
	Policies *sandbox.Policies
}

// Run runs a command in t, and puts its output and exit code in result. A non-zero exit code is not an error; a timeout or a signal is.
//
// A private workspace shares large ignored folders with the user's checkout. Run repeats the command if such a
// folder may have disturbed it: the user changed the folder meanwhile, or the command failed after trying to remove it.
func (c *Commands) Run(ctx context.Context, a *work.Assignment, t *workspace.Tree, line spec.CheckCommand, timeout spec.Duration, result *work.CheckResult, env ...string) error {
	// Without a limit, a folder that the user's own dev server keeps writing would repeat the command forever.
	const maxRuns = 3
	for run := 1; ; run++ {
		start := time.Now().Add(-10 * time.Millisecond) // file times lag by up to one clock tick
		if err := c.runOnce(ctx, a, t, line, timeout, result, env); err != nil {
			return err
		}
		folder := t.ChangedInCheckout(start)
		emptied := t.Unshare()
		if emptied != "" && *result.ExitCode != 0 {
			folder = emptied
		}
		switch {
		case folder == "":
			return nil
		case run == maxRuns:
			result.Output.Text += c.Secrets.Text(fmt.Sprintf("\n[%s of your checkout changed during each of %d runs; this was the last]", folder, maxRuns))
			return nil
		default:
			c.Progress("running it again, since " + folder + " has changed")
		}
	}
}

func (c *Commands) runOnce(ctx context.Context, a *work.Assignment, t *workspace.Tree, line spec.CheckCommand, timeout spec.Duration, result *work.CheckResult, env []string) error {
	if a.Strict && line.Line != "" {
		line.Line = strict.Rewrite(line.Line)
	}
	argv := slices.Clone(line.Argv())
	// A check that names the workspace by its path must stay in the copy that it runs in.
	if t.IsCopy && t.View == nil {
		root := regexp.MustCompile(regexp.QuoteMeta(c.Tree.Root) + `([^\w.-]|$)`)
		for i := range argv {
			argv[i] = root.ReplaceAllString(argv[i], strings.ReplaceAll(t.Root, "$", "$$")+"$1")
		}
	}
	program, err := agents.FindProgram(argv[0])
	if err != nil {
		return err
	}
	program = paths.Rebase(program, t.VisibleCheckout(), t.Root) // the runner's PATH may lead into the user's virtual environment
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_, stopTimeout := c.Clock.Timeout(time.Duration(timeout), cancel)
	defer stopTimeout()
	spool := transcript.New(c.Spool().Transcript(), c.Secrets.Redactor)
	l := Launcher{State: c.State, Dir: t.Seen(), Policy: c.Policies.ForCheck(a, t).With(env...)}
	exit, err := l.Run(ctx, program, nil, keeper.Program{
		Launch: keeper.Launch{Argv: argv, Merge: true},
		Stdout: spool.Source(c.Progress),
	})
	l.Close()
	result.Output = c.Outputs.FromSpool(spool)
	result.ExitCode = nil
	switch {
	case errors.Is(err, visit.ErrTimeout):
		return fmt.Errorf("it timed out after %s", timeout)
	case err != nil:
		return err
	case exit.Signal != 0:
		return errors.New("it " + exit.String())
	}
	result.ExitCode = &exit.Code
	return nil
}

// RunCheck runs the check of the assignment's step in t, until it fails or has passed this many times. It runs at least once.
func (c *Commands) RunCheck(ctx context.Context, a *work.Assignment, t *workspace.Tree, passes int, result *work.CheckResult) error {
	gate := c.Spec.Steps[a.Step].Gate
	var env []string
	for result.Runs = 1; ; result.Runs++ {
		err := c.Run(ctx, a, t, gate.Check, gate.Timeout, result, env...)
		if err != nil || !result.Passed() || result.Runs >= passes {
			return err
		}
		c.Progress(fmt.Sprintf("running the check again: %d of %d", result.Runs+1, passes))
		// `go test` would only print its cached result. GODEBUG is part of its cache key, and an unknown setting has no other effect.
		env = []string{fmt.Sprintf("GODEBUG=turnlogrun=%d,%s", time.Now().UnixNano(), c.Policies.Base.Getenv("GODEBUG"))}
	}
}

// RunToSuccess runs a command that prepares t, with the timeout of a turn. Any exit code but 0 is an error.
func (c *Commands) RunToSuccess(ctx context.Context, a *work.Assignment, t *workspace.Tree, line spec.CheckCommand) (result work.CheckResult, err error) {
	err = c.Run(ctx, a, t, line, c.Spec.Budget.TurnTimeout, &result)
	if err == nil && *result.ExitCode != 0 {
		err = fmt.Errorf("it ended with exit code %d", *result.ExitCode)
	}
	return result, err
}

// RunSetup runs the spec's set-up command in t. An error includes the end of the command's output.
func (c *Commands) RunSetup(ctx context.Context, a *work.Assignment, t *workspace.Tree) (texts.Output, error) {
	result, err := c.RunToSuccess(ctx, a, t, c.Spec.Setup)
	if err != nil {
		err = fmt.Errorf("the set-up command `%s` failed: %w\n%s", texts.Cut(c.Spec.Setup.String(), 200), err, Tail(result.Output.Text, 1200))
	}
	return result.Output, err
}

// Tail returns at most the last limit bytes of a command's output, as valid UTF-8.
func Tail(output string, limit int) string {
	return strings.ToValidUTF8(output[max(0, len(output)-limit):], "")
}
