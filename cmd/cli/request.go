package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/commands/runner/request"
	"github.com/turnlog/turnlog/domain/work"
)

// Exit codes of request: EX_TEMPFAIL and EX_NOPERM of sysexits.h. If the requested program runs, its
// own exit code is used.
const (
	exitUndecided = 75
	exitDenied    = 77
)

// requestCommand reads no config and opens no store, because it runs inside the sandbox.
func (a *app) requestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "request", Short: "For an agent in the sandbox: ask a person for a host or a command",
		Long: `For an agent in the sandbox: ask a person to open a host, or to run one command outside.

Exit codes: 75 while nobody has decided, 77 if it is refused. A command that ran gives its own.`,
		// For a mistyped subcommand, Cobra would print the help and exit with 0, which an agent would
		// read as approval.
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return refusal("use `turnlog request host HOST[:PORT]` or `turnlog request run -- PROGRAM ARGS…`")
		},
		PersistentPreRunE: func(*cobra.Command, []string) error {
			a.parsed = true
			return nil
		},
	}
	run := &cobra.Command{
		Use: "run -- PROGRAM [ARGS…]", Short: "Ask to run one command with the user's network and credentials", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			return a.request(cmd.Context(), request.Request{Argv: args, Dir: dir})
		},
	}
	run.Flags().SetInterspersed(false)
	cmd.AddCommand(run, &cobra.Command{
		Use: "host HOST[:PORT]", Short: "Ask to open a host for the rest of the execution", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.request(cmd.Context(), request.Request{Host: args[0]})
		},
	}, &cobra.Command{
		Use: "push REMOTE ADDRESS", Short: "Be git's remote helper", Args: cobra.ExactArgs(2), Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Git passes the remote's name and then its address. If the user pushed to an address, the
			// first argument is that address too. Then use the second: Turnlog's addresses contain the
			// remote's name.
			remote := args[0]
			if strings.Contains(remote, ":") || strings.HasPrefix(remote, "/") || strings.HasPrefix(remote, ".") {
				remote = args[1]
			}
			return request.RemoteHelper{Remote: remote, Getenv: os.Getenv, Stdout: a.stdout, Stderr: a.stderr}.Serve(cmd.Context(), cmd.InOrStdin())
		},
	})
	return cmd
}

func (a *app) request(ctx context.Context, r request.Request) error {
	reply, err := request.Send(ctx, os.Getenv, r)
	if err != nil {
		return err
	}
	code := reply.ExitCode
	switch reply.Decision {
	case work.DecisionAllow:
		if r.Host != "" && code == 0 {
			reply.Stdout = fmt.Appendf(nil, "%s is open for the rest of this execution.\n", r.Host)
		}
	case work.DecisionPending:
		code = exitUndecided
		reply.Stderr = fmt.Appendf(nil, "turnlog: approval %s: %s\n", reply.ApprovalID, reply.Reason)
	default:
		code = exitDenied
		reply.Stderr = fmt.Appendf(nil, "turnlog: refused: %s\n", reply.Reason)
	}
	if err := a.print(requestResult{reply.Answer, code, string(reply.Stdout), string(reply.Stderr)}, func() {
		_, _ = a.stdout.Write(reply.Stdout) // pass the program's output on unchanged
		_, _ = a.stderr.Write(reply.Stderr)
	}); err != nil {
		return err
	}
	return exitCode(code)
}

type requestResult struct {
	work.Answer
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}
