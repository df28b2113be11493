// Package space measures what Turnlog's files take on this machine, and says how to free it. It changes nothing.
package space

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/store"
	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/projections"
)

const (
	// timeLimit is how long Measure counts files.
	timeLimit = 2 * time.Second
	// maxLargest is how many executions a Report lists.
	maxLargest = 5
)

// A Report says what takes the space.
type Report struct {
	Parts   []Part      `json:"parts"`
	Largest []Execution `json:"largest"`
}

// A Part is one kind of data.
type Part struct {
	Name string `json:"name"`
	// Path is the file or folder, or the location of a shared store.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Partial is true if counting was cut short or failed, so that there may be more than Bytes.
	Partial bool `json:"partial,omitzero"`
	// Free is the command that frees space, if there is one.
	Free string `json:"free,omitempty"`
}

// An Execution is one that takes much space.
type Execution struct {
	ID string `json:"id"`
	// FileBytes counts its workspace, snapshots and sandbox. BlobBytes is the size of its blobs before
	// compression, also of those that it shares. It is known once the execution has ended.
	FileBytes int64 `json:"file_bytes"`
	BlobBytes int64 `json:"blob_bytes"`
	// Free is the command that frees its space. Note says why there is none, or what to know first.
	Free string `json:"free,omitempty"`
	Note string `json:"note,omitempty"`
}

// Places says where Turnlog's files are.
type Places struct {
	Data             datadir.Folder
	Store            store.Address
	State, Sandboxes string
}

// A measurer finds out where a Part is and what it takes. After an error, bytes is what it has counted so far.
type measurer func(context.Context) (where string, bytes int64, err error)

// Measure takes at most a few seconds, however many files there are.
func Measure(ctx context.Context, p Places) Report {
	const purge, clean = "turnlog purge --older-than 90d", "turnlog purge --older-than 14d --workspaces"
	files := &fileCounts{byExecution: map[string]int64{}}
	log := p.dataEntry(datadir.Log)
	if p.Store.Shared() {
		log = p.Store.EventSpace
	}
	parts := []struct {
		name, free string
		measure    measurer
	}{
		{"log", "", log},
		{"views", "", p.dataEntry(datadir.Views)},
		{"search index", purge, p.dataEntry(datadir.Search)},
		{"saved states", "", p.dataEntry(datadir.States)},
		{"blobs", purge, func(ctx context.Context) (string, int64, error) { return p.Store.BlobSpace(ctx, p.Data) }},
		{"snapshots", purge, files.in(runner.SnapshotsFolder(p.State))},
		{"workspaces", clean, files.in(runner.Workspaces(p.State), runner.Worktrees(p.State))},
		{"sandbox homes", clean, files.in(runner.SandboxHomes(p.Sandboxes))},
		{"agent sessions", purge, files.in(runner.SandboxSessions(p.Sandboxes))},
	}
	counting, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	r := Report{Parts: make([]Part, len(parts))}
	var group sync.WaitGroup
	for i, part := range parts {
		group.Go(func() {
			where, bytes, err := part.measure(counting)
			r.Parts[i] = Part{Name: part.name, Path: where, Bytes: bytes, Partial: err != nil, Free: part.free}
		})
	}
	group.Wait()
	r.Largest = largest(ctx, p, files.byExecution)
	return r
}

// dataEntry measures an entry of the data folder, with the files that SQLite keeps beside a database.
func (p Places) dataEntry(name string) measurer {
	path := p.Data.Path(name)
	return func(ctx context.Context) (string, int64, error) {
		bytes := sizeOf(ctx, path) + sizeOf(ctx, path+"-wal") + sizeOf(ctx, path+"-shm")
		return path, bytes, ctx.Err()
	}
}

// fileCounts adds up the bytes of each execution's folders.
type fileCounts struct {
	mu          sync.Mutex
	byExecution map[string]int64
}

// ofExecution matches the name of an execution's folder, or of one that lies beside it.
var ofExecution = texts.Pattern(`^(.+)-[0-9a-f]{8}(?:\.(?:history|state|copies|partial.*)|\+gone)?$`)

// in measures a folder that has a subfolder for each execution. The shared folders belong to no one execution.
func (c *fileCounts) in(folder string, shared ...string) measurer {
	return func(ctx context.Context) (_ string, total int64, _ error) {
		eachEntry(ctx, folder, func(name string) {
			bytes := sizeOf(ctx, filepath.Join(folder, name))
			total += bytes
			if match := ofExecution().FindStringSubmatch(name); match != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.byExecution[match[1]] += bytes
			}
		})
		for _, other := range shared {
			total += sizeOf(ctx, other)
		}
		return folder, total, ctx.Err()
	}
}

// largest returns the executions with the most bytes in files and blobs. Without usable views, it knows only
// their files.
func largest(ctx context.Context, p Places, files map[string]int64) (found []Execution) {
	ids := slices.SortedFunc(maps.Keys(files), func(a, b string) int { return cmp.Or(cmp.Compare(files[b], files[a]), strings.Compare(a, b)) })
	ids = ids[:min(len(ids), maxLargest)]
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	views := projections.OpenSnapshot(ctx, p.Data.Path(datadir.Views))
	defer views.Close()
	hasViews := views.Unusable == ""
	if hasViews {
		byBlobs, _ := views.LargestByBlobs(ctx, maxLargest) // the list can do without them
		ids = append(ids, byBlobs...)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		e := Execution{ID: id, FileBytes: files[id]}
		if hasViews {
			e.advise(ctx, views, p.State)
		}
		found = append(found, e)
	}
	slices.SortStableFunc(found, func(a, b Execution) int { return cmp.Compare(b.FileBytes+b.BlobBytes, a.FileBytes+a.BlobBytes) })
	return found[:min(len(found), maxLargest)]
}

func (e *Execution) advise(ctx context.Context, views *projections.Snapshot, state string) {
	h, err := views.Holding(ctx, e.ID)
	e.BlobBytes = h.BlobBytes
	switch {
	case err != nil:
	case !h.Known:
		e.Note = "it is not in this data folder's log"
	case !h.Ended:
		e.Note = "it has not ended"
	case h.Kept != "":
		e.Note = h.Kept
	case h.Unmerged && paths.Within(paths.Real(state), h.Workspace):
		e.Free, e.Note = "turnlog discard "+e.ID, "it has unmerged work"
	case h.Unmerged: // that work is only in its snapshots
		e.Free, e.Note = "turnlog purge "+e.ID, "it has unmerged work"
	default:
		e.Free = "turnlog purge " + e.ID
	}
}
