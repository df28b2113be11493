package cursor

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/domain/policy"
)

// A toolCall is a line about a tool. It is read in layers, so that a field of a
// new shape cannot hide that a tool has run.
type toolCall struct {
	id, kind string
	Args     jsontext.Value `json:"args"`
	// Result has a member that is named for how the call ended.
	Result jsontext.Value `json:"result"`
}

type toolLine struct {
	ID   string                    `json:"call_id"`
	Call map[string]jsontext.Value `json:"tool_call"`
}

func readToolCall(line []byte) toolCall {
	l, _ := agent.Decode[toolLine](line)
	t := toolCall{kind: "unnamed"}
	for name, body := range l.Call {
		if kind, ok := strings.CutSuffix(name, "ToolCall"); ok {
			t, _ = agent.Decode[toolCall](body)
			t.kind = kind
		}
	}
	t.id = l.ID
	return t
}

// streamArgs are the arguments of all kinds, as the stream spells them.
type streamArgs struct {
	Command          string         `json:"command"`
	WorkingDirectory string         `json:"workingDirectory"`
	Path             string         `json:"path"`
	StreamContent    *string        `json:"streamContent"`
	Pattern          string         `json:"pattern"`
	GlobPattern      string         `json:"globPattern"`
	TargetDirectory  string         `json:"targetDirectory"`
	ToolName         string         `json:"toolName"`
	Args             jsontext.Value `json:"args"`
}

// hookArgs are the same as a hook is given them, and as policy knows them.
type hookArgs struct {
	Command  string  `json:"command,omitempty"`
	FilePath string  `json:"file_path,omitempty"`
	Content  *string `json:"content,omitzero"`
	Path     string  `json:"path,omitempty"`
	Pattern  string  `json:"pattern,omitempty"`
}

func (a hookArgs) of(tool string) policy.Call {
	args, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true)) // it holds only text
	return policy.Call{Tool: tool, Args: args}
}

// policyNames are for the kinds whose arguments need no translation.
var policyNames = map[string]string{"ls": "LS", "updateTodos": "TodoWrite", "webFetch": "WebFetch", "webSearch": "WebSearch"}

// asHookSees returns the call in the hook's terms, and whether Cursor offers its kind to the hook.
func (t toolCall) asHookSees() (call policy.Call, offered bool) {
	a, understood := agent.Decode[streamArgs](t.Args)
	switch {
	case t.kind == "shell":
		call = hookArgs{Command: a.Command}.of("Shell")
		call.Dir = a.WorkingDirectory
		return call, true
	case t.kind == "read":
		return hookArgs{FilePath: a.Path}.of("Read"), true
	case t.kind == "edit" || t.kind == "write":
		return hookArgs{FilePath: a.Path, Content: a.StreamContent}.of("Write"), true
	case t.kind == "delete":
		return hookArgs{FilePath: a.Path}.of("Delete"), true
	case t.kind == "grep":
		return hookArgs{Path: a.Path, Pattern: a.Pattern}.of("Grep"), true
	case t.kind == "task":
		return policy.Call{Tool: "Task", Args: t.Args}, true
	case t.kind == "mcp":
		return policy.Call{Tool: "MCP:" + a.ToolName, Args: a.Args}, true
	case t.kind == "glob" && understood:
		return hookArgs{Path: cmp.Or(a.TargetDirectory, a.Path), Pattern: cmp.Or(a.GlobPattern, a.Pattern)}.of("Glob"), false
	}
	// With its suffix, an unknown kind cannot pass for a tool that policy knows.
	return policy.Call{Tool: cmp.Or(policyNames[t.kind], t.kind+"ToolCall"), Args: t.Args}, false
}

func (t toolCall) describe() string {
	call, _ := t.asHookSees()
	a, _ := agent.Decode[hookArgs](call.Args)
	return strings.TrimSpace(call.Tool + " " + cmp.Or(a.Command, a.FilePath, a.Pattern, a.Path))
}
