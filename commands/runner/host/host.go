// Package host knows the hooks of each agent host: what a hook is sent before a
// tool runs, and how it has to answer. Each host is a file.
package host

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/policy"
)

// A Host is an agent CLI that runs hooks. Every one of them lets a tool run when
// its hook crashes or says nothing, so a denial has to be said in its own words.
type Host struct {
	// event is the name of its hook before a tool.
	event string
	// allow is what it takes for a yes, and deny for a no.
	allow string
	deny  func(execution.Answer) any
}

var hosts = map[string]Host{"claude": claude, "codex": codex, "cursor": cursor, "gemini": gemini}

// Names lists the hosts.
func Names() []string { return slices.Sorted(maps.Keys(hosts)) }

// Named returns a host.
func Named(name string) (Host, bool) {
	h, ok := hosts[name]
	return h, ok
}

// payload is the part that all hosts spell alike.
type payload struct {
	Event  string         `json:"hook_event_name"`
	Tool   string         `json:"tool_name"`
	Input  jsontext.Value `json:"tool_input"`
	CallID string         `json:"tool_use_id"`
	Dir    string         `json:"cwd"`
}

// Call reads a hook's payload. The id is "" where the host gives none.
func (h Host) Call(text []byte) (execution.CallRequest, error) {
	var p payload
	switch err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &p); {
	case err != nil:
		return execution.CallRequest{}, fmt.Errorf("the hook's payload is malformed: %w", err)
	case p.Event != h.event:
		return execution.CallRequest{}, fmt.Errorf("the gate is for %s, and was run for %.40q", h.event, p.Event)
	case p.Tool == "":
		return execution.CallRequest{}, errors.New("the hook's payload names no tool")
	}
	return execution.CallRequest{CallID: p.CallID, Call: policy.Call{Tool: p.Tool, Args: p.Input, Dir: p.Dir}}, nil
}

// Refusal starts every reason that the gate gives, so that a driver can tell it from another hook's.
const Refusal = "Turnlog: "

// Reply returns what the hook prints, with exit code 0. Only an allow is not a denial.
func (h Host) Reply(a execution.Answer) []byte {
	if a.Decision == execution.DecisionAllow {
		return []byte(h.allow)
	}
	a.Reason = Refusal + a.Reason
	text, _ := json.Marshal(h.deny(a), jsontext.AllowInvalidUTF8(true)) // it holds only text
	return append(text, '\n')
}
