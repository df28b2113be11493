// Package httpagent drives an agent that speaks the turn protocol at a URL.
package httpagent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/domain/execution"
)

// Driver is the agent.Driver of url agents.
type Driver struct {
	// It is used without a client, so it follows no redirect: the turn's token
	// goes to the named address only.
	transport *http.Transport
	direct    *direct
	endpoints *lru.Cache[string, *endpoint] // by URL
}

// New returns a Driver that keeps up to connections open to each agent.
func New(connections int) Driver {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	// Below the keep-alive time of common servers. A turn is never sent twice, so
	// a connection that the server is just closing would cost one.
	transport.IdleConnTimeout = time.Second
	transport.DisableCompression = true
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = agent.Outlast(ctx, func() error {
			conn, err = dial(ctx, network, address)
			return err
		})
		return conn, err
	}
	endpoints, _ := lru.New[string, *endpoint](connections) // fails only for a size below 1
	return Driver{transport, &direct{transport: transport}, endpoints}
}

// Close closes idle connections.
func (d Driver) Close() {
	d.transport.CloseIdleConnections()
	d.direct.closeIdle(0)
}

// Program implements agent.Driver.
func (Driver) Program(execution.Agent) (string, error) { return "", nil }

// Call implements agent.Driver.
func (d Driver) Call(ctx context.Context, c *agent.Call) agent.Result {
	e, err := d.endpoint(c.Agent)
	if err != nil {
		return agent.Failure(execution.CategorySetup, "%v", err)
	}
	response, err := d.post(ctx, e, c.LineWithCallback())
	if err != nil {
		return unreachable(e.request.URL, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, agent.MaxResultBytes+1))
	if err != nil {
		return unreachable(e.request.URL, err)
	}
	if len(body) > agent.MaxResultBytes {
		return agent.Failure(execution.CategoryUnknown, "the agent's result is past the limit of 4 MiB")
	}
	result, err := agent.ParseResult(body)
	switch ok := response.StatusCode/100 == 2; {
	case err == nil && (ok || result.Error != nil):
		return result
	case !ok:
		return refusal(response, body)
	case errors.Is(err, agent.ErrNoResult):
		return agent.Failure(execution.CategoryUnknown, "the agent answered no JSON result with the status completed, wait or failed: %s", bytes.TrimSpace(body))
	}
	return agent.Refused(result, err)
}

// unreachable leaves out the local port, so that the same trouble gives the same message.
func unreachable(u *url.URL, err error) agent.Result {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return agent.Failure(execution.CategoryNetwork, "no answer from the agent at %s: %v", u.Host, err)
}

func refusal(response *http.Response, body []byte) agent.Result {
	result := agent.Failure(execution.CategoryUnknown, "the agent answered %s: %s", response.Status, bytes.TrimSpace(body))
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		result.Error.Category = execution.CategoryAuth
	case http.StatusPaymentRequired:
		result.Error.Category = execution.CategoryBilling
	case http.StatusTooManyRequests:
		result.Error.Category = execution.CategoryRateLimit
		result.Error.RetryAt = agent.RetryAt(retryAfter(response.Header.Get("Retry-After")))
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		result.Error.Category = execution.CategoryNetwork
	}
	return result
}

func retryAfter(header string) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	at, _ := http.ParseTime(header) // with no time, the execution backs off
	return at
}
