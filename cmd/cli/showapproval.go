package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/http/client"
	"github.com/turnlog/turnlog/projections/narrate"
)

// showApproval prints an approval with everything that is being approved. It never shortens arguments
// or diffs.
func showApproval(ctx context.Context, s *screen, c *session, a execution.Approval) (err error) {
	if a.LargeArgs.Blob != "" {
		if a, err = c.Approval(ctx, a.ID); err != nil {
			return err
		}
	}
	s.line(s.paint(bold, a.ID+": "+oneLine(narrate.Title(a), 1000)))
	field := func(name, value string) {
		if value != "" {
			s.line(fmt.Sprintf("  %-10s %s", name+":", strings.ReplaceAll(texts.Printable(value), "\n", `\n`)))
		}
	}
	field("directory", a.Dir)
	field("why", a.Message+" ("+a.Rule+")")
	field("commit", a.Commit)
	// The old content comes first, as in a diff, so that what is asked for stands next to the prompt.
	for _, file := range a.Overwrites {
		if err := showOverwritten(ctx, s, c.Client, file); err != nil {
			return err
		}
	}
	for _, p := range narrate.Asked(a) {
		if p.Name != "" {
			s.line("  " + oneLine(p.Name, 600) + ":")
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(p.Text, "\n"), "\n") {
			s.quoteLine(diffColors[p.Mark], p.Mark+line)
		}
	}
	if a.Commit != "" {
		s.line("  diff:")
		if err := quoteWhole(ctx, s, c.Client, a.Diff, ""); err != nil {
			return err
		}
	}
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
	}
	if c.consoleURL != "" {
		field("console", c.consoleURL+api.ApprovalPage(a.ID))
	}
	switch {
	case a.Kind != execution.ApprovalOfCall:
		field("decide", "turnlog approve|reject "+a.ID)
	case a.Class == "":
		field("decide", "turnlog approve|reject|skip "+a.ID)
	default:
		field("decide", "turnlog approve|reject|skip "+a.ID+"   (approve --always opens all of: "+a.Class+")")
	}
	return nil
}

// showOverwritten prints what a file held that a call would replace.
func showOverwritten(ctx context.Context, s *screen, c *client.Client, file execution.OverwrittenFile) error {
	title := "  old content of " + oneLine(file.Path, 1000) + ":"
	switch {
	case file.NotShown != "":
		s.line(title + " not shown, since " + oneLine(file.NotShown, 600))
	case file.Content.Text == "":
		s.line(title + " it was empty")
	default:
		s.line(title)
		return quoteWhole(ctx, s, c, file.Content, "-")
	}
	return nil
}

// quoteWhole prints all of a text in the colors of a diff, with mark before each line.
func quoteWhole(ctx context.Context, s *screen, c *client.Client, o texts.Output, mark string) error {
	var text io.Reader = strings.NewReader(o.Text)
	if o.Blob != "" {
		content, err := c.Blob(ctx, o.Blob)
		switch {
		case fault.CodeOf(err) == fault.NotFound:
			s.line("  This is only an excerpt, since the whole text, blob " + o.Blob + ", is missing.")
		case err != nil:
			return err
		default:
			defer content.Close()
			text = content
		}
	}
	lines := bufio.NewReader(text)
	for {
		line, err := lines.ReadString('\n')
		if line != "" {
			line = mark + line
			s.quoteLine(diffColors[line[:1]], line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var diffColors = map[string]color{"!": yellow, "-": red, "+": green}
