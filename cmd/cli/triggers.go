package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/trigger"
)

func (a *app) triggersCommand() *cobra.Command {
	return &cobra.Command{
		Use: "triggers", Short: "List the triggers that start work by themselves, and what each did last", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				list, err := s.Triggers(cmd.Context())
				if err != nil {
					return err
				}
				return a.print(list, func() { a.printTriggers(list.Items, s.standalone) })
			})
		},
	}
}

func (a *app) printTriggers(all []trigger.Summary, isServed bool) {
	if len(all) == 0 {
		fmt.Fprintln(a.stdout, "The config has no triggers.")
		return
	}
	local := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Local().Format("2006-01-02 15:04 MST")
	}
	var notes []string
	table := a.table()
	fmt.Fprintln(table, "NAME\tWHEN\tNEXT\tLAST FIRED\tLAST EXECUTION\tOPEN RUNS")
	for _, t := range all {
		rule, last := t.Rule, cmp.Or(t.Last, &trigger.Firing{})
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n", t.Name, texts.Printable(rule.String()), local(t.Next), local(last.At), cmp.Or(last.Execution, "-"), len(t.Open))
		if last.Error != "" {
			notes = append(notes, fmt.Sprintf("%s could not start its execution: %s", t.Name, last.Error))
		}
		if t.Skipped != nil {
			notes = append(notes, fmt.Sprintf("%s skipped %s: %s", t.Name, t.Skipped.Cause, t.Skipped.Reason))
		}
		if t.Problem != "" {
			notes = append(notes, fmt.Sprintf("%s has a problem: %s", t.Name, t.Problem))
		}
	}
	_ = table.Flush()
	if !isServed {
		notes = append(notes, "Triggers fire only while `turnlog serve` runs, and it is not running.")
	}
	if len(notes) > 0 {
		fmt.Fprintln(a.stdout, "\n"+texts.Printable(strings.Join(notes, "\n")))
	}
}

func (a *app) triggerCommand() *cobra.Command {
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use: "trigger NAME", Short: "Start a trigger's work now", Args: cobra.ExactArgs(1),
		Long: "Fire a trigger now, and print the id of its execution. With no service running, host one and follow the execution as run does.",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			server, isPublished := a.folder().Server()
			isServed := a.url != "" || isPublished && !server.InCommand
			return a.start(ctx, isServed && maxWait == 0, maxWait, func(s *session) (target, error) {
				view, err := s.FireTrigger(ctx, args[0])
				return &executionTarget{id: view.ID, view: view}, err
			})
		},
	}
	a.followFlags(cmd, &maxWait)
	return cmd
}
