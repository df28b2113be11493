// Package cli is the turnlog command line: it parses flags, calls the service, and prints the results.
//
// Most commands use the HTTP API through a session. If no service is running on the data folder, the
// session starts one in this process (see connect.go). Commands that only read the stored log, such as
// verify and replay, open it directly (see source.go).
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
)

// The process's exit codes. The help text of run explains them.
const (
	exitOK           = 0
	exitFailed       = 1
	exitRefused      = 2
	exitExhausted    = 3
	exitCanceled     = 4
	exitStillGoing   = 5
	exitGuardChanged = 6
	exitNotApplied   = 7
	exitInterrupted  = 130
)

// An exitCode is an error that makes Run exit with that code and print nothing more.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// An app holds the settings and output streams of one run of the CLI.
type app struct {
	settings
	stdout, stderr io.Writer
}

// Run runs the command that args name, and returns its exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	if fault.CodeOf(err) == "" && !a.parsed {
		printUsageError(stderr, cmd, err)
	} else {
		fmt.Fprintln(stderr, "turnlog: "+texts.Printable(err.Error()))
	}
	return exitRefused
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "turnlog",
		Short: "Run coding agents unattended, and keep a record that can be trusted",
		Long: "Turnlog runs coding agents unattended, and keeps a record that can be trusted. " +
			"You give it a goal and a check, such as your tests, and it calls the agent until the check passes." + `

Terms:
  execution    One such piece of work
  turn         One call of the agent
  spec         A YAML file that describes an execution, in place of flags
  plan         Several executions, called tasks, that can depend on each other
  service      The process that runs the agents; run starts one if there is none
  log          The signed record of all that has happened`,
		Example: `  turnlog doctor                  # is this machine ready?
  turnlog run --agent claude --check 'npm test' 'Make the tests pass'
  turnlog diff last               # what did the agent change?
  source <(turnlog completion bash)`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra would validate these only after PersistentPreRunE. Doing it first makes their
			// errors count as usage errors.
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			if err := a.readVariables(cmd); err != nil || cmd.Name() == "hook" {
				return err
			}
			return a.parseStore()
		},
	}
	a.commonFlags(root)
	setHelp(root, []commandGroup{
		{"Start work and watch it", []*cobra.Command{
			a.runCommand(), a.initCommand(), a.statusCommand(), a.followCommand(), a.logsCommand(), a.consoleCommand(),
		}},
		{"Use the result", a.resultCommands()},
		{"Answer what an agent asks", a.approvalCommands()},
		{"Set up", []*cobra.Command{a.doctorCommand(), a.serviceCommand(), a.serveCommand(), a.tokenCommand(), a.workerCommand(), a.versionCommand()}},
		{"Steer work that is not done", a.steeringCommands()},
		{"Read the record", []*cobra.Command{
			a.replayCommand(), a.auditCommand(), a.blameCommand(), a.spendCommand(), a.exportCommand(), a.verifyCommand(), a.checkpointCommand(), a.keyCommand(),
		}},
		{"Look after the record", []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.purgeCommand(), a.rebuildCommand(), a.acceptLossCommand()}},
		{"Connect other tools", []*cobra.Command{a.triggersCommand(), a.triggerCommand(), a.mcpCommand(), a.hookCommand(), a.requestCommand(), a.schemaCommand()}},
	})
	return root
}

// refusal returns an error about the user's input, which Run prints without the usage line.
func refusal(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }
