package blame

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

// file turns "a|b" into two lines.
func file(lines string) string {
	if lines == "" {
		return ""
	}
	return strings.ReplaceAll(lines, "|", "\n") + "\n"
}

func TestAlignReportsOnlyWhatEveryShortestEditAgreesOn(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          []int
	}{
		{"a|}|b", "a|}|}|b", []int{0, unsure, unsure, 2}},
		{"a|}|b", "a|x|}|b", []int{0, added, 1, 2}},
		{"f {|x|}", "f {|x|}||g {|y|}", []int{0, 1, 2, added, added, added, added}},
		{"f {|x|}||g {|y|}", "f {|x|}", []int{0, 1, 2}},
		{"f {|x|}", "f {|x|}|y|}", []int{0, 1, unsure, added, unsure}},
		{"f {|x|}", "f {|x|y|}|g {|}", []int{0, 1, added, unsure, added, unsure}},
		{"a|}|}|b", "}|}|a|b", []int{added, added, 0, 3}},
		{"a|b", "b|a", []int{unsure, unsure}},
	} {
		table := newLineTable()
		if got := table.align(table.split(file(c.before)), table.split(file(c.after))); !slices.Equal(got, c.want) {
			t.Errorf("%s to %s: got %v, want %v", c.before, c.after, got, c.want)
		}
	}
}

// diffOf returns a diff of one file, whose only hunk has these lines.
func diffOf(name, lines string) string {
	count := func(mark string) int { return strings.Count("|"+lines, "| ") + strings.Count("|"+lines, "|"+mark) }
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n@@ -1,%d +1,%d @@\n%s", name, count("-"), count("+"), file(lines))
}

func turn(n int, diff string) []event.Data {
	return []event.Data{&execution.TurnStarted{Iteration: n}, &execution.TurnFinished{Iteration: n, Trace: traceWith(n, diff)}}
}

func traceWith(n int, diff string) work.Trace {
	return work.Trace{Look: work.Look{Snapshot: fmt.Sprint(n), Diff: texts.Output{Text: diff}}}
}

var start = time.Unix(1000, 0)

// blameInPlace blames /r/f after an execution in /r with these events, whose actor is dana. The last version is not committed.
func blameInPlace(t *testing.T, facts []event.Data, versions ...string) []Item {
	t.Helper()
	c := Collector{Files: []string{"/r/f"}, Load: func(o texts.Output) (string, bool) { return o.Text, true }}
	for i, fact := range slices.Concat([]event.Data{
		&execution.Created{Spec: spec.Spec{ID: "e", Agent: spec.AgentRef{Name: "claude"}, Workspace: spec.Workspace{Dir: "/r"}}.WithDefaults()},
		&execution.WorkspacePrepared{Location: work.Location{Dir: "/r", Snapshot: "0"}},
	}, facts) {
		if err := c.Add(event.Meta{Version: int64(i), Time: start.Add(time.Duration(i)), Actor: "dana"}, event.SchemaOf(fact), fact); err != nil {
			t.Fatal(err)
		}
	}
	h := History{Top: "/r", Files: c.Files}
	for i, lines := range versions {
		v := Version{Content: h.Parse([]byte(file(lines)))}
		if i > 0 {
			v.Parents = []int{i - 1}
		}
		if i < len(versions)-1 {
			v.Commit, v.Committed = fmt.Sprint("commit", i), start.Add(-time.Hour)
		}
		h.Versions = append(h.Versions, v)
	}
	items, _ := Attribute(h, []Contribution{c.Contribution()})
	return items
}

func TestWhoIsCredited(t *testing.T) {
	crashed := &execution.TurnInterrupted{Iteration: 1, Cause: work.CauseCrash, Trace: traceWith(1, diffOf("f", " a|+b"))}
	for name, c := range map[string]struct {
		facts    []event.Data
		versions []string
		want     string
	}{
		"a new function with its bracket": {turn(1, diffOf("f", " f {| x|+}|+|+g {|+y| }")), []string{"f {|x|}", "f {|x|}||g {|y|}"}, "- - - 1 1 1 -"},
		"a person's bracket beside it":    {turn(1, diffOf("f", " a|+b|+}| c")), []string{"a|c", "a|b|}|}|c"}, "- 1 - - -"},
		"a person's block after it":       {turn(1, diffOf("f", " a|+f {|+x|+}")), []string{"a", "a|f {|x|}||g {|y|}"}, "- 1 1 1 - - - -"},
		"a person's block between turns":  {slices.Concat(turn(1, diffOf("f", " a|+f {|+x|+}| b")), []event.Data{&execution.WorkspaceChanged{Look: traceWith(2, diffOf("f", " f {| x|+}|+g {|+y| }| b")).Look}}), []string{"a|b", "a|f {|x|}|g {|y|}|b"}, "- 1 1 - - - - -"},
		"only a repeated line of it":      {slices.Concat(turn(1, diffOf("f", " a|+own|+end| b")), turn(2, diffOf("f", " c|+d"))), []string{"a|b|end|c", "a|mine|end|b|end|c|d"}, "- - - - - - 2"},
		"the same line somewhere else":    {turn(1, diffOf("f", " a|+x| b| c")), []string{"a|b|c|d|e", "a|b|c|d|x|e"}, "- - - - - -"},
		"only indented":                   {turn(1, diffOf("f", "-a|+if x {|+  a|+}")), []string{"", "if x {|  a|}"}, "1 - 1"},
		"only respaced":                   {turn(1, diffOf("f", "-a=1|-b = 2|+a = 1|+b    = 2|+long = 3")), []string{"a=1|b = 2", "a = 1|b    = 2|long = 3"}, "- - 1"},
		"written, and later formatted":    {slices.Concat(turn(1, diffOf("f", " a=1|+b=2|+c")), turn(2, diffOf("f", "-a=1|-b=2|-c|+a = 1|+b = 2|+  c"))), []string{"a = 1|b = 2|  c"}, "- 1 1"},
		"a twin of it is formatted":       {slices.Concat(turn(1, diffOf("f", " a=1| b|+ a=1")), turn(2, diffOf("f", "-a=1|+a = 1| b|- a=1"))), []string{"a = 1|b"}, "- -"},
		"moved from another file":         {turn(1, diffOf("g", "-f {|-}")+diffOf("f", "+f {|+}|+own")), []string{"f {|}|own"}, "- - 1"},
		"copied, and later removed":       {slices.Concat(turn(1, diffOf("f", "+a|+own")), turn(2, diffOf("g", "-a"))), []string{"a|own"}, "- 1"},
		"removed, and later put back":     {slices.Concat(turn(1, diffOf("f", " a|-b")), turn(2, diffOf("f", " a|+b"))), []string{"a|b"}, "- -"},
		"restored from an old commit":     {turn(1, diffOf("f", " a|+b|+own")), []string{"a|b", "a", "a|b|own"}, "- - 1"},
		"removed, and typed again":        {slices.Concat(turn(1, diffOf("f", " a|+b|+c")), turn(2, diffOf("f", " a|-b| c"))), []string{"a", "a|b|c"}, "- - 1"},
		"a crash in a person's folder":    {[]event.Data{&execution.TurnStarted{Iteration: 1}, crashed}, []string{"a", "a|b"}, "- -"},
	} {
		var got []string
		for _, item := range blameInPlace(t, c.facts, c.versions...) {
			got = append(got, cmp.Or(strings.TrimPrefix(fmt.Sprint(item.Turn), "0"), "-"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestApproversAreThoseOfTheTurnAndOfTheWholeWork(t *testing.T) {
	first, second := turn(1, diffOf("f", "+a")), turn(2, diffOf("f", " a|+b"))
	call := &execution.ToolCalled{Iteration: 2, Status: execution.CallAllowed, Approver: "olga"}
	items := blameInPlace(t, append(first, second[0], call, second[1], &execution.Accepted{}), "a|b")
	if got := fmt.Sprint(items[0].Approvers, items[1].Approvers); got != "[dana] [olga dana]" {
		t.Errorf("approvers: %s", got)
	}
}

func TestALineThatTheCheckNeverSawIsNotVerified(t *testing.T) {
	facts := slices.Concat(turn(1, diffOf("f", "+a|+wrong")), turn(2, diffOf("f", " a|-wrong|+right")), []event.Data{
		&execution.Ended{Status: execution.StatusDone, Verified: true}})
	if items := blameInPlace(t, facts, "a|right"); !items[0].Verified || !items[1].Verified {
		t.Errorf("the result: %+v", items)
	}
	facts = append(facts, &work.DeliveryRequested{Action: work.ActionUndo, Position: "1"}, &work.DeliveryFinished{Action: work.ActionUndo, Written: true})
	if item := blameInPlace(t, facts, "a|wrong")[1]; item.Turn != 1 || item.Verified || item.Unverified != "superseded" {
		t.Errorf("after an undo to turn 1: %+v", item)
	}
}

func TestALongDiffTouchesEveryFileThatItMayHave(t *testing.T) {
	long := func(count int, names ...string) event.Data {
		changes := &work.Changes{FileCount: count}
		for _, name := range names {
			changes.Files = append(changes.Files, work.ChangedFile{Path: name})
		}
		return &execution.WorkspaceChanged{Look: work.Look{Diff: texts.Output{Blob: "b"}, Changes: changes}}
	}
	var f TouchFinder
	f.Next(&execution.WorkspacePrepared{Location: work.Location{Dir: "/w/sub", Checkout: "/r/sub", Sub: "sub"}})
	for _, c := range []struct {
		fact event.Data
		want string
	}{
		{&execution.ToolCalled{Status: execution.CallAllowed, Paths: []string{"/w/sub/a", "/etc/x"}}, "[{/etc/x  true} {/r/sub/a sub/a true}]"},
		{&execution.ToolCalled{Status: execution.CallDenied, Paths: []string{"/w/a"}}, "[]"},
		{long(1, "a"), "[{/r/a a false}]"},
		{long(1, "b"), "[{/r/a a false} {/r/b b false}]"}, // a is as it was at the start again
		{long(300, "b"), "[{/r/ / false}]"},
	} {
		if got := fmt.Sprint(f.Next(c.fact)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.fact, got, c.want)
		}
	}
	for _, c := range []struct {
		diff string
		want [2]bool
	}{{diffOf("a", "+x"), [2]bool{true, true}}, {diffOf("b", "+x"), [2]bool{false, true}}, {"", [2]bool{false, false}}} {
		touched, known := Confirms(long(300), "/r/", "/r/a", func(texts.Output) (string, bool) { return c.diff, c.diff != "" })
		if [2]bool{touched, known} != c.want {
			t.Errorf("with the blob %q: touched is %v, and known is %v", c.diff, touched, known)
		}
	}
}

// FuzzAttribute feeds any text in as a diff, a patch and a replacement, since agents steer all three.
func FuzzAttribute(f *testing.F) {
	f.Add(diffOf("f", " a|-b|+c|+}"), "a\nc\n}\n")
	f.Add("*** Update File: f\n@@\n a\n+c\n", "a\nc")
	f.Add("c\n", "ac\nc\n")
	f.Fuzz(func(t *testing.T, text, content string) {
		now := []Period{{}}
		changes := []Change{{Turn: 1, File: "/f", InFolder: now, Replacements: []Replacement{{New: text, All: true}, {Old: content, New: text}}}}
		for _, edit := range parsePatch(text, "/") {
			changes = append(changes, Change{Turn: 1, File: "/f", InFolder: now, Hunks: edit.Hunks})
		}
		for _, d := range FileDiffs(text) {
			changes = append(changes, Change{Turn: 1, File: "/f", InFolder: now, Hunks: d.Hunks, After: "b"})
		}
		h := History{Files: []string{"/f"}}
		h.Versions = []Version{{Blob: "b", Content: h.Parse([]byte(content))}}
		if items, _ := Attribute(h, []Contribution{{Changes: changes}}); len(items) != len(Lines(content)) {
			t.Errorf("%d items", len(items))
		}
	})
}
