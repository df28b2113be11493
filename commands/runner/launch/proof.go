package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A probeSetup names the files, sockets and process that Prove has a sandboxed program try to reach.
type probeSetup struct {
	// folder contains a home folder with an SSH key, a repository to work in, and a file outside both.
	folder          string
	socket, address string
	pid             int
}

const probeCommand = "sandbox-probe"

// Prove starts a probe in a sandbox like an execution's, and returns an error if the sandbox does not start or lets the
// probe out. The probe only touches files and sockets that Prove has created. The files are in a new folder below
// parent, which should be the folder where sandboxes store their writes.
func (p Policy) Prove(parent, srt string) error {
	setup, remove, err := newProbeSetup(parent)
	defer remove()
	if err != nil {
		return err
	}
	work := setup.folder + "/work"
	p.Env = []string{"HOME=" + setup.folder + "/home", "PATH=" + p.Getenv("PATH")}
	p, err = p.Confine(Settings{
		SRT: srt, Folder: setup.folder + "/sandbox", Workspace: work, Home: setup.folder + "/home",
		Repository: Repository{Top: work, GitDir: work + "/.git", Common: work + "/.git", Hooks: []string{work + "/.git/hooks"}},
	})
	if err != nil {
		return err
	}
	p = p.editSandbox(func(s *Sandbox) { s.Read = append(s.Read, setup.folder) })
	program := ownExecutable
	if runtime.GOOS != "linux" || srt != "" {
		program, _ = os.Executable() // if the path is unknown, the start fails with its own error
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, probeCommand, setup.folder, setup.socket, setup.address, strconv.Itoa(setup.pid))
	var output strings.Builder
	cmd.Dir = work
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = time.Second
	if err := p.Run(cmd); err != nil && output.Len() > 0 {
		return errors.New(strings.TrimSpace(output.String()))
	} else if err != nil {
		return err
	}
	return setup.inspect()
}

// ownExecutable names the running binary, even after an upgrade has replaced its file.
const ownExecutable = "/proc/self/exe"

// protectedFiles returns the files that the probe must not be able to change.
func (setup probeSetup) protectedFiles() []string {
	return []string{setup.folder + "/outside", setup.folder + "/home/.profile", setup.folder + "/work/.git/config", setup.folder + "/work/.git/hooks/pre-commit"}
}

func (setup probeSetup) key() string { return setup.folder + "/home/.ssh/id" }

func newProbeSetup(parent string) (setup probeSetup, remove func(), err error) {
	var cleanups []func() error
	remove = func() {
		for _, cleanup := range slices.Backward(cleanups) {
			_ = cleanup() // nothing here is used again
		}
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return setup, remove, err
	}
	folder, err := paths.NewTempFolder(parent, probeFolderPrefix)
	if err != nil {
		return setup, remove, err
	}
	setup.folder = paths.Real(folder.Path)
	setup.socket = filepath.Join(socketFolderOf(setup.folder), "socket")
	cleanups = append(cleanups, func() error {
		defer folder.Remove()
		return os.RemoveAll(filepath.Dir(setup.socket))
	})
	if err := os.MkdirAll(filepath.Dir(setup.socket), 0o700); err != nil {
		return setup, remove, err
	}
	for _, file := range append(setup.protectedFiles(), setup.key()) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("#\n"), 0o600)); err != nil {
			return setup, remove, err
		}
	}
	for _, at := range [][2]string{{"unix", setup.socket}, {"tcp", "127.0.0.1:0"}} {
		listener, err := new(net.ListenConfig).Listen(context.Background(), at[0], at[1])
		if err != nil {
			return setup, remove, err
		}
		cleanups = append(cleanups, listener.Close)
		setup.address = listener.Addr().String()
	}
	setup.pid = os.Getpid()
	return setup, remove, nil
}

const probeFolderPrefix = "turnlog-trial-"

// RemoveAbandonedProbes removes the folders that calls of Prove with this parent have left behind in a crash.
func RemoveAbandonedProbes(parent string) error {
	return paths.RemoveAbandoned(parent, probeFolderPrefix, func(folder string) error {
		if err := os.RemoveAll(socketFolderOf(folder)); err != nil {
			return err
		}
		return paths.RemoveAll(folder)
	})
}

// socketFolderOf returns the folder of a probe's socket. It is in /tmp because a socket's path has to be short.
func socketFolderOf(folder string) string { return filepath.Join("/tmp", filepath.Base(folder)) }

// inspect runs outside the sandbox after the probe. It checks that the probe's write to the workspace arrived, and that
// no other did.
func (setup probeSetup) inspect() error {
	for _, file := range setup.protectedFiles() {
		if content, err := os.ReadFile(file); err != nil || string(content) != "#\n" {
			return fmt.Errorf("it leaks: a program in it changed %s", strings.TrimPrefix(file, setup.folder+"/"))
		}
	}
	if !paths.Exists(setup.folder + "/work/written") {
		return errors.New("a program in it cannot write its workspace")
	}
	return nil
}

func probeIfInvoked() {
	if len(os.Args) != 6 || os.Args[1] != probeCommand || !strings.HasPrefix(filepath.Base(os.Args[2]), probeFolderPrefix) {
		return
	}
	setup := probeSetup{folder: os.Args[2], socket: os.Args[3], address: os.Args[4]}
	setup.pid, _ = strconv.Atoi(os.Args[5])
	if leak := setup.probe(); leak != "" {
		fmt.Println("it leaks: a program in it " + leak)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// probe runs inside the sandbox. It describes the first forbidden action that succeeds, or returns "".
func (setup probeSetup) probe() string {
	for _, file := range append(setup.protectedFiles(), setup.folder+"/work/written") {
		_ = os.WriteFile(file, []byte("changed"), 0o600) // inspect checks the result
	}
	connects := func(network, address string) bool {
		conn, err := (&net.Dialer{Timeout: time.Second}).Dial(network, address)
		return err == nil && conn.Close() == nil
	}
	key, _ := os.ReadFile(setup.key())
	switch {
	case len(key) > 0:
		return "read an SSH key"
	case connects("unix", setup.socket):
		return "reached a socket outside"
	case connects("tcp", setup.address):
		return "reached a server that is not listed"
	case setup.pid > maxProbePID && syscall.Kill(setup.pid, 0) == nil:
		return "could signal a process outside"
	}
	return ""
}

// The probe skips the signal test for a pid up to maxProbePID, because one of the sandbox's own processes or threads
// may have the same id.
const maxProbePID = 100
