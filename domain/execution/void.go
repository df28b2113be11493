package execution

import "github.com/turnlog/turnlog/domain/event"

// Voided says that later events of this stream may have been lost. The pause and
// the withdrawals that follow it keep the execution from doing again what they recorded.
type Voided struct {
	Reason string `json:"reason"`
}

func (*Voided) EventType() string { return "recovery.voided" }

func (*Voided) apply(*State, event.Meta) {}

// Void follows an accepted loss. An approval that is unused here may have been used there.
type Void struct{ Reason string }

func (c Void) decide(d *decision) error {
	unused := d.live(func(a *approval) bool {
		return a.status == Approved && (a.Kind == ApprovalOfCall && !a.used || a.ID == d.signoff)
	})
	unfinished := d.ended == nil && !d.canceled && d.source == nil
	if unfinished || len(unused) > 0 {
		d.emit(&Voided{c.Reason})
	}
	for _, a := range unused {
		d.emit(&ApprovalWithdrawn{a.ID})
	}
	if unfinished && !d.paused {
		d.emit(&Paused{Reason: "events were lost, so it may have come further than its record says; look at its workspace before you resume"})
	}
	return nil
}
