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
			return a.steer(cmd, func(ctx context.Context, s *session) (api.Execution, error) {
				return s.Steer(ctx, args[0], cmd.Name(), body(args))
			})
		}
		cmd.Flags().StringVar(&common.Reason, "reason", "", "why, for the record")
		return cmd
	}
	plain := func([]string) any { return common }

	var rebind bool
	recoverCmd := verb("recover ID", "Continue a failed execution", 1, func([]string) any { return api.Recover{Command: common, Rebind: rebind} })
	recoverCmd.Flags().BoolVar(&rebind, "rebind", false, "accept the command agent as it is now")

	var more api.Extend
	extend := verb("extend ID", "Add to the budget, and continue if it was spent", 1, func([]string) any {
		more.Command = common
		return more
	})
	extend.Flags().IntVar(&more.Turns, "turns", 0, "turns to add")
	extend.Flags().Float64Var(&more.CostUSD, "cost", 0, "`dollars` to add to the cost cap")
	extend.MarkFlagsOneRequired("turns", "cost")

	return []*cobra.Command{
		verb("tell ID TEXT", "Leave a message for the next turn", 2, func(args []string) any { return api.Tell{Command: common, Text: args[1]} }),
		a.signalCommand(),
		verb("pause ID", "Start no further turn or check", 1, plain),
		verb("resume ID", "End a pause", 1, plain),
		verb("cancel ID", "End an execution for good, and all its processes", 1, plain),
		verb("waive ID", "Give up the evidence of the current step; it ends unverified", 1, plain),
		recoverCmd, extend,
	}
}

func (a *app) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use: "signal ID NAME [JSON]", Short: "Send a signal; the next turn is given its JSON",
		Args: cobra.RangeArgs(2, 3), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd, func(ctx context.Context, s *session) (api.Execution, error) {
				return s.Signal(ctx, args[0], args[1], []byte(append(args, "")[2]))
			})
		},
	}
}

func (a *app) steer(cmd *cobra.Command, send func(context.Context, *session) (api.Execution, error)) error {
	ctx, mode := cmd.Context(), service.Answer
	if cmd.Name() == "cancel" {
		mode = service.Tidy
	}
	return a.withSession(ctx, mode, func(s *session) error {
		view, err := send(ctx, s)
		if err == nil && mode == service.Tidy {
			view, err = s.Execution(ctx, view.ID, 10*time.Second) // until its processes are gone
		}
		if err != nil {
			return err
		}
		return a.print(view, func() {
			fmt.Fprintf(a.stdout, "%s: %s\nNext: %s\n", view.ID, oneLine(view.Doing(), 600), next(view, s.own == nil))
		})
	})
}
