package execution

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/domain/work"
)

func TestOnlyAnEndedExecutionIsPurgedAndItCannotGoOn(t *testing.T) {
	running(t, "").when(Purge{}).refused(fault.WrongState, "it has not ended").
		errs(work.CategoryAuth, "logged out").
		when(Purge{}).then("blobs.purged").
		when(Purge{}).then("").
		when(Recover{By: bob}).refused(fault.WrongState, "was purged")
}

var wasApplied = work.DeliveryFinished{Written: true, Before: "first", After: "work", Branch: "turnlog/e", Removed: true}

func (s *scenario) finishesPurge(blobs *BlobsDeleted, ties Ties) *scenario {
	return s.when(FinishPurge{Purge: s.state.purgedAt, Blobs: blobs, Ties: ties})
}

func (s *scenario) isPurging(want bool) *scenario {
	s.t.Helper()
	return s.expect("the purge is unfinished", s.state.Leftovers().Purging, want)
}

func (s *scenario) expires(scope Scope, ties Ties) *scenario {
	return s.when(Expire{Scope: scope, Before: s.moment.Now.Add(-time.Hour), Ties: ties})
}

func TestAPurgeIsUnfinishedUntilItsBlobsAreDeletedAndItsFilesAreAskedFor(t *testing.T) {
	s := privately(t).delivers(wasApplied)
	ended := s.state.Summary().UpdatedAt
	s.after(time.Hour).when(Purge{}).isPurging(true)
	s.when(FinishPurge{Purge: s.state.purgedAt - 1, Blobs: &BlobsDeleted{}}).then("")
	s.finishesPurge(nil, Ties{NeededBy: "child"}).then("").isPurging(true)
	s.finishesPurge(&BlobsDeleted{}, Ties{NeededBy: "child"}).then("blobs.deleted").isPurging(true)
	s.finishesPurge(&BlobsDeleted{}, Ties{}).then("delivery.requested").isPurging(false).expect("what goes", s.state.delivery.Remove, work.Removal{Snapshots: true})
	s.delivers(work.DeliveryFinished{Refusal: "the disk is read-only"}).expect("the error", s.state.PurgeSummary("").Error, "the disk is read-only")
	s.when(Purge{}).then("blobs.purged").finishesPurge(&BlobsDeleted{}, Ties{}).then("blobs.deleted delivery.requested").delivers(work.DeliveryFinished{})
	s.when(Purge{}).then("").expect("what is left", s.state.Leftovers(), Leftovers{}).expect("its last update", s.state.Summary().UpdatedAt, ended)
}

func TestAPurgeOfUnmergedWorkLeavesItsWorkspaceToADiscard(t *testing.T) {
	s := privately(t).delivers(work.DeliveryFinished{Refusal: "it has changed"}).when(Purge{}).finishesPurge(&BlobsDeleted{}, Ties{})
	s.expect("what goes", s.state.delivery.Remove, work.Removal{Snapshots: true})
	s.delivers(work.DeliveryFinished{}).contains(s.state.PurgeSummary("").Stays, "turnlog discard e")
	s.when(Discard{}).expect("what goes", s.state.delivery.Remove, work.Removal{Snapshots: true})
}

func TestAnAgeCountsFromTheLastThingThatWasDoneWithTheWork(t *testing.T) {
	s := privately(t)
	s.after(2*time.Hour).expires(ScopeAll, Ties{}).then("")
	s.delivers(work.DeliveryFinished{Refusal: "it has changed", Branch: "turnlog/e"})
	s.after(2*time.Hour).expires(ScopeAll, Ties{}).refused(fault.WrongState, "turnlog apply e")
	s.expires(ScopeWorkspace, Ties{}).refused(fault.WrongState, "turnlog apply e")
	s.when(Apply{}).after(2*time.Hour).expires(ScopeAll, Ties{}).refused(fault.WrongState, "its apply waits for a runner")
	s.delivers(wasApplied).after(time.Hour).expires(ScopeAll, Ties{}).then("")
	s.after(time.Second).expires(ScopeAll, Ties{NeededBy: "child"}).refused(fault.WrongState, "execution child")
	s.expires(ScopeWorkspace, Ties{}).then("delivery.requested").delivers(work.DeliveryFinished{})
	s.expires(ScopeWorkspace, Ties{}).then("").expires(ScopeAll, Ties{}).then("blobs.purged").expires(ScopeAll, Ties{}).then("")
}

func TestWorkWithNoWorkspaceGoesOnWithoutWaitingForItsCleanup(t *testing.T) {
	s := given(t, "workspace: null")
	s.ready.Folder = "/empty"
	s.claims().errs(work.CategoryAuth, "logged out").after(2*time.Hour).expires(ScopeWorkspace, Ties{}).then("delivery.requested")
	late := s.state.Offer(work.Profile{Runner: s.runner}, work.PoolDeliver).Report()
	late.Delivery = &work.DeliveryFinished{}
	s.when(Recover{By: bob}).then("execution.reopened").expect("the pool", s.state.Need().Pool, work.PoolProcess).sends(late).then("")
}

func TestWorkThatIsOnlyInItsWorkspaceOrSnapshotsIsUnmerged(t *testing.T) {
	undone := work.DeliveryFinished{Written: true, Before: "work", After: "first"}
	noBranch := wasApplied
	noBranch.Branch = ""
	held := privately(t).delivers(work.DeliveryFinished{Branch: "turnlog/e"})
	held.state.guardChanges = map[guardedCheck][]string{{command: "make"}: {"Makefile"}}
	noSnapshots := privately(t).delivers(work.DeliveryFinished{})
	noSnapshots.state.location.Snapshot = ""
	for _, c := range []struct {
		s    *scenario
		says string
	}{
		{privately(t).delivers(wasApplied), ""},
		{privately(t).delivers(work.DeliveryFinished{Branch: "mine"}), ""},
		{privately(t).delivers(wasApplied).when(Undo{}).delivers(undone), ""},
		{privately(t).delivers(work.DeliveryFinished{Refusal: "no"}).when(Discard{}).delivers(work.DeliveryFinished{Removed: true}), ""},
		{held, "turnlog accept e"},
		{noSnapshots, "its result is in"},
		{privately(t).delivers(noBranch).when(Undo{}).delivers(undone), "was undone"},
		{privately(t).when(Cancel{}).delivers(work.DeliveryFinished{Refusal: "it was canceled"}), "it ended as canceled"},
		{privately(t).delivers(wasApplied).when(Continue{By: bob, Text: texts.Output{Text: "take it back"}}).claims().leaves("first").passes(3).
			delivers(work.DeliveryFinished{Refusal: "it has changed"}), "turnlog apply e"},
	} {
		if got := c.s.state.unmerged(); !strings.Contains(got, c.says) || c.says == "" && got != "" {
			t.Errorf("unmerged is %q, want %q", got, c.says)
		}
	}
}

func TestMayNameBlobsKnowsEveryMemberThatNamesOne(t *testing.T) {
	for holder, name := range blobFields {
		v := reflect.New(holder).Elem()
		if MayNameBlobs([]byte(canonical(v.Interface()))) {
			t.Errorf("an empty %s may name a blob", holder)
		}
		v.FieldByName(name).SetString("abc")
		if !MayNameBlobs([]byte(canonical(v.Interface()))) {
			t.Errorf("the blob in %s.%s is missed", holder, name)
		}
	}
}
