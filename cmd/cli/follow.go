package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/http/client"
)

const defaultPollInterval = 200 * time.Millisecond

func (a *app) followFlags(cmd *cobra.Command, maxWait *time.Duration) {
	cmd.Flags().DurationVar(maxWait, "max-wait", 0, "stop following after this time, with exit code 5")
	a.serviceFlags(cmd, anyFreePort)
}

func (a *app) followCommand() *cobra.Command {
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use: "follow ID", Short: "Show the progress of an execution or a plan until it ends",
		Long: "Show the progress of an execution or a plan until it ends, as run does, and with its exit codes. " +
			"If no service is running, follow carries the work on itself, for example after Ctrl-C or a crash.",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.follow(cmd.Context(), maxWait, func(s *session) (target, error) { return s.find(cmd.Context(), args[0]) })
		},
	}
	a.followFlags(cmd, &maxWait)
	return cmd
}

// A follower shows the progress of an execution or a plan until it is over.
type follower struct {
	*app
	session *session
	screen  *screen
	target  target
	state   targetState // as of the last load
	approvalPrompt
}

// follow shows the progress of the target that choose returns, prints its outcome, and returns the
// matching exit code. If no service is running, it runs one until then.
func (a *app) follow(ctx context.Context, maxWait time.Duration, choose func(*session) (target, error)) error {
	f := &follower{app: a, screen: newScreen(a.stdout), approvalPrompt: approvalPrompt{shown: map[string]bool{}}}
	if a.json {
		f.screen = newScreen(io.Discard)
	}
	if f.screen.live && inForeground(os.Stdin) {
		f.input = readLines(os.Stdin)
	}
	var err error
	if f.session, err = a.connect(ctx, service.ModeInCommand); err != nil {
		return err
	}
	if f.target, err = choose(f.session); err != nil {
		return errors.Join(err, f.session.close())
	}
	f.state = f.target.state()
	err = f.watch(ctx, maxWait)
	if f.session.inProcess != nil {
		f.stopInProcessService(ctx)
	}
	f.screen.status()
	err = errors.Join(err, f.session.close())
	if err != nil || f.state.id == "" {
		return cmp.Or(err, ctx.Err(), error(exitCode(exitStillGoing)))
	}
	if err := a.print(f.state.view, func() { f.target.printOutcome(f.screen, f.session.standalone) }); err != nil {
		return err
	}
	return exitFor(ctx, f.state)
}

// watch refreshes the display until the target is over and its result is delivered, maxWait has
// passed, or ctx is canceled. Only other failures are returned as errors.
func (f *follower) watch(ctx context.Context, maxWait time.Duration) error {
	if maxWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
	}
	for wait := time.Duration(0); ; wait = f.state.pollInterval {
		err := f.refresh(ctx, wait)
		isOver := err == nil && f.state.Over()
		switch {
		case isOver && !f.state.delivering:
			return nil
		case isOver:
			// The service answers at once for work that has ended, so poll.
			select {
			case <-ctx.Done():
			case <-time.After(defaultPollInterval / 10):
			}
		case errors.Is(err, client.ErrUnreachable) && f.state.id != "" || fault.CodeOf(err) == fault.Unavailable:
			err = f.reconnect(ctx)
		}
		if ctx.Err() != nil {
			return nil // the caller prints the outcome so far
		} else if err != nil {
			return err
		}
	}
}

func (f *follower) refresh(ctx context.Context, wait time.Duration) error {
	if err := f.target.load(ctx, f.session.Client, wait); err != nil {
		return err
	}
	f.state = f.target.state()
	if err := f.target.printChanges(ctx, f.session.Client, f.screen, f.screen.live && f.asking == nil); err != nil {
		return err
	}
	err := f.promptForApprovals(ctx, f.state.approvals)
	if f.asking == nil {
		f.target.showProgress(f.screen)
	}
	return err
}

// reconnect makes one attempt to replace a service that has gone away. A standalone service is
// expected to come back, perhaps at another address. A service inside another command has ended with
// that command, so this one starts its own or joins a new one.
func (f *follower) reconnect(ctx context.Context) error {
	f.screen.status("waiting for the service to come back")
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(defaultPollInterval):
	}
	if f.session.inProcess != nil || f.url != "" {
		return nil
	}
	if !f.session.standalone {
		replacement, err := f.connect(ctx, service.ModeInCommand)
		if err == nil {
			f.session = replacement
		}
		return err
	}
	if server, ok := f.folder().Server(); ok && server.URL != f.session.URL {
		f.session = &session{Client: f.newClient(server), standalone: !server.InCommand}
	}
	return nil
}

// stopInProcessService lets running turns finish, since they are already paid for. Canceling ctx
// interrupts them.
func (f *follower) stopInProcessService(ctx context.Context) {
	running := f.session.inProcess
	notice := time.AfterFunc(time.Second, func() {
		fmt.Fprintln(f.stderr, "Letting the turns in flight finish. Ctrl-C interrupts them.")
	})
	f.screen.status()
	running.Drain(ctx)
	notice.Stop()
	running.Interrupt()
	if f.state.id != "" {
		_ = f.refresh(context.WithoutCancel(ctx), 0) // on failure, keep the last view
	}
}

// exitFor returns the exit code for the state in which a followed target was left, or nil for success.
func exitFor(ctx context.Context, state targetState) error {
	switch {
	case state.status == execution.StatusDone && state.lacksRequest:
		return exitCode(exitFailed)
	case state.guardChanged:
		return exitCode(exitGuardChanged)
	case state.status == execution.StatusDone && state.waitsForApply:
		return exitCode(exitNotApplied)
	case state.status == execution.StatusDone:
		return nil
	case state.status == execution.StatusBudgetExhausted:
		return exitCode(exitExhausted)
	case state.status == execution.StatusCanceled:
		return exitCode(exitCanceled)
	case state.Over():
		return exitCode(exitFailed)
	case ctx.Err() != nil:
		return exitCode(exitInterrupted)
	}
	return exitCode(exitStillGoing)
}
