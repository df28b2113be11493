package host

import "github.com/turnlog/turnlog/domain/execution"

type cursorReply struct {
	Permission string `json:"permission"`
	// The CLI shows the model only the message for the user.
	UserMessage  string `json:"user_message"`
	AgentMessage string `json:"agent_message"`
}

var cursor = Host{
	event: "preToolUse",
	allow: `{"permission":"allow"}` + "\n",
	deny:  func(a execution.Answer) any { return cursorReply{"deny", a.Reason, a.Reason} },
}
