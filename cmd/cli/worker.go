package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/http/client"
)

func (a *app) workerCommand() *cobra.Command {
	var drain time.Duration
	cmd := &cobra.Command{
		Use: "worker", Short: "Run agents and checks here, for a service on another machine", Args: cobra.NoArgs,
		Long: `Run agents and checks here, for a service on another machine.

At SIGTERM or Ctrl-C it takes no more work, and lets the running turns finish. A second signal, or the end of --drain-timeout, interrupts them.`,
		Example: "  TURNLOG_TOKEN=… turnlog worker --url https://turnlog.example.com --label linux",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.worker(cmd.Context(), drain) },
	}
	flagGroup{title: "How the worker runs"}.addSettings(cmd.Flags(), func(f *pflag.FlagSet) {
		a.runnerFlags(f)
		f.DurationVar(&drain, "drain-timeout", 30*time.Minute, "how long running turns may take after SIGTERM")
		f.BoolVar(&a.listen.PlainHTTP, "plain-http", false, "allow an http:// address of another host, on a network that you trust")
	})
	return cmd
}

func (a *app) worker(ctx context.Context, drain time.Duration) error {
	config, err := a.serviceConfig(service.ModeStandalone)
	if err != nil {
		return err
	} else if a.slots == 0 {
		return refusal("a worker needs --slots above 0")
	}
	remote, err := a.workerClient()
	if err != nil {
		return err
	}
	w, err := service.StartWorker(ctx, remote, string(a.folder()), config)
	if err != nil {
		return err
	}
	config.Log.Info().Str("url", remote.URL).Str("name", w.Identity.Name).Strs("labels", a.labels).Str("version", config.Version).Msg("working")
	select {
	case <-ctx.Done():
	case err = <-w.Refused():
		if fault.CodeOf(err) == fault.Unauthenticated {
			drain = 0 // without a valid token, the turns' results could not be reported
		}
	}
	config.Log.Info().AnErr("cause", err).Msg("draining; a second signal interrupts the running turns")
	drainCtx, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer stop()
	drainCtx, cancel := context.WithTimeout(drainCtx, drain)
	defer cancel()
	return errors.Join(err, w.Close(drainCtx))
}

// workerClient returns the worker's API client. It never starts a service in this process, and without
// --plain-http refuses to send the token over a network unencrypted.
func (a *app) workerClient() (*client.Client, error) {
	if server, ok := a.folder().Server(); a.url == "" && ok {
		a.url = server.URL
	} else if a.url == "" {
		return nil, refusal("a worker needs --url and --token; `turnlog token create NAME --role worker` makes a token")
	}
	s, err := a.connectToURL()
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(a.url)
	if err != nil {
		return nil, refusal("--url: %v", err)
	}
	if u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() && !a.listen.PlainHTTP {
		return nil, refusal("the token and all of the agents' work would cross the network in the clear; use an https:// address, or pass --plain-http")
	}
	transport := s.HTTP.Transport.(*http.Transport)
	// Each running operation keeps a request open, so the worker needs many connections.
	transport.MaxIdleConns = 256
	transport.MaxIdleConnsPerHost = 256
	// Each call sets its own time limit.
	transport.ResponseHeaderTimeout = 0
	s.Patience = 0
	return s.Client, nil
}
