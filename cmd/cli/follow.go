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
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/http/client"
)

const pollEvery = 200 * time.Millisecond

func (a *app) followFlags(cmd *cobra.Command, maxWait *time.Duration) {
	cmd.Flags().DurationVar(maxWait, "max-wait", 0, "stop following after this time, with exit code 5")
	a.serviceFlags(cmd, anyFreePort)
}

func (a *app) followCommand() *cobra.Command {
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use: "follow ID", Short: "Follow an execution as run does, hosting a service if none is running",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.follow(cmd.Context(), maxWait, func(*session) (string, error) { return args[0], nil })
		},
	}
	a.followFlags(cmd, &maxWait)
	return cmd
}

// A follower shows one execution until it is over.
type follower struct {
	*app
	session *session
	screen  *screen
	story   story
	view    api.Execution
	asker
}

// follow shows the execution that choose names, and ends with its outcome.
func (a *app) follow(ctx context.Context, maxWait time.Duration, choose func(*session) (string, error)) error {
	f := &follower{app: a, screen: newScreen(a.stdout)}
	if a.json {
		f.screen = newScreen(io.Discard)
	}
	if f.screen.live && inForeground(os.Stdin) {
		f.typed = readLines(os.Stdin)
	}
	var err error
	if f.session, err = a.connect(ctx, service.Host); err != nil {
		return err
	}
	id, err := choose(f.session)
	if err != nil {
		return errors.Join(err, f.session.close())
	}
	f.story = newStory(id, f.screen, false)
	err = f.watch(ctx, maxWait)
	if f.session.own != nil {
		f.stopHosting(ctx)
	}
	f.screen.status()
	if err = errors.Join(err, f.session.close()); err != nil || f.view.ID == "" {
		return cmp.Or(err, ctx.Err(), error(exitCode(exitStillGoing)))
	}
	if err := a.print(f.view, func() { f.screen.outcome(f.view, f.session.lasting) }); err != nil {
		return err
	}
	return exitFor(ctx, f.view)
}

// watch returns when the execution is over, at maxWait, or on an interrupt.
func (f *follower) watch(ctx context.Context, maxWait time.Duration) error {
	if maxWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
	}
	for wait := time.Duration(0); !f.view.Over(); wait = pollEvery {
		err := f.refresh(ctx, wait)
		if errors.Is(err, client.ErrUnreachable) && f.view.ID != "" || fault.CodeOf(err) == fault.Unavailable {
			err = f.reconnect(ctx)
		}
		if ctx.Err() != nil {
			return nil // the outcome says that it is not over
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) refresh(ctx context.Context, wait time.Duration) error {
	view, err := f.session.Execution(ctx, f.story.id, wait)
	if err != nil {
		return err
	}
	if err := f.story.tell(ctx, f.session.Client, view); err != nil {
		return err
	}
	f.view = view
	if err = f.ask(ctx, view); f.open == nil {
		f.screen.progress(view)
	}
	return err
}

// reconnect waits for a service that was meant to last, and takes over from
// another command's, which ends when that command's own work does.
func (f *follower) reconnect(ctx context.Context) error {
	f.screen.status("waiting for the service to come back")
	if err := sleep(ctx, pollEvery); err != nil || f.session.own != nil || f.url != "" {
		return err
	}
	if !f.session.lasting {
		next, err := f.connect(ctx, service.Host)
		if err == nil {
			f.session = next
		}
		return err
	}
	if server, ok := f.folder().Server(); ok && server.URL != f.session.URL {
		f.session = &session{Client: f.clientOf(server), lasting: !server.Hosted}
	}
	return nil
}

// stopHosting lets turns in flight finish, since they are paid for. An interrupt cuts them.
func (f *follower) stopHosting(ctx context.Context) {
	own := f.session.own
	notice := time.AfterFunc(time.Second, func() {
		fmt.Fprintln(f.stderr, "Letting the turns in flight finish. Ctrl-C interrupts them.")
	})
	f.screen.status()
	own.Drain(ctx)
	notice.Stop()
	own.Interrupt()
	if f.view.ID != "" {
		_ = f.refresh(context.WithoutCancel(ctx), 0) // the last view stands
	}
}

func exitFor(ctx context.Context, view api.Execution) error {
	switch {
	case view.Status == execution.StatusDone:
		return nil
	case view.Status == execution.StatusBudgetExhausted:
		return exitCode(exitExhausted)
	case view.Status == execution.StatusCanceled:
		return exitCode(exitCanceled)
	case view.Over():
		return exitCode(exitFailed)
	case ctx.Err() != nil:
		return exitCode(exitInterrupted)
	}
	return exitCode(exitStillGoing)
}
