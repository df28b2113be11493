package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/when"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
)

func (a *app) spendCommand() *cobra.Command {
	var by, since, format string
	cmd := &cobra.Command{
		Use: "spend", Short: "Sum up what agents have cost", Args: cobra.NoArgs,
		Example: `  turnlog spend --since 1w
  turnlog spend --by team --since 2026-12-01 --format csv`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := url.Values{"by": {by}}
			if since != "" {
				t, err := when.Parse(since, time.Now().UTC(), false) // in UTC, so that a day is a whole row of the report
				if err != nil {
					return refusal("--since: %v", err)
				}
				query.Set("since", t.UTC().Format(time.RFC3339Nano))
			}
			if !slices.Contains([]string{"", "table", "json", "csv"}, format) {
				return refusal("--format: want table, json or csv")
			}
			if a.json && format != "" && format != "json" {
				return refusal("--json is --format json; give only one of them")
			}
			a.json = a.json || format == "json"
			return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error {
				report, err := s.Spend(cmd.Context(), query)
				if err != nil {
					return err
				}
				if format == "csv" {
					return writeSpendCSV(a.stdout, report)
				}
				return a.print(report, func() { a.printSpend(report) })
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&by, "by", "day", "the `group`: day (in UTC), agent, repo, owner, or the name of a label")
	flags.StringVar(&since, "since", "", "from this `time` on, in UTC: "+when.Forms)
	flags.StringVar(&format, "format", "", "the `format`: table (the default), json or csv")
	return cmd
}

func (a *app) printSpend(report readmodel.Spend) {
	if len(report.Items) == 0 {
		fmt.Fprintln(a.stdout, "No agent was called in that time.")
		return
	}
	// A label may hold any text, and must not break the table or steer the terminal.
	cell := func(text string) string { return texts.Printable(strings.Join(strings.Fields(text), " ")) }
	table := a.table()
	fmt.Fprintf(table, "%s\tEXECUTIONS\tCOST\n", cell(strings.ToUpper(report.By)))
	for _, group := range report.Items {
		fmt.Fprintf(table, "%s\t%d\t%s\n", cmp.Or(cell(group.Key), "(none)"), group.Executions, narrate.SpendCost(group.SpendSum))
	}
	fmt.Fprintf(table, "total\t%d\t%s\n", report.Total.Executions, narrate.SpendCost(report.Total))
	_ = table.Flush()
}

// writeSpendCSV writes no total, so that a spreadsheet can sum the column. An unknown cost is an empty cell.
func writeSpendCSV(w io.Writer, report readmodel.Spend) error {
	records := [][]string{{"key", "cost_usd", "executions", "estimated", "incomplete"}}
	for _, g := range report.Items {
		var cost string
		if g.CostUSD != nil {
			cost = strconv.FormatFloat(*g.CostUSD, 'f', -1, 64)
		}
		records = append(records, []string{escapeFormula(g.Key), cost, strconv.Itoa(g.Executions), strconv.FormatBool(g.Estimated), strconv.FormatBool(g.Incomplete)})
	}
	return csv.NewWriter(w).WriteAll(records)
}
