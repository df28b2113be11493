package console

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/domain/account"
	attribution "github.com/turnlog/turnlog/domain/blame"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections"
	"github.com/turnlog/turnlog/projections/verify"
)

// turnsOffered is how many of the last turns can be chosen from a list. The conversation of any turn links to its diff.
const turnsOffered = 100

// changes is the section of a result that shows its diff. That is always the redacted diff in the log, and never the
// exact one of the snapshots, so every role sees the same.
type changes struct {
	diffPage
	Title, Size string
	// Turn is the turn to which the diff is narrowed, or 0. Turns are those that can be chosen.
	Turn  int
	Turns []int
	// IsOfAllWork is false if the diff is narrowed to a turn, and there is more to decide on than that turn.
	IsOfAllWork bool
	// Conversation is the address of that turn's conversation.
	Conversation string
	// From is the line of the diff at which the page starts. NamesOnly is true if it only lists the files.
	From      int64
	NamesOnly bool
	// Remark says why there is no diff, and Problem why it is not all there.
	Remark, Problem string
	Blobs           []string
	// Incomplete is true if files may have changed that no page of the diff shows, since it is lost or could not be made.
	Incomplete bool

	// ID identifies the state of the files. A live page sends back the ID that it was loaded with, and keeps its diff:
	// Kept is then true, and Outdated says that the files have changed.
	ID             string
	Kept, Outdated bool

	// At is the moment of a page of the past, as its address has it.
	At string
}

// A diffSource is the diff of a whole result.
type diffSource struct {
	texts.Output
	// isMerge says that it is what a merge would bring in, which may differ from the execution's changes.
	isMerge bool
	// verify says that a person decides on it, so its blob is compared with its hash first.
	verify bool
}

func (req *request) changes(state *execution.State, whole diffSource) (c changes, err error) {
	v := state.Summary()
	query := req.r.URL.Query()
	turn, turnErr := req.index("turn")
	from, fromErr := req.index("from")
	if err := cmp.Or(turnErr, fromErr); err != nil {
		return c, err
	}
	c = changes{Title: "Changes", Turn: int(*cmp.Or(turn, new(int64))), From: *cmp.Or(from, new(int64)), NamesOnly: query.Has("files"), At: query.Get("at")}
	for n := range v.TurnsStarted {
		if n+1 == c.Turn || v.TurnsStarted-n <= turnsOffered {
			c.Turns = append(c.Turns, n+1)
		}
	}
	c.IsOfAllWork = c.Turn == 0 || v.TurnsStarted == 1 && !whole.isMerge
	c.ID = fmt.Sprintf("%.12s", cmp.Or(v.Snapshot, "none"))
	// The diff of an earlier turn cannot change. But once the work has ended, a person decides on all of it.
	isFinal := c.Turn > 0 && c.Turn < v.TurnsStarted
	if shown := query.Get("shown_diff"); shown != "" {
		c.Kept, c.Outdated = true, shown != c.ID && (!isFinal || v.Over())
		c.Incomplete = query.Has("incomplete")
		return c, nil
	}
	if paged := query.Get("of"); paged != "" && paged != c.ID && !isFinal {
		c.From, c.Problem = 0, "The work has changed since the page before, so the diff starts again."
	}

	switch {
	case c.Turn > 0:
		return c, req.readTurnChanges(&c, v)
	case whole.isMerge:
		c.Title = "What the merge brings in"
	case v.Changes != nil:
		c.Size = account.Size(v.Changes)
	}
	switch {
	case whole.Text != "":
		req.readChanges(&c, whole.verify, whole.Output)
		if len(c.Files) == 0 && c.From == 0 { // the diff could not be made, so the size is that of an earlier one
			c.Size = ""
		}
	case whole.isMerge || v.Snapshot != "" && (v.Changes == nil || v.Changes.FileCount == 0):
		c.Size, c.Remark = "", "No file has changed."
	case state.Spec().Workspace.IsZero():
		c.Turns, c.Remark = nil, "It has no workspace that Turnlog can read, so there is no diff."
	case v.Over() || v.TurnsStarted > 0:
		c.Remark = "The record has no diff of the whole work. Choose a turn to see its diff."
		c.Incomplete = true
	default:
		c.Remark = "No file has changed."
	}
	return c, nil
}

func (req *request) readTurnChanges(c *changes, v execution.Summary) error {
	if c.Turn > v.TurnsStarted {
		return fault.New(fault.NotFound, "%s has no turn %d", v.ID, c.Turn)
	}
	c.Title = fmt.Sprintf("Changes of turn %d", c.Turn)
	start, err := req.startOfTurn(v.ID, c.Turn)
	if err != nil {
		return err
	}
	c.Conversation = api.ExecutionPage(v.ID) + "?" + c.query("event", strconv.FormatInt(start, 10), "turn", "") + "#turn"
	patches, err := req.Commands.TurnPatches(req.ctx, v.ID, v.Version, c.Turn)
	if code := fault.CodeOf(err); code == fault.WrongState || code == fault.NotFound { // it is still running, or its diff is gone
		c.Remark, c.Incomplete = err.Error(), true
		return nil
	} else if err != nil {
		return err
	}
	var diffs []texts.Output
	for _, p := range patches {
		diffs = append(diffs, p.Diff)
	}
	req.readChanges(c, false, diffs...)
	if len(c.Files)+len(c.Notes) == 0 && c.Problem == "" && c.From == 0 {
		c.Remark = "No file has changed in this turn."
	}
	return nil
}

// startOfTurn returns the index of the event that started a turn.
func (req *request) startOfTurn(id string, turn int) (int64, error) {
	r := eventReader{request: req, stream: execution.Stream(id)}
	filter := projections.EventFilter{Type: new(execution.TurnStarted).EventType(), Limit: historySize}
	for starts := r.next(filter); len(starts) > 0; starts = r.next(filter) {
		for _, e := range starts {
			if f, ok := factOf(e).(*execution.TurnStarted); ok && f.Iteration == turn {
				return e.Index, nil
			}
			filter.After = &e.Index
		}
	}
	return 0, cmp.Or(r.err, error(fault.New(fault.NotFound, "%s has no turn %d", id, turn)))
}

// readChanges reads a page of the diffs, one after another. If a blob cannot be read, it reads the events' excerpts.
func (req *request) readChanges(c *changes, mustVerify bool, diffs ...texts.Output) {
	var wholes, excerpts []io.Reader
	var err error
	for _, d := range diffs {
		excerpts = append(excerpts, strings.NewReader(d.Text))
		c.Incomplete = c.Incomplete || attribution.IsFailedDiff(d.Text)
		if d.Blob == "" {
			wholes = append(wholes, strings.NewReader(d.Text))
			continue
		}
		c.Blobs = append(c.Blobs, d.Blob)
		if mustVerify {
			_, verifyErr := verify.CopyBlob(req.ctx, io.Discard, req.Commands.Blobs, d.Blob)
			err = cmp.Or(err, verifyErr)
		}
		content, openErr := req.Commands.OpenBlob(req.ctx, d.Blob)
		if err = cmp.Or(err, openErr); openErr == nil {
			defer content.Close()
			wholes = append(wholes, content)
		}
	}
	if err == nil {
		c.diffPage, err = readDiffPage(io.MultiReader(wholes...), c.From, c.NamesOnly)
	}
	if err != nil {
		c.Blobs, c.From, c.Incomplete = nil, 0, true
		c.Problem = "This is only an excerpt, since the whole diff was purged or is lost: " + err.Error()
		c.diffPage, _ = readDiffPage(io.MultiReader(excerpts...), 0, c.NamesOnly) // reading from memory cannot fail
	}
}

// query returns the query that selects this diff, with names and values in turn added to it. An empty value removes.
func (c changes) query(pairs ...string) string {
	values := url.Values{"at": {c.At}}
	if c.Turn > 0 {
		values.Set("turn", strconv.Itoa(c.Turn))
	}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return values.Encode()
}

// PageAt returns the address of the page of the diff that starts at a line.
func (c changes) PageAt(line int64) string {
	if line == 0 {
		return "?" + c.query("from", "0") + "#changes"
	}
	return "?" + c.query("from", strconv.FormatInt(line, 10), "of", c.ID) + "#changes"
}

// AllTurns returns the address of the first page of the whole diff.
func (c changes) AllTurns() string { return "?" + c.query("turn", "", "from", "0") + "#changes" }

// NamesAt returns the address of the list of the files from a line of the diff on.
func (c changes) NamesAt(line int64) string {
	return "?" + c.query("files", "all", "from", strconv.FormatInt(line, 10), "of", c.ID) + "#changes"
}

// IsPartial reports whether the diff has more than this page.
func (c changes) IsPartial() bool { return c.From > 0 || c.Next > 0 }
