package keeper

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/turnlog/turnlog/commands/runner/launch"
)

const subcommand = "keeper"

// MainIfInvoked checks whether this process was started as a keeper, or in one of the roles of package launch. If so,
// it runs that role and exits. Every binary that starts keepers must call it at the start of main.
func MainIfInvoked() {
	launch.MainIfInvoked()
	if len(os.Args) != 2 || os.Args[1] != subcommand || os.Getenv(markVariable) == "" {
		return
	}
	// The program gets its parent-death signal when the thread that started it exits, so that thread has to stay alive.
	runtime.LockOSThread()
	if err := runKeeper(); err != nil {
		fmt.Fprintln(os.Stderr, "turnlog keeper:", err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit would sleep for a second under the race detector
}

// runKeeper reads a Launch from stdin, runs the program, and serves the runner's requests until all processes have
// ended.
func runKeeper() (err error) {
	for fd := stdinFD; fd <= lockFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	// These signals are caught and not ignored, because the program would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM, syscall.SIGINT)

	in, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var l Launch
	if err := in.Decode(&l); err != nil {
		return err
	}
	s, err := startProgram(l)
	if err != nil {
		return replies.Encode(reply{StartError: err.Error()})
	}
	defer func() { err = errors.Join(err, s.confined.Close()) }()
	requests := readRequests(in)
	exit := s.await(requests, replies, terminated)
	for _, r := range s.relays {
		r.finish()
	}
	_ = s.confined.Save()                 // Close retries
	_ = replies.Encode(reply{Exit: exit}) // the runner may have died
	if background := nextToKeep(requests, terminated); background != nil {
		return s.keepBackground(*background, replies, terminated)
	}
	s.redirectOutput(func() io.Writer { return io.Discard })
	s.awaitSandboxExit()
	return s.terminateExcept(0)
}

// nextToKeep waits for the runner's last request, and returns the background process to keep, or nil. It skips requests
// to allow a host, which are too late once the program has ended.
func nextToKeep(requests <-chan request, terminated <-chan os.Signal) *BackgroundProcess {
	for {
		select {
		case r := <-requests:
			if r.Allow == nil {
				return r.Keep
			}
		case <-terminated:
			return nil
		}
	}
}

func readRequests(in *gob.Decoder) <-chan request {
	requests := make(chan request)
	go func() {
		defer close(requests)
		for {
			var r request
			if in.Decode(&r) != nil {
				return
			}
			requests <- r
		}
	}()
	return requests
}
