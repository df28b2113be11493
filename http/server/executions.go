package server

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections"
)

const longestWait = 10 * time.Minute

func (s *server) executionRoutes() {
	handle(s, route{id: "create-execution", pattern: "POST /v1/executions", role: access.Operator, status: http.StatusCreated,
		body: reflect.TypeFor[execution.Spec](), summary: "Create an execution; 200 if one has the same id and spec"}, s.createExecution)
	handle(s, route{id: "list-executions", pattern: "GET /v1/executions", role: access.Viewer,
		summary: "List executions, newest first"}, s.listExecutions)
	handle(s, route{id: "get-execution", pattern: "GET /v1/executions/{id}", role: access.Viewer, ownTurn: true,
		summary: "Get an execution"}, s.getExecution)
	handle(s, route{id: "report-activity", pattern: "POST /v1/executions/{id}/activity", ownTurn: true,
		body: reflect.TypeFor[api.Activity](), summary: "Say what the agent is doing"}, s.reportActivity)
}

func (s *server) view(summary execution.Summary) api.Execution {
	return api.Execution{Summary: summary, Activity: s.Commands.Activity(summary.ID)}
}

type createdExecution struct {
	Status int
	Body   api.Execution
}

func (s *server) createExecution(ctx context.Context, in *struct{ Write }) (*createdExecution, error) {
	var spec execution.Spec
	doc, err := in.decode(&spec)
	if err != nil {
		return nil, err
	}
	summary, created, err := s.Commands.Create(ctx, in.caller(ctx), spec)
	out := &createdExecution{http.StatusOK, s.view(summary)}
	if created {
		out.Status = http.StatusCreated
	}
	return out, doc.Locate(err)
}

func (s *server) getExecution(ctx context.Context, in *struct {
	Target
	Wait string `query:"wait" example:"30s" doc:"Answer when it has ended, or after this time; at most 10m"`
	At   string `query:"at" example:"1041" doc:"An event's index or an RFC 3339 time: the view as it was then, inclusive"`
},
) (*reply[api.Execution], error) {
	if in.At != "" && in.Wait != "" {
		return nil, fault.New(fault.Invalid, "at and wait do not go together: the past does not change")
	} else if in.At != "" {
		summary, err := s.executionAt(ctx, in.ID, in.At)
		return &reply[api.Execution]{api.Execution{Summary: summary}}, err
	}
	wait, err := time.ParseDuration(cmp.Or(in.Wait, "0s"))
	if err != nil || wait < 0 {
		return nil, fault.New(fault.Invalid, "wait: want a duration such as 30s")
	}
	summary, err := s.Views.Execution(ctx, in.ID, min(wait, longestWait))
	return &reply[api.Execution]{s.view(summary)}, err
}

func (s *server) executionAt(ctx context.Context, id, at string) (execution.Summary, error) {
	if index, err := strconv.ParseInt(at, 10, 64); err == nil && index >= 0 {
		return s.Views.ExecutionAtIndex(ctx, id, index)
	}
	if moment, err := time.Parse(time.RFC3339, at); err == nil {
		return s.Views.ExecutionAtTime(ctx, id, moment)
	}
	return execution.Summary{}, fault.New(fault.Invalid, "at: want an event's index, or a time such as 2026-12-01T14:00:00Z (a + is %%2B in a URL)")
}

func (s *server) listExecutions(ctx context.Context, in *struct {
	Paging
	Status string   `query:"status"`
	Labels []string `query:"label,explode" doc:"name=value; all must match"`
},
) (*reply[api.List[api.Execution]], error) {
	filter := projections.ExecutionFilter{Status: execution.Status(in.Status), Labels: in.Labels}
	if in.Status != "" && !slices.Contains(execution.Statuses(), filter.Status) {
		return nil, fault.New(fault.Invalid, "unknown status %.40q; the statuses are %v", in.Status, execution.Statuses())
	}
	const maxLabels = 64
	if len(in.Labels) > maxLabels || slices.ContainsFunc(in.Labels, func(label string) bool { return !strings.Contains(label, "=") }) {
		return nil, fault.New(fault.Invalid, "label: want name=value, at most %d times", maxLabels)
	}
	var err error
	if filter.Paging, err = in.parse(); err != nil {
		return nil, err
	}
	page, err := s.Views.Executions(ctx, filter)
	return list(page, s.view), err
}

func (s *server) reportActivity(_ context.Context, in *struct {
	Target
	Write
},
) (*struct{}, error) {
	var activity api.Activity
	if _, err := in.decode(&activity); err != nil {
		return nil, err
	}
	s.Commands.Progress(in.ID, activity.Text)
	return &struct{}{}, nil
}
