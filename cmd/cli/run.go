package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/cmd/service"
)

func (a *app) runCommand() *cobra.Command {
	goal := newGoalFlags()
	var detach bool
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use:   "run (--agent NAME --check COMMAND GOAL | FILE.yaml)",
		Short: "Have an agent work on a goal until your check passes",
		Long: "Have an agent work on a goal until your check passes, and show its progress. " +
			"The agent works in a private copy of this folder, and the result is applied to your files when it is done. " +
			"The agent and the check run in a sandbox, which keeps your keys and most of the network from them.\n\n" +
			"In place of a goal and flags, you can name a YAML file that describes the work. `turnlog init` writes one." + `

Exit codes:
  0  done             3  out of budget, or stuck      6  done, but it changed the tests: see accept
  1  failed           4  canceled                     7  done, but not applied yet: see apply
  2  wrong usage      5  not over at --max-wait     130  interrupted`,
		Example: `  turnlog run --agent claude --check 'npm test' --cost 5 'Make the tests pass'
  turnlog run --agent claude --check 'go test ./...' --review codex --pr 'Fix the login'
  turnlog run turnlog.yaml --detach`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			toRun, locate, err := goal.read(args[0])
			if err != nil {
				return err
			}
			return locate(a.run(cmd.Context(), toRun, detach, maxWait))
		},
	}
	cmd.Flags().AddFlagSet(goal.FlagSet)
	a.startFlags(cmd, &detach, &maxWait)
	cmd.MarkFlagsMutuallyExclusive("check", "no-gate")
	cmd.MarkFlagsMutuallyExclusive("in-place", "branch")
	cmd.MarkFlagsMutuallyExclusive("in-place", "fetch")
	cmd.MarkFlagsMutuallyExclusive("in-place", "pr")
	cmd.MarkFlagsMutuallyExclusive("ci", "no-gate")
	cmd.MarkFlagsMutuallyExclusive("review", "no-gate")
	return cmd
}

func (a *app) run(ctx context.Context, toRun runSpec, detach bool, maxWait time.Duration) error {
	if _, published := a.folder().Server(); a.url == "" && !published {
		// Validate the spec before starting a service, so that an invalid one leaves no data folder
		// behind.
		file, err := config.Load(a.config)
		if err == nil {
			err = toRun.validate(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	return a.start(ctx, detach, maxWait, func(s *session) (target, error) { return toRun.create(ctx, s.Client) })
}

// start calls begin to start some work, and follows it. With detach it only prints the id, and leaves
// the work to the standalone service.
func (a *app) start(ctx context.Context, detach bool, maxWait time.Duration, begin func(*session) (target, error)) error {
	if !detach {
		return a.follow(ctx, maxWait, begin)
	}
	return a.withSession(ctx, service.ModeRequestsOnly, func(s *session) error {
		if !s.standalone {
			return refusal("--detach needs a running service; run `turnlog service install` or `turnlog serve`, or leave --detach out")
		}
		t, err := begin(s)
		if err != nil {
			return err
		}
		state := t.state()
		return a.print(state.view, func() { fmt.Fprintln(a.stdout, state.id) })
	})
}

// startFlags adds the flags that all commands which start work share.
func (a *app) startFlags(cmd *cobra.Command, detach *bool, maxWait *time.Duration) {
	cmd.Flags().BoolVar(detach, "detach", false, "only print the id, and leave the work to the running service")
	a.followFlags(cmd, maxWait)
	cmd.MarkFlagsMutuallyExclusive("detach", "max-wait")
}
