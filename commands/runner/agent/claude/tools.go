package claude

import (
	"maps"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/host"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/policy"
)

type hookLine struct {
	Event    string `json:"hook_event"`
	Name     string `json:"hook_name"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exit_code"`
}

type hookOutput struct {
	Decision string `json:"decision"`
	Specific struct {
		Decision string `json:"permissionDecision"`
	} `json:"hookSpecificOutput"`
}

// hookAnswered notes that our hooks run, or that somebody else's has said no to a tool.
func (r *run) hookAnswered(line []byte) {
	h, _ := agent.Decode[hookLine](line)
	out, _ := agent.Decode[hookOutput]([]byte(h.Stdout))
	denies := h.ExitCode == 2 || out.Decision == "block" || out.Specific.Decision == "deny" || out.Specific.Decision == "ask"
	switch {
	case h.Event == "SessionStart" && strings.Contains(h.Stderr, canary):
		r.hooksRun = true
	case h.Event == "PreToolUse" && denies && !strings.Contains(h.Stdout, `"`+host.Refusal):
		r.toolBlocked(strings.TrimPrefix(h.Name, "PreToolUse:"))
	}
}

// toolBlocked reports at once where it can, since our own hook may be holding the
// call for a person. The line names no call, so of several, the result tells which.
func (r *run) toolBlocked(tool string) {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(r.uses)), func(id string) bool { return r.uses[id].Tool != tool })
	if len(ids) != 1 {
		r.blocked = append(r.blocked, tool)
		return
	}
	call := execution.CallRequest{CallID: ids[0], Call: r.uses[ids[0]]}
	r.call.Gate.Finished(execution.CallOutcome{CallRequest: call, BlockedBy: foreignHooks(r.call, tool)})
}

func (r *run) toolUsed(b block) {
	if b.Type == "tool_use" {
		r.uses[b.ID] = policy.Call{Tool: b.Name, Args: b.Input}
	}
}

func (r *run) toolAnswered(b block) {
	u, ok := r.uses[b.UseID]
	if b.Type != "tool_result" || !ok {
		return
	}
	delete(r.uses, b.UseID)
	o := execution.CallOutcome{CallRequest: execution.CallRequest{CallID: b.UseID, Call: u}, Failed: b.IsError}
	for _, part := range b.Content {
		o.Output += part.Text
	}
	// A call that was refused, or whose input was wrong, is an error too. Only a command says that it ran.
	o.Ran = !b.IsError || strings.HasPrefix(o.Output, "Exit code ")
	if i := slices.Index(r.blocked, u.Tool); i >= 0 && !o.Ran {
		r.blocked, o.BlockedBy = slices.Delete(r.blocked, i, i+1), foreignHooks(r.call, u.Tool)
	}
	r.call.Gate.Finished(o)
}
