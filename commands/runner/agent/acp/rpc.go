package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
)

const rpcVersion = "2.0"

// The error codes of JSON-RPC and of the protocol.
const (
	codeAuthRequired = -32000
	codeNoSuchMethod = -32601
)

// A message is a request, a notification or a response.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitempty"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
}

// An Error is the refusal of a request.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Error) Error() string {
	if len(e.Data) == 0 {
		return fmt.Sprintf("%s (code %d)", e.Message, e.Code)
	}
	return fmt.Sprintf("%s (code %d): %s", e.Message, e.Code, e.Data)
}

var errNoAnswer = errors.New("it gave no answer")

// A peer is the client's end of JSON-RPC. It has one request of its own open at a time.
type peer struct {
	// out takes each Write whole, also from several goroutines.
	out io.Writer

	mu       sync.Mutex
	serial   int
	response chan message
}

// send leaves a failure to be noticed by the end of the agent's process.
func (p *peer) send(m message) {
	m.Version = rpcVersion
	_, _ = p.out.Write(append(Encode(m), '\n'))
}

// request returns errNoAnswer if ctx ends first.
func request[T any](ctx context.Context, p *peer, method string, params any) (result T, err error) {
	response := make(chan message, 1)
	p.mu.Lock()
	p.serial++
	id := jsontext.Value(strconv.Itoa(p.serial))
	p.response = response
	p.mu.Unlock()

	p.send(message{ID: id, Method: method, Params: Encode(params)})
	select {
	case m := <-response:
		return resultOf[T](method, m)
	case <-ctx.Done():
	}
	if len(response) == 0 {
		return result, errNoAnswer
	}
	return resultOf[T](method, <-response) // it answered, and exited at once
}

func resultOf[T any](method string, m message) (result T, err error) {
	if m.Error != nil {
		return result, fmt.Errorf("%s: %w", method, m.Error)
	}
	result, ok := agent.Decode[T](m.Result)
	if !ok {
		return result, fmt.Errorf("its answer to %s is malformed", method)
	}
	return result, nil
}

// deliver hands a response to the request that waits for it, if one does.
func (p *peer) deliver(m message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.response != nil && string(m.ID) == strconv.Itoa(p.serial) {
		p.response <- m
		p.response = nil
	}
}

// Encode returns v as JSON, which is always the same for equal values. It is nil
// if v holds raw JSON that is ambiguous, such as an object with a name twice.
func Encode(v any) jsontext.Value {
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil
	}
	return text
}
