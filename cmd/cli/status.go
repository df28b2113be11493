package cli

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) statusCommand() *cobra.Command {
	var status string
	var labels []string
	var limit int
	cmd := &cobra.Command{
		Use: "status [ID]", Short: "Show one execution, or list the newest",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !a.folderExists() {
				return a.print(api.List[api.Execution]{}, func() {
					fmt.Fprintf(a.stdout, "No executions: %s has no log yet. `turnlog run --help` shows how to start one.\n", a.data)
				})
			}
			return a.withSession(cmd.Context(), service.Answer, func(s *session) error {
				if len(args) == 1 {
					return a.showExecution(cmd.Context(), s, args[0])
				}
				return a.listExecutions(cmd.Context(), s, url.Values{"status": {status}, "label": labels, "limit": {strconv.Itoa(limit)}})
			})
		},
	}
	cmd.Flags().StringVar(&status, "status", "", "list only those with this `status`")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "list only those with this label, as `name=value`")
	cmd.Flags().IntVar(&limit, "limit", 50, "the most to list")
	return cmd
}

func (a *app) table() *tabwriter.Writer { return tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0) }

func (a *app) listExecutions(ctx context.Context, s *session, query url.Values) error {
	page, err := s.Executions(ctx, query)
	if err != nil {
		return err
	}
	return a.print(page, func() {
		if len(page.Items) == 0 {
			fmt.Fprintln(a.stdout, "No executions. `turnlog run --help` shows how to start one.")
			return
		}
		table := a.table()
		fmt.Fprintln(table, "ID\tSTATUS\tSTEP\tTURNS\tCOST\tUPDATED\tGOAL")
		for _, v := range page.Items {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", v.ID, shortStatus(v), stepOf(v), turnsOf(v, "/"),
				cost(v.Usage), v.UpdatedAt.Local().Format("2006-01-02 15:04"), oneLine(v.Goal, 50))
		}
		_ = table.Flush()
		if page.Next != nil {
			fmt.Fprintln(a.stdout, "There are older ones; raise --limit, or narrow with --status or --label.")
		}
		if s.own != nil && slices.ContainsFunc(page.Items, func(v api.Execution) bool { return !v.Over() }) {
			fmt.Fprintln(a.stdout, "No service is running, so unfinished work stands still. `turnlog serve` carries it on.")
		}
	})
}

func shortStatus(v api.Execution) string {
	switch {
	case v.Verified:
		return "done (verified)"
	case v.Error != nil:
		return fmt.Sprintf("%s (%s)", v.Status, v.Error.Code)
	case v.Attached:
		return string(v.Status) + " (attached)"
	case v.Barrier != nil:
		return fmt.Sprintf("%s (%s)", v.Status, v.Barrier.Kind)
	}
	return string(v.Status)
}

func (a *app) showExecution(ctx context.Context, s *session, id string) error {
	v, err := s.Execution(ctx, id, 0)
	if err != nil {
		return err
	}
	return a.print(v, func() {
		table := a.table()
		row := func(name, value string) {
			if value != "" {
				fmt.Fprintf(table, "%s:\t%s\n", name, oneLine(value, 2000))
			}
		}
		var labels []string
		for _, name := range slices.Sorted(maps.Keys(v.Labels)) {
			labels = append(labels, name+"="+v.Labels[name])
		}
		spent := cost(v.Usage)
		if v.Budget.CostUSD > 0 {
			spent += " of " + dollars(float64(v.Budget.CostUSD))
		}
		row("Id", v.ID)
		row("Goal", v.Goal)
		row("Status", shortStatus(v))
		row("Now", v.Doing())
		if v.Barrier != nil && !v.Barrier.TimeoutAt.IsZero() {
			row("Times out", v.Barrier.TimeoutAt.Local().Format(time.DateTime))
		}
		row("Step", stepOf(v))
		row("Turns", turnsOf(v, " of "))
		if v.Flagged > 0 {
			row("Flagged", fmt.Sprintf("%d reports break a rule; see /v1/executions/%s/reports", v.Flagged, v.ID))
		}
		row("Cost", spent)
		row("Agent said", v.Summary.Summary)
		row("Workspace", v.Workspace)
		for _, artifact := range v.Artifacts {
			row("Artifact", artifact.Path+"  "+artifact.SHA256+artifact.Note)
		}
		row("Labels", strings.Join(labels, ", "))
		row("Updated", v.UpdatedAt.Local().Format(time.DateTime))
		fmt.Fprintf(table, "Next:\t%s\n", next(v, s.own == nil))
		_ = table.Flush()
	})
}

// completeID offers the ids of the newest executions.
func (a *app) completeID(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return a.complete(cmd, args, func(ctx context.Context, s *session) (ids []cobra.Completion, err error) {
		page, err := s.Executions(ctx, nil)
		for _, v := range page.Items {
			ids = append(ids, cobra.CompletionWithDesc(v.ID, string(v.Status)+": "+oneLine(v.Goal, 50)))
		}
		return ids, err
	})
}
