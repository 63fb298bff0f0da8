package observe

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/ring0"
)

// It counts from a collector's first call, with new names, full tables and full queues, as an average would hide a rare allocation.
func TestNoMethodAllocates(t *testing.T) {
	names := []string{ring0.StageLog, ring0.StageCommit, ring0.Deliver, ring0.WriteStream, ""}
	for i := range 2 * tableSlots {
		names = append(names, fmt.Sprint("name", i))
	}
	if n := allocationsOf(func() { names = slices.Clone(names) }); n != 1 {
		t.Fatalf("one allocation was counted as %d", n)
	}
	for name, sink := range map[string]engine.EventSink{
		"noop":       engine.NoopEventSink{},
		"off":        NewCollector(engine.Off),
		"production": NewCollector(engine.Production),
		"diagnostic": NewCollector(engine.Diagnostic),
	} {
		start := time.Now()
		allocations := allocationsOf(func() {
			for i := range 2 * maxTraces {
				for _, name := range names {
					sink.Level()
					sink.RecordInvocation(name, name, start, start.Add(slowCommit), engine.Status(i%2))
					sink.RecordElementTransfer(name, name, uint64(i), i)
					sink.RecordBackpressure(name, name, i%2 == 0, i, start)
					sink.RecordCopy(name, name, name, name, largeCopy, name)
				}
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %d allocations", name, allocations)
		}
	}
}

// allocationsOf counts by call stack. testing.AllocsPerRun also counts what the runtime's own goroutines allocate meanwhile.
func allocationsOf(f func()) int64 {
	before := allocationsUnderProfiled()
	profiled(f)
	return allocationsUnderProfiled() - before
}

func profiled(f func()) {
	rate := runtime.MemProfileRate
	runtime.MemProfileRate = 1
	f()
	runtime.MemProfileRate = rate
}

func allocationsUnderProfiled() (count int64) {
	runtime.GC() // which publishes the profile
	var records []runtime.MemProfileRecord
	n, isWhole := 0, false
	for !isWhole {
		records = make([]runtime.MemProfileRecord, n+100)
		n, isWhole = runtime.MemProfile(records, true)
	}
	for _, r := range records[:n] {
		for frames, more := runtime.CallersFrames(r.Stack()), true; more; {
			var frame runtime.Frame
			if frame, more = frames.Next(); strings.HasSuffix(frame.Function, "/observe.profiled") {
				count += r.AllocObjects
			}
		}
	}
	return count
}
