package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/turnlog/turnlog/domain/account"
	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/trigger"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/http/api"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// A notification is what a receiver is to be told of one event.
type notification struct {
	api.Notification
	// id is the same for every attempt, also after a restart.
	id string
	// settled has the approvals that the event has decided, let expire or withdrawn.
	settled []execution.Approval
}

// A composer builds the notification for an event. It reads the event's stream only up to that event, so a notification
// that is sent again has the same content. Only the account of a plan also reads other streams, those of its tasks.
type composer struct {
	store eventstore.Store
	cache *simplelru.LRU[string, *streamState]
	// console is the console's base URL, for links.
	console string
}

// A streamState is the cached state of the stream of an execution, a plan or a trigger.
type streamState struct {
	execution execution.State
	plan      plan.State
	trigger   trigger.State
	tip       eventstore.Tip
}

func isPlan(stream string) bool {
	_, ok := plan.IDOf(stream)
	return ok
}

func isTrigger(stream string) bool {
	_, ok := trigger.NameOf(stream)
	return ok
}

func canNotify(stream string) bool {
	_, ok := execution.IDOf(stream)
	return ok || isPlan(stream) || isTrigger(stream)
}

func newComposer(store eventstore.Store, console string) composer {
	cache, _ := simplelru.NewLRU[string, *streamState](256, nil) // fails only for a size below 1
	return composer{store, cache, console}
}

// compose returns the notification for an entry. The entries of each stream must be passed in order.
func (c composer) compose(ctx context.Context, entry eventstore.Entry, r *eventstore.Record) (notification, error) {
	f, ok := c.cache.Get(entry.Stream)
	if !ok || f.tip.Length > r.Version {
		f = &streamState{}
		c.cache.Add(entry.Stream, f)
	}
	describe := c.describeExecution
	if isPlan(entry.Stream) {
		describe = c.describePlan
	} else if isTrigger(entry.Stream) {
		describe = c.describeTrigger
	}
	n, settled, err := describe(ctx, f, r)
	n.Text = texts.Cut(texts.Printable(texts.OneLine(n.Text)), texts.MaxSummary)
	n.Detail = texts.Cut(texts.Printable(n.Detail), texts.MaxSummary)
	if a := n.Approval; a != nil {
		n.Commands = []string{"turnlog approvals " + a.ID, "turnlog approve " + a.ID, "turnlog reject " + a.ID}
		n.Link = c.console + api.ApprovalPage(a.ID)
	}
	n.Event = readmodel.Event{Index: entry.Index, Stream: r.Stream, Version: r.Version, Type: r.Type, Schema: r.Schema,
		Time: r.Time, Actor: r.Actor, Request: r.Request, Data: r.Data}
	return notification{Notification: api.Notification{Type: r.Type, Timestamp: r.Time, Data: n}, settled: settled}, err
}

// fold applies a stream's records to a state, until the tip has the given length.
func fold[S any, A event.Aggregate[S]](ctx context.Context, store eventstore.Reader, stream string, tip *eventstore.Tip, state A, length int64) error {
	return tip.CatchUp(ctx, store, stream, length, func(r *eventstore.Record) error {
		return event.Apply(state, event.Meta{Version: r.Version, Time: r.Time, Actor: r.Actor}, r.Type, r.Schema, r.Data)
	})
}

// foldTo folds a stream up to and including r. It returns the state just before r, and r's fact.
func foldTo[S any, A event.Aggregate[S]](ctx context.Context, store eventstore.Reader, tip *eventstore.Tip, state A, r *eventstore.Record) (before S, fact event.Data, err error) {
	if err := fold(ctx, store, r.Stream, tip, state, r.Version); err != nil {
		return before, nil, err
	}
	before = *state
	if err := fold(ctx, store, r.Stream, tip, state, r.Version+1); err != nil {
		return before, nil, err
	}
	if fact, err = state.Registry().Decode(r.Type, r.Schema, r.Data); err != nil {
		err = fmt.Errorf("%w: %w", eventstore.ErrUnreadable, err)
	}
	return before, fact, err
}

func (c composer) describeExecution(ctx context.Context, f *streamState, r *eventstore.Record) (n api.Notice, settled []execution.Approval, err error) {
	state := &f.execution
	_, fact, err := foldTo(ctx, c.store, &f.tip, state, r)
	if err != nil {
		return n, nil, err
	}
	v := readmodel.Execution{Summary: state.Summary()}
	n = api.Notice{
		Text: fmt.Sprintf("%s: %s; %s", v.ID, r.Type, v.Doing()), Execution: &v, Commands: []string{v.Next()}, Link: c.console + api.ExecutionPage(v.ID),
	}
	settle := func(id string) {
		settled = []execution.Approval{state.Approval(id)}
		n.Account = account.OfApproval(state, settled[0])
	}
	switch e := fact.(type) {
	case *execution.ApprovalRequested:
		n.Approval = new(state.Approval(e.ID))
		n.Account = account.OfApproval(state, *n.Approval)
		n.Detail = subject(e)
		n.Text = fmt.Sprintf("%s: %s in step %s needs approval", v.ID, cmp.Or(e.Tool, e.Kind), e.Step)
	case *execution.ApprovalDecided:
		settle(e.ID)
	case *execution.ApprovalExpired:
		settle(e.ID)
	case *execution.ApprovalWithdrawn:
		settle(e.ID)
	case *execution.Ended:
		n.Text = v.ID + ": " + v.Doing()
		n.Account = new(account.Of(state))
		if v.WaitsForAccept() {
			n.Commands = []string{"turnlog diff " + v.ID, "turnlog accept " + v.ID}
		}
	case *execution.BaselineChecked:
		n.Text = v.ID + ": " + e.Detail
	}
	return n, settled, nil
}

func (c composer) describePlan(ctx context.Context, f *streamState, r *eventstore.Record) (n api.Notice, settled []execution.Approval, err error) {
	state := &f.plan
	before, fact, err := foldTo(ctx, c.store, &f.tip, state, r)
	if err != nil {
		return n, nil, err
	}
	var v readmodel.Plan
	if state.Exists() {
		v.Overview = state.Overview()
	}
	id, _ := plan.IDOf(r.Stream)
	n = api.Notice{Text: fmt.Sprintf("%s: %s; %s", v.ID, r.Type, v.Doing()), Plan: &v.Overview, Commands: []string{v.Next()}, Link: c.console + api.PlanPage(id)}
	switch e := fact.(type) {
	case *plan.ApprovalRequested:
		n.Approval = new(state.Approval(e.ID))
		n.Text = v.ID + ": " + e.Message
		n.Detail = string(n.Approval.Args)
	case *plan.ApprovalDecided:
		settled = append(settled, state.Approval(e.ID))
	case *plan.ApprovalWithdrawn:
		for _, id := range before.WithdrawnBy(e) {
			settled = append(settled, state.Approval(id))
		}
	case *plan.Ended:
		n.Text = v.ID + ": " + v.Doing()
		n.Account, err = c.planAccount(ctx, state.Summary())
	}
	return n, settled, err
}

// describeTrigger describes a firing that could not start, or a forge that refuses to be asked.
func (c composer) describeTrigger(ctx context.Context, f *streamState, r *eventstore.Record) (n api.Notice, _ []execution.Approval, err error) {
	_, fact, err := foldTo(ctx, c.store, &f.tip, &f.trigger, r)
	if err != nil {
		return n, nil, err
	}
	name, _ := trigger.NameOf(r.Stream)
	n = api.Notice{Trigger: name, Commands: []string{"turnlog triggers"}, Link: c.console + "/"}
	switch e := fact.(type) {
	case *trigger.StartFailed:
		n.Text = fmt.Sprintf("The trigger %s fired for %s, and could not start its execution: %s", name, f.trigger.LastFiring().Cause, e.Error)
	case *trigger.PollRefused:
		n.Text = fmt.Sprintf("The trigger %s cannot fire, since its forge refuses to be asked: %s", name, e.Error)
	}
	return n, nil, nil
}

// planAccount reads the last attempt of each task. It leaves out one whose stream is unreadable.
func (c composer) planAccount(ctx context.Context, v plan.Summary) (*account.Account, error) {
	executions := map[string]*account.Account{}
	for _, task := range v.Tasks {
		if task.Execution == "" {
			continue
		}
		var state execution.State
		err := fold(ctx, c.store, execution.Stream(task.Execution), &eventstore.Tip{}, &state, eventstore.ToEnd)
		if err == nil && state.Exists() {
			executions[task.Execution] = new(account.Of(&state))
		} else if err != nil && !errors.Is(err, eventstore.ErrUnreadable) {
			return nil, err
		}
	}
	return new(account.OfPlan(v, executions)), nil
}

// subject returns the text that shows what an approval is for. It shows just the command of a shell call only if no
// other argument could change what the call does.
func subject(e *execution.ApprovalRequested) string {
	var shell struct {
		Command     string `json:"command"`
		Description string `json:"description"`
	}
	if json.Unmarshal(e.Args, &shell, json.RejectUnknownMembers(true)) == nil && shell.Command != "" {
		return shell.Command
	}
	return cmp.Or(e.LargeArgs.Text, string(e.Args), e.Message)
}
