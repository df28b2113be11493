package keeper

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/transcript"
	"github.com/turnlog/turnlog/domain/secret"
)

// A supervisor is the keeper's state. It controls the program and all the program's descendants.
type supervisor struct {
	program   process
	tracker   descendantTracker
	signal    syscall.Signal
	exited    chan Exit
	childless chan struct{}
	relays    []*relay
	confined  *launch.Process
	// lastPID is set once a program that ran in its own PID namespace has ended, and is the last id assigned there. In
	// that case the program field is not the program itself, but the process that runs its sandbox.
	lastPID int
}

// startProgram starts the program under its policy, and the goroutines that wait for its processes.
func startProgram(l Launch) (*supervisor, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	s := &supervisor{tracker: descendantTracker{keeper: os.Getpid()}, signal: cmp.Or(l.StopSignal, syscall.SIGTERM), exited: make(chan Exit, 1), childless: make(chan struct{})}
	files := []*os.File{os.NewFile(stdinFD, "stdin")}
	for _, fd := range []uintptr{stdoutFD, stderrFD} {
		r, input, err := newRelay(os.NewFile(fd, "output"))
		if err != nil {
			return nil, err
		}
		s.relays = append(s.relays, r)
		files = append(files, input)
	}
	defer closeAll(slices.Clone(files)...)
	if l.Merge {
		files[2] = files[1]
	}
	cmd := &exec.Cmd{Path: l.Path, Args: l.Argv, Dir: l.Dir, Stdin: files[0], Stdout: files[1], Stderr: files[2], SysProcAttr: programAttributes()}
	confined, err := l.Policy.With(Mark(os.Getenv(markVariable)).variable()).Start(cmd)
	if cause, ok := errors.AsType[*fs.PathError](err); ok && error(cause) == err { //nolint:errorlint // A wrapped PathError is about some other path.
		return nil, fmt.Errorf("cannot start %s in %s: %w", l.Path, l.Dir, cause.Err)
	} else if err != nil {
		return nil, err
	}
	s.program = process{identity: identity{cmd.Process.Pid, Birth(cmd.Process.Pid)}}
	s.confined = confined
	if confined.Ended != nil {
		go s.awaitSandbox()
	}
	if !AdoptsOrphans {
		go s.tracker.watch()
	}
	go s.reap()
	return s, nil
}

// await serves the runner's requests until the program has ended.
func (s *supervisor) await(requests <-chan request, replies *gob.Encoder, terminated <-chan os.Signal) Exit {
	for {
		select {
		case exit := <-s.exited:
			return exit
		case <-terminated:
			return s.stop()
		case r := <-requests:
			if r.Allow == nil {
				return s.stop()
			}
			answer := reply{Allowed: true}
			if err := s.confined.Allow(*r.Allow); err != nil {
				answer.AllowError = err.Error()
			}
			_ = replies.Encode(answer) // the runner may have died
		}
	}
}

// awaitSandbox sends the exit of a sandboxed program, which is not a child of the keeper.
func (s *supervisor) awaitSandbox() {
	end, ok := <-s.confined.Ended
	if !ok {
		s.exited <- Exit{Signal: syscall.SIGKILL}
		return
	}
	s.lastPID = end.LastPID
	s.exited <- exitOf(end.Status)
}

// awaitSandboxExit waits briefly for a sandbox whose program has ended. It exits by itself unless the program has left
// processes behind, and then the keeper need not list all the machine's processes.
func (s *supervisor) awaitSandboxExit() {
	if s.lastPID == 0 {
		return
	}
	select {
	case <-s.childless:
	case <-time.After(25 * time.Millisecond):
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// reap waits for the program and for every adopted orphan, until no child is left. It sends the program's exit, unless
// awaitSandbox does that.
func (s *supervisor) reap() {
	defer close(s.childless)
	for seen := s.confined.Ended != nil; ; {
		var ws syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &ws, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == s.program.pid && !seen:
			seen = true
			s.exited <- exitOf(ws)
		}
	}
}

// stop sends the program its stop signal. If the program has not exited after the grace period, stop kills it and all
// its descendants.
func (s *supervisor) stop() Exit {
	// Signal only the program and not its process group: an agent CLI whose hook is killed takes that as permission for
	// the tool call.
	_ = s.program.signal(s.signal)
	select {
	case exit := <-s.exited:
		return exit
	case <-time.After(grace):
	}
	_, _ = terminate(context.Background(), 0, func() ([]process, error) { return s.liveDescendants(0) })
	return <-s.exited
}

// liveDescendants lists the keeper's descendants, except the process with the pid spare and its own descendants.
// A spare of 0 spares nothing.
func (s *supervisor) liveDescendants(spare int) ([]process, error) {
	select {
	case <-s.childless:
		if AdoptsOrphans {
			return nil, nil
		}
	default:
	}
	descendants, all, err := s.tracker.descendants(processes)
	spared := subtrees(all, func(p process) bool { return p.pid == spare })
	if spare != 0 && s.lastPID != 0 {
		// Spare the sandbox's process 1 as well, because its exit would kill every process in the sandbox.
		spared = append(spared, slices.DeleteFunc(slices.Clone(all), func(p process) bool { return p.identity != s.program.identity })...)
	}
	return slices.DeleteFunc(descendants, func(p process) bool { return slices.Contains(spared, p) }), err
}

// terminateExcept ends the processes that liveDescendants lists.
func (s *supervisor) terminateExcept(spare int) error {
	_, err := terminate(context.Background(), grace, func() ([]process, error) { return s.liveDescendants(spare) })
	return err
}

// keepBackground ends all processes except the background process and its descendants. It then waits until that process
// exits or a sweep terminates the keeper, even if the runner dies in the meantime.
func (s *supervisor) keepBackground(background BackgroundProcess, replies *gob.Encoder, terminated <-chan os.Signal) error {
	spool := transcript.New(background.Spool, secret.Redactor{}.With(background.Secrets...))
	descendants, err := s.liveDescendants(0)
	i := slices.IndexFunc(descendants, func(p process) bool { return s.pidSeenByProgram(p) == background.PID })
	if i < 0 {
		var answer reply
		if background.PID > s.lastPID { // a lower id belonged to a process in the sandbox, which has exited
			answer.PID = background.PID
		}
		s.redirectOutput(func() io.Writer { return io.Discard })
		return errors.Join(err, replies.Encode(answer), s.terminateExcept(0))
	}
	background.PID = descendants[i].pid
	s.redirectOutput(func() io.Writer { return spool.Source(nil) })
	err = s.terminateExcept(background.PID)
	_ = replies.Encode(reply{Kept: true, PID: background.PID}) // if the runner has died, it sweeps after its restart
	for wanted := true; wanted && Alive(background.PID, descendants[i].birth); {
		select {
		case <-terminated:
			wanted = false
		case <-time.After(100 * time.Millisecond):
		}
	}
	err = errors.Join(err, s.terminateExcept(0))
	for _, r := range s.relays {
		r.finish()
	}
	return errors.Join(err, spool.Close())
}

// pidSeenByProgram returns the id that a process has in the program's PID namespace. It returns 0 for the sandbox's
// process 1, which cannot be a background process.
func (s *supervisor) pidSeenByProgram(p process) int {
	switch {
	case s.lastPID == 0:
		return p.pid
	case p.pid == s.program.pid:
		return 0
	}
	return innerPID(p.pid)
}

// redirectOutput restarts each relay with a new writer. The relays must have finished.
func (s *supervisor) redirectOutput(to func() io.Writer) {
	for _, r := range s.relays {
		r.start(to())
	}
}
