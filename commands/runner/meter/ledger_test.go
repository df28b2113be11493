package meter

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

// begin starts a call that the service has ordered with 10 dollars left, and returns its context.
func begin(t *testing.T, a *Account) context.Context {
	t.Helper()
	a.Report()()
	ctx, cancel := context.WithCancelCause(t.Context())
	if _, ok := a.Begin(ctx, 10, cancel); !ok {
		t.Fatal("the call may not start")
	}
	return ctx
}

func isCut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrDailyCap) }

func TestCallsThatRunAtOnceShareWhatIsLeft(t *testing.T) {
	var l Ledger
	earlier, a, b := &Account{Ledger: &l}, &Account{Ledger: &l}, &Account{Ledger: &l}
	earlier.setCost(50)
	earlier.Report()()
	first, second := begin(t, a), begin(t, b)
	a.setCost(4)
	b.setCost(5)
	if isCut(first) || isCut(second) {
		t.Fatal("a call was cut below the cap")
	}
	b.setCost(6)
	if !isCut(first) || !isCut(second) {
		t.Error("a call goes on at the cap")
	}
}

func TestACallThatEndsStillCountsForThoseThatGoOn(t *testing.T) {
	var l Ledger
	long, short := &Account{Ledger: &l}, &Account{Ledger: &l}
	ctx := begin(t, long)
	for range 3 {
		short.setCost(3)
		short.Report()()
	}
	long.setCost(1)
	if !isCut(ctx) {
		t.Error("the call goes on at the cap")
	}
}

func TestACallThatSpendsAloneIsLeftToItsOwnCap(t *testing.T) {
	a := &Account{Ledger: &Ledger{}}
	a.setCost(3) // an earlier call, which the service has counted
	ctx := begin(t, a)
	a.setCost(11)
	if isCut(ctx) {
		t.Error("the ledger has cut it")
	}
}

func TestNoCallStartsOnMoneyThatAnotherHasSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Ledger
		a, b := &Account{Ledger: &l}, &Account{Ledger: &l}
		a.setCost(4)
		b.setCost(6)
		a.Report()()
		started := make(chan bool, 1)
		go func() {
			_, ok := a.Begin(t.Context(), 6, nil) // the service has not heard of b's call
			started <- ok
		}()
		synctest.Wait()
		if len(started) > 0 {
			t.Fatal("it did not wait for the other call's report")
		}
		b.Report()()
		if <-started {
			t.Error("it started")
		}
	})
}

func TestACallThatIsReportedWhileTheServiceDecidesIsNotLost(t *testing.T) {
	var l Ledger
	a, b := &Account{Ledger: &l}, &Account{Ledger: &l}
	b.setCost(6)
	done := a.Report()
	b.Report()()
	done()
	if _, ok := a.Begin(t.Context(), 6, nil); ok {
		t.Error("it started")
	}
}
