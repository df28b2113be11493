package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/starter"
	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/http/schema"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [GOAL]", Short: "Write turnlog.yaml, a spec for the project in this folder",
		Long: "Write turnlog.yaml, a spec for the project in this folder. A spec holds the goal, the check and the other settings of run. " +
			"The file has comments, and the project's test command if that can be found.",
		Example: `  turnlog init 'Make the tests pass'
  turnlog run turnlog.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := os.Lstat(starter.SpecFile); err == nil {
				return refusal("%s exists; edit it, or move it away", starter.SpecFile)
			}
			project := starter.For(os.DirFS("."), cmp.Or(strings.TrimSpace(strings.Join(args, "")), "Make the tests pass"), runner.LikelyAgent())
			spec, err := project.Spec()
			if err != nil {
				return err
			}
			// Replace an existing schema file, which may be from another version of Turnlog.
			_ = os.Remove(starter.SchemaFile)
			for _, file := range [][2]string{{starter.SchemaFile, string(schema.SpecFile())}, {starter.SpecFile, spec}} {
				if err := createAtomically(file[0], 0o644, func(w io.Writer) error {
					_, err := io.WriteString(w, file[1])
					return err
				}); err != nil {
					return err
				}
			}
			fmt.Fprintf(a.stdout, "Wrote %s, and %s for your editor.\n", starter.SpecFile, starter.SchemaFile)
			if project.Check == "" {
				fmt.Fprintln(a.stdout, "This folder does not show how it is tested, so fill in the check.")
			}
			fmt.Fprintln(a.stdout, "Next: read it over, and then: turnlog run "+starter.SpecFile)
			return nil
		},
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of specs and plans, for an editor", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(schema.SpecFile())
			return err
		},
	}
}
