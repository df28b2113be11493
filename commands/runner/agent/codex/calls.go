package codex

import (
	"maps"
	"slices"

	"github.com/turnlog/turnlog/domain/work"
)

// calls tracks each tool call from its hook to its end, and records its outcome once.
type calls struct {
	record func(work.CallOutcome)
	// allowed has the permission hook's answer for each call that the hook ran for.
	allowed map[string]bool
	// open has the calls that have not been recorded yet. If only the hook has seen a call, its item has nothing but an
	// ID.
	open map[string]item
	// stopped has the calls that another hook has blocked, or that the driver has declined.
	stopped map[string]bool
	// background has the open calls that Codex no longer waits for, such as a server that it has left running.
	background map[string]bool
}

func newCalls(record func(work.CallOutcome)) calls {
	return calls{record, map[string]bool{}, map[string]item{}, map[string]bool{}, map[string]bool{}}
}

// hookAnswered stores the permission hook's answer.
func (c calls) hookAnswered(id string, allowed bool) {
	c.allowed[id] = allowed
	if _, shown := c.open[id]; allowed && !shown && !c.stopped[id] {
		c.open[id] = item{ID: id}
	}
}

// isToolCall reports whether an item is a tool call. An item of an unknown type is one if the hook has seen its id.
func (c calls) isToolCall(it item) bool {
	_, open := c.open[it.ID]
	return open || it.tool() != ""
}

func (c calls) started(it item) {
	if c.isToolCall(it) {
		c.open[it.ID] = it
	}
}

func (c calls) completed(it item) {
	if c.isToolCall(it) {
		c.finish(it.outcome())
	}
}

func (c calls) blocked(call work.CallRequest, command, reason string) {
	o := work.CallOutcome{CallRequest: call, BlockedBy: command, Output: reason}
	c.stopped[call.CallID] = true
	c.finish(o)
}

// finishUnstarted finishes the calls that were allowed but never became an item, such as a patch that does not apply.
// While they are open, the runner cannot interrupt the turn for an approval.
func (c calls) finishUnstarted() {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		if c.open[id].Type == "" {
			o := c.open[id].outcome()
			o.Ran = false
			o.Output = "Codex showed no result for this call"
			c.finish(o)
		}
	}
}

// moveToBackground is called when Codex has a result for every call. A call that is still open is then a command that
// it has left running.
func (c calls) moveToBackground() {
	for id := range c.open {
		c.background[id] = true
	}
}

// awaited counts the open calls that Codex waits for.
func (c calls) awaited() int { return len(c.open) - len(c.background) }

// finishAll finishes every open call. It is called once the process has exited.
func (c calls) finishAll() {
	c.finishUnstarted()
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		o := c.open[id].outcome()
		o.Failed = true
		o.Output = "it was still running when the turn ended"
		c.finish(o)
	}
}

func (c calls) finish(o work.CallOutcome) {
	delete(c.open, o.CallID)
	delete(c.background, o.CallID)
	o.Ran = o.Ran && !c.stopped[o.CallID]
	c.record(o)
}
