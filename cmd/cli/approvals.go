package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) approvalCommands() []*cobra.Command {
	var always bool
	approve := a.decisionCommand("approve", "Say yes to a tool call, a result, or a plan's task or revision", func() execution.Action {
		if always {
			return execution.ActionApproveAll
		}
		return execution.ActionApprove
	})
	approve.Flags().BoolVar(&always, "always", false, "also allow later calls of the same kind in this execution; the approval says which")
	return []*cobra.Command{
		a.approvalsCommand(), approve,
		a.decisionCommand("reject", "Say no; the agent is told your reason", func() execution.Action { return execution.ActionReject }),
		a.decisionCommand("skip", "Let the agent go on without the tool call that it asked for", func() execution.Action { return execution.ActionSkip }),
	}
}

func (a *app) approvalsCommand() *cobra.Command {
	var id, ofPlan, status string
	cmd := &cobra.Command{
		Use: "approvals [APPROVAL_ID]", Short: "List the questions that wait for you, or show one",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeApproval,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withSession(ctx, service.ModeRequestsOnly, func(s *session) error {
				if len(args) == 0 {
					return a.listApprovals(ctx, s, url.Values{"status": {status}, "execution": {id}, "plan": {ofPlan}})
				}
				approval, err := s.Approval(ctx, args[0])
				if err != nil {
					return err
				}
				if a.json {
					return a.print(approval, func() {})
				}
				return showApproval(ctx, newScreen(a.stdout), s, approval)
			})
		},
	}
	cmd.Flags().StringVar(&id, "execution", "", "only those of this `execution`")
	cmd.Flags().StringVar(&ofPlan, "plan", "", "only those of this `plan`, and of its executions")
	cmd.Flags().StringVar(&status, "status", "pending", "only those with this `status`: pending, approved, rejected, skipped, expired or withdrawn")
	return cmd
}

func (a *app) listApprovals(ctx context.Context, s *session, query url.Values) error {
	page, err := s.Approvals(ctx, query)
	if err != nil {
		return err
	} else if a.json {
		return a.print(page, nil)
	}
	screen := newScreen(a.stdout)
	for _, approval := range page.Items {
		if err := showApproval(ctx, screen, s, approval); err != nil {
			return err
		}
		screen.line("")
	}
	if len(page.Items) == 0 {
		screen.line("No approval is " + query.Get("status") + ".")
	} else if page.Next != nil {
		screen.line("There are more; narrow with --execution or --plan.")
	}
	return nil
}

func (a *app) decisionCommand(name, short string, action func() execution.Action) *cobra.Command {
	var comment string
	cmd := &cobra.Command{
		Use: name + " APPROVAL_ID", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeApproval,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				approval, err := s.Decide(cmd.Context(), args[0], api.Decision{Action: action(), Comment: comment})
				if err != nil {
					return err
				}
				var t target = &executionTarget{id: approval.Execution}
				if approval.Plan != "" {
					t = &planTarget{id: approval.Plan}
				}
				return a.print(approval, func() {
					fmt.Fprintf(a.stdout, "%s: %s\n", approval.ID, approval.Status)
					if action() == execution.ActionApproveAll && approval.Action != execution.ActionApproveAll {
						fmt.Fprintln(a.stdout, "Only this call is approved, since --always would not stop it from asking again.")
					}
					// Ignore a failure to load: the decision is recorded, and may itself have ended
					// the `turnlog run` in which the service was running.
					if t.load(cmd.Context(), s.Client, 0) == nil {
						fmt.Fprintln(a.stdout, "Next: "+nextCommand(t.state(), s.inProcess == nil))
					}
				})
			})
		},
	}
	cmd.Flags().StringVar(&comment, "reason", "", "a `text` that says why; the agent is told it")
	return cmd
}
