package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/projections/narrate"
	"github.com/turnlog/turnlog/projections/readmodel"
)

// show prints a timeline, or one part of it, as text. A warning that the record cannot be trusted comes both first and
// last, so that neither head nor tail hides it. Damage that lies beyond the first part is known only at the end.
func (r *replayOutput) show(s *screen, isFirst bool) (err error) {
	if isFirst {
		if r.showIntegrity(s) {
			s.line("")
		}
		s.line(s.paint(faint, fmt.Sprintf("%8s  %-19s  %s", "INDEX", "TIME", "EVENT")))
	}
	marked := r.markedIndex()
	for _, e := range r.Events {
		mark := " "
		if e.Index == marked {
			mark = ">"
		}
		prefix := fmt.Sprintf("%s%7d  %s  ", mark, e.Index, e.Time.Local().Format(time.DateTime))
		s.line(s.paint(faint, prefix) + s.paint(e.color, oneLine(e.Text, 3*texts.MaxSummary)))
	}
	if r.timeline.HasMore {
		return nil
	}
	if r.Execution != nil {
		r.showState(s)
	}
	switch {
	case r.Plan != nil:
		r.showPlan(s)
	case r.Turn != nil:
		err = r.Turn.show(s)
	case r.At == nil:
		s.line("Add --at INDEX for the state then, and that turn's request, transcript and diff.")
	}
	if r.damaged() || r.Incident != nil && !r.Incident.Verified {
		s.line("")
		r.showIntegrity(s)
	}
	return err
}

// markedIndex returns the index of the event to mark with ">": the last one shown from the timeline's
// own stream that is not after At. It returns -1 if there is none.
func (r *replayOutput) markedIndex() int64 {
	for _, e := range slices.Backward(r.Events) {
		if r.At != nil && e.Index <= *r.At && e.Stream == r.timeline.Stream() {
			return e.Index
		}
	}
	return -1
}

// pointLabel says which point in time the shown state is from.
func (r *replayOutput) pointLabel() string {
	switch {
	case r.Damage != nil && (r.At == nil || *r.At >= *r.Damage.Index):
		return "before the damage"
	case r.At != nil:
		return fmt.Sprintf("at index %d", *r.At)
	}
	return "at its last event"
}

func (r *replayOutput) showState(s *screen) {
	v := readmodel.Execution{Summary: *r.Execution}
	s.line("\n" + s.paint(bold, oneLine(fmt.Sprintf("%s %s: %s", v.ID, r.pointLabel(), v.Doing()), 800)))
	s.line("  status: " + oneLine(narrate.Status(v), 200))
	s.line("  step:   " + oneLine(narrate.Step(v), 200))
	s.line("  turns:  " + narrate.Turns(v, " of "))
	s.line("  cost:   " + narrate.Cost(v.Usage))
	s.line("  age:    " + narrate.Elapsed(v.UpdatedAt.Sub(v.CreatedAt)))
}

// showIntegrity prints whether an incident file is verified, and any damage. It reports whether it
// printed anything.
func (r *replayOutput) showIntegrity(s *screen) bool {
	verdict := r.Incident
	switch {
	case verdict == nil:
	case verdict.Verified:
		s.line(s.paint(green, "The incident file is verified."))
	case !verdict.Checked:
		s.line(s.paint(red, "The incident file is NOT VERIFIED: "+errNoIncidentKey.Error()))
	default:
		s.line(s.paint(red, fmt.Sprintf("The incident file FAILS verification; `turnlog verify` lists all findings. The first of %d: %s",
			len(verdict.Findings), oneLine(verdict.Findings[0].Kind+": "+verdict.Findings[0].Detail, 600))))
	}
	if r.Damage != nil {
		s.line(s.paint(red, fmt.Sprintf("DAMAGED at index %d: %s. %d events from there on are not shown, and the one before may be changed. Run `turnlog verify`.",
			*r.Damage.Index, oneLine(r.Damage.Detail, 600), len(r.timeline.Unread))))
	}
	if damaged := r.DamagedExecutions; len(damaged) > 0 {
		s.line(s.paint(red, fmt.Sprintf("DAMAGED executions: %d, so recoveries and approvals may be missing. The first is %s, at index %d. Run `turnlog verify`.",
			len(damaged), oneLine(damaged[0].Stream, 200), *damaged[0].Index)))
	}
	return r.Incident != nil || r.damaged()
}
