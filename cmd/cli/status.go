package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
)

func (a *app) statusCommand() *cobra.Command {
	var status, ofPlan string
	var labels []string
	var limit int
	cmd := &cobra.Command{
		Use: "status [ID]", Short: "List the newest executions and plans, or show one",
		Example: `  turnlog status
  turnlog status last
  turnlog status --status waiting`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !a.mayHaveLog() {
				return a.print(listing{}, func() {
					fmt.Fprintf(a.stdout, "No executions: %s has no log yet. `turnlog run --help` shows how to start one.\n", a.data)
				})
			}
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				if len(args) == 1 {
					return a.show(cmd.Context(), s, args[0])
				}
				return a.list(cmd.Context(), s, url.Values{"status": {status}, "label": labels, "limit": {strconv.Itoa(limit)}}, ofPlan)
			})
		},
	}
	cmd.Flags().StringVar(&status, "status", "", "list only those with this `status`")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "list only those with this label, as `name=value`")
	cmd.Flags().StringVar(&ofPlan, "plan", "", "list the executions of the plan with this `id`")
	cmd.Flags().IntVar(&limit, "limit", 50, "list at most this `number`")
	return cmd
}

func (a *app) show(ctx context.Context, s *session, name string) error {
	t, err := s.find(ctx, name)
	if err == nil {
		err = t.load(ctx, s.Client, 0)
	}
	if err != nil {
		return err
	}
	return a.print(t.state().view, func() { t.printStatus(newScreen(a.stdout), s.inProcess == nil) })
}

// A listing is what status prints without an id: one page each of executions, plans and runners.
type listing struct {
	api.List[readmodel.Execution]
	Plans   api.List[plan.Overview]        `json:"plans"`
	Runners api.List[readmodel.RunnerView] `json:"runners"`
}

// list prints the listing. As text it leaves out the executions that belong to a plan, unless ofPlan
// asks for them.
func (a *app) list(ctx context.Context, s *session, query url.Values, ofPlan string) (err error) {
	var l listing
	if ofPlan != "" {
		query.Set("plan", ofPlan)
	} else if l.Plans, err = s.Plans(ctx, query); err != nil {
		return err
	} else if !a.json {
		query.Set("standalone", "true")
	}
	if l.List, err = s.Executions(ctx, query); err != nil {
		return err
	}
	if l.Runners, err = s.Runners(ctx); err != nil {
		return err
	}
	return a.print(l, func() {
		defer a.listRunners(l.Runners.Items)
		if len(l.Items)+len(l.Plans.Items) == 0 {
			fmt.Fprintln(a.stdout, "No executions. `turnlog run --help` shows how to start one.")
		}
		unfinished := a.listPlans(l.Plans.Items)
		if len(l.Items) > 0 && len(l.Plans.Items) > 0 {
			fmt.Fprintln(a.stdout)
		}
		unfinished = a.listExecutions(l.Items) || unfinished
		if l.Next != nil || l.Plans.Next != nil {
			fmt.Fprintln(a.stdout, "There are older ones; raise --limit, or narrow with --status or --label.")
		}
		if s.inProcess != nil && unfinished {
			fmt.Fprintln(a.stdout, "No service is running, so unfinished work stands still. `turnlog serve` carries it on.")
		}
	})
}

const minuteLayout = "2006-01-02 15:04"

func (a *app) listPlans(plans []plan.Overview) (unfinished bool) {
	table := a.table()
	for i, v := range plans {
		if i == 0 {
			fmt.Fprintln(table, "PLAN\tSTATUS\tDONE\tACTIVE\tCOST\tUPDATED\tGOAL")
		}
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t%d\t%s\t%s\t%s\n", v.ID, narrate.Status(readmodel.Execution{Summary: execution.Summary{Status: v.Status, Verified: v.Verified}}),
			v.TasksDone, v.TasksTotal, v.Active, narrate.PlanCost(v.Usage), v.UpdatedAt.Local().Format(minuteLayout), oneLine(v.Goal, 50))
		unfinished = unfinished || !v.Ended
	}
	_ = table.Flush()
	return unfinished
}

func (a *app) listExecutions(executions []readmodel.Execution) (unfinished bool) {
	table := a.table()
	for i, v := range executions {
		if i == 0 {
			fmt.Fprintln(table, "ID\tSTATUS\tSTEP\tTURNS\tCOST\tUPDATED\tGOAL")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", v.ID, narrate.Status(v), narrate.Step(v), narrate.Turns(v, "/"),
			narrate.Cost(v.Usage), v.UpdatedAt.Local().Format(minuteLayout), oneLine(v.Goal, 50))
		unfinished = unfinished || !v.Over()
	}
	_ = table.Flush()
	return unfinished
}

// listRunners prints the runners that have not stopped.
func (a *app) listRunners(runners []readmodel.RunnerView) {
	table := a.table()
	for i, r := range slices.DeleteFunc(runners, func(r readmodel.RunnerView) bool { return r.Status == readmodel.RunnerStopped }) {
		if i == 0 {
			fmt.Fprintln(table, "\nRUNNER\tSTATUS\tHOST\tLABELS\tSLOTS\tHOLDS")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", r.Name, r.Status, r.Machine, cmp.Or(strings.Join(r.Labels, ","), "-"), r.Slots,
			oneLine(cmp.Or(strings.Join(r.Holds, " "), "-"), 200))
	}
	_ = table.Flush()
}
