package cli

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/projections/readmodel"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use: "logs ID", Short: "Print all that an execution's agent and checks did and said",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				id, err := s.findExecution(cmd.Context(), "logs", args[0])
				if err != nil {
					return err
				}
				// If no other service is running, no new events can appear, so there is nothing to
				// follow.
				return withBufferedScreen(a.stdout, func(out *screen) error {
					return a.logs(cmd.Context(), s, out, id, follow && s.inProcess == nil)
				})
			})
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the execution is over")
	return cmd
}

func (a *app) logs(ctx context.Context, s *session, out *screen, id string, follow bool) error {
	events := newEventPrinter(id, out, true)
	defer out.status()
	if a.json {
		lines := jsontext.NewEncoder(out.writer())
		events.raw = func(e readmodel.Event) error { return json.MarshalEncode(lines, e) }
	}
	for wait := time.Duration(0); ; wait = defaultPollInterval {
		view, err := s.Execution(ctx, id, wait)
		if err == nil {
			err = events.printNew(ctx, s.Client, view)
		}
		if err != nil || !follow || view.Over() {
			return err
		}
		if !a.json {
			out.executionProgress(view)
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
}
