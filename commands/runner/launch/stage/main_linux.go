package stage

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
)

// init runs the stage and exits, if this process was started as the stage.
//
// A stage is started for every agent, check and git command. Running it here and not from main skips the initialization of
// the binary's other packages, which would take longer than the stage's own work. That holds as long as this package does
// not import net, since Go initializes a package soon after its imports.
func init() {
	if len(os.Args) != 2 || os.Args[0] != Name {
		return
	}
	files, _ := strconv.Atoi(os.Args[1]) // with a bad number, reading the plan fails
	control := Control(files + 1)
	code, err := run(files, control)
	if err != nil {
		_ = control.Send(Message{Error: err.Error()}) // if this fails, there is nobody left to tell
		code = 1
	}
	syscall.Exit(code)
}

func run(files int, control Control) (exitCode int, _ error) {
	p := Plan{files: files}
	input := os.NewFile(uintptr(files), "plan")
	if err := errors.Join(gob.NewDecoder(input).Decode(&p), input.Close()); err != nil {
		return 0, err
	}
	syscall.CloseOnExec(int(control))
	if p.Sandbox {
		return p.supervise(control)
	}
	return 0, p.hideAndExec()
}

// hideAndExec hides the files, and then replaces this process with the program.
func (p *Plan) hideAndExec() error {
	// Capabilities are per thread, so they must be dropped on the thread that calls exec.
	runtime.LockOSThread()
	err := p.mountThenLimit(func() error {
		err := layout(p.Mounts).hide(p.Pins)
		if err == nil {
			_, err = p.showWorkspace(nil)
		}
		return err
	})
	if err := errors.Join(err, dropCapabilities(func(c uintptr) bool { return !undoesHiding(c) })); err != nil {
		return fmt.Errorf("cannot hide Turnlog's folders: %w", err)
	} else if p.Path == "" {
		return nil
	}
	return p.startIn(func() error { return syscall.Exec(p.Path, p.Argv, p.Env) })
}

// startIn changes to the program's folder and calls start. It must run after the mounts are made, because a working
// folder that was entered earlier would give access to files that a mount has since hidden.
func (p *Plan) startIn(start func() error) error {
	l := layout(p.Mounts)
	// Refuse to start in a hidden folder. It looks empty, so a check for the absence of something would wrongly pass.
	err := error(syscall.ENOENT)
	if !l.hides(p.Dir) {
		err = os.Chdir(cmp.Or(p.Dir, "/"))
	}
	if err == nil {
		err = start()
	}
	if err == nil {
		return nil
	} else if l.hides(p.Dir) || l.hides(p.Path) {
		err = errors.New("it lies in a folder that is hidden from agents and checks; move it out")
	}
	return fmt.Errorf("cannot start %s in %s: %w", p.Path, p.Dir, cmp.Or(errors.Unwrap(err), err))
}

// mountThenLimit calls arrange to make the mounts. Then, unless AllowMounts is set, it forbids new mount namespaces in
// this user namespace and in all those nested in it.
func (p *Plan) mountThenLimit(arrange func() error) error {
	if p.AllowMounts {
		return arrange()
	}
	// This detached copy stays writable even after arrange has replaced /proc or made it read-only.
	limits, err := clone("/proc/sys/user", 0)
	if err != nil {
		return err
	}
	defer syscall.Close(limits)
	if err := arrange(); err != nil {
		return err
	}
	return os.WriteFile(fdPath(limits)+"/max_mnt_namespaces", []byte("0"), 0)
}
