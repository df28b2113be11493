package server

import (
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/turnlog/turnlog/http/schema"
)

const (
	securityScheme = "token"
	documentPath   = "/openapi"
)

// humaConfig returns the settings of a Huma API, with an empty document.
func (s *server) humaConfig() huma.Config {
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Turnlog", Version: s.Version},
			Components: &huma.Components{
				Schemas:         schema.Registry("#/components/schemas/"),
				SecuritySchemes: map[string]*huma.SecurityScheme{securityScheme: {Type: "http", Scheme: "bearer"}},
			},
		},
		DefaultFormat:                "application/json",
		Formats:                      map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat},
		RejectUnknownQueryParameters: true,
	}
}

// documentRoutes serves the OpenAPI document in each of Huma's formats. The document is built at the first request.
func (s *server) documentRoutes(router *echo.Echo) {
	documents := sync.OnceValue(func() http.Handler {
		config := s.humaConfig()
		config.OpenAPIPath = documentPath
		api := humaecho.NewV4(echo.New(), config)
		for _, addTo := range s.describers {
			addTo(api)
		}
		return api.Adapter()
	})
	for _, format := range []string{".json", ".yaml", "-3.0.json", "-3.0.yaml"} {
		router.GET(documentPath+format, func(c echo.Context) error {
			documents().ServeHTTP(c.Response(), c.Request())
			return nil
		})
	}
}

// describe adds to a registered operation what Huma cannot derive from the handler's types: the required role, the
// schema of the request body, and that of a stream's messages.
func describe(document *huma.OpenAPI, r route) {
	registered := r.operation()
	item := document.Paths[registered.Path]
	op := map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodDelete: item.Delete}[registered.Method]
	if !r.public {
		op.Security = []map[string][]string{{securityScheme: {}}}
		op.Description = "Needs " + r.needs() + "."
	}
	if r.body != nil {
		body := document.Components.Schemas.Schema(r.body, true, "")
		op.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/json": {Schema: body}}}
	}
	if r.message != nil {
		op.Responses["200"] = &huma.Response{
			Description: "Each message has an event's index as its id, and the event as its data",
			Content:     map[string]*huma.MediaType{eventStreamType: {Schema: document.Components.Schemas.Schema(r.message, true, "")}},
		}
	}
}
