package agent

import (
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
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
	if g := c.Evidence; g != nil && !g.Check.IsZero() {
		section("How the work is checked", "When you end your turn, this is run for you, and you get its output if it fails:\n"+g.Check.String())
		section("Files that you must not change, add or delete", strings.Join(g.Protect, "\n"))
	}
	if g := c.Evidence; g != nil && g.CI != nil && g.CI.SHA == "" {
		section("CI", "Commit all your work and push it before you end your turn. Do not wait for CI: you get its result if it fails. These have to pass on your commit: "+
			strings.Join(g.CI.Checks, ", "))
	}
	if c.ReadOnly {
		section("Plan mode", "You may only read the workspace. Nothing can be written, and no command runs. Answer with your plan.")
	}
	for _, d := range r.Decisions {
		section("A tool call that waited for a person", d.inWords())
	}
	for _, f := range r.Feedback {
		section("Since your last turn: "+f.Kind, f.Text)
	}
	return b.String()
}

func (d Decision) inWords() string {
	verdict := "It was not approved (" + d.Action + "), and did not run. Do not ask for it again, and go on without it."
	if execution.Action(d.Action).Status() == execution.Approved {
		verdict = "It is approved, and has not run yet. Make the call again now, with exactly the same arguments."
	}
	const shown = 4000 // the agent's own history has the whole
	return strings.TrimSuffix(fmt.Sprintf("%s %s\n%s\nComment: %s", d.Tool, execution.Cut(string(d.Args), shown), verdict, d.Comment), "Comment: ")
}
