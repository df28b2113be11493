// Package agent is what the drivers share: the call that they are given, the
// turn protocol, and the reading of an agent's output.
package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/secret"
)

// A Driver calls one kind of agent.
type Driver interface {
	// Program names the executable that the agent needs, or is "" for none. An
	// error says that the agent cannot be run as it is defined.
	Program(execution.Agent) (string, error)
	// Call runs the agent once. If ctx ends first, the result has an Error. The
	// runner redacts the result, and adds the transcript and the duration.
	Call(ctx context.Context, c *Call) execution.TurnResult
}

// A Call is one call of an agent.
type Call struct {
	// Agent has the variables in its headers resolved.
	Agent   execution.Agent
	Request Request
	Order   *execution.TurnOrder
	Gate    *execution.Gate
	// SessionSeed is the same for all calls of one agent session, and for no other.
	SessionSeed string
	// Callback is where the agent can report.
	Callback Callback
	// Private lists Turnlog's own folders.
	Private []string

	Secrets    secret.Redactor
	Transcript *transcript.Spool
	// Progress says in one line what the agent is doing.
	Progress func(activity string)
	// Run runs the agent's program under a keeper, in the workspace and with the
	// agent's environment. It fills in Path, Dir and Env.
	Run func(context.Context, keeper.Program) (keeper.Exit, error)
}

// Failure returns the result of a call that went wrong.
func Failure(category execution.Category, format string, args ...any) execution.TurnResult {
	return execution.TurnResult{Error: &execution.AgentError{Category: category, Message: fmt.Sprintf(format, args...)}}
}

// RunFailure returns the result for an error of Call.Run.
func RunFailure(err error) execution.TurnResult {
	if _, ok := errors.AsType[*keeper.StartError](err); ok {
		return Failure(execution.CategorySetup, "%v", err)
	}
	return Failure(execution.CategoryUnknown, "the agent did not finish: %v", err)
}

// LastWords keeps the end of a redacted stream, to explain a crash with.
type LastWords struct{ text string }

// Add takes the next part of the stream.
func (w *LastWords) Add(text string) {
	const keep = 1500
	w.text += text[max(0, len(text)-keep):]
	w.text = w.text[max(0, len(w.text)-keep):]
}

// After returns message, followed by the last words if there are any.
func (w *LastWords) After(message string) string {
	if text := strings.TrimSpace(w.text); text != "" {
		return message + ": " + text
	}
	return message
}

// LastLine returns the last line of text that is not blank.
func LastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.Clone(text[max(strings.LastIndexAny(text, "\r\n")+1, len(text)-1000):])
}
