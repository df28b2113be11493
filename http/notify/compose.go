package notify

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/http/api"
)

// A composer words events from the log alone, so that a repeat says what the first attempt said.
type composer struct {
	store eventstore.Store
	warm  *simplelru.LRU[string, *folded]
}

type folded struct {
	state execution.State
	tip   eventstore.Tip
}

func newComposer(store eventstore.Store) composer {
	warm, _ := simplelru.NewLRU[string, *folded](256, nil) // fails only for a size below 1
	return composer{store, warm}
}

// compose takes the entries of a stream in order.
func (c composer) compose(ctx context.Context, entry eventstore.Entry, r *eventstore.Record) (api.Notification, error) {
	f, ok := c.warm.Get(entry.Stream)
	if !ok {
		f = &folded{}
		c.warm.Add(entry.Stream, f)
	}
	err := f.tip.CatchUp(ctx, c.store, entry.Stream, entry.Version+1, func(r *eventstore.Record) error {
		return event.Apply(&f.state, event.Meta{Version: r.Version, Time: r.Time, Actor: r.Actor}, r.Type, r.Schema, r.Data)
	})
	if err != nil {
		return api.Notification{}, err
	}
	fact, err := f.state.Registry().Decode(r.Type, r.Schema, r.Data)
	if err != nil {
		return api.Notification{}, fmt.Errorf("%w: %w", eventstore.ErrUnreadable, err)
	}
	n := notice(&f.state, fact)
	n.Event = api.Event{Index: entry.Index, Stream: r.Stream, Version: r.Version, Type: r.Type, Schema: r.Schema,
		Time: r.Time, Actor: r.Actor, Request: r.Request, Data: r.Data}
	return api.Notification{Type: r.Type, Timestamp: r.Time, Data: n}, nil
}

// notice words the fact that led to state.
func notice(state *execution.State, fact event.Data) api.Notice {
	v := api.Execution{Summary: state.Summary()}
	n := api.Notice{Execution: v, Commands: []string{v.Next()}}
	switch e := fact.(type) {
	case *execution.ApprovalRequested:
		n.Approval = new(state.Approval(e.ID))
		n.Text = fmt.Sprintf("%s: %s in step %s needs approval", v.ID, cmp.Or(e.Tool, e.Kind), e.Step)
		n.Detail = execution.Cut(execution.Printable(subject(e)), execution.MaxSummary)
		n.Commands = []string{"turnlog approvals " + e.ID, "turnlog approve " + e.ID, "turnlog reject " + e.ID}
	case *execution.Ended:
		n.Text = v.ID + ": " + v.Doing()
	default:
		n.Text = fmt.Sprintf("%s: %s; %s", v.ID, fact.EventType(), v.Doing())
	}
	n.Text = execution.Cut(execution.Printable(strings.Join(strings.Fields(n.Text), " ")), execution.MaxSummary)
	return n
}

// subject is what a person is asked about. A command stands for its call only
// if no other argument could change what the call does.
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
