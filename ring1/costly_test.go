package ring1

import (
	"testing"
	"time"

	"github.com/viewd-db/viewd/filter"
)

func TestOnlyAFilterThatKeepsBeingSlowIsReferred(t *testing.T) {
	const slow, quick = 50 * time.Millisecond, time.Microsecond
	for name, test := range map[string]struct {
		pieces []time.Duration
		until  time.Duration
	}{
		"preempted twice":      {[]time.Duration{slow, slow, quick, slow, quick}, 0},
		"preempted while cold": {[]time.Duration{40 * quick, slow, 40 * quick}, 0},
		"slightly slow":        {[]time.Duration{100 * quick, 100 * quick, 100 * quick}, 0},
		"slow":                 {[]time.Duration{time.Millisecond, time.Millisecond, time.Millisecond, time.Millisecond}, time.Second},
		"very slow":            {[]time.Duration{slow, slow, slow}, 300 * (slow - workPerPiece - workPerRow)},
	} {
		feed, _ := newStream(t)
		g, until := subscribe(feed, BackpressureController{}).group, time.Duration(0)
		for _, took := range test.pieces {
			if g.spend(took, 1, 0) {
				until = time.Duration(g.cost.until) * time.Microsecond
			}
		}
		if until != test.until {
			t.Errorf("%s: referred for %v, want %v", name, until, test.until)
		}
	}
}

func TestReferredMembersShareTheirWork(t *testing.T) {
	feed, _ := newStream(t)
	g, w := &group{feed: feed, filter: &filter.Filter{}, projection: feed.whole}, &worked{}
	for seq := range uint64(300) {
		e := &entry{seq: seq, changes: inserts(make([]int, 4000)...)}
		first, _ := w.commitOf(g, e)
		if again, _ := w.commitOf(g, e); &again.events[0] != &first.events[0] || w.size > maxWorkedBytes {
			t.Fatalf("commit %d was worked out twice, or %d bytes are kept", seq, w.size)
		}
	}
	if old, _ := w.commitOf(g, &entry{changes: inserts(1)}); old.rows != 1 {
		t.Errorf("a commit that is no longer kept has %d rows", old.rows)
	}
}
