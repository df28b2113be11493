package host

import "github.com/turnlog/turnlog/domain/execution"

type preToolUseReply struct {
	// Continue, if false, ends the turn without another request to the model.
	Continue *bool            `json:"continue,omitzero"`
	Output   preToolUseOutput `json:"hookSpecificOutput"`
}

type preToolUseOutput struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
}

func denyPreToolUse(reason string) preToolUseReply {
	return preToolUseReply{Output: preToolUseOutput{"PreToolUse", "deny", reason}}
}

// A pending call is denied, not deferred: Claude ignores a deferral among parallel calls.
var claude = Host{
	event: "PreToolUse",
	allow: `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}` + "\n",
	deny: func(a execution.Answer) any {
		reply := denyPreToolUse(a.Reason)
		if a.Decision == execution.DecisionPending {
			reply.Continue = new(false)
		}
		return reply
	},
}
