// Package launch starts every program that an agent can influence: the agent itself, checks, and git.
//
// A Policy says how a program is confined. The weakest confinement only hides Turnlog's own files and processes. With a
// Sandbox, the program can write only to its workspace, sees no credentials, and can reach only listed hosts.
//
// Package stage sets up the Linux namespaces, package srt replaces it on macOS, and package proxy carries the sandbox's
// network traffic.
package launch

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/launch/srt"
	"github.com/turnlog/turnlog/commands/runner/launch/stage"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A Policy says how the programs of one execution are started. The zero value confines nothing. Its methods never
// modify it; they return changed copies.
type Policy struct {
	// Env is the environment that programs inherit.
	Env    []string
	Hiding Hiding
	// Writable lists the folders that the program works in.
	Writable []string
	// Sandbox is nil if only Turnlog's own files are hidden from the program.
	Sandbox *Sandbox
	// View, if it is set, shows a private workspace at the path of its checkout. All other paths in the policy are
	// paths on the machine, and not paths as the program sees them.
	View *paths.View
	// ViewInUse says that another program may be running with the same View at the same time.
	ViewInUse bool
}

// Hiding lists the paths of Turnlog's that are hidden from a program. All paths are absolute.
type Hiding struct {
	// Folders and Files read as empty, and cannot be changed or moved. A missing folder is created first, so that the
	// program cannot create it.
	Folders, Files []string
	// Open folders and Readable files stay visible even if they lie inside a hidden folder.
	Open, Readable []string
	// AllowMounts is copied to stage.Plan.AllowMounts.
	AllowMounts bool
}

// MainIfInvoked checks whether this process was started as a sandbox's srt wrapper or probe. If so, it runs that
// role and exits. Every binary that uses a Policy must call it at the start of main.
func MainIfInvoked() {
	srt.MainIfInvoked()
	probeIfInvoked()
}

// WithWritable returns p with more folders that the program works in.
func (p Policy) WithWritable(folders ...string) Policy {
	p.Writable = slices.Concat(p.Writable, folders)
	return p
}

// WithView returns p with the given View, which may be nil.
func (p Policy) WithView(v *paths.View) Policy {
	p.View = v
	return p
}

// Getenv returns the value of a variable in p.Env, or "".
func (p Policy) Getenv(name string) string {
	for _, entry := range slices.Backward(p.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns p with these NAME=value entries in its environment. They replace earlier entries of the same names.
func (p Policy) With(entries ...string) Policy {
	p = p.Without(func(name string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	})
	p.Env = append(p.Env, entries...)
	return p
}

// Without returns p without the environment variables whose names match.
func (p Policy) Without(matches func(name string) bool) Policy {
	p.Env = slices.DeleteFunc(slices.Clone(p.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return matches(name)
	})
	return p
}

// Start is like cmd.Start, but confines the program and gives it the policy's environment. It fails rather than start a
// program with less confinement than p asks for.
//
// The caller must close the Process. Until then, processes that the program leaves running in a sandbox stay alive.
func (p Policy) Start(cmd *exec.Cmd) (*Process, error) { return p.start(cmd, true) }

// Run is like cmd.Run, but confines the program as Start does. The sandbox ends when the program exits.
func (p Policy) Run(cmd *exec.Cmd) error {
	process, err := p.start(cmd, false)
	if err != nil {
		return err
	}
	err = cmd.Wait()
	if closeErr := process.Close(); err == nil {
		return closeErr
	}
	return err
}

func (p Policy) start(cmd *exec.Cmd, linger bool) (*Process, error) {
	cmd.Env = append([]string{}, p.Env...) // never nil, which would inherit this process's environment
	// Without the view, the program would work in the user's own checkout.
	if p.View != nil && (len(p.Hiding.Folders) == 0 || p.Sandbox != nil && p.Sandbox.SRT != "") {
		return nil, errors.New("cannot show the workspace at " + p.View.At + " unless Turnlog uses its own Linux namespaces")
	}
	if cmd.Err != nil || p.Sandbox == nil && len(p.Hiding.Folders) == 0 {
		return &Process{}, cmd.Start()
	}
	process, err := p.Sandbox.newProcess()
	if err == nil && p.Sandbox != nil && p.Sandbox.SRT != "" {
		err = p.startSRT(cmd, process, linger)
	} else if err == nil {
		err = p.startStage(cmd, process, linger)
	}
	if err != nil {
		return nil, errors.Join(err, process.Close())
	}
	return process, nil
}

// mounts returns the mounts that hide the paths. The Open folders are mounted with the given kind.
func (h Hiding) mounts(open stage.Kind) []stage.Mount {
	mounts := slices.Concat(mountsOf(stage.Hidden, h.Files...), mountsOf(open, h.Open...), mountsOf(stage.Shown, h.Readable...))
	for _, folder := range h.Folders {
		mounts = append(mounts, stage.Mount{Path: folder, Kind: stage.Hidden, Make: true})
	}
	return mounts
}

func mountsOf(kind stage.Kind, paths ...string) (mounts []stage.Mount) {
	for _, path := range paths {
		if path != "" {
			mounts = append(mounts, stage.Mount{Path: path, Kind: kind})
		}
	}
	return mounts
}

// TryHiding tests whether this machine can hide files from a program, and returns the reason if it cannot. It uses none
// of the user's paths, so an agent cannot make the test fail by changing those.
func TryHiding(allowMounts bool) error {
	err := Policy{Hiding: Hiding{Folders: []string{"/etc"}, Files: []string{"/dev/zero"}, AllowMounts: allowMounts}}.Run(&exec.Cmd{})
	if IsShortage(err) {
		return nil // a temporary shortage is no reason to turn hiding off
	}
	return err
}

// IsShortage reports whether an error comes from a temporary lack of file descriptors, processes, memory or disk quota.
func IsShortage(err error) bool {
	return slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM, syscall.EDQUOT}, func(e error) bool { return errors.Is(err, e) })
}
