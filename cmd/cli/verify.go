package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) verifyCommand() *cobra.Command {
	var keyFile, checkpointFile string
	cmd := &cobra.Command{
		Use: "verify INCIDENT_FILE", Short: "Check an incident file", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := a.verifyIncident(cmd.Context(), args[0], keyFile, checkpointFile)
			if err == nil {
				err = a.print(report, func() {
					for _, f := range report.Findings {
						fmt.Fprintln(a.stdout, oneLine(f.Kind+": "+f.Detail, 600))
					}
				})
			}
			if err == nil && !report.OK {
				return exitCode(exitFailed)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the `file` with the public key")
	cmd.Flags().StringVar(&checkpointFile, "checkpoint", "", "the `file` with a checkpoint that was kept")
	return cmd
}
