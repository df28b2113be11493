package commands

import (
	"fmt"
	"testing"

	"github.com/turnlog/turnlog/domain/ci"
)

func TestTheRunsOfOneCheckAreRecordedTogether(t *testing.T) {
	const checks, runs = 150, 3
	var reports []ci.Reported
	for i := range int64(checks * runs) {
		reports = append(reports, ci.Reported{Report: ci.Report{Name: fmt.Sprint(i % checks), Run: i}})
	}
	appendOf, total := map[string]int{}, 0
	for i, part := range appendsOf(reports) {
		for _, r := range part {
			if first, seen := appendOf[r.Name]; seen && first != i {
				t.Fatalf("check %s is in appends %d and %d", r.Name, first, i)
			}
			appendOf[r.Name] = i
			total++
		}
	}
	if total != checks*runs {
		t.Fatalf("%d reports are recorded, want %d", total, checks*runs)
	}
}
