package console

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/turnlog/turnlog/commands"
	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
)

// A lineComment is what a person has written about one line of a diff. assets/comments.js keeps these until a form
// sends them all, as JSON in its field line_comments.
type lineComment struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	// Removed says that Line counts in the file as it was before the change.
	Removed bool `json:"removed"`
	// Turn is set if the diff was that of one turn.
	Turn int    `json:"turn"`
	Code string `json:"code"`
	Text string `json:"text"`
}

// place says where the comment is. The agent chose the file's name and wrote the line, so each stays on one line.
func (c lineComment) place() string {
	place := fmt.Sprintf("%s, line %d", texts.Cut(spellName(c.Path), 1000), c.Line)
	switch {
	case c.Removed && c.Turn > 0:
		place += fmt.Sprintf(", which turn %d removed", c.Turn)
	case c.Removed:
		place += ", which was removed"
	case c.Turn > 0:
		place += fmt.Sprintf(" after turn %d", c.Turn)
	}
	return place + ":\n| " + texts.Cut(texts.Printable(strings.ReplaceAll(c.Code, "\n", " ")), 200)
}

func (req *request) lineComments() (comments []lineComment, err error) {
	if json.Unmarshal([]byte(cmp.Or(req.field("line_comments"), "[]")), &comments) != nil {
		return nil, fault.New(fault.Invalid, "the comments on lines cannot be read; load the page again")
	}
	return comments, nil
}

// withLineComments returns a field's text, followed by the form's comments on lines with their places.
func (req *request) withLineComments(name string) (string, error) {
	comments, err := req.lineComments()
	parts := []string{req.field(name)}
	for _, c := range comments {
		parts = append(parts, "On "+c.place()+"\n"+strings.TrimSpace(c.Text))
	}
	text := strings.TrimSpace(strings.Join(parts, "\n\n"))
	if n := utf8.RuneCountInString(req.Commands.Secrets.Text(text)); n > commands.MaxRejection {
		return "", invalidField(name, "with any comments on lines and their places, this has %d characters, and the limit is %d; shorten or delete some", n, commands.MaxRejection)
	}
	return text, err
}

// decisionComment returns the comment of a decision. Only a rejection makes the agent act on comments on lines.
func (req *request) decisionComment(action execution.Action) (string, error) {
	if action == execution.ActionReject {
		return req.withLineComments("comment")
	}
	comments, err := req.lineComments()
	if len(comments) > 0 {
		return "", fault.New(fault.Invalid, "you have comments on lines, which only Reject sends to the agent; delete them to approve")
	}
	return req.field("comment"), cmp.Or(err, req.checkShortField("comment"))
}

// commentVerb returns the one of the verbs whose command can take comments to the agent, or nil.
func commentVerb(verbs []verb) *verb {
	for _, v := range verbs {
		if v.Name == "tell" || v.Name == "continue" {
			return &v
		}
	}
	return nil
}

// sendComments gives comments to the agent, by the command that the page offered.
func (req *request) sendComments() error {
	id := req.r.PathValue("id")
	text, err := req.withLineComments("text")
	if err != nil {
		return err
	} else if text == "" {
		return invalidField("text", "write a message, or comment on a line")
	}
	if req.field("command") == "continue" {
		return req.sendToExecution(id, "continue", func(c access.Caller) (string, error) {
			_, err := req.Commands.Continue(req.ctx, c, id, text, spec.AgentRef{}, "")
			return "The work continues with your comments.", err
		})
	}
	return req.sendToExecution(id, "tell", func(c access.Caller) (string, error) {
		_, err := req.Commands.Tell(req.ctx, c, id, text, "")
		return "The next turn is given your comments.", err
	})
}
