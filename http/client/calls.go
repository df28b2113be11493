package client

import (
	"context"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections/readmodel"
)

func executionPath(id string) string { return "/v1/executions/" + url.PathEscape(id) }

// Create creates an execution, or returns the one with the same id and spec.
func (c *Client) Create(ctx context.Context, spec spec.Spec) (readmodel.Execution, error) {
	return call[readmodel.Execution](ctx, c, http.MethodPost, "/v1/executions", spec)
}

// Execution returns an execution once it has ended, or after wait.
func (c *Client) Execution(ctx context.Context, id string, wait time.Duration) (readmodel.Execution, error) {
	return call[readmodel.Execution](ctx, c, http.MethodGet, executionPath(id)+"?"+url.Values{"wait": {wait.String()}}.Encode(), nil)
}

// Executions returns one page of executions, newest first.
func (c *Client) Executions(ctx context.Context, query url.Values) (api.List[readmodel.Execution], error) {
	return call[api.List[readmodel.Execution]](ctx, c, http.MethodGet, "/v1/executions?"+query.Encode(), nil)
}

// Steer sends a verb, such as pause, to an execution. The body is the verb's type from package api.
func (c *Client) Steer(ctx context.Context, id, verb string, body any) (readmodel.Execution, error) {
	return call[readmodel.Execution](ctx, c, http.MethodPost, executionPath(id)+"/"+verb, body)
}

// Signal sends a signal. Its body is JSON, or empty.
func (c *Client) Signal(ctx context.Context, id, name string, body []byte) (readmodel.Execution, error) {
	return c.Steer(ctx, id, "signals/"+url.PathEscape(name), body)
}

// Diff returns what an execution has changed in one turn, or in all turns if turn is 0.
func (c *Client) Diff(ctx context.Context, id string, q DiffQuery) (io.ReadCloser, error) {
	query := url.Values{"redacted": {strconv.FormatBool(q.Redacted)}}
	if q.Turn != 0 {
		query.Set("turn", strconv.Itoa(q.Turn))
	}
	return c.open(ctx, http.MethodGet, executionPath(id)+"/diff?"+query.Encode(), nil)
}

// A DiffQuery selects a diff.
type DiffQuery struct {
	// Turn is 0 for the whole execution.
	Turn int
	// Redacted asks for the diff in the log, even if the token may read the snapshots.
	Redacted bool
}

// Events yields the events that the query selects, oldest first, across pages.
func (c *Client) Events(ctx context.Context, query url.Values) iter.Seq2[readmodel.Event, error] {
	return c.SearchEvents(ctx, query, func(readmodel.Unsearched) {})
}

// SearchEvents is Events for a query with a text. It calls unsearched with the blobs that each page could not look into.
func (c *Client) SearchEvents(ctx context.Context, query url.Values, unsearched func(readmodel.Unsearched)) iter.Seq2[readmodel.Event, error] {
	return func(yield func(readmodel.Event, error) bool) {
		// The first page is small, so that it comes at once.
		for limit, cursor := 100, ""; ; limit = 1000 {
			paged := url.Values{"limit": {strconv.Itoa(limit)}}
			maps.Copy(paged, query)
			if cursor != "" {
				paged.Set("cursor", cursor)
			}
			page, err := call[api.List[readmodel.Event]](ctx, c, http.MethodGet, "/v1/events?"+paged.Encode(), nil)
			if err != nil {
				yield(readmodel.Event{}, err)
				return
			}
			for _, u := range page.Unsearched {
				unsearched(u)
			}
			for _, e := range page.Items {
				if !yield(e, nil) {
					return
				}
			}
			if page.Next == nil {
				return
			}
			cursor = *page.Next
		}
	}
}

// CallTool asks whether a tool may run. It needs the token of the execution's running turn.
func (c *Client) CallTool(ctx context.Context, id string, r work.CallRequest) (work.Answer, error) {
	return call[work.Answer](ctx, c, http.MethodPost, executionPath(id)+"/tool-calls", r)
}

// Calls returns one page of tool calls, oldest first.
func (c *Client) Calls(ctx context.Context, query url.Values) (api.List[execution.CallSummary], error) {
	return call[api.List[execution.CallSummary]](ctx, c, http.MethodGet, "/v1/tool-calls?"+query.Encode(), nil)
}

// Approvals returns one page of approvals, oldest first.
func (c *Client) Approvals(ctx context.Context, query url.Values) (api.List[execution.Approval], error) {
	return call[api.List[execution.Approval]](ctx, c, http.MethodGet, "/v1/approvals?"+query.Encode(), nil)
}

// Approval returns an approval with its complete arguments.
func (c *Client) Approval(ctx context.Context, id string) (execution.Approval, error) {
	return call[execution.Approval](ctx, c, http.MethodGet, "/v1/approvals/"+url.PathEscape(id), nil)
}

// Decide decides on an approval.
func (c *Client) Decide(ctx context.Context, id string, d api.Decision) (execution.Approval, error) {
	return call[execution.Approval](ctx, c, http.MethodPost, "/v1/approvals/"+url.PathEscape(id)+"/decision", d)
}

// Blob returns the content that has this SHA-256.
func (c *Client) Blob(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "/v1/blobs/"+url.PathEscape(name), nil)
}

// CreateToken returns a new token.
func (c *Client) CreateToken(ctx context.Context, name string, role access.Role) (api.Secret, error) {
	return call[api.Secret](ctx, c, http.MethodPost, "/v1/tokens", api.NewToken{Name: name, Role: role})
}

// ConsoleLink returns a link that signs the client's token in to the console.
func (c *Client) ConsoleLink(ctx context.Context) (api.Link, error) {
	return call[api.Link](ctx, c, http.MethodPost, "/v1/console-links", nil)
}

// Tokens lists the tokens that are not revoked.
func (c *Client) Tokens(ctx context.Context) (api.List[access.Token], error) {
	return call[api.List[access.Token]](ctx, c, http.MethodGet, "/v1/tokens", nil)
}

// RevokeToken revokes a token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, "/v1/tokens/"+url.PathEscape(name), nil)
	return err
}

// Runners returns one page of workers and nodes, newest first.
func (c *Client) Runners(ctx context.Context) (api.List[readmodel.RunnerView], error) {
	return call[api.List[readmodel.RunnerView]](ctx, c, http.MethodGet, "/v1/runners", nil)
}

// Ready returns an error unless the service can take work.
func (c *Client) Ready(ctx context.Context) (api.Health, error) {
	return call[api.Health](ctx, c, http.MethodGet, "/readyz", nil)
}
