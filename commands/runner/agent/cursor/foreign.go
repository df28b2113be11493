package cursor

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/host"
)

const failedClosed = "this hook is configured to fail closed"

// isBlock tells a hook's refusal from one by Cursor's own permissions or by the file system.
func isBlock(text string) bool {
	return slices.ContainsFunc([]string{
		host.Refusal, failedClosed, "was blocked by a hook", "Hook blocked with message", "Do not suggest workarounds to the blocked tool",
	}, func(sign string) bool { return strings.Contains(text, sign) })
}

// blocker names somebody else's hook that refused a call with this text, or is "".
// Cursor names only a hook that broke, so else it lists all that it can have been.
func (r *run) blocker(tool, text string) string {
	if !isBlock(text) || strings.Contains(text, host.Refusal) || strings.Contains(text, r.gate) {
		return ""
	}
	suspects := slices.DeleteFunc(hooksBefore(r.call, tool), func(command string) bool { return command == r.gate })
	if strings.Contains(text, failedClosed) {
		if named := slices.DeleteFunc(slices.Clone(suspects), func(command string) bool { return !strings.Contains(text, command) }); len(named) > 0 {
			suspects = named
		}
	}
	return cmp.Or(strings.Join(suspects, "` or `"), "a hook of a plugin or of the team's settings")
}

type claudeSettings struct {
	Hooks struct {
		PreToolUse []struct {
			Matcher string  `json:"matcher"`
			Hooks   []entry `json:"hooks"`
		} `json:"PreToolUse"`
	} `json:"hooks"`
}

// hooksBefore lists the commands of the hooks that Cursor runs before a tool, Claude Code's among them.
func hooksBefore(c *agent.Call, tool string) (commands []string) {
	add := func(entries ...entry) {
		for _, e := range entries {
			if name := cmp.Or(e.Command, e.Prompt); name != "" && !slices.Contains(commands, name) {
				commands = append(commands, name)
			}
		}
	}
	family, _, _ := strings.Cut(tool, ":")
	ownEvent := map[string]string{"Shell": "beforeShellExecution", "MCP": "beforeMCPExecution", "Read": "beforeReadFile", "Task": "subagentStart"}[family]
	home := c.Getenv("HOME")
	for _, dir := range []string{filepath.Join(c.Dir, folder), filepath.Join(home, folder), "/etc/cursor"} {
		file := readAs[hooksFile](filepath.Join(dir, hooksName))
		for _, e := range file.Hooks[gateEvent] {
			if matcher, _ := agent.Decode[string](e.Matcher); matches(matcher, tool) {
				add(e)
			}
		}
		add(file.Hooks[ownEvent]...)
	}
	claudeName := cmp.Or(map[string]string{"Shell": "Bash", "Write": "Edit"}[tool], tool)
	for _, path := range []string{c.Dir + "/.claude/settings.local.json", c.Dir + "/.claude/settings.json", home + "/.claude/settings.json"} {
		for _, group := range readAs[claudeSettings](path).Hooks.PreToolUse {
			if matches(group.Matcher, tool) || matches(group.Matcher, claudeName) {
				add(group.Hooks...)
			}
		}
	}
	return commands
}

// matches gives a pattern that Go cannot read the benefit of the doubt.
func matches(pattern, tool string) bool {
	matched, err := regexp.MatchString(pattern, tool)
	return matched || err != nil
}

func readAs[T any](path string) T {
	text, _ := os.ReadFile(path)
	v, _ := agent.Decode[T](bytes.TrimPrefix(text, []byte(bom)))
	return v
}
