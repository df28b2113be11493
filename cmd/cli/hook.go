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
	cmd := &cobra.Command{
		Use: "hook HOST --gate", Short: "Ask the gate about a tool call; Turnlog gives this command to the agents that it starts",
		Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), ValidArgs: host.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, _ := host.Named(args[0])
			answer := execution.Answer{Decision: execution.DecisionAllow}
			if only == "" || only == os.Getenv("TURNLOG_EXECUTION") {
				answer = a.gate(cmd.Context(), h, cmd.InOrStdin(), timeout)
			} else {
				_, _ = io.Copy(io.Discard, cmd.InOrStdin()) // a broken pipe could count as a failed hook
			}
			_, err := a.stdout.Write(h.Reply(answer))
			return err
		},
	}
	cmd.Flags().Bool("gate", false, "deny the call unless the service allows it")
	_ = cmd.MarkFlagRequired("gate") // fails only for a flag that does not exist
	cmd.Flags().DurationVar(&timeout, "timeout", 50*time.Second, "deny after this time; keep it below the host's own timeout")
	cmd.Flags().StringVar(&only, "only", "", "gate only the agent of this `execution`, and let every other pass")
	return cmd
}

// gate turns every failure into a denial: an error, a signal, and silence from
// the host or the service.
func (a *app) gate(ctx context.Context, h host.Host, payload io.Reader, timeout time.Duration) execution.Answer {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	deny := func(err error) execution.Answer {
		return execution.Answer{Decision: execution.DecisionDeny, Reason: "the call could not be checked, so it is denied: " + err.Error()}
	}
	answered := make(chan execution.Answer, 1)
	go func() {
		answer, err := a.ask(ctx, h, payload)
		if err != nil {
			answer = deny(err)
		}
		answered <- answer
	}()
	select {
	case answer := <-answered:
		return answer
	case <-ctx.Done():
		return deny(context.Cause(ctx))
	}
}

func (a *app) ask(ctx context.Context, h host.Host, payload io.Reader) (execution.Answer, error) {
	text, err := io.ReadAll(io.LimitReader(payload, execution.MaxCallBytes+1))
	if err == nil && len(text) > execution.MaxCallBytes {
		err = errors.New("the hook's payload is past the limit of 25 MiB")
	}
	if err != nil {
		return execution.Answer{}, err
	}
	call, err := h.Call(text)
	if err != nil {
		return execution.Answer{}, err
	}
	id := os.Getenv("TURNLOG_EXECUTION")
	if a.url == "" || a.token == "" || id == "" {
		return execution.Answer{}, errors.New("TURNLOG_URL, TURNLOG_TOKEN and TURNLOG_EXECUTION are not all set")
	}
	transport := &http.Transport{} // and so no proxy
	if certificate := os.Getenv("TURNLOG_CERTIFICATE"); certificate != "" && strings.HasPrefix(a.url, "https:") {
		transport.TLSClientConfig = trustOnly([]byte(certificate))
	}
	call.CallID = cmp.Or(call.CallID, rand.Text())
	c := client.Client{URL: a.url, Token: a.token, HTTP: &http.Client{Transport: transport}, Patience: 2 * time.Second}
	return c.CallTool(ctx, id, call)
}
