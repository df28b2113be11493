package codex

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/agent/jsonrpc"
	"github.com/turnlog/turnlog/commands/runner/clihook"
	"github.com/turnlog/turnlog/domain/pricing"
)

type itemParams struct {
	Item item `json:"item"`
}

type hookParams struct {
	Run hookRun `json:"run"`
}

type hookRun struct {
	// ID ends with SourcePath, a colon, and the id of the tool call.
	ID         string `json:"id"`
	Event      string `json:"eventName"`
	Source     string `json:"source"`
	SourcePath string `json:"sourcePath"`
	Order      int    `json:"displayOrder"`
	Status     string `json:"status"`
	Entries    []struct {
		Text string `json:"text"`
	} `json:"entries"`
}

type usageParams struct {
	ThreadID string `json:"threadId"`
	Usage    struct {
		Total tokens `json:"total"`
		Last  tokens `json:"last"`
	} `json:"tokenUsage"`
}

type tokens struct {
	Input        int64 `json:"inputTokens"`
	Cached       int64 `json:"cachedInputTokens"`
	CacheWritten int64 `json:"cacheWriteInputTokens"`
	Output       int64 `json:"outputTokens"`
}

type rerouteParams struct {
	Model string `json:"toModel"`
}

type errorParams struct {
	WillRetry bool `json:"willRetry"`
}

type turnEndParams struct {
	ThreadID string `json:"threadId"`
	Turn     turn   `json:"turn"`
}

// read handles one line of Codex's output. A line that it does not understand only goes to the transcript.
func (r *run) read(line []byte) {
	m, ok := agent.Decode[jsonrpc.Message](line)
	switch {
	case !ok:
	case m.Method == "":
		r.rpc.Deliver(m)
	case len(m.ID) > 0:
		r.handleRequest(m)
	default:
		r.handleNotification(m)
	}
	// A call counts as running from the start of its first hook, since the permission hook may wait for a person.
	count := r.calls.awaited()
	for callID := range r.hooksRunning {
		if _, open := r.calls.open[callID]; !open {
			count++
		}
	}
	if r.started && count != r.toolsRunning {
		r.toolsRunning = count
		r.call.ToolsRunning(count)
	}
}

// meter counts the tokens of a model response. It ignores an update whose totals have not changed, since Codex
// sometimes repeats the last one.
func (r *run) meter(total, last tokens) {
	before := r.totals
	r.totals = pricing.Usage{InputTokens: agent.SumTokens(total.Input), OutputTokens: agent.SumTokens(total.Output)}
	if !r.started || r.totals.InputTokens == before.InputTokens && r.totals.OutputTokens == before.OutputTokens {
		return
	}
	used := agent.TokenCount{
		Input: agent.SumTokens(last.Input), Cached: agent.SumTokens(last.Cached), CacheWritten: agent.SumTokens(last.CacheWritten), Output: agent.SumTokens(last.Output),
	}
	r.used.InputTokens += used.Input
	r.used.OutputTokens += used.Output
	r.call.Meter.Add(r.model, used)
}

func (r *run) handleNotification(m jsonrpc.Message) {
	switch m.Method {
	case "turn/started":
		r.started = r.prompt != ""
	case "model/rerouted":
		r.model = cmp.Or(jsonrpc.Params[rerouteParams](m).Model, r.model)
	case "hook/started":
		if callID, ok := jsonrpc.Params[hookParams](m).Run.call(); ok {
			r.hooksRunning[callID]++
		}
	case "hook/completed":
		r.hookCompleted(jsonrpc.Params[hookParams](m).Run)
	case "item/started":
		it := jsonrpc.Params[itemParams](m).Item
		r.call.Progress(it.describe())
		r.calls.started(it)
	case "item/completed":
		it := jsonrpc.Params[itemParams](m).Item
		if it.Type == "agentMessage" {
			r.summary = it.Text
			r.call.Progress(it.Text)
		}
		r.calls.completed(it)
	case "thread/tokenUsage/updated":
		if p := jsonrpc.Params[usageParams](m); p.ThreadID == r.threadID {
			r.meter(p.Usage.Total, p.Usage.Last)
			r.calls.finishUnstarted() // Codex sends usage once all calls of a model response have returned.
			r.calls.moveToBackground()
			for _, callID := range slices.Sorted(maps.Keys(r.hooksRunning)) {
				r.hooksFinished(callID) // A hook that Codex did not wait for has blocked nothing.
			}
		}
	case "account/rateLimits/updated":
		r.limits.latest = r.limits.merge(jsonrpc.Params[limitsUpdate](m).Limit)
	case "error":
		if jsonrpc.Params[errorParams](m).WillRetry {
			r.call.Progress("retrying a request to the model")
		}
	case "turn/completed":
		if p := jsonrpc.Params[turnEndParams](m); r.threadID != "" && p.ThreadID == r.threadID {
			r.ended = &p.Turn
			if r.ended.errorName() == usageLimitExceeded && r.limits.reset().IsZero() {
				r.askForLimits()
			} else {
				r.shutDown()
			}
		}
	}
}

// call returns the id of the tool call that the hook can block, if there is one.
func (h hookRun) call() (id string, ok bool) {
	_, id, ok = strings.Cut(h.ID, ":"+h.SourcePath+":")
	return id, ok && (h.Event == "preToolUse" || h.Event == "permissionRequest")
}

// hookCompleted records the permission hook's answer, or that somebody else's hook has blocked the call. Codex
// announces the start of all hooks of a call before the end of any.
func (r *run) hookCompleted(h hookRun) {
	callID, ok := h.call()
	switch {
	case !ok:
		return
	case h.Source == fromFlags:
		r.calls.hookAnswered(callID, h.Status == "completed")
	case h.Status == "blocked":
		var command, reason string
		if i := slices.IndexFunc(r.hooks, func(listed hook) bool { return listed.Order == h.Order }); i >= 0 {
			command = r.hooks[i].Command
		}
		for _, entry := range h.Entries {
			reason += entry.Text
		}
		call, handedOff := clihook.TakeHandedOff(r.handoffDir, callID)
		if !handedOff {
			call = r.calls.open[callID].outcome().CallRequest
			call.CallID = callID
		}
		r.calls.blocked(call, cmp.Or(command, "a hook in "+h.SourcePath), reason)
	}
	r.hooksRunning[callID]--
	if r.hooksRunning[callID] <= 0 {
		r.hooksFinished(callID)
	}
}

// Narrate implements agent.Narrator.
func (Driver) Narrate(line []byte) (remarks []agent.Remark, ok bool) {
	m, ok := agent.Decode[jsonrpc.Message](line)
	if !ok || m.Method == "" {
		return nil, ok && strings.HasPrefix(string(m.ID), `"`+idPrefix)
	}
	it := jsonrpc.Params[itemParams](m).Item
	switch {
	case m.Method == "item/completed" && it.Type == "agentMessage":
		return []agent.Remark{{Text: it.describe()}}, true
	case m.Method == "item/started" && it.tool() != "":
		return []agent.Remark{{Text: it.describe(), CallID: it.ID}}, true
	case m.Method == "hook/started": // A call that is refused never becomes an item.
		if id, ok := jsonrpc.Params[hookParams](m).Run.call(); ok {
			return []agent.Remark{{CallID: id}}, true
		}
	}
	// Codex omits the "jsonrpc" member, which distinguishes its lines from those of ACP agents.
	return nil, m.Version == "" && len(m.Params) > 0
}
