package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/commands/blamer"
	"github.com/turnlog/turnlog/domain/blame"
	"github.com/turnlog/turnlog/domain/texts"
)

func (a *app) blameCommand() *cobra.Command {
	return &cobra.Command{
		Use: "blame FILE[:LINE]", Short: "Show which turn of which execution wrote each line of a file", Args: cobra.ExactArgs(1),
		Example: `  turnlog blame src/cart.go
  turnlog blame src/cart.go:42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, line, err := blamer.SplitTarget(args[0])
			if err != nil {
				return err
			}
			result, err := a.blame(cmd.Context(), file, line)
			if err != nil {
				return err
			}
			return a.print(result.Listing, func() { fmt.Fprint(a.stdout, texts.Printable(describeBlame(result, args[0]))) })
		},
	}
}

// blame connects only when the record is first asked for, so that a service can start while git reads the history.
func (a *app) blame(ctx context.Context, file string, line int) (blamer.Result, error) {
	var s *session
	result, err := blamer.Blame(ctx, func(queryCtx context.Context, q blame.Query) (_ blame.Record, err error) {
		if s == nil {
			if s, err = a.connect(ctx, service.ModeRequestsOnly); err != nil {
				return blame.Record{}, err
			}
		}
		return s.BlameRecord(queryCtx, q)
	}, file, line)
	if s != nil {
		err = cmp.Or(err, s.close())
	}
	return result, err
}

// describeBlame lists the lines with their turns, and then says of each turn what is known about it.
func describeBlame(result blamer.Result, target string) string {
	turnOf := func(item blame.Item) string { return fmt.Sprintf("%s turn %d", item.Execution, item.Turn) }
	var turns []blame.Item
	var width int
	for _, item := range result.Items {
		isSame := func(t blame.Item) bool {
			return t.Execution == item.Execution && t.Turn == item.Turn && t.Agent == item.Agent
		}
		if item.Execution != "" && !slices.ContainsFunc(turns, isSame) {
			turns = append(turns, item)
			width = max(width, len(turnOf(item)))
		}
	}
	var out strings.Builder
	if len(turns) == 0 {
		fmt.Fprintf(&out, "No agent is on record as having written %s.\n", target)
		result.Items = nil
	}
	digits := len(fmt.Sprint(len(result.Lines)))
	for _, item := range result.Items {
		author := "-"
		if item.Execution != "" {
			author = turnOf(item)
		}
		fmt.Fprintf(&out, "%-*s  %*d  %s\n", width, author, digits, item.Line, result.Lines[item.Line-1])
	}
	for _, t := range turns {
		fmt.Fprintf(&out, "\n%s\n%s", turnOf(t), describeTurn(t))
	}
	for _, note := range result.Notes {
		fmt.Fprintf(&out, "\n! %s\n", note)
	}
	return out.String()
}

func describeTurn(t blame.Item) string {
	verified := "no (" + t.Unverified + ")"
	if t.Verified {
		verified = strings.TrimSuffix("yes, by "+strings.Join(t.Checks, "; "), ", by ")
	}
	var out strings.Builder
	for _, row := range [][2]string{
		{"agent", t.Agent}, {"model", t.Model}, {"goal", t.Goal}, {"verified", verified}, {"approved", cmp.Or(strings.Join(t.Approvers, ", "), "by nobody")},
	} {
		if row[1] != "" {
			fmt.Fprintf(&out, "  %-9s %s\n", row[0], strings.Join(strings.Fields(row[1]), " "))
		}
	}
	if t.InPlace {
		out.WriteString("  This turn ran in your own folder, so what a person wrote there meanwhile is credited to it too.\n")
	}
	return out.String()
}
