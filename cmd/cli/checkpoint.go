package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use: "checkpoint", Short: "Print a signed checkpoint of the log, to verify against later",
		Long: "Print a signed checkpoint of the log. Keep it on another machine: `turnlog verify --checkpoint` then shows " +
			"whether the log up to this point has been changed.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.checkpoint(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(c, func() { fmt.Fprint(a.stdout, c.Note) })
		},
	}
}

// checkpoint returns a signed checkpoint that covers the whole log. If no service is running, this
// process signs it.
func (a *app) checkpoint(ctx context.Context) (c api.Checkpoint, err error) {
	if !a.mayHaveLog() {
		return c, a.noLog()
	}
	err = a.withSession(ctx, service.ModeRequestsOnly, func(s *session) (err error) {
		c, err = s.Checkpoint(ctx)
		return err
	})
	return c, err
}

func (a *app) keyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "key", Short: "Print the public key that verifies checkpoints and exported files", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := a.publicKey(cmd.Context())
			if err == nil {
				fmt.Fprintln(a.stdout, key)
			}
			return err
		},
	}
}

func (a *app) publicKey(ctx context.Context) (string, error) {
	if a.url != "" {
		c, err := a.checkpoint(ctx)
		return c.Key, err
	}
	key, err := a.witnessFolder().Key()
	if errors.Is(err, fs.ErrNotExist) {
		err = refusal("%s has no witness yet; the first `turnlog run` or `serve` makes one, or pass --witness", a.data)
	}
	return key, err
}
