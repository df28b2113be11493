package cli

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/service"
)

const defaultAddress = "127.0.0.1:7878"

// shutdownGrace lets a turn that is nearly over finish before the rest are interrupted.
const shutdownGrace = time.Second

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the service in this terminal",
		Long: "Run the service in this terminal, until Ctrl-C. It runs the agents and checks, writes the log, and serves the API " +
			"and the web console. `turnlog service install` keeps it running in the background.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context()) },
	}
	a.serviceFlags(cmd, defaultAddress)
	return cmd
}

func (a *app) serve(ctx context.Context) error {
	// The goroutines that write the log and the views each occupy a scheduler slot (a P) while they
	// wait for the disk, so add two.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	config, err := a.serviceConfig(service.ModeStandalone)
	if err != nil {
		return err
	}
	lock, other, err := a.lockAfterCrash(ctx)
	if err != nil {
		return err
	} else if lock == nil {
		return &datadir.InUseError{Folder: a.folder(), PID: other.PID}
	}
	s, err := service.Start(ctx, lock, config)
	if err != nil {
		return err
	}
	config.Log.Info().Str("url", s.Server.URL).Str("data", a.data).Str("version", config.Version).Msg("serving")
	select {
	case err = <-s.Failed():
	case <-ctx.Done():
	}
	config.Log.Info().Msg("stopping")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	s.Drain(grace)
	return errors.Join(err, s.Close())
}
