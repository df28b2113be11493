package commands

import (
	"context"
	"io"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
)

// Tell leaves a message for the next turn.
func (s *Service) Tell(ctx context.Context, c Caller, id, text, reason string) (execution.Summary, error) {
	output, err := s.output(ctx, id, s.Secrets.Text(text))
	if err != nil {
		return execution.Summary{}, err
	}
	return s.steer(ctx, c, id, execution.Tell{Text: output, Reason: s.reason(reason)})
}

// Signal delivers a signal. Its body is JSON, or empty.
func (s *Service) Signal(ctx context.Context, c Caller, id, name string, body []byte) (execution.Summary, error) {
	if _, found := s.Secrets.Find(name); found {
		return execution.Summary{}, fault.New(fault.Invalid, "the signal's name holds a secret; pick another")
	}
	body, err := s.Secrets.JSON(body)
	if err != nil {
		return execution.Summary{}, fault.New(fault.Invalid, "the signal's body is not JSON: %v", err)
	}
	output, err := s.output(ctx, id, string(body))
	if err != nil {
		return execution.Summary{}, err
	}
	return s.steer(ctx, c, id, execution.Signal{Name: name, Body: output})
}

// output stores redacted text for an execution, as a blob if it is large.
func (s *Service) output(ctx context.Context, id, text string) (execution.Output, error) {
	return execution.NewOutput(strings.NewReader(text), int64(len(text)), func(content io.Reader) (string, error) {
		state, err := s.executions.load(ctx, execution.Stream(id))
		if err != nil {
			return "", err
		} else if !state.Exists() {
			return "", execution.NotFound(id)
		}
		return s.PutBlob(ctx, content)
	})
}
