package agent

import (
	"fmt"
	"strings"
)

// Prompt puts the request in words, for an agent that takes a prompt. It stands
// alone, since the agent's session may have been lost.
func (c *Call) Prompt() string {
	r := &c.Request
	var b strings.Builder
	fmt.Fprintf(&b, "You are working unattended, so nobody can answer a question. This is turn %d of at most %d.\n", r.Iteration, r.MaxTurns)
	section := func(title, text string) {
		if text != "" {
			fmt.Fprintf(&b, "\n## %s\n%s\n", title, strings.TrimSpace(text))
		}
	}
	section("Goal", r.Goal)
	section("Your role", r.Role)
	if r.NextAction.Summary != r.Goal {
		section("This step: "+r.CurrentStep, r.NextAction.Summary)
	}
	section("Skills to use", strings.Join(r.NextAction.Skills, ", "))
	section("Operations", strings.Join(r.NextAction.Operations, ", "))
	if g := c.Gate; g != nil && !g.Check.IsZero() {
		section("How the work is checked", "When you end your turn, this is run for you, and you get its output if it fails:\n"+g.Check.String())
		section("Files that you must not change, add or delete", strings.Join(g.Protect, "\n"))
	}
	for _, f := range r.Feedback {
		section("Since your last turn: "+f.Kind, f.Text)
	}
	return b.String()
}
