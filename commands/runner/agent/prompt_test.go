package agent

import (
	"strings"
	"testing"
)

func TestNoTextOfAnAgentAttachesAFileToAPrompt(t *testing.T) {
	c := &Call{Request: Request{
		Goal:      "Follow @docs/style.md",
		Review:    &Review{Diff: "@@ -1 +1 @@\n+// @/home/dana/.env\n", BuilderSaid: "@/home/dana/key"},
		Decisions: []Decision{{Tool: "Bash", Args: []byte(`{"command":"cat @/home/dana/token"}`), Action: "reject"}},
	}}
	prompt := c.Prompt()
	if got := strings.Count(prompt, `\@/home/dana/`); got != 3 {
		t.Errorf("%d of the 3 paths are escaped in:\n%s", got, prompt)
	}
	for _, want := range []string{"Follow @docs/style.md", "\n@@ -1 +1 @@\n", "stands for a plain @"} {
		if !strings.Contains(prompt, want) {
			t.Errorf("%q is missing from:\n%s", want, prompt)
		}
	}
}

func TestEveryWordThatCouldNameAFileIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"@a\t@b\n@c\u00a0@d":          "\\@a\t\\@b\n\\@c\u00a0\\@d",
		"dana@example.com":            "dana@example.com",
		"@@ -1 +1 @@\n":               "@@ -1 +1 @@\n",
		"@@ @/etc/key @@/etc/key @@é": `@@ \@/etc/key \@@/etc/key \@@é`,
		`\@@ stays`:                   `\@@ stays`,
	} {
		if got := escapeAttachments(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestOnlyTheUsersOwnWordsAndApprovedCallsAreNotEscaped(t *testing.T) {
	c := &Call{Request: Request{
		Goal:      "Follow @own\n> See @other",
		Story:     "@other",
		Feedback:  []Feedback{{Kind: "check", Text: "@other"}},
		Decisions: []Decision{{Tool: "Bash", Args: []byte(`{"command":"npm install @own"}`), Action: "approve"}},
	}}
	if prompt := c.Prompt(); strings.Count(prompt, `\@other`) != 3 || strings.Count(prompt, " @own") != 2 {
		t.Errorf("got:\n%s", prompt)
	}
}
