package keeper

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestAReusedPidIsNotTheSameProcess(t *testing.T) {
	newcomer := exec.CommandContext(t.Context(), "sleep", "300")
	if err := newcomer.Start(); err != nil {
		t.Fatal(err)
	}
	pid := newcomer.Process.Pid
	// Init stands for the process that had this pid before.
	earlier := process{identity: identity{pid, Birth(1)}}
	if !Alive(pid, Birth(pid)) || earlier.birth == "" || Alive(pid, earlier.birth) || Alive(pid, "") {
		t.Errorf("births %q and %q are confused", Birth(pid), earlier.birth)
	}
	if err := earlier.signal(syscall.SIGKILL); err != nil {
		t.Error(err)
	}
	_ = newcomer.Process.Signal(os.Interrupt)
	if err := newcomer.Wait(); err.Error() != "signal: interrupt" {
		t.Errorf("the newcomer ended with %v", err)
	}
}
