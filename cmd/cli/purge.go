package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/when"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) purgeCommand() *cobra.Command {
	var body api.PurgeByAge
	var age string
	cmd := &cobra.Command{
		Use: "purge ID | --older-than AGE", Short: "Delete the large output and the files of work that has ended",
		Long: "Delete the transcripts, diffs, snapshots and workspaces of work that has ended. This cannot be undone. " +
			"Its events stay in the log.",
		Example: `  turnlog purge --older-than 90d --dry-run`,
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeID,
	}
	cmd.Flags().StringVar(&age, "older-than", "", "purge all work that ended longer ago than this `age`, such as 90d, unless it is unmerged")
	cmd.Flags().BoolVar(&body.Workspaces, "workspaces", false, "with --older-than: remove only workspaces and sandbox homes")
	cmd.Flags().BoolVar(&body.DryRun, "dry-run", false, "only list what would be purged")
	cmd.Flags().StringVar(&body.Reason, "reason", "", "a `text` that says why, for the record")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, byAge := cmd.Context(), cmd.Flags().Changed("older-than")
		switch {
		case byAge == (len(args) == 1):
			return refusal("say what to purge: either the id of an execution or a plan, or an age such as --older-than 90d")
		case body.Workspaces && !byAge:
			return refusal("--workspaces goes only with --older-than; `turnlog discard ID` removes one workspace")
		case byAge:
			if body.OlderThan, err = when.ParseAge(age); err != nil {
				return refusal("--older-than: %v", err)
			}
		}
		mode := service.ModeSweepAndDeliver
		if body.DryRun {
			mode = service.ModeRequestsOnly
		}
		return a.withSession(ctx, mode, func(s *session) error {
			if byAge {
				return a.purgeByAge(ctx, s, body)
			}
			return a.purgeByID(ctx, s, args[0], api.Purge{Command: api.Command{Reason: body.Reason}, DryRun: body.DryRun})
		})
	}
	return cmd
}

func (a *app) purgeByID(ctx context.Context, s *session, name string, body api.Purge) error {
	found, err := s.findPurgeable(ctx, name)
	if err != nil {
		return err
	}
	report, err := s.Purge(ctx, found, body)
	if err != nil {
		return err
	}
	return a.printPurge(ctx, s, report, false, found.ID)
}

// findPurgeable resolves a name. An execution's exact id wins even if a plan has the same id.
func (s *session) findPurgeable(ctx context.Context, name string) (naming.Work, error) {
	if found, err := s.Resolve(ctx, naming.Execution, name); err == nil && found.ID == name {
		return found, nil
	}
	kind, name := naming.CutKind(name)
	return s.resolve(ctx, kind, name)
}

func (a *app) purgeByAge(ctx context.Context, s *session, body api.PurgeByAge) error {
	all := execution.PurgeReport{DryRun: body.DryRun}
	for {
		page, err := s.PurgeByAge(ctx, body)
		if err != nil {
			return err
		}
		all.Deleted += page.Deleted
		all.Kept += page.Kept
		all.Postponed += page.Postponed
		all.Executions = append(all.Executions, page.Executions...)
		all.KeptExecutions = append(all.KeptExecutions, page.KeptExecutions...)
		if page.Next == "" {
			return a.printPurge(ctx, s, all, body.Workspaces, "each execution")
		}
		body.Cursor = page.Next
	}
}

// awaitOwnRunner waits while this process's runner deletes files, since exiting would interrupt that. It then
// brings the summaries up to date.
func (s *session) awaitOwnRunner(ctx context.Context, summaries []execution.PurgeSummary) error {
	for i, e := range summaries {
		if e.Pending == "" || s.inProcess == nil {
			continue
		}
		for s.inProcess.IsDelivering() && ctx.Err() == nil {
			time.Sleep(defaultPollInterval / 10)
		}
		view, err := s.Execution(ctx, e.ID, 0)
		if err != nil {
			return err
		}
		if e.Pending == execution.PendingOnRunner && view.Result.Pending == "" {
			summaries[i] = execution.PurgeSummary{ID: e.ID, Stays: view.Result.Kept}
		}
	}
	return nil
}

// printPurge prints a report, and fails if files could not be deleted. whose names the work that was purged.
func (a *app) printPurge(ctx context.Context, s *session, r execution.PurgeReport, onlyWorkspaces bool, whose string) error {
	if err := s.awaitOwnRunner(ctx, r.Executions); err != nil {
		return err
	}
	err := a.print(r, func() {
		verb := "purged"
		switch {
		case r.DryRun && onlyWorkspaces:
			verb = "would clean"
		case r.DryRun:
			verb = "would purge"
		case onlyWorkspaces:
			verb = "cleaned"
		}
		for _, e := range r.Executions {
			fmt.Fprintf(a.stdout, "%s %s%s\n", verb, e.ID, oneLine(purgeRemark(e), 800))
		}
		for _, e := range r.KeptExecutions {
			fmt.Fprintf(a.stdout, "kept %s: %s\n", e.ID, oneLine(e.Reason, 800))
		}
		a.printPurgeTotals(r, onlyWorkspaces, whose)
	})
	for _, e := range r.Executions {
		if err == nil && e.Error != "" {
			return exitCode(exitFailed)
		}
	}
	return err
}

func purgeRemark(e execution.PurgeSummary) string {
	switch {
	case e.Error != "":
		return ", but some of its files could not be deleted: " + e.Error
	case e.Pending != "":
		return "; its files go later, since " + e.Pending
	case e.Stays != "":
		return "; its workspace stays: " + e.Stays
	}
	return ""
}

func (a *app) printPurgeTotals(r execution.PurgeReport, onlyWorkspaces bool, whose string) {
	switch {
	case r.DryRun:
		fmt.Fprintln(a.stdout, "This was a dry run, and nothing was deleted. A workspace would stay if it has work that exists nowhere else.")
	case len(r.Executions) == 0:
		fmt.Fprintln(a.stdout, "There was nothing to delete.")
	case onlyWorkspaces:
		fmt.Fprintln(a.stdout, "Events, blobs and snapshots remain.")
	default:
		fmt.Fprintf(a.stdout, "Blobs deleted: %d. Kept, since another execution names them: %d.\n", r.Deleted, r.Kept)
		if r.Postponed > 0 {
			fmt.Fprintf(a.stdout, "Blobs that running work may have stored too: %d. A running service or another purge deletes them after its current turn or check, unless it names them.\n", r.Postponed)
		}
		fmt.Fprintf(a.stdout, "The events of %s remain, with up to 4 KiB of each output. Backups and incident files are as they were.\n", whose)
	}
}
