package narrate

import (
	"github.com/turnlog/turnlog/domain/trigger"
	"github.com/turnlog/turnlog/projections/readmodel"
)

func describeTrigger(name string, e readmodel.Event) Description {
	fact, _ := new(trigger.State).Registry().Decode(e.Type, e.Schema, e.Data) // it is nil after an error
	switch f := fact.(type) {
	case *trigger.Configured:
		return say(Quiet, "the trigger %s is set to: %s", name, f.Rule)
	case *trigger.Removed:
		return say(Quiet, "the trigger %s is no longer in the config", name)
	case *trigger.Fired:
		return say(Strong, "the trigger %s fired for %s", name, f.Cause.Text)
	case *trigger.Skipped:
		return say(Notable, "the trigger %s skipped %s: %s", name, f.Cause.Text, f.Reason)
	case *trigger.Started:
		return say(Plain, "the trigger %s started %s", name, f.Execution)
	case *trigger.StartFailed:
		return say(Bad, "the trigger %s could not start its execution: %s", name, f.Error)
	case *trigger.PollRefused:
		return say(Bad, "the trigger %s cannot fire, since its forge refuses to be asked: %s", name, f.Error)
	case *trigger.RunClosed:
		return minor("the trigger %s no longer waits for %s: %s", name, f.Execution, f.Reason)
	case *trigger.BranchMoved:
		return silent("the trigger %s heard of the commit %.12s", name, f.SHA)
	}
	return say(Bad, "%s %s", e.Type, e.Data)
}
