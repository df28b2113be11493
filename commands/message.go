package commands

import (
	"context"
	"io"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/texts"
)

// Tell leaves a message for the next turn.
func (s *Service) Tell(ctx context.Context, c access.Caller, id, text, reason string) (execution.Summary, error) {
	secrets, err := s.secretsFor(ctx, id, text)
	if err != nil {
		return execution.Summary{}, err
	}
	output, err := s.storeText(ctx, secrets.Text(text))
	if err != nil {
		return execution.Summary{}, err
	}
	return s.steer(ctx, c, id, execution.Tell{Text: output, Reason: s.cleanReason(reason)})
}

// Signal delivers a signal. Its body is JSON, or empty.
func (s *Service) Signal(ctx context.Context, c access.Caller, id, name string, body []byte) (execution.Summary, error) {
	secrets, err := s.secretsFor(ctx, id, string(body))
	if err != nil {
		return execution.Summary{}, err
	}
	if _, found := secrets.Find(name); found {
		return execution.Summary{}, fault.New(fault.Invalid, "the signal's name holds a secret; pick another")
	}
	body, err = secrets.JSON(body)
	if err != nil {
		return execution.Summary{}, fault.New(fault.Invalid, "the signal's body is not JSON: %v", err)
	}
	output, err := s.storeText(ctx, string(body))
	if err != nil {
		return execution.Summary{}, err
	}
	return s.steer(ctx, c, id, execution.Signal{Name: name, Body: output})
}

func (s *Service) secretsFor(ctx context.Context, id, text string) (secret.Redactor, error) {
	state, err := s.existing(ctx, id)
	if err != nil {
		return secret.Redactor{}, err
	}
	return s.secretsForText(state, text), nil
}

// storeText makes redacted text ready for an event. A large text is stored as a blob.
func (s *Service) storeText(ctx context.Context, text string) (texts.Output, error) {
	return texts.TextOutput(text, func(content io.Reader) (string, error) { return s.PutBlob(ctx, content) })
}
