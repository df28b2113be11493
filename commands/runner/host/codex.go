package host

import "github.com/turnlog/turnlog/domain/execution"

// Codex takes silence for a yes. Anything beyond a plain denial counts as a
// failed hook, and lets the tool run.
var codex = Host{
	event: "PreToolUse",
	deny:  func(a execution.Answer) any { return denyPreToolUse(a.Reason) },
}
