package execution

import (
	"fmt"
	"time"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// purging is the part that knows what the execution has given up. BlobsPurged is the intent. It has two
// results: BlobsDeleted from the service, and a work.ActionClean from the runner that has the files.
type purging struct {
	purgedAt int64 // the version of the last BlobsPurged, or 0
	// blobsPending lasts until BlobsDeleted, and filesPending until a runner is asked to delete the files.
	blobsPending, filesPending bool
	// sharedRemoved is true once that request has included the folders that its plan shares.
	sharedRemoved bool
	// allPurged and allCleaned are true if nothing has happened since the last purge, or the last cleanup.
	allPurged, allCleaned bool
}

// BlobsPurged says that the blobs named by the execution's earlier events may be gone, and its snapshots too.
type BlobsPurged struct {
	Reason string `json:"reason,omitempty"`
	// Full is true in every new record. An older purge left the workspace alone, and had no result on record.
	Full bool `json:"full,omitzero"`
}

// BlobsDeleted records that the blobs of the last purge are gone, but for those that other executions name.
type BlobsDeleted struct {
	Deleted int `json:"deleted"`
	Kept    int `json:"kept"`
}

func (*BlobsPurged) EventType() string  { return "blobs.purged" }
func (*BlobsDeleted) EventType() string { return "blobs.deleted" }

func (e *BlobsPurged) apply(s *State, m event.Meta) {
	s.purgedAt = m.Version
	s.allPurged = e.Full
	s.blobsPending = e.Full
	s.filesPending = e.Full && s.hasFiles()
}

func (*BlobsDeleted) apply(s *State, _ event.Meta) { s.blobsPending = false }

// isCleanup reports whether an event only records that blobs or files are deleted.
func isCleanup(fact event.Data) bool {
	switch e := fact.(type) {
	case *BlobsPurged, *BlobsDeleted:
		return true
	case *work.DeliveryRequested:
		return e.Action == work.ActionClean
	case *work.DeliveryFinished:
		return e.Action == work.ActionClean
	}
	return false
}

func (p *purging) noteUse() { p.allPurged, p.allCleaned = false, false }

func (p *purging) noteCleanRequested(r work.Removal) {
	p.allCleaned = true
	if r.Snapshots {
		p.filesPending = false
		p.sharedRemoved = r.Shared
	}
}

// PurgedAt returns the version of the last purge, or 0. The blobs of earlier events may be gone.
func (s *State) PurgedAt() int64 { return s.purgedAt }

// AwaitsBlobDeletion reports whether the last purge has yet to delete blobs.
func (s *State) AwaitsBlobDeletion() bool { return s.blobsPending }

// WorkingSince returns a time from which on a runner may have stored blobs that it has yet to report. It is zero if no
// runner has anything to report.
func (s *State) WorkingSince() time.Time {
	switch {
	case s.running != nil:
		return s.runningSince
	case s.backgroundUnwanted() || s.jobUnwanted():
		return s.created // no event says when a runner begins to end those
	}
	return time.Time{}
}

// hasFiles reports whether a runner may have stored files for the execution.
func (s *State) hasFiles() bool {
	ranHere := s.epoch > 0 && (s.folder != "" || s.confinement != nil || !s.spec.Workspace.IsZero())
	return s.source == nil && (s.location.Dir != "" || ranHere)
}

// Purge gives up the blobs and files of an execution that has ended. The execution can never be reopened
// afterwards. FinishPurge has to follow.
type Purge struct{ Reason string }

func (c Purge) decide(d *decision) error {
	if d.ended == nil {
		return fault.New(fault.WrongState, "cannot purge %s: it has not ended", d.spec.ID)
	}
	if !d.allPurged || d.cleanError() != "" {
		d.emit(&BlobsPurged{Reason: c.Reason, Full: true})
	}
	return nil
}

// cleanError says why the last cleanup could not delete everything, or is "".
func (s *State) cleanError() string {
	if last := s.lastDelivery; last != nil && last.Action == work.ActionClean && s.delivery == nil && !s.filesPending {
		return last.Refusal
	}
	return ""
}

// Ties is what other streams say about whether an execution's files are still needed.
type Ties struct {
	// PlanEnded is when its plan ended. It is zero if there is no plan, or if that is still running.
	PlanEnded time.Time
	// Merged is true if its plan has merged its branch, also through a later attempt.
	Merged bool
	// NeededBy is another execution that needs its files, or "".
	NeededBy string
}

// FinishPurge records how far a purge has come, and asks a runner to delete the files.
type FinishPurge struct {
	// Purge is the State.PurgedAt that Blobs is about. Blobs is nil if some have yet to be deleted.
	Purge int64
	Blobs *BlobsDeleted
	Ties
}

func (c FinishPurge) decide(d *decision) error {
	if d.purgedAt == 0 || c.Purge != d.purgedAt {
		return nil
	}
	if c.Blobs != nil && d.blobsPending {
		d.emit(c.Blobs)
	}
	sharedDue := !c.PlanEnded.IsZero() && !d.sharedRemoved && d.hasFiles()
	if (d.filesPending || sharedDue) && d.delivery == nil && c.NeededBy == "" {
		d.requestClean(c.Ties, true, "")
	}
	return nil
}

func (d *decision) requestClean(ties Ties, snapshots bool, reason string) {
	e := work.DeliveryRequested{Action: work.ActionClean, Remove: work.Removal{Snapshots: snapshots, Shared: !ties.PlanEnded.IsZero()}, Reason: reason}
	switch unmerged := d.unmerged(); {
	case d.removed || d.spec.Workspace.Kind() == spec.InPlace:
	case unmerged == "":
		e.Remove.Workspace = true
	case !ties.Merged: // else the workspace has passed to the attempt that was merged
		e.Held = fmt.Sprintf("%s has work that is not merged; `turnlog discard %s` removes it", d.location.Dir, d.spec.ID)
	}
	d.emit(&e)
}

// A PurgeReport is the outcome of a purge of any number of executions.
type PurgeReport struct {
	DryRun         bool            `json:"dry_run,omitzero" doc:"Nothing was deleted, and no blobs were counted"`
	Deleted        int             `json:"deleted" doc:"Blobs that were deleted"`
	Kept           int             `json:"kept" doc:"Blobs that were kept because another execution refers to them"`
	Postponed      int             `json:"postponed,omitzero" doc:"Blobs that running work may have stored too. They are deleted later, unless an event then refers to them"`
	Executions     []PurgeSummary  `json:"executions" doc:"Those that were purged, or have given up their workspace"`
	KeptExecutions []KeptExecution `json:"kept_executions" doc:"Those that were left as they are"`
	Next           string          `json:"next,omitempty" doc:"The cursor for the next request, if more executions are old enough"`
}

// A KeptExecution is one that a purge has left as it is.
type KeptExecution struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// A PurgeSummary says what a purge or cleanup has done with an execution's files.
type PurgeSummary struct {
	ID      string `json:"id"`
	Stays   string `json:"workspace_kept,omitempty" doc:"Why its workspace was not removed"`
	Pending string `json:"pending,omitempty" doc:"Why its files have not been deleted yet. They will be, with no further request"`
	Error   string `json:"error,omitempty" doc:"Why its files could not be deleted. Another purge of its id tries again"`
}

// PendingOnRunner is the PurgeSummary.Pending of files that only wait for a runner.
const PendingOnRunner = "they wait for a runner on the host that has them"

// PurgeSummary returns the outcome of the last purge or cleanup. neededBy is Ties.NeededBy.
func (s *State) PurgeSummary(neededBy string) PurgeSummary {
	v := PurgeSummary{ID: s.spec.ID, Error: s.cleanError()}
	switch {
	case s.delivery != nil:
		v.Pending = PendingOnRunner
	case s.filesPending && neededBy != "":
		v.Pending = "the execution " + neededBy + " still needs them"
	default:
		v.Stays = s.keptReason
	}
	return v
}

// IsCleaning reports whether a runner has been asked to delete files, and has not answered yet.
func (s *State) IsCleaning() bool { return s.isPending(work.ActionClean) }
