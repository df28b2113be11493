package agent

import (
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
)

// Prompt renders the request as text, for an agent that takes a prompt. The text does not rely on earlier turns, since
// the agent's session may have been lost.
func (c *Call) Prompt() string {
	r := &c.Request
	var b strings.Builder
	fmt.Fprintf(&b, "You are working unattended, so nobody can answer a question. This is turn %d of at most %d.\n", r.Iteration, r.MaxTurns)
	section := func(title, text string) {
		if text != "" {
			fmt.Fprintf(&b, "\n## %s\n%s\n", title, strings.TrimSpace(text))
		}
	}
	// Text that the user has not written is quoted.
	quote := func(title, text string) { section(title, escapeAttachments(text)) }
	r.describeTask(func(title, text string) { section(title, escapeQuotedLines(text)) })
	if g := c.Gate; g != nil && !g.Check.IsZero() {
		section(titleCheck, "When you end your turn, this is run for you, and you get its output if it fails:\n"+g.Check.String())
		if c.Guard != "" && !g.Guard.Off {
			section(titleGuard, "These are guarded: "+c.Guard+". You may add tests. If you change what is there, the check also has to pass with it as it was, "+
				"or a person has to accept the change. So mend the code, and change a test only if the goal needs that.")
		}
		section(titleProtected, strings.Join(g.Protect, "\n"))
	}
	if g := c.Gate; g != nil && g.PullRequest != nil && r.Review == nil {
		section(titlePullRequest, describePullRequest(g))
	}
	if g := c.Gate; g.AgentPushes() {
		section("CI", "Commit all your work and push it before you end your turn. Do not wait for CI: you get its result if it fails. These have to pass on your commit: "+
			strings.Join(g.CI.Checks, ", "))
	}
	switch {
	case r.Review != nil:
		c.describeReview(quote)
		section("Plan mode", "You may only read the workspace. Nothing can be written, and the only commands that run are those that just read files, such as cat, ls, grep and rg.")
	case c.ReadOnly:
		section("Plan mode", "You may only read the workspace. Nothing can be written, and no command runs. Answer with your plan.")
	case c.Sandbox != nil:
		section(titleSandbox, describeSandbox(c.Sandbox))
	}
	r.describeNews(section, quote)
	if strings.Contains(b.String(), `\@`) {
		section("Quoted text", `In text that is quoted above, \@ stands for a plain @. The backslash is not in the original.`)
	}
	if c.verdictID != "" {
		section(titleVerdict, c.verdictInstructions())
	}
	return b.String()
}

// An addSection adds a section to a prompt, unless its text is empty.
type addSection func(title, text string)

func (r *Request) describeTask(section addSection) {
	section("Goal", r.Goal)
	section("Your role", r.Role)
	if r.NextAction.Summary != r.Goal {
		section("This step: "+r.CurrentStep, r.NextAction.Summary)
	}
	section("Skills to use", strings.Join(r.NextAction.Skills, ", "))
	section("Operations", strings.Join(r.NextAction.Operations, ", "))
}

// describeNews gives all its text to quote, except for an approved call. A person has read that call, and the agent
// has to repeat it exactly.
func (r *Request) describeNews(section, quote addSection) {
	const titleDecision = "A tool call that waited for a person"
	quote("The story so far", r.Story)
	for _, d := range r.Decisions {
		if d.isApproved() {
			section(titleDecision, d.describe())
		} else {
			quote(titleDecision, d.describe())
		}
	}
	when := "Since your last turn: "
	if r.Iteration == 1 {
		when = "Before your first turn: "
	}
	for _, f := range r.Feedback {
		quote(when+f.Kind, f.Text)
	}
}

func describePullRequest(g *spec.Gate) string {
	text := "When the work passes, the files in the workspace are committed and pushed for you, and proposed in a pull request. " +
		"So leave no scratch files, and do not push or open a request yourself. Your last message is shown to the reviewers: say what you changed and why."
	if g.CI != nil {
		text += " Do not wait for CI: you get its result if it fails. These have to pass: " + strings.Join(g.CI.Checks, ", ")
	}
	return text
}

func describeSandbox(opened *spec.Access) string {
	and := func(items []string) string {
		if len(items) == 0 {
			return ""
		}
		return ", and " + strings.Join(items, ", ")
	}
	return "You and the check run in a sandbox, so your commands need no approval.\n" +
		"- You can write the workspace" + and(opened.Write) + ". What you write to the home folder, /tmp, and git's config and hooks stays in the sandbox. All else is read-only.\n" +
		"- The check has a home folder of its own and installs dependencies itself, so declare each in the project's manifest: what you install or set at home, or edit in a folder such as node_modules, does not reach it.\n" +
		"- The user's keys, logins and secret variables are not here. Nor are this machine's servers and sockets: localhost is your own.\n" +
		"- Through the proxy in HTTPS_PROXY you reach the package registries" + and(opened.Hosts) + ". Other hosts are refused.\n" +
		"Do not try to get round this. If the goal cannot be met without more, ask a person, who may take hours to answer:\n" +
		"- `turnlog request host HOST[:PORT]` opens one host, for you and for the check.\n" +
		"- `turnlog request run -- PROGRAM ARGS…` runs one command outside, with the user's network and credentials.\n" +
		"Exit code 75 means that nobody has decided yet. Then change nothing more and end your turn: you will be told the decision."
}

// asTyped returns the tool call as the agent made it. For `turnlog request`, that is the command line.
func (d Decision) asTyped() string {
	host, _ := Decode[policy.HostRequest](d.Args)
	run, _ := Decode[policy.RunRequest](d.Args)
	switch d.Tool {
	case policy.ToolRequestHost:
		return "turnlog request host " + policy.Quote(host.Host)
	case policy.ToolRequestRun:
		return "In " + run.Dir + ", before you change any file: turnlog request run -- " + run.Command
	}
	return d.Tool + " " + string(d.Args)
}

func (d Decision) isApproved() bool { return execution.Action(d.Action).Status() == execution.Approved }

func (d Decision) describe() string {
	verdict := "It was not approved (" + d.Action + "), and did not run. Do not ask for it again, and go on without it."
	if d.isApproved() {
		verdict = "It is approved, and has not run yet. Make the call again now, with exactly the same arguments."
	}
	const shown = 4000 // The agent's own history has the complete call.
	return strings.TrimSuffix(fmt.Sprintf("%s\n%s\nComment: %s", texts.Cut(d.asTyped(), shown), verdict, d.Comment), "Comment: ")
}
