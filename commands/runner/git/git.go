// Package git runs git for Turnlog itself, and makes private copies of a repository's git folder.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/turnlog/turnlog/commands/runner/launch"
)

// Heads is the prefix of a branch's full ref name.
const Heads = "refs/heads/"

// These options and variables keep git from prompting, and from starting any file system monitor, hook, signing program,
// editor or background maintenance that the repository configures. LANGUAGE keeps its messages in English, in which they are
// recognized. Unlike LC_ALL, it does not change how the user's filters read text.
var (
	options = strings.Fields(`-c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.splitIndex=false -c core.quotePath=false
		-c commit.gpgSign=false -c log.showSignature=false -c gc.auto=0 -c maintenance.auto=false -c core.safecrlf=false
		-c rerere.enabled=false -c submodule.recurse=false -c core.logAllRefUpdates=true`)
	environment = []string{
		"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=:", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "LANGUAGE=en",
		"GIT_AUTHOR_NAME=Turnlog", "GIT_AUTHOR_EMAIL=turnlog@localhost", "GIT_COMMITTER_NAME=Turnlog", "GIT_COMMITTER_EMAIL=turnlog@localhost",
	}
	// clearedVariables are removed from git's environment. They would point git at another repository, or change what it
	// records or matches.
	clearedVariables = strings.Fields(`GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_NAMESPACE
		GIT_REFLOG_ACTION GIT_LITERAL_PATHSPECS GIT_DIFF_OPTS`)
)

// A Repo runs git in one directory.
type Repo struct {
	Dir string
	// Policy says how git is launched. It also applies to the filters, merge drivers and transports that git starts.
	Policy launch.Policy
	// lock is optional. If it is set, git inherits it and runs to its end, even if this process is canceled or killed.
	lock *os.File
	// detached runs git without a terminal, on which ssh would ask for a password. Canceling then also ends what git has started.
	detached bool
}

// In returns a Repo in which git finds the repository by itself, searching upward from dir.
func In(dir string, p launch.Policy) Repo {
	return Repo{Dir: dir, Policy: p.Without(func(name string) bool { return slices.Contains(clearedVariables, name) })}
}

// At returns the Repo whose work tree has its top folder at top. If the .git there is missing, git fails and does not fall
// back to an enclosing repository.
func At(top string, p launch.Policy) Repo {
	return In(top, p).With("GIT_DIR="+top+"/.git", "GIT_WORK_TREE="+top)
}

// With returns r with more NAME=value entries in git's environment.
func (r Repo) With(env ...string) Repo {
	r.Policy = r.Policy.With(env...)
	return r
}

// Offline returns a Repo whose commands fail where a partial clone would fetch an object.
func (r Repo) Offline() Repo { return r.With("GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1") }

// WithoutFilters returns a Repo whose commands run none of the filters that are configured now. A file that needs one may
// then seem to have changed.
func (r Repo) WithoutFilters(ctx context.Context) (Repo, error) {
	keys, err := r.List(ctx, "config", "--list", "--name-only", "-z")
	for _, key := range keys {
		if strings.HasPrefix(key, "filter.") {
			r.Policy = r.Policy.WithGitConfig(key, "")
		}
	}
	return r, err
}

// Uninterrupted returns a Repo whose commands ignore cancellation, and hold lock until they end. It is for commands that
// would leave lock files in the user's repository if they were interrupted.
func (r Repo) Uninterrupted(lock *os.File) Repo {
	r.lock = lock
	return r
}

// Run runs git with in as its stdin and out as its stdout. Either may be nil. An error includes the start of git's stderr.
func (r Repo) Run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	const timeout = 30 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if r.lock != nil {
		ctx = context.WithoutCancel(ctx)
	}
	program, err := r.Policy.LookPath("git")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(options, args)...)
	var stderr bytes.Buffer
	cmd.Dir = r.Dir
	cmd.Stdin = in
	cmd.Stdout = out
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	if r.lock != nil {
		cmd.ExtraFiles = []*os.File{r.lock}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that git removes its lock files
	if r.detached {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	}
	err = r.Policy.With(environment...).Run(cmd)
	// A shared SSH connection or a credential cache may outlive git, and keep its stderr open.
	if err != nil && (!r.detached || !errors.Is(err, exec.ErrWaitDelay)) {
		if ranOutOfSpace(stderr.String()) {
			err = fmt.Errorf("%w: %w", err, syscall.ENOSPC) // callers wait for space, as after their own writes
		}
		return &commandError{args[0], err, strings.TrimSpace(stderr.String())}
	}
	return nil
}

// ranOutOfSpace reports whether git's error output says that this machine's disk is full.
func ranOutOfSpace(stderr string) bool {
	return slices.ContainsFunc(strings.Split(stderr, "\n"), func(line string) bool {
		// A checkout that cannot write a file gives no cause, and has freed the space again by the time it exits.
		rest, isWrite := strings.CutPrefix(line, "error: unable to write file ")
		return isWrite && !strings.Contains(rest, ": ") || strings.Contains(line, "No space left on device") && !strings.HasPrefix(line, "remote:")
	})
}

type commandError struct {
	command string
	cause   error
	stderr  string
}

func (e *commandError) Error() string {
	return fmt.Sprintf("git %s: %v: %.500s", e.command, e.cause, e.stderr)
}

func (e *commandError) Unwrap() error { return e.cause }

// Do is Run with no input or output.
func (r Repo) Do(ctx context.Context, args ...string) error { return r.Run(ctx, nil, nil, args...) }

// Text runs git and returns its stdout without the final newline.
func (r Repo) Text(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.Run(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// List runs git and splits its stdout at NUL bytes. The arguments have to include -z.
func (r Repo) List(ctx context.Context, args ...string) ([]string, error) {
	var out strings.Builder
	err := r.Run(ctx, nil, &out, args...)
	return Fields(out.String()), err
}

// Feed is like List, and also writes items to git's stdin, each followed by NUL. If there are no items, it does not run git.
func (r Repo) Feed(ctx context.Context, items []string, args ...string) ([]string, error) {
	if len(items) == 0 {
		return nil, nil
	}
	var out strings.Builder
	err := r.Run(ctx, strings.NewReader(strings.Join(items, "\x00")+"\x00"), &out, args...)
	return Fields(out.String()), err
}

// ExitedWith1 reports whether err says that git exited with status 1, which some commands use to answer "no".
func ExitedWith1(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// Succeeds runs a command that answers a question by its exit status: 0 is true, 1 is false, and any other is an error.
func (r Repo) Succeeds(ctx context.Context, args ...string) (bool, error) {
	err := r.Do(ctx, args...)
	if ExitedWith1(err) {
		return false, nil
	}
	return err == nil, err
}

// Fields splits output into its NUL-terminated items.
func Fields(output string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00")
}
