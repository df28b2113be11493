package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/commands/runner/host"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/client"
)

// hookCommand reads no config and opens no store: it runs before every tool call.
// Its own usage errors exit with 2, which hosts take for a denial.
func (a *app) hookCommand() *cobra.Command {
	var timeout time.Duration
	var only string
	var gate, installed bool
	cmd := &cobra.Command{
		Use: "hook HOST [--gate]", Short: "Report an agent's hook event, or ask the gate about its tool call",
		Args: oneHost, ValidArgs: host.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, _ := host.Named(args[0])
			if !gate && !cmd.Flags().Changed("timeout") {
				timeout = host.ReportPatience
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("no answer within %s", timeout))
			defer cancel()
			var reply []byte
			switch driven, in := os.Getenv("TURNLOG_EXECUTION"), cmd.InOrStdin(); {
			case only != "" && only != driven:
				_, _ = io.Copy(io.Discard, in) // a broken pipe could count as a failed hook
				reply = h.Reply(execution.Answer{Decision: execution.DecisionAllow})
			case driven == "":
				reply = a.attachedHook(ctx, h, in, gate, installed)
			case gate && !installed:
				reply = h.Reply(failClosed(within(ctx, func() (execution.Answer, error) { return a.ask(ctx, h, in) })))
			default: // the driver has its own hook
				p, _ := within(ctx, func() (hookPayload, error) { return readHook(h, in) })
				reply = h.NoObjection(p.Event)
			}
			_, err := a.stdout.Write(reply)
			return err
		},
	}
	cmd.Flags().BoolVar(&gate, "gate", false, "deny the call unless the service allows it")
	cmd.Flags().BoolVar(&installed, "installed", false, "do nothing inside an agent that Turnlog drives; uninstall knows its entries by this flag")
	cmd.Flags().DurationVar(&timeout, "timeout", host.GatePatience, "deny after this time; keep it below the host's own timeout. Without --gate, spool after "+host.ReportPatience.String())
	cmd.Flags().StringVar(&only, "only", "", "gate only the agent of this `execution`, and let every other pass")
	cmd.AddCommand(a.installCommand(), a.uninstallCommand())
	return cmd
}

var oneHost = cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)

// within gives up on do when ctx ends, even if it is stuck on the host's pipe.
func within[T any](ctx context.Context, do func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = do()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// failClosed turns every failure into a denial: an error, a signal, and silence
// from the host or the service.
func failClosed(answer execution.Answer, err error) execution.Answer {
	if err != nil {
		return execution.Answer{Decision: execution.DecisionDeny, Reason: "the call could not be checked, so it is denied: " + err.Error()}
	}
	return answer
}

func readPayload(in io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(in, execution.MaxCallBytes+1))
	if err == nil && len(text) > execution.MaxCallBytes {
		_, _ = io.Copy(io.Discard, in) // a broken pipe could count as a failed hook
		err = errors.New("the hook's payload is past the limit of 25 MiB")
	}
	return text, err
}

// hookClient uses no proxy. The certificate, in PEM, may be empty.
func hookClient(url, token, certificate string) *client.Client {
	transport := &http.Transport{}
	if certificate != "" && strings.HasPrefix(url, "https:") {
		transport.TLSClientConfig = trustOnly([]byte(certificate))
	}
	return &client.Client{URL: url, Token: token, HTTP: &http.Client{Transport: transport}, Patience: 2 * time.Second}
}

// ask is the gate of an agent that Turnlog drives.
func (a *app) ask(ctx context.Context, h host.Host, payload io.Reader) (execution.Answer, error) {
	text, err := readPayload(payload)
	if err != nil {
		return execution.Answer{}, err
	}
	call, err := h.Call(text)
	if err != nil {
		return execution.Answer{}, err
	}
	if a.url == "" || a.token == "" {
		return execution.Answer{}, errors.New("TURNLOG_URL, TURNLOG_TOKEN and TURNLOG_EXECUTION are not all set")
	}
	call.CallID = cmp.Or(call.CallID, rand.Text())
	return hookClient(a.url, a.token, os.Getenv("TURNLOG_CERTIFICATE")).CallTool(ctx, os.Getenv("TURNLOG_EXECUTION"), call)
}
