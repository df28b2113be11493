package server

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/fault"
)

// A route describes one API operation and who may call it. Unless it sets role, ownTurn or public, nobody may.
type route struct {
	id, pattern, summary string
	role                 access.Role
	// orRole, if it is set, is a second role that may call the route.
	orRole access.Role
	// ownTurn accepts the token of a running turn of the execution in the path.
	ownTurn bool
	public  bool
	// newWork marks a route that creates work. Its requests wait, and are then refused, while the views lag far
	// behind.
	newWork bool
	// large marks a route whose response may be large. A route whose id starts with "list-" always counts as large.
	large bool
	// streamed marks a route that streams its request or response body, and so keeps a file open.
	streamed bool
	// body is the type of the request's body, if it has one.
	body reflect.Type
	// message is the type of each message, if the response is a stream of server-sent events.
	message reflect.Type
	// status is the status of a success, if it is not Huma's default.
	status int
}

func (r route) operation() huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	return huma.Operation{OperationID: r.id, Method: method, Path: path, Summary: r.summary, DefaultStatus: r.status}
}

// handle registers a route, and converts its handler's errors into problem responses.
//
// Huma analyzes a handler's types when it is registered. For all routes, that takes longer than the rest of a short
// command. So a route is given to Huma only at its first request, or when the OpenAPI document is asked for.
func handle[In, Out any](s *server, r route, handler func(context.Context, *In) (*Out, error)) {
	handler = withResolvedTarget(s, r, handler)
	register := func(api huma.API) {
		huma.Register(api, r.operation(), func(ctx context.Context, in *In) (*Out, error) {
			out, err := handler(ctx, in)
			if err != nil {
				problem := s.problem(ctx, err)
				return nil, huma.ErrorWithHeaders(problem, headersFor(problem))
			}
			return out, nil
		})
	}
	s.add(r, reflect.TypeFor[Out](), register)
}

// add is the part of handle that does not depend on the handler's types.
func (s *server) add(r route, out reflect.Type, register func(huma.API)) {
	s.describers = append(s.describers, func(api huma.API) {
		register(api)
		describe(api.OpenAPI(), r)
	})
	serve := sync.OnceValue(func() func(huma.Context) {
		config := s.humaConfig()
		if body, ok := out.FieldByName("Body"); ok && body.Type.Kind() == reflect.Struct {
			// Only the document needs the schema of a response.
			config.Components.Schemas.RegisterTypeAlias(body.Type, reflect.TypeFor[any]())
		}
		var adapter singleRoute
		register(huma.NewAPI(config, &adapter))
		return adapter.serve
	})
	s.router.Handle(new(r.operation()), func(ctx huma.Context) {
		if ctx, ok := s.authorize(ctx, r); ok {
			serve()(ctx)
		}
	})
}

// A singleRoute is a huma.Adapter that keeps the handler that Huma has made for one route. It serves no HTTP itself.
type singleRoute struct {
	http.Handler
	serve func(huma.Context)
}

func (a *singleRoute) Handle(_ *huma.Operation, serve func(huma.Context)) { a.serve = serve }

// A reply is a response with a JSON body.
type reply[T any] struct {
	Body T
}

type principalKey struct{}

func principal(ctx context.Context) access.Principal {
	p, _ := ctx.Value(principalKey{}).(access.Principal)
	return p
}

// authorize checks a request's token against its route, and then reserves capacity for it. It returns the context
// for the handler, or false if it has refused the request.
func (s *server) authorize(ctx huma.Context, r route) (huma.Context, bool) {
	if r.public {
		return ctx, true
	}
	p, err := s.authenticate(ctx)
	if err == nil && !r.allows(p, ctx.Param("id")) {
		err = fault.New(fault.Forbidden, "the token %s has the role %s, and this needs %s", p.Name, p.Role, r.needs())
	} else if err == nil {
		err = s.reserveCapacity(ctx, r)
	}
	if err != nil {
		s.refuse(ctx, err)
		return nil, false
	}
	return huma.WithValue(ctx, principalKey{}, p), true
}

func (s *server) authenticate(ctx huma.Context) (access.Principal, error) {
	scheme, token, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Principal{}, fault.New(fault.Unauthenticated, "send `Authorization: Bearer TOKEN`; the data folder has admin.token")
	}
	return s.Commands.Access.Authenticate(ctx.Context(), strings.TrimSpace(token))
}

// allows reports whether p may call the route. The id is the one in the request's path, if there is one.
func (r route) allows(p access.Principal, id string) bool {
	isOwnTurn := p.Execution != "" && p.Execution == id
	return p.Role.Includes(r.role) || p.Role.Includes(r.orRole) || r.ownTurn && isOwnTurn
}

// needs describes who may call the route.
func (r route) needs() string {
	const own = "the token of this execution's running turn"
	switch {
	case r.role == "":
		return own
	case r.orRole != "":
		return "the role " + string(r.role) + " or " + string(r.orRole)
	case r.ownTurn:
		return "the role " + string(r.role) + ", or " + own
	}
	return "the role " + string(r.role)
}
