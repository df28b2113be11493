package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/client"
)

// showApproval prints all that a person decides on, whole.
func showApproval(ctx context.Context, s *screen, c *client.Client, a execution.Approval) (err error) {
	if a.LargeArgs.Blob != "" {
		if a, err = c.Approval(ctx, a.ID); err != nil {
			return err
		}
	}
	s.line(s.paint(bold, fmt.Sprintf("%s: %s in step %s of %s", a.ID, oneLine(cmp.Or(a.Tool, a.Kind), 600), a.Step, a.Execution)))
	field := func(name, value string) {
		if value != "" {
			s.line(fmt.Sprintf("  %-10s %s", name+":", strings.ReplaceAll(execution.Printable(value), "\n", `\n`)))
		}
	}
	field("directory", a.Dir)
	field("why", a.Message+" ("+a.Rule+")")
	showArgs(s, a.Args)
	if a.Status != execution.Pending {
		field("status", strings.TrimSuffix(string(a.Status)+" by "+a.Approver, " by "))
		field("comment", a.Comment)
		return nil
	}
	if a.ExpiresAt != nil {
		field("expires", a.ExpiresAt.Local().Format(time.DateTime))
	}
	if a.Kind == execution.ApprovalOfSignoff {
		field("review", "turnlog logs "+a.Execution)
		field("decide", "turnlog approve|reject "+a.ID)
	} else {
		field("decide", "turnlog approve|reject|skip "+a.ID+"   (approve --always opens all of: "+a.Class+")")
	}
	return nil
}

// diffMarks are the signs for arguments that hold text to be taken out or put in.
var diffMarks = map[string]string{"old_string": "-", "old_text": "-", "new_string": "+", "new_text": "+", "content": "+"}

// showArgs prints every argument behind a bar. An edit reads as a diff.
func showArgs(s *screen, raw jsontext.Value) {
	var args map[string]jsontext.Value
	if len(raw) > 0 && json.Unmarshal(raw, &args) != nil {
		args = map[string]jsontext.Value{"args": raw}
	}
	// Plain arguments, then the old text, then the new.
	rank := func(key string) int { return strings.Index(" -+", cmp.Or(diffMarks[key], " ")) }
	for _, key := range slices.SortedFunc(maps.Keys(args), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		var text string
		if value := args[key].Clone(); value.Kind() != '"' || json.Unmarshal(value, &text) != nil {
			_ = value.Indent() // it was decoded from JSON
			text = string(value)
		}
		s.line("  " + oneLine(key, 600) + ":")
		mark := diffMarks[key]
		for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
			s.line(s.paint(faint, "    │ ") + s.paint(map[string]color{"-": red, "+": green}[mark], mark+execution.Printable(line)))
		}
	}
}
