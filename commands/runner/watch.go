package runner

import (
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/domain/execution"
)

// watch takes one look at a barrier that only this host can see.
func (v *visit) watch(a *execution.Assignment) *execution.Sighting {
	switch b := a.Barrier; b.Kind {
	case execution.BarrierPID:
		return &execution.Sighting{Clear: !keeper.Alive(b.PID, b.Birth)}
	case execution.BarrierDisk:
		return &execution.Sighting{Clear: !v.diskFull()}
	default:
		// After an error, preparing again meets it too, and records it.
		holder, err := v.occupy(a.Lease, b.Dir, 0)
		v.unlock()
		return &execution.Sighting{Clear: holder == "" || err != nil, Holder: holder}
	}
}

// sweep proves that no process of the execution is alive, and keeps what they printed.
func (v *visit) sweep() (*execution.Sweep, error) {
	killed, err := v.mark.Sweep(v.reporting)
	if err != nil {
		return nil, err
	}
	return &execution.Sweep{Killed: killed, Output: v.collect()}, nil
}
