package host

import "github.com/turnlog/turnlog/domain/execution"

type geminiReply struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
}

var gemini = Host{
	event: "BeforeTool",
	allow: `{"decision":"allow"}` + "\n",
	deny:  func(a execution.Answer) any { return geminiReply{"deny", a.Reason} },
}
