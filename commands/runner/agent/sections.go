package agent

import (
	"slices"
	"strings"
)

// The titles of the sections of a prompt that state the rules of the work. They are the same in each turn of a step.
const (
	titleCheck       = "How the work is checked"
	titleGuard       = "What decides the check"
	titleProtected   = "Files that you must not change, add or delete"
	titlePullRequest = "Pull request"
	titleSandbox     = "Your sandbox"
	titleVerdict     = "Your verdict"
)

// A Section is a part of what an agent was told.
type Section struct{ Title, Text string }

// Sections returns what a recorded request says about the work, without the standing rules. The request is a prompt,
// a line of the turn protocol, or else any text.
func Sections(request string) (sections []Section) {
	add := func(title, text string) {
		isRule := slices.Contains([]string{titleCheck, titleGuard, titleProtected, titlePullRequest, titleSandbox, titleVerdict}, title)
		if text = strings.TrimSpace(text); text != "" && !isRule {
			sections = append(sections, Section{title, text})
		}
	}
	if r, ok := Decode[Request]([]byte(request)); ok && r.SchemaVersion != "" {
		r.describeTask(add)
		r.describeNews(add, add)
		return sections
	}
	parts := strings.Split(request, "\n## ")
	if len(parts) == 1 {
		add("Request", request)
	}
	for _, part := range parts[1:] {
		title, text, _ := strings.Cut(part, "\n")
		add(title, text)
	}
	return sections
}
