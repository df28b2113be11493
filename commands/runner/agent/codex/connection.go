package codex

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
)

// A message is a line of the app server's JSON-RPC: a notification has no ID,
// and a response no Method.
type message[T any] struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Method string         `json:"method,omitempty"`
	Params T              `json:"params,omitzero"`
	Result T              `json:"result,omitzero"`
	Error  *rpcError      `json:"error,omitzero"`
}

type (
	incoming = message[jsontext.Value]
	outgoing = message[any]
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

const methodNotFound = -32601

// idPrefix and its method make a request's id, so that a transcript shows what each response is to.
const idPrefix = `"turnlog:`

// A connection has one request out at a time. Only the reader of the server's
// output uses it, so that everything happens in the order of the stream.
type connection struct {
	input   io.Writer
	awaited string
	next    func(incoming)
}

func encode(m outgoing) []byte {
	line, _ := json.Marshal(m, jsontext.AllowInvalidUTF8(true)) // it holds text, and ids that were read as JSON
	return append(line, '\n')
}

// send leaves a broken pipe to be reported as the end of the process.
func (c *connection) send(m outgoing) { _, _ = c.input.Write(encode(m)) }

// request returns a message to send, whose response will go to next.
func (c *connection) request(method string, params any, next func(incoming)) outgoing {
	c.awaited, c.next = idPrefix+method+`"`, next
	return outgoing{ID: jsontext.Value(c.awaited), Method: method, Params: params}
}

func (c *connection) responded(m incoming) {
	if next := c.next; next != nil && string(m.ID) == c.awaited {
		c.next = nil
		next(m)
	}
}

// params reads what it can of a message's parameters.
func params[T any](m incoming) T {
	v, _ := agent.Decode[T](m.Params)
	return v
}
