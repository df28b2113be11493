package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/http/client"
)

// A session is a command's connection to a service, which runs in another process or in this one.
type session struct {
	*client.Client
	// inProcess is the service that this command has started because no other was running, or nil.
	inProcess *service.Service
	// standalone is true if the service runs on its own, as `turnlog serve` does, and false if it ends
	// with some command such as `turnlog run`.
	standalone bool
	// consoleURL is the console's address. It is "" if the service runs only for a short command,
	// since a link would be dead before anyone could open it.
	consoleURL string
}

func (s *session) close() error {
	if s.inProcess == nil {
		return nil
	}
	s.HTTP.CloseIdleConnections()
	return s.inProcess.Close()
}

// withSession calls do with a session. If no service is running, it starts one in the given mode, and
// stops it afterwards.
func (a *app) withSession(ctx context.Context, mode service.Mode, do func(*session) error) error {
	s, err := a.connect(ctx, mode)
	if err != nil {
		return err
	}
	return cmp.Or(do(s), s.close())
}

func (a *app) connect(ctx context.Context, mode service.Mode) (*session, error) {
	if a.url != "" {
		return a.connectToURL()
	}
	lock, server, err := a.lockOrFindService(ctx)
	if err != nil {
		return nil, err
	}
	if lock == nil {
		return &session{Client: a.newClient(server), standalone: !server.InCommand, consoleURL: server.Console()}, nil
	}
	config, err := a.serviceConfig(mode)
	if err != nil {
		return nil, errors.Join(err, lock.Release())
	}
	inProcess, err := service.Start(ctx, lock, config)
	if err != nil {
		return nil, err
	}
	s := &session{Client: a.newClient(inProcess.Server), inProcess: inProcess}
	if mode >= service.ModeInCommand {
		s.consoleURL = inProcess.Server.Console()
	}
	return s, nil
}

func (a *app) connectToURL() (*session, error) {
	if !strings.HasPrefix(a.url, "http://") && !strings.HasPrefix(a.url, "https://") {
		return nil, refusal("--url: want an address that starts with http:// or https://")
	}
	// Never send the data folder's admin token to any service but that folder's.
	server, ok := a.folder().Server()
	if !ok || server.URL != strings.TrimSuffix(a.url, "/") {
		server = datadir.Server{URL: a.url}
		if a.token == "" {
			return nil, refusal("--url needs --token or $TURNLOG_TOKEN; `turnlog token create` on that host makes one")
		}
	}
	s := &session{Client: a.newClient(server), standalone: true, consoleURL: server.Console()}
	if a.ca == "" {
		return s, nil
	}
	roots := x509.NewCertPool()
	if pem, err := os.ReadFile(a.ca); err != nil || !roots.AppendCertsFromPEM(pem) {
		return nil, refusal("--tls-ca: %s is no file of PEM certificates", a.ca)
	}
	s.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return s, nil
}

// lockOrFindService locks the data folder. If a service holds the lock, it returns a nil lock and that
// service's address. It waits for a holder that has published no address: such a process is starting,
// stopping, or serving only its own command.
func (a *app) lockOrFindService(ctx context.Context) (*datadir.Lock, datadir.Server, error) {
	var running datadir.Server
	lock, err := backoff.Retry(ctx, func() (*datadir.Lock, error) {
		lock, err := a.folder().Lock()
		if _, inUse := errors.AsType[*datadir.InUseError](err); !inUse {
			return lock, backoff.Permanent(err)
		}
		if server, ok := a.folder().Server(); ok {
			running = server
			return nil, nil
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)), backoff.WithMaxElapsedTime(15*time.Second))
	return lock, running, err
}

// lockAfterCrash is lockOrFindService for a command that fails if a service is running. A process that a killed service
// was just starting shares its lock for a moment, so it waits a little if the service itself is gone. A service in
// another container also looks gone, and so other commands do not wait.
func (a *app) lockAfterCrash(ctx context.Context) (*datadir.Lock, datadir.Server, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(25 * time.Millisecond) {
		lock, other, err := a.lockOrFindService(ctx)
		if err != nil || lock != nil || !errors.Is(syscall.Kill(other.PID, 0), syscall.ESRCH) || time.Now().After(deadline) {
			return lock, other, err
		}
	}
}

// newClient returns an API client for the server. If the server has published its certificate, the
// client trusts only that one.
func (a *app) newClient(server datadir.Server) *client.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = time.Minute
	if certificate, err := os.ReadFile(server.Certificate); err == nil {
		transport.TLSClientConfig = client.TrustOnly(certificate)
	}
	return &client.Client{
		URL: server.URL, Token: cmp.Or(a.token, a.folder().Read(datadir.AdminToken)),
		HTTP: &http.Client{Transport: transport}, Patience: 30 * time.Second,
	}
}
