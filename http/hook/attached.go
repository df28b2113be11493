package hook

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/turnlog/turnlog/commands/runner/clihook"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/work"
	"github.com/turnlog/turnlog/http/client"
)

// A parsedPayload is a hook's input, parsed and as text.
type parsedPayload struct {
	clihook.Hook
	text []byte    // not yet redacted
	time time.Time // when the hook ran
}

func (inv Invocation) parsePayload() (p parsedPayload, err error) {
	p.time = time.Now()
	if p.text, err = inv.readPayload(); err != nil {
		return p, err
	}
	p.text = clihook.Sanitize(p.text)
	p.Hook, err = inv.CLI.Read(p.text)
	return p, err
}

// runAttached returns the reply for an attached agent. A hook that only sends an event never
// objects, even if sending fails.
func (inv Invocation) runAttached(ctx context.Context) []byte {
	p, err := abandonOnCancel(ctx, inv.parsePayload)
	needsPermission := false
	if inv.AskPermission && err == nil {
		needsPermission, err = p.NeedsPermission()
	}
	switch {
	case inv.AskPermission && err != nil:
		return inv.CLI.ReplyAttached(failClosed(work.Answer{}, err))
	case needsPermission:
		answer, err := abandonOnCancel(ctx, func() (work.Answer, error) { return inv.askAttached(ctx, p) })
		return inv.CLI.ReplyAttached(failClosed(answer, err))
	case err == nil && p.Type != "":
		_, err = abandonOnCancel(ctx, func() (struct{}, error) { return struct{}{}, inv.sendEvent(ctx, p) })
	}
	if err != nil {
		inv.Warn(err)
	}
	return inv.CLI.NoObjection(p.Event)
}

// link returns either the link from the environment or the saved one, never a mix of the two. If
// the environment has only a URL or only a token, an installed hook uses the saved link. Any other
// hook fails, because it may be a driver's hook that has lost some of its variables.
func (inv Invocation) link() (Link, error) {
	hasURL, hasToken := inv.Service.URL != "", inv.Service.Token != ""
	if hasURL && hasToken {
		return inv.Service, nil
	}
	if (hasURL || hasToken) && !inv.Installed {
		return Link{}, errors.New("TURNLOG_URL and TURNLOG_TOKEN are not both set")
	}
	link, err := inv.SavedLink()
	if err == nil && link.Token == "" {
		err = errors.New("the hook has no token; run `turnlog hook install`, or set TURNLOG_URL and TURNLOG_TOKEN")
	}
	return link, err
}

// Sender returns a function for Spool.Flush that sends each event through c.
func Sender(ctx context.Context, c *client.Client) func(Event) error {
	return func(e Event) error { return c.SendHookEvent(ctx, e.CLI, e.Key, e.Time, e.Payload) }
}

// sendEvent adds the event to the spool before it sends anything, so that events stay in order and
// none is lost if the hook is killed. If the spool cannot be written, it sends the event directly.
func (inv Invocation) sendEvent(ctx context.Context, p parsedPayload) error {
	link, err := inv.link()
	if err != nil {
		return err
	}
	redacted, err := inv.reportRedactor(p).JSON(p.text)
	if err != nil {
		return err
	}
	if p.Type == execution.HookEventEnded {
		_ = os.Remove(inv.sessionNote(p)) // a note that stays has only paths
	}
	event := Event{CLI: inv.CLI.Name, Key: rand.Text(), Time: p.time, Payload: shorten(redacted)}
	send := Sender(ctx, link.client())
	spool := link.Spool(inv.StateDir)
	if spool.Add(event) != nil {
		return send(event)
	}
	return spool.Flush(ctx, send)
}

// askAttached asks for permission for an attached agent's tool call. It first tries briefly to send
// the spooled events, which happened before the call.
func (inv Invocation) askAttached(ctx context.Context, p parsedPayload) (work.Answer, error) {
	secrets, secretErr := inv.callRedactor(p)
	link, linkErr := inv.link()
	redacted, redactErr := secrets.JSON(p.text)
	call := p.Call("").Call
	if err := errors.Join(linkErr, secretErr, redactErr, checkRedactable(secrets, call)); err != nil {
		return work.Answer{}, err
	}
	service := link.client()
	brief, cancel := context.WithTimeout(ctx, clihook.EventTimeout)
	defer cancel()
	_ = link.Spool(inv.StateDir).Flush(brief, Sender(brief, service)) // a later hook sends the rest
	return service.AskHookPermission(ctx, inv.CLI.Name, digestOfRedacted(link.Token, secrets, call.Args), redacted)
}
