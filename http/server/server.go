// Package server serves the HTTP API, and mounts the console beside it.
//
// Most files hold the routes of one resource. route.go registers and authorizes routes, input.go and lookup.go
// parse requests, and problem.go turns errors into responses.
package server

import (
	"io"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/commands/dispatch"
	"github.com/turnlog/turnlog/commands/purge"
	"github.com/turnlog/turnlog/eventstore/seal"
	"github.com/turnlog/turnlog/http/console"
	"github.com/turnlog/turnlog/http/webhooks"
	"github.com/turnlog/turnlog/projections/query"
)

// Config holds the server's dependencies.
type Config struct {
	query.Reader
	Commands   *commands.Service
	Dispatcher *dispatch.Dispatcher
	Purger     *purge.Purger
	Seal       *seal.Seal
	// Console answers at / and under /console.
	Console  *console.Console
	Metrics  *prometheus.Registry
	Webhooks map[string]webhooks.Source
	// Ready says why the service cannot take work now, or returns nil.
	Ready   func() error
	Version string
	Log     zerolog.Logger
}

type server struct {
	Config
	router huma.Adapter
	// describers each add one route to an OpenAPI document.
	describers []func(huma.API)
}

// New returns the handler of all routes.
func New(config Config) http.Handler {
	s := &server{Config: config}
	router := echo.New()
	router.HTTPErrorHandler = s.handleEchoError
	router.Use(s.measure(), unescapeParams, middleware.RecoverWithConfig(middleware.RecoverConfig{
		LogErrorFunc: func(_ echo.Context, err error, stack []byte) error {
			s.Log.Error().Err(err).Bytes("stack", stack).Msg("a request panicked")
			return err
		},
	}))
	s.router = humaecho.NewV4(router, huma.Config{}).Adapter()
	s.documentRoutes(router)
	s.executionRoutes()
	s.steeringRoutes()
	s.resultRoutes()
	s.planRoutes()
	s.nameRoutes()
	s.approvalRoutes()
	s.externalEventRoutes()
	s.runnerRoutes()
	s.hookRoutes()
	s.webhookRoutes()
	s.eventRoutes()
	s.streamRoutes()
	s.blameRoutes()
	s.spendRoutes()
	s.triggerRoutes()
	s.proofRoutes()
	s.purgeRoutes()
	s.tokenRoutes()
	s.healthRoutes()
	s.Console.Register(router)
	return router
}

// unescapeParams decodes the escapes in path parameters, which Echo leaves in when it has matched the raw path.
func unescapeParams(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().URL.RawPath != "" {
			values := c.ParamValues()
			for i, value := range values {
				values[i], _ = url.PathUnescape(value) // net/http has rejected invalid escapes
			}
			c.SetParamValues(values...)
		}
		return next(c)
	}
}

var jsonFormat = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		if err := json.MarshalWrite(w, v, jsontext.AllowInvalidUTF8(true), json.Deterministic(true)); err != nil {
			return err
		}
		_, err := io.WriteString(w, "\n")
		return err
	},
	Unmarshal: func(data []byte, v any) error { return json.Unmarshal(data, v) },
}
