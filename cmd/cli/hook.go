package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/attach"
	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/commands/runner/clihook"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/hook"
)

// hookCommand reads no config and opens no store, because it runs before every tool call and must be
// fast. A usage error exits with 2, which agent CLIs treat as a denial.
func (a *app) hookCommand() *cobra.Command {
	var inv hook.Invocation
	cmd := &cobra.Command{
		Use: "hook HOST [--gate]", Short: "Record the sessions of agents that you start yourself",
		Long: "Record the sessions of agents that you start yourself. `turnlog hook install HOST` sets that up, and the agent " +
			"then runs `turnlog hook HOST` at each step. HOST is claude, codex, cursor or gemini.",
		Args: oneAgentCLI, ValidArgs: clihook.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			inv.CLI, _ = clihook.Named(args[0])
			if !inv.AskPermission && !cmd.Flags().Changed("timeout") {
				inv.Timeout = clihook.EventTimeout
			}
			inv.Execution = os.Getenv("TURNLOG_EXECUTION")
			inv.Service = hook.Link{URL: a.url, Token: a.token, Certificate: os.Getenv("TURNLOG_CERTIFICATE")}
			inv.SavedLink = attach.LoadLink
			inv.StateDir = config.StateFolder()
			inv.Stdin, inv.Stderr = cmd.InOrStdin(), cmd.ErrOrStderr()
			inv.Warn = a.warnOnTerminal
			_, err := a.stdout.Write(inv.Run(cmd.Context()))
			return err
		},
	}
	cmd.Flags().BoolVar(&inv.AskPermission, "gate", false, "deny the call unless the service allows it")
	cmd.Flags().BoolVar(&inv.Installed, "installed", false, "do nothing inside an agent that Turnlog drives; uninstall knows its entries by this flag")
	cmd.Flags().DurationVar(&inv.Timeout, "timeout", clihook.PermissionTimeout, "deny the call after this time, which has to be below the agent's own timeout; without --gate, save the event for later after "+clihook.EventTimeout.String())
	cmd.Flags().StringVar(&inv.OnlyExecution, "only", "", "gate only the agent of this `execution`, and let every other pass")
	cmd.Flags().StringVar(&inv.NotesDir, "notes-in", "", "with --gate, note each allowed call in this `folder`; without, grant Claude Code's permission request if its call is noted there")
	cmd.Flags().StringVar(&inv.OtherHooks.WaitDir, "wait-in", "", "ask no person until the driver says, through a pipe in this `folder`, that no other hook blocks the call")
	cmd.Flags().StringVar(&inv.OtherHooks.LeaveDir, "leave-in", "", "if this `folder` exists, deny a call that needs a person, and leave it there for the driver to ask about")
	cmd.Flags().StringVar(&inv.OtherHooks.CursorWorkspace, "try-hooks-of", "", "ask no person until Cursor's other hooks for this `workspace` have been run and let the call pass")
	// Only the hooks that Turnlog itself writes have these flags.
	for _, name := range []string{"installed", "only", "notes-in", "wait-in", "leave-in", "try-hooks-of"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
	cmd.AddCommand(a.installCommand(), a.uninstallCommand())
	return cmd
}

var oneAgentCLI = cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)

// warnOnTerminal prints a hook's error only for a person who runs the hook by hand. Gemini would
// show it to its user at every step.
func (a *app) warnOnTerminal(err error) {
	if isTerminal(a.stderr) {
		fmt.Fprintln(a.stderr, "turnlog: "+texts.Printable(err.Error()))
	}
}
