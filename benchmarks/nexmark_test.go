package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/benchmarks/flink"
	"github.com/viewd-db/viewd/benchmarks/nexmark"
)

func TestSmallNexmark(t *testing.T) {
	t.Setenv(flink.Variable, t.TempDir())
	for _, b := range nexmarkBenchmarks(20_000) {
		f, err := b.run(1)
		if r := b.report(f); err != nil || r.Ours <= 0 || r.Theirs != 0 || r.Ratio != 0 {
			t.Errorf("the report is %+v, with the error %v", r, err)
		}
	}
}

func TestNexmarkRatioIsOverTheQueriesThatBothRan(t *testing.T) {
	s := nexmarkSuite{results: []figures{{ours: 2, theirs: 1}, {ours: 1000}, {ours: 32, theirs: 4}}}
	if f, err := s.mean(1); err != nil || !near(f.ours, 8) || !near(f.theirs, 2) {
		t.Errorf("the figures are %+v, with the error %v", f, err)
	}
}

func TestMissingFlinkIsSkipped(t *testing.T) {
	t.Setenv(flink.Variable, t.TempDir())
	note, err := flinkJob{}.note(nil, 1, 1)
	if err != nil || !strings.Contains(note, "skipped") || runtime.GOOS == "linux" && !strings.Contains(note, "micromamba create") {
		t.Errorf("the note is %q, with the error %v", note, err)
	}
}

func TestWrongFlinkAnswerFails(t *testing.T) {
	job := flinkGroup([]trade{{name: [6]byte([]byte(symbol(0))), price: 2}})
	answer := flink.Sums{Rows: 1, Ints: []int64{6<<8 + '0', 1, 0, 0}, Floats: []float64{0, 0, 2, 2}}
	must(t, job.check(answer))
	answer.Floats[3]++
	wantError(t, job.check(answer), "the sums are")
}

func TestWrongNexmarkAnswerFails(t *testing.T) {
	wrong := nexmark.Query{Name: "q0", Plain: nexmark.Queries[1].Plain}
	_, err := (&nexmarkSuite{events: batchRows}).run(wrong, 1)
	wantError(t, err, "the sums of the columns")
}

func TestHeapLevelsOff(t *testing.T) {
	for _, v := range heapViews {
		t.Run(v.name, func(t *testing.T) {
			_, err := v.run(2_000_000)
			must(t, err)
		})
	}
}

func TestGrowingHeapFails(t *testing.T) {
	unbounded := heapViews[0]
	unbounded.query = "SELECT auction, bidder, count(*) AS bids FROM bid GROUP BY auction, bidder"
	_, err := unbounded.run(200_000)
	wantError(t, err, "the heap has grown")
}
