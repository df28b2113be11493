package runner

import (
	"context"
	"io"
	"time"

	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/snapshot"
	"github.com/turnlog/turnlog/commands/runner/visit"
)

func (c *Config) folders() visit.Folders { return visit.Folders{State: c.State, Spool: c.Spool} }

// Workspaces returns the folder of the workspaces that Turnlog makes, given the user's state folder.
func Workspaces(state string) string { return visit.Folders{State: state}.Workspaces() }

// Worktrees returns the folder of the workspaces of branches that are to be merged, given the user's state folder.
func Worktrees(state string) string { return visit.Folders{State: state}.Worktrees() }

// SnapshotsFolder returns the folder of all executions' snapshots, given the user's state folder.
func SnapshotsFolder(state string) string { return visit.Folders{State: state}.Snapshots() }

// SandboxHomes returns the folder of what sandboxed programs have written outside their workspaces, given the folder of the sandboxes.
func SandboxHomes(sandboxes string) string { return (&Sandboxes{Folder: sandboxes}).ExecutionsFolder() }

// SandboxSessions returns the folder of the sessions of sandboxed agents, given the folder of the sandboxes.
func SandboxSessions(sandboxes string) string {
	return (&Sandboxes{Folder: sandboxes}).SessionsFolder()
}

// Snapshots gives the service access to the snapshots of all executions on this machine. Their folder is hidden from agents.
type Snapshots struct {
	Dir    string
	Policy launch.Policy
}

// SnapshotsIn returns the snapshots in the user's state folder. path is the value of PATH in which to find git.
// Git reads only the store, where it runs no other program, so nothing has to be hidden from it.
func SnapshotsIn(state, path string) Snapshots {
	return Snapshots{Dir: SnapshotsFolder(state), Policy: launch.Policy{Env: []string{"PATH=" + path}}}
}

func (s Snapshots) of(id string, created time.Time) snapshot.Store {
	return visit.SnapshotStore(s.Dir, id, created, s.Policy)
}

// Has reports whether this machine has these snapshots of the execution that was created at that time.
func (s Snapshots) Has(id string, created time.Time, snapshots ...string) bool {
	return s.of(id, created).Has(snapshots...)
}

// Patch writes the exact, unredacted difference between two snapshots of an execution.
func (s Snapshots) Patch(ctx context.Context, id string, created time.Time, from, to string, out io.Writer) error {
	return s.of(id, created).Patch(ctx, from, to, out)
}
