package github

import (
	"context"
	"net/http"
	"strings"

	"github.com/turnlog/turnlog/http/forgeapi"
)

// A query is a request to the GraphQL API about one issue or pull request.
type query struct {
	Query     string `json:"query"`
	Variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
		After  string `json:"after,omitempty"`
	} `json:"variables"`
}

func newQuery(text, repo string, number int) query {
	q := query{Query: text}
	q.Variables.Owner, q.Variables.Name, _ = strings.Cut(repo, "/")
	q.Variables.Number = number
	return q
}

func (f *Forge) query(ctx context.Context, scope forgeapi.Scope, q query, answer any) error {
	return f.api.Do(ctx, scope, func(ctx context.Context) error {
		return f.send(ctx, http.MethodPost, forgeapi.Scope{}, f.graphQL, q, answer)
	})
}
