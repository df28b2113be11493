package agent

import "strings"

// escapeAttachments puts a backslash before each @ that begins a word.
//
// Claude Code reads the file that @PATH in a prompt names. It makes no tool call for that, so no rule applies and nothing
// is recorded. Text that the user has not written, such as an issue, a comment or a log, must not be able to do this.
func escapeAttachments(text string) string {
	var b strings.Builder
	for i := range len(text) {
		if text[i] == '@' && beginsWord(text, i) && !isHunkMark(text[i:]) {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// beginsWord reports whether no visible ASCII character comes just before i. Any other character may be a space to
// Claude Code.
func beginsWord(text string, i int) bool { return i == 0 || text[i-1] < '!' || text[i-1] > '~' }

// isHunkMark reports whether text starts with the word @@, which marks the hunks of a diff.
func isHunkMark(text string) bool {
	return strings.HasPrefix(text, "@@ ") || strings.HasPrefix(text, "@@\n")
}

// escapeQuotedLines is escapeAttachments for the user's own text, in which only the lines that start with > are from
// somebody else. A trigger quotes an issue or a log in that way.
func escapeQuotedLines(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ">") {
			line = escapeAttachments(line)
		}
		b.WriteString(line)
	}
	return b.String()
}
