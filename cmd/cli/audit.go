package cli

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/when"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
)

type auditFlags struct {
	grep, file, execution, plan, eventType, actor, since, until, format string
	follow                                                              bool
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use: "audit", Short: "Search the log: who did what, and who allowed it", Args: cobra.NoArgs,
		Example: `  turnlog audit --grep 'drop table' --since 3d
  turnlog audit --file src/cart.go
  turnlog audit --type 'approval.*' --since 2026-12-01 --until yesterday --format csv`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query, err := f.query(time.Now())
			if err != nil {
				return err
			}
			out, err := a.auditFormat(f)
			if err != nil {
				return err
			}
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error { return a.audit(cmd.Context(), s, query, f.follow, out) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.grep, "grep", "", "only events with this `text` in their data, transcript, diff or other output, in any letter case")
	flags.StringVar(&f.file, "file", "", "only events that have changed the file at this `path`, or any file in that folder")
	flags.StringVar(&f.execution, "execution", "", "only events of the execution with this `id`")
	flags.StringVar(&f.plan, "plan", "", "only events of the plan with this `id`, and of its executions")
	flags.StringVar(&f.eventType, "type", "", "only events of this `type`, or of a family such as 'turn.*'")
	flags.StringVar(&f.actor, "actor", "", "only events caused by the actor with this `name`")
	flags.StringVar(&f.since, "since", "", "from this `time` on: "+when.Forms)
	flags.StringVar(&f.until, "until", "", "up to this `time`, and including it")
	flags.StringVar(&f.format, "format", "", "the `format`: table (the default), jsonl or csv")
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep printing new events")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	return cmd
}

func (f auditFlags) query(now time.Time) (url.Values, error) {
	query := url.Values{}
	for name, value := range map[string]string{"q": f.grep, "execution": f.execution, "plan": f.plan, "type": f.eventType, "actor": f.actor} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if f.file != "" {
		files, err := paths.Aliases(f.file)
		if err != nil {
			return nil, err
		}
		query["file"] = files
	}
	times := map[string]time.Time{}
	for _, bound := range []struct{ name, text string }{{"since", f.since}, {"until", f.until}} {
		if bound.text == "" {
			continue
		}
		t, err := when.Parse(bound.text, now, bound.name == "until")
		if err != nil {
			return nil, refusal("--%s: %v", bound.name, err)
		}
		times[bound.name] = t
		query.Set(bound.name, t.UTC().Format(time.RFC3339Nano))
	}
	if f.until != "" && times["since"].After(times["until"]) {
		return nil, refusal("--since %s is later than --until %s", f.since, f.until)
	}
	return query, nil
}

func (a *app) auditFormat(f auditFlags) (auditOutput, error) {
	switch {
	case a.json && f.format != "" && f.format != "jsonl":
		return nil, refusal("--json is --format jsonl; give only one of them")
	case a.json || f.format == "jsonl":
		return newAuditJSONLines(a.stdout), nil
	case f.format == "csv":
		return newAuditCSV(a.stdout, f.grep != ""), nil
	case f.format == "table" || f.format == "":
		return &auditTable{stdout: a.stdout, stderr: a.stderr}, nil
	}
	return nil, refusal("--format: want table, jsonl or csv")
}

func (a *app) audit(ctx context.Context, s *session, query url.Values, follow bool, out auditOutput) error {
	if err := s.resolveFilters(ctx, query); err != nil {
		return err
	}
	told := map[readmodel.UnsearchedReason]bool{}
	unsearched := func(u readmodel.Unsearched) {
		if !told[u.Reason] {
			told[u.Reason] = true
			fmt.Fprintln(a.stderr, texts.Printable(narrate.Unsearched(u)))
		}
	}
	events := s.SearchEvents(ctx, query, unsearched)
	if follow && s.inProcess == nil {
		events = s.FollowEvents(ctx, query, unsearched)
	} else if follow {
		defer fmt.Fprintln(a.stderr, "No service is running, so there is nothing to follow.")
	}
	for e, err := range events {
		if err == nil {
			err = out.add(ctx, s.Client, e)
		}
		if err != nil {
			return err
		}
	}
	return out.end()
}
