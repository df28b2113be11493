package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/http/client"
)

// An auditOutput prints each event as it comes, and keeps none.
type auditOutput interface {
	add(context.Context, *client.Client, api.Event) error
	end() error
}

type auditLines struct{ out *jsontext.Encoder }

func newAuditLines(w io.Writer) auditLines { return auditLines{jsontext.NewEncoder(w)} }

func (l auditLines) add(_ context.Context, _ *client.Client, e api.Event) error {
	return json.MarshalEncode(l.out, e)
}

func (auditLines) end() error { return nil }

type auditCSV struct{ out *csv.Writer }

func newAuditCSV(w io.Writer) auditCSV {
	out := csv.NewWriter(w)
	// This only fills the buffer, and end reports any error.
	_ = out.Write([]string{"index", "time", "stream", "execution", "type", "actor", "rule", "approver", "decision", "what", "data"})
	return auditCSV{out}
}

func (c auditCSV) add(ctx context.Context, service *client.Client, e api.Event) error {
	row, err := newAuditRow(ctx, service, e)
	if err != nil {
		return err
	}
	cells := []string{strconv.FormatInt(e.Index, 10), e.Time.UTC().Format(time.RFC3339Nano), e.Stream, row.execution,
		e.Type, e.Actor, row.rule, row.approver, row.decision, row.what, string(e.Data)}
	for i := range cells {
		cells[i] = inert(cells[i])
	}
	return cmp.Or(c.out.Write(cells), c.end())
}

func (c auditCSV) end() error {
	c.out.Flush()
	return c.out.Error()
}

// inert keeps a spreadsheet from running a cell as a formula.
func inert(cell string) string {
	cell = execution.Printable(cell)
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
		return "'" + cell
	}
	return cell
}

type auditTable struct {
	stdout, stderr io.Writer
	grep           string

	begun bool
	// hint replays the last tool call, or else the last event of an execution.
	hint       string
	hintIsCall bool
}

const auditColumns = "%-7v  %-19s  %-20s  %-18s  %-20s  %s\n"

func (t *auditTable) add(ctx context.Context, service *client.Client, e api.Event) error {
	row, err := newAuditRow(ctx, service, e)
	if err != nil {
		return err
	}
	if !t.begun {
		fmt.Fprintf(t.stdout, auditColumns, "INDEX", "TIME", "EXECUTION", "TYPE", "ACTOR", "WHAT")
		t.begun = true
	}
	const width = 200
	if row.execution != "" && (row.isCall || !t.hintIsCall) {
		t.hint, t.hintIsCall = fmt.Sprintf("turnlog replay %s --at %d", oneLine(row.execution, width), e.Index), row.isCall
	}
	// The authority comes first, where an agent's words cannot pass for it.
	what := oneLine(row.authority(), 2*width) + " " + oneLine(around(row.what, t.grep, width), width)
	_, err = fmt.Fprintf(t.stdout, auditColumns, e.Index, e.Time.Local().Format(time.DateTime),
		oneLine(cmp.Or(row.execution, "-"), width), oneLine(e.Type, width), oneLine(e.Actor, width), strings.TrimSpace(what))
	return err
}

func (t *auditTable) end() error {
	if !t.begun {
		fmt.Fprintln(t.stderr, "No event matches.")
	} else if t.hint != "" {
		fmt.Fprintln(t.stderr, "\nTo see what the agent saw and did: "+t.hint)
	}
	return nil
}

func (r auditRow) authority() string {
	switch {
	case r.rule == "":
		return ""
	case r.approver != "":
		return fmt.Sprintf("[%s by %s; rule %s]", cmp.Or(r.decision, "granted"), r.approver, r.rule)
	case r.decision != "":
		return fmt.Sprintf("[approval %s; rule %s]", r.decision, r.rule)
	}
	return "[rule " + r.rule + "]"
}

// around drops the middle of text, where the match would else be past the width.
func around(text, match string, width int) string {
	lower := strings.ToLower(text)
	before, _, found := strings.Cut(lower, strings.ToLower(match))
	at := utf8.RuneCountInString(before)
	if !found || at < width*2/3 {
		return text
	}
	runes := []rune(text)
	return string(runes[:width/4]) + "…" + string(runes[at-width/4:])
}
