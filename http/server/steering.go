package server

import (
	"context"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/api"
)

// A steering is one verb's call on one execution.
type steering[Body any] func(ctx context.Context, c commands.Caller, id string, body Body) (execution.Summary, error)

func (s *server) steeringRoutes() {
	plain := func(command steering[string]) steering[api.Command] {
		return func(ctx context.Context, c commands.Caller, id string, body api.Command) (execution.Summary, error) {
			return command(ctx, c, id, body.Reason)
		}
	}
	verb(s, "pause", "Start no further turn or check", plain(s.Commands.Pause))
	verb(s, "resume", "End a pause, and adopt the execution", plain(s.Commands.Resume))
	verb(s, "cancel", "End the execution for good", plain(s.Commands.Cancel))
	verb(s, "waive", "Give up the evidence of the current step", plain(s.Commands.Waive))
	verb(s, "recover", "Continue a failed execution",
		func(ctx context.Context, c commands.Caller, id string, body api.Recover) (execution.Summary, error) {
			return s.Commands.Recover(ctx, c, id, body.Rebind, body.Reason)
		})
	verb(s, "extend", "Add to the budget",
		func(ctx context.Context, c commands.Caller, id string, body api.Extend) (execution.Summary, error) {
			return s.Commands.Extend(ctx, c, id, execution.Count(body.Turns), execution.Dollars(body.CostUSD), body.Reason)
		})
	verb(s, "tell", "Leave a message for the next turn",
		func(ctx context.Context, c commands.Caller, id string, body api.Tell) (execution.Summary, error) {
			return s.Commands.Tell(ctx, c, id, body.Text, body.Reason)
		})
	handle(s, route{id: "signal", pattern: "POST /v1/executions/{id}/signals/{name}", role: access.Operator,
		body: reflect.TypeFor[jsontext.Value](), summary: "Send a signal; its body is passed on as feedback"}, s.signal)
}

func verb[Body interface{ Common() api.Command }](s *server, name, summary string, steer steering[Body]) {
	r := route{id: name, pattern: "POST /v1/executions/{id}/" + name, role: access.Operator, body: reflect.TypeFor[Body](), summary: summary}
	handle(s, r, func(ctx context.Context, in *struct {
		Target
		Write
	},
	) (*reply[api.Execution], error) {
		var body Body
		if _, err := in.decode(&body); err != nil {
			return nil, err
		}
		caller := in.caller(ctx)
		caller.ExpectedVersion = body.Common().ExpectedVersion
		summary, err := steer(ctx, caller, in.ID, body)
		return &reply[api.Execution]{s.view(summary)}, err
	})
}

func (s *server) signal(ctx context.Context, in *struct {
	Target
	Name string `path:"name"`
	Write
},
) (*reply[api.Execution], error) {
	body, err := in.json()
	if err != nil {
		return nil, err
	}
	summary, err := s.Commands.Signal(ctx, in.caller(ctx), in.ID, in.Name, body)
	return &reply[api.Execution]{s.view(summary)}, err
}
