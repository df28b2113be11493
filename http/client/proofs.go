package client

import (
	"context"
	"net/http"

	"github.com/turnlog/turnlog/http/api"
)

// Checkpoint returns one that covers all that the service has answered.
func (c *Client) Checkpoint(ctx context.Context) (api.Checkpoint, error) {
	return call[api.Checkpoint](ctx, c, http.MethodGet, "/v1/checkpoint", nil)
}
