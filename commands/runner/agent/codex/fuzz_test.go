package codex

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/agent/agenttest"
	"github.com/turnlog/turnlog/commands/runner/agent/jsonrpc"
)

// Codex gets leave only for a call of which the stream has shown that the gate allowed it.
func FuzzStream(f *testing.F) {
	f.Add(`{"method":"item/started","params":{"item":{"type":"commandExecution","id":"1","command":"/bin/sh -lc 'ls'"}}}
{"method":"hook/completed","params":{"run":{"id":"x:p:1","sourcePath":"p","eventName":"preToolUse","source":"sessionFlags","status":"completed"}}}
{"id":7,"method":"item/commandExecution/requestApproval","params":{"itemId":"1"}}
{"method":"item/completed","params":{"item":{"type":"commandExecution","id":"1","status":"completed"}}}
{"method":"turn/completed","params":{"threadId":"t","turn":{"status":"completed"}}}`)
	f.Add(`{"id":7,"method":"mcpServer/elicitation/request","params":{"serverName":"s","_meta":{"codex_approval_kind":"mcp_tool_call"}}}
{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":-1,"outputTokens":2}}}}
{"method":"account/rateLimits/updated","params":{"rateLimits":{"primary":{"usedPercent":100,"resetsAt":9000000000000}}}}
{"method":"turn/completed","params":{"threadId":"t","turn":{"error":{"message":"m","codexErrorInfo":"usageLimitExceeded"}}}}`)
	leftIn := f.TempDir()
	f.Fuzz(func(t *testing.T, stream string) {
		var sent strings.Builder
		r := newRun(&agent.Call{Progress: func(string) {}, Meter: agenttest.Meter{}, ToolsRunning: func(int) {}}, "prompt")
		r.rpc.Out, r.threadID, r.handoffDir, r.shutDown, r.kill = &sent, "t", leftIn, func() {}, func() {}
		gated := false
		for line := range strings.Lines(stream) {
			m, _ := agent.Decode[jsonrpc.Message]([]byte(line))
			hook := jsonrpc.Params[hookParams](m).Run
			gated = gated || hook.Source == fromFlags && hook.Status == "completed"
			r.read([]byte(line))
			Driver{}.Narrate([]byte(line))
			if !gated && strings.Contains(sent.String(), `":"accept"`) {
				t.Fatalf("Codex is told %s", sent.String())
			}
		}
		r.calls.finishAll()
		result := r.result()
		if _, err := json.Marshal(result.TurnResult, jsontext.AllowInvalidUTF8(true)); err != nil || min(result.Usage.InputTokens, result.Usage.OutputTokens) < 0 {
			t.Errorf("a result that cannot be recorded: %+v, %v", result, err)
		}
	})
}

func FuzzTheTimeOfAResetIsReadBack(f *testing.F) {
	f.Add("You've hit your usage limit. ", uint32(0))
	f.Add("Try again at Jan 99th, 0000 13:00 PM", uint32(400_000))
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.FixedZone("", -5*3600))
	f.Fuzz(func(t *testing.T, text string, minutes uint32) {
		if _, err := resetIn(text, now).MarshalJSON(); err != nil {
			t.Errorf("the time cannot be recorded: %v", err)
		}
		at := now.Add(time.Duration(minutes%1_000_000) * time.Minute)
		message := at.Format("Try again at Jan 2th, 2006 3:04 PM.") + text
		if got := resetIn(message, now); !got.Equal(at.Add(time.Minute)) {
			t.Errorf("%q gives %s", message, got)
		}
	})
}
