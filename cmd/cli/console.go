package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/projections/narrate"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that signs you in to the web console",
		Long: "Print a link that signs you in to the web console. The link works once, and needs a running service.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			errNoService := refusal("no service is running, and the console is a part of it; run `turnlog service install` or `turnlog serve`")
			if !a.mayHaveLog() {
				return errNoService
			}
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				if s.consoleURL == "" {
					return errNoService
				}
				link, err := s.ConsoleLink(cmd.Context())
				if err != nil {
					return err
				}
				return a.print(link, func() {
					fmt.Fprintln(a.stdout, s.consoleURL+link.Path)
					fmt.Fprintf(a.stderr, "It works once, within %s, and has the role of your token.\n", narrate.Elapsed(time.Until(link.ExpiresAt).Round(time.Minute)))
				})
			})
		},
	}
}
