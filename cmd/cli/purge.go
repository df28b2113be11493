package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
)

func (a *app) purgeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "purge ID", Short: "Delete the blobs of an ended execution for good; its events remain", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd.Context(), service.Answer, func(s *session) error {
				p, err := s.Purge(cmd.Context(), args[0], reason)
				if err != nil {
					return err
				}
				return a.print(p, func() {
					fmt.Fprintf(a.stdout, "Blobs deleted: %d. Kept, since another execution names them: %d.\n"+
						"The events of %s remain, with up to 4 KiB of each output. Backups and incident files are as they were.\n", p.Deleted, p.Kept, args[0])
				})
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	return cmd
}
