package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) steeringCommands() []*cobra.Command {
	var common api.Command
	verb := func(use, short string, args int, body func(args []string) any) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args), ValidArgsFunction: a.completeID}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd, func(ctx context.Context, s *session) (target, error) {
				t, err := s.findForVerb(ctx, cmd.Name(), args[0])
				if err != nil {
					return nil, err
				}
				return t, t.steer(ctx, s.Client, cmd.Name(), body(args))
			})
		}
		cmd.Flags().StringVar(&common.Reason, "reason", "", "a `text` that says why, for the record")
		return cmd
	}
	reasonOnly := func([]string) any { return common }

	var rebind bool
	recoverCmd := verb("recover ID", "Go on with an execution that has failed or stalled", 1, func([]string) any { return api.Recover{Command: common, Rebind: rebind} })
	recoverCmd.Flags().BoolVar(&rebind, "rebind", false, "accept that the program of a command agent has changed")

	var more api.Extend
	extend := verb("extend ID", "Add turns, dollars or tokens to the budget, and go on if it was spent", 1, func([]string) any {
		more.Command = common
		return more
	})
	extend.Flags().IntVar(&more.Turns, "turns", 0, "the `number` of turns to add")
	extend.Flags().Float64Var(&more.CostUSD, "cost", 0, "`dollars` to add to the cost cap")
	extend.Flags().IntVar(&more.Tokens, "tokens", 0, "the `number` of tokens to add to the token cap")
	extend.MarkFlagsOneRequired("turns", "cost", "tokens")

	return []*cobra.Command{
		verb("tell ID TEXT", "Leave a message for the agent's next turn", 2, func(args []string) any { return api.Tell{Command: common, Text: args[1]} }),
		extend,
		recoverCmd,
		verb("pause ID", "Let what is running finish, and start nothing more until resume", 1, reasonOnly),
		verb("resume ID", "Go on after a pause, or try an agent before its usage limit has reset", 1, reasonOnly),
		verb("cancel ID", "End an execution or a plan for good, and stop its processes", 1, reasonOnly),
		a.signalCommand(),
		verb("waive ID", "Go on without the check or other evidence; the work ends unverified", 1, reasonOnly),
		verb("takeover ID", "Take an execution away from a worker that has gone silent", 1, reasonOnly),
		a.reviseCommand(),
		a.taskCommand("retry", "Start a plan's failed or canceled task again"),
		a.taskCommand("drop", "Take a task out of a plan, with all tasks that need it"),
	}
}

// findForVerb resolves the name that a steering command was given. Only some verbs apply to plans.
func (s *session) findForVerb(ctx context.Context, verb, name string) (target, error) {
	switch verb {
	case "pause", "resume", "cancel", "extend":
		return s.find(ctx, name)
	}
	id, err := s.findExecution(ctx, verb, name)
	return &executionTarget{id: id}, err
}

func (a *app) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use: "signal ID NAME [JSON]", Short: "Send a signal that an execution waits for; its next turn gets the JSON",
		Args: cobra.RangeArgs(2, 3), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd, func(ctx context.Context, s *session) (target, error) {
				id, err := s.findExecution(ctx, "signal", args[0])
				if err != nil {
					return nil, err
				}
				t := &executionTarget{id: id}
				return t, t.update(s.Signal(ctx, id, args[1], []byte(append(args, "")[2])))
			})
		},
	}
}

// steer calls send with a session, and prints the target's new state.
func (a *app) steer(cmd *cobra.Command, send func(context.Context, *session) (target, error)) error {
	ctx := cmd.Context()
	mode := service.ModeRequestsOnly
	if cmd.Name() == "cancel" {
		mode = service.ModeSweepAndDeliver
	}
	return a.withSession(ctx, mode, func(s *session) error {
		t, err := send(ctx, s)
		if err == nil && mode == service.ModeSweepAndDeliver {
			// Wait until the canceled processes are gone. Ignore a failure to load: the cancel is
			// recorded, and may itself have ended the `turnlog run` in which the service was running.
			_ = t.load(ctx, s.Client, 10*time.Second)
			// No other process would take back a write to the checkout that a crash has interrupted.
			if e, ok := t.(*executionTarget); ok && s.inProcess != nil && e.view.Result.Pending != "" {
				err = e.awaitDelivery(ctx, s)
			}
		}
		if err != nil {
			return err
		}
		state := t.state()
		return a.print(state.view, func() {
			fmt.Fprintf(a.stdout, "%s: %s\nNext: %s\n", state.id, oneLine(state.Doing(), 600), nextCommand(state, s.inProcess == nil))
		})
	})
}
