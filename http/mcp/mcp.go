// Package mcp lets a person's assistant start work, ask for status and search the log over the Model Context Protocol.
// None of its tools can decide an approval or steer running work.
package mcp

import (
	"context"
	"errors"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/client"
)

// A Service is the connection to Turnlog for the duration of one tool call.
type Service struct {
	*client.Client
	// Stopped says that no service is running. The data folder is then locked for this call, so nothing in it changes.
	Stopped bool
}

// A Connector connects to the service, and runs do with that connection. It is called for each tool call.
type Connector func(ctx context.Context, do func(Service) error) error

// A Config holds the settings of the MCP server.
type Config struct {
	Version string
	// Read connects for the tools that only read, and may open the data folder itself. Start connects for the tools
	// that start work, and fails unless a service is there to run that work.
	Read, Start Connector
	// Anchor makes the paths of a spec absolute.
	Anchor spec.Anchor
	// Unasked starts specs as they are written, without a person's approval.
	Unasked bool
}

const instructions = `Turnlog runs coding agents unattended, and records all that they do. You can start work, ask for its status, read its diff, search the record and find which turn wrote a line.
You cannot approve, reject or steer. Those are the person's decisions: give them the command in a reply, and never run it yourself.
` + untrusted

// NewServer returns a server with all tools.
func NewServer(c Config) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "turnlog", Title: "Turnlog", Version: c.Version}, &sdk.ServerOptions{Instructions: instructions})
	// These tools are marked destructive, because approved work may change any file and reach any host. They are not
	// idempotent, because a repeated call without an id starts new work.
	starts := &sdk.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)}
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	add(server, c.Start, c.startExecution, &sdk.Tool{Name: "start_execution", Title: "Start an execution", Description: aboutExecutions + c.aboutStarting(), Annotations: starts})
	add(server, c.Start, c.startPlan, &sdk.Tool{Name: "start_plan", Title: "Start a plan", Description: aboutPlans + c.aboutStarting(), Annotations: starts})
	add(server, c.Read, status, &sdk.Tool{Name: "status", Title: "Show status", Description: aboutStatus, Annotations: reads})
	add(server, c.Read, searchEvents, &sdk.Tool{Name: "search_events", Title: "Search events", Description: aboutEvents, Annotations: reads})
	add(server, c.Read, searchCalls, &sdk.Tool{Name: "search_tool_calls", Title: "Search tool calls", Description: aboutCalls, Annotations: reads})
	add(server, c.Read, blameFile, &sdk.Tool{Name: "blame", Title: "Blame a file", Description: aboutBlame, Annotations: reads})
	add(server, c.Read, new(diffReader).diff, &sdk.Tool{Name: "diff", Title: "Show changes", Description: aboutDiff, Annotations: reads})
	return server
}

func add[In, Out any](server *sdk.Server, connect Connector, do func(context.Context, Service, In) (Out, error), tool *sdk.Tool) {
	tool.InputSchema = schemaOf[In]()
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (_ *sdk.CallToolResult, out Out, err error) {
		err = connect(ctx, func(s Service) (err error) {
			out, err = do(ctx, s, in)
			return err
		})
		if err != nil {
			err = errors.New(texts.Cut(err.Error(), maxRefusal))
		}
		return nil, out, err
	})
}

// schemaOf returns the JSON schema of T, with the bounds that struct tags cannot express. The SDK enforces them.
func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[object]():   {Type: "object"},
		reflect.TypeFor[kind]():     {Type: "string", Enum: []any{string(kindExecution), string(kindPlan)}},
		reflect.TypeFor[pageSize](): {Type: "integer", Minimum: new(1.0), Maximum: new(float64(maxPage))},
		reflect.TypeFor[seconds]():  {Type: "integer", Minimum: new(0.0), Maximum: new(float64(maxWait))},
	}})
	if err != nil {
		panic(err) // only a bug in one of this package's input types can cause this
	}
	return schema
}
