package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) resultCommands() []*cobra.Command {
	var undo api.Undo
	undoCmd := a.deliveryCommand("undo ID", "Take an execution's changes out of your files again", &undo, &undo.Command)
	undoCmd.Flags().IntVar(&undo.To, "to", 0, "go back only to the end of this `turn`")
	undoCmd.Flags().BoolVar(&undo.Exact, "exact", false, "also take back what you have changed since")
	undoCmd.Flags().BoolVar(&undo.Back, "back", false, "take back the last apply or undo instead")
	undoCmd.MarkFlagsMutuallyExclusive("to", "back")

	var common api.Command
	return []*cobra.Command{
		a.diffCommand(),
		a.deliveryCommand("apply ID", "Make an execution's changes in your own files", &common, &common),
		undoCmd,
		a.continueCommand(),
		a.forkCommand(),
		a.pullRequestCommand(),
		a.deliveryCommand("accept ID", "Accept work that passes its check only because it changed the tests", &common, &common),
		a.deliveryCommand("discard ID", "Drop a result: remove its private workspace and its branch", &common, &common),
	}
}

// deliveryCommand returns a command that asks for an operation on a result, such as apply or undo, and
// waits until a runner has done it. common points into body.
func (a *app) deliveryCommand(use, short string, body any, common *api.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID}
	cmd.Flags().StringVar(&common.Reason, "reason", "", "a `text` that says why, for the record")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return a.withSession(ctx, service.ModeSweepAndDeliver, func(s *session) error {
			id, err := s.findExecution(ctx, cmd.Name(), args[0])
			if err != nil {
				return err
			}
			t := &executionTarget{id: id}
			// First let an earlier delivery finish, such as one that a crash has interrupted.
			if err := t.awaitDelivery(ctx, s); err != nil {
				return err
			}
			if err := t.steer(ctx, s.Client, cmd.Name(), body); err != nil {
				return err
			}
			if cmd.Name() == "accept" {
				return a.printAcceptance(ctx, s, t)
			}
			return a.printDelivery(ctx, s, t, cmd.Name())
		})
	}
	return cmd
}

// awaitDelivery polls until no delivery is pending. After 30 seconds it returns nil with the delivery
// still pending, unless this process's own runner is doing it: exiting would interrupt that.
func (t *executionTarget) awaitDelivery(ctx context.Context, s *session) error {
	const patience = 30 * time.Second
	start := time.Now()
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if err := t.load(ctx, s.Client, 0); err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		ownRunnerBusy := s.inProcess != nil && s.inProcess.IsDelivering()
		if t.view.Result.Pending != "" && (ownRunnerBusy || time.Since(start) <= patience) {
			return struct{}{}, errors.New("the delivery is still pending")
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(defaultPollInterval/10)), backoff.WithMaxElapsedTime(0))
	return err
}

func (a *app) printDelivery(ctx context.Context, s *session, t *executionTarget, verb string) error {
	if t.view.Result.Pending != "" {
		if err := t.awaitDelivery(ctx, s); err != nil {
			return err
		}
		if refused := t.view.Result.Refused; refused != "" {
			return refusal("cannot %s %s, and nothing was changed: %s", verb, t.id, refused)
		}
	}
	v := t.view
	next := "turnlog diff " + t.id
	switch {
	case v.Result.Pending != "":
		next = v.Next()
	case verb != "discard":
		next = "turnlog undo " + t.id + " --back   # takes this " + verb + " back"
	}
	if err := a.print(v, func() {
		fmt.Fprintf(a.stdout, "%s: %s\n", t.id, oneLine(cmp.Or(account.Result(v.Summary), "your folder has all of its changes"), 600))
		if v.Result.Kept != "" {
			fmt.Fprintln(a.stdout, "Its workspace stays: "+oneLine(v.Result.Kept, 600))
		}
		fmt.Fprintln(a.stdout, "Next: "+next)
	}); err != nil || v.Result.Pending == "" {
		return err
	}
	return exitCode(exitStillGoing)
}

// printAcceptance prints the outcome and returns the exit code as run does, because accepted work is
// delivered like verified work.
func (a *app) printAcceptance(ctx context.Context, s *session, t *executionTarget) error {
	if err := t.awaitDelivery(ctx, s); err != nil {
		return err
	}
	if err := a.print(t.view, func() { t.printOutcome(newScreen(a.stdout), s.standalone) }); err != nil {
		return err
	}
	if t.view.Result.Pending != "" {
		return exitCode(exitStillGoing)
	}
	return exitFor(ctx, t.state())
}

func (a *app) forkCommand() *cobra.Command {
	body := api.Fork{Turn: new(int)}
	cmd := a.followUpCommand("fork ID --turn N [TEXT]", "Try again from an earlier turn, as a new execution on its own branch", 1, &body.Text, &body.Agent, &body)
	cmd.Flags().IntVar(body.Turn, "turn", 0, "the `turn` after which to start; 0 is the start")
	cmd.Flags().StringVar(&body.ID, "id", "", "the new execution's `id`")
	_ = cmd.MarkFlagRequired("turn") // fails only for an unknown flag
	return cmd
}

func (a *app) continueCommand() *cobra.Command {
	var body api.Continue
	cmd := a.followUpCommand("continue ID TEXT", "Ask for more work on an execution that is done, under the same check", 2, &body.Text, &body.Agent, &body)
	cmd.Flags().StringVar(&body.Reason, "reason", "", "a `text` that says why, for the record")
	return cmd
}

// followUpCommand returns a command that starts more work from an execution, and follows it as run
// does. text and agent point into body.
func (a *app) followUpCommand(use, short string, minArgs int, text *string, agent *spec.AgentRef, body any) *cobra.Command {
	var detach bool
	var maxWait time.Duration
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.RangeArgs(minArgs, 2), ValidArgsFunction: a.completeID}
	cmd.Flags().StringVar(&agent.Name, "agent", "", "the `name` of another agent to do it")
	a.startFlags(cmd, &detach, &maxWait)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		*text = append(args, "")[1]
		return a.start(ctx, detach, maxWait, func(s *session) (target, error) {
			return s.startFollowUp(ctx, cmd.Name(), args[0], body)
		})
	}
	return cmd
}

// startFollowUp sends a verb that starts more work from an execution, and returns that work.
func (s *session) startFollowUp(ctx context.Context, verb, name string, body any) (*executionTarget, error) {
	id, err := s.findExecution(ctx, verb, name)
	if err != nil {
		return nil, err
	}
	before, err := s.Execution(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	view, err := s.Steer(ctx, id, verb, body)
	t := &executionTarget{id: view.ID, view: view, wantsRequest: verb == "pr"}
	if view.ID == id {
		// The same execution goes on, so do not print its earlier events again.
		t.firstNewVersion = before.Version + 1
	}
	return t, err
}

func (a *app) pullRequestCommand() *cobra.Command {
	var body api.Propose
	var detach bool
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use: "pr ID", Short: "Push a result's branch, and open a pull request", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.start(ctx, detach, maxWait, func(s *session) (target, error) { return s.startFollowUp(ctx, cmd.Name(), args[0], body) })
		},
	}
	cmd.Flags().StringVar(&body.Base, "base", "", "the `branch` to merge into; by default the one that the work started from")
	cmd.Flags().BoolVar(&body.Draft, "draft", false, "open it as a draft")
	cmd.Flags().StringVar(&body.Reason, "reason", "", "a `text` that says why, for the record")
	a.startFlags(cmd, &detach, &maxWait)
	return cmd
}
