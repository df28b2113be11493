package cli

import (
	"context"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/http/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	var unasked bool
	cmd := &cobra.Command{
		Use: "mcp", Short: "Let your chat assistant start work and search the log, over MCP",
		Long: `Serve the Model Context Protocol on standard input and output, until the input closes.

The assistant cannot approve, and no task that it starts runs before you have approved it.`,
		Example: "  claude mcp add turnlog -- turnlog mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			return mcp.NewServer(mcp.Config{
				Version: version(), Read: a.withMCPReader, Start: a.withMCPStarter,
				Anchor: spec.Anchor{Dir: dir, Home: config.Home()}, Unasked: unasked,
			}).Run(cmd.Context(), &sdk.StdioTransport{})
		},
	}
	cmd.Flags().BoolVar(&unasked, "start-unasked", false, "start specs as they are written, which lets the assistant run any command as the service's user")
	return cmd
}

// withMCPReader connects for an MCP tool that only reads. That works without a running service.
func (a *app) withMCPReader(ctx context.Context, do func(mcp.Service) error) error {
	if !a.mayHaveLog() {
		return refusal("%s has no log yet, so nothing has run; `turnlog serve` begins one", a.data)
	}
	return a.withSession(ctx, service.ModeRequestsOnly, func(s *session) error {
		defer s.HTTP.CloseIdleConnections()
		return do(mcp.Service{Client: s.Client, Stopped: s.inProcess != nil})
	})
}

// withMCPStarter connects for an MCP tool that starts work. That needs a standalone service, since the
// work has to outlive the tool call.
func (a *app) withMCPStarter(ctx context.Context, do func(mcp.Service) error) error {
	errNoService := refusal("starting work needs a running service; ask the person to run `turnlog serve`")
	if !a.mayHaveLog() {
		return errNoService
	}
	return a.withSession(ctx, service.ModeRequestsOnly, func(s *session) error {
		defer s.HTTP.CloseIdleConnections()
		if !s.standalone {
			return errNoService
		}
		return do(mcp.Service{Client: s.Client})
	})
}
