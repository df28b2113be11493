package replay

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/eventstore"
)

// BenchmarkVerify reports how many bare scans of the table one Verify takes, and the most memory that Go holds meanwhile.
func BenchmarkVerify(b *testing.B) {
	for _, events := range []int64{200_000, 1_000_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			s := newSpecimen(b)
			for s.size < events {
				id := fmt.Sprint("e", s.size)
				s.add(execution.Stream(id), legalRun(id, 5, execution.Trace{Summary: "Changed the rounding in bill.go, and the tests pass", DurationMS: 1200})...)
			}
			s.seal().tips = nil
			scan := min(s.scan(), s.scan())
			debug.FreeOSMemory()
			peak := peakMemory()
			for b.Loop() {
				s.finds("")
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(scan), "scans")
			b.ReportMetric(peak(), "peak-MB")
			began := time.Now()
			s.finds("", func(source *Source) { source.Views = nil })
			b.ReportMetric(float64(time.Since(began))/float64(scan), "scans-without-views")
		})
	}
}

func (s *specimen) scan() time.Duration {
	began := time.Now()
	rows, err := s.db.Query("SELECT idx, stream, version, record FROM events ORDER BY idx")
	s.must(err)
	defer rows.Close()
	var e eventstore.Entry
	for err == nil && rows.Next() {
		err = rows.Scan(&e.Index, &e.Stream, &e.Version, &e.Record)
	}
	s.must(err)
	s.must(rows.Err())
	return time.Since(began)
}

// peakMemory samples until its result is called.
func peakMemory() func() float64 {
	result := make(chan float64)
	go func() {
		var m runtime.MemStats
		for peak := 0.0; ; {
			runtime.ReadMemStats(&m)
			peak = max(peak, float64(m.Sys-m.HeapReleased)/1e6)
			select {
			case result <- peak:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}
