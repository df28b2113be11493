package cli

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/domain/naming"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/http/api"
)

func (a *app) reviseCommand() *cobra.Command {
	var revision api.Revision
	var version int64
	cmd := &cobra.Command{
		Use: "revise PLAN FILE", Short: "Replace a plan's tasks with those of a file",
		Long: `Replace a plan's tasks with those of a file: a plan's spec, or only its tasks key.
A task that is left out is dropped, and one that is only an id stays as it is.`,
		Args: cobra.ExactArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completeID(cmd, args, word)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var spec plan.Spec
			doc, err := config.ReadDocument(args[1], plan.MaxSpecBytes, &spec)
			if err != nil {
				return err
			}
			anchor, err := config.AnchorAt(filepath.Dir(args[1]))
			if err != nil {
				return err
			}
			spec.Anchor(anchor)
			revision.Tasks = spec.Tasks
			if cmd.Flags().Changed("expected-version") {
				revision.ExpectedVersion = &version
			}
			return doc.Locate(a.steer(cmd, func(ctx context.Context, s *session) (target, error) {
				found, err := s.resolve(ctx, naming.Plan, strings.TrimPrefix(args[0], "plan:"))
				if err != nil {
					return nil, err
				}
				t := &planTarget{id: found.ID}
				if err := s.checkOnlyTasksDiffer(ctx, t, spec); err != nil {
					return nil, err
				}
				return t, t.steer(ctx, s.Client, "revisions", revision)
			}))
		},
	}
	cmd.Flags().Int64Var(&version, "expected-version", 0, "refuse unless the plan has this `version`, which status shows")
	cmd.Flags().StringVar(&revision.Reason, "reason", "", "a `text` that says why, for the record")
	return cmd
}

// taskCommand returns a command that revises one task of a plan.
func (a *app) taskCommand(verb, short string) *cobra.Command {
	var body api.TaskCommand
	cmd := &cobra.Command{
		Use: verb + " PLAN TASK", Short: short, Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			body.Task = args[1]
			return a.steer(cmd, func(ctx context.Context, s *session) (target, error) {
				found, err := s.resolve(ctx, naming.Plan, strings.TrimPrefix(args[0], "plan:"))
				if err != nil {
					return nil, err
				}
				t := &planTarget{id: found.ID}
				return t, t.steer(ctx, s.Client, verb, body)
			})
		},
	}
	cmd.Flags().StringVar(&body.Reason, "reason", "", "a `text` that says why, for the record")
	return cmd
}

// checkOnlyTasksDiffer refuses a file that changes any setting of the plan other than its tasks. Only
// the tasks are sent, so such a change would otherwise be silently ignored.
func (s *session) checkOnlyTasksDiffer(ctx context.Context, t *planTarget, file plan.Spec) error {
	if err := t.load(ctx, s.Client, 0); err != nil {
		return err
	}
	var created plan.Created
	for e, err := range s.Events(ctx, url.Values{"plan": {t.id}, "type": {created.EventType()}}) {
		if err == nil {
			err = json.Unmarshal(e.Data, &created)
		}
		if err != nil {
			return err
		}
	}
	return file.CheckOnlyTasksDiffer(t.id, created.Spec, t.view.Budget)
}
