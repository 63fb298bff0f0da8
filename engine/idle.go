package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
)

// The watermark of an idle stream is a function of the clock, and rows are judged by that function: see idled.
// Commits make it known to views and subscribers, but only while one of those has a use for it.
// In a cluster they always do, as the leader doesn't know the others' subscribers.

// idlePace is the time from one such commit to the next, unless the stream's idle timeout is shorter.
const idlePace = time.Second

// idlers is the streams with an idle timeout whose watermarks somebody awaits. It needs the gate.
type idlers struct {
	awaited []*timeline // those whose alarms are set
	any     atomic.Bool // there are some; it needs no gate
	touched []uint32    // the streams to review at the end of the commit being applied
}

// idle moves the watermarks that are due by the clock alone. It follows the commit's writes.
func (c *commit) idle() {
	db := c.db
	if !db.applier.idlers.any.Load() {
		return
	}
	db.gate.Lock()
	defer db.gate.Unlock()
	if db.ticker.next() > c.timestamp {
		return
	}
	for _, t := range db.applier.idlers.awaited {
		if w := t.last(nil); t.alarm.at <= c.timestamp && w.IdleFrom < c.timestamp {
			c.mark(t, commitlog.Watermark{Stream: w.Stream, Time: idled(w, c.timestamp), IdleFrom: c.timestamp})
		}
	}
}

// reviewIdlers sets or clears the alarms of the streams that have been touched.
func (a *applier) reviewIdlers(now int64) {
	s := &a.idlers
	for _, id := range s.touched {
		r := a.relations[id]
		if r == nil { // it has been dropped
			continue
		}
		t := r.timeline
		if t.applied.IdleFrom == never || a.db.member == nil && !r.isAwaited(t.applied.IdleFrom, map[*relation]bool{}) {
			a.stopIdling(t)
			continue
		}
		if t.alarm.ring == nil {
			t.alarm.ring = func() { s.touched = append(s.touched, id) }
			s.awaited = append(s.awaited, t)
			s.any.Store(true)
		}
		// One that nobody awaited for a while is overdue, and gets the next commit.
		a.db.ticker.set(&t.alarm, max(t.applied.IdleFrom+min(r.IdleTimeout, idlePace).Microseconds(), now+1))
	}
	s.touched = s.touched[:0]
}

func (a *applier) stopIdling(t *timeline) {
	if s := &a.idlers; t.alarm.ring != nil {
		a.db.ticker.set(&t.alarm, never)
		t.alarm.ring, s.awaited = nil, slices.DeleteFunc(s.awaited, func(other *timeline) bool { return other == t })
		s.any.Store(len(s.awaited) > 0)
	}
}

// isAwaited reports whether r, or a view that reads it, has a subscriber, holds results back for event time,
// or has been fed since a stream's watermark was last made known.
func (r *relation) isAwaited(since int64, seen map[*relation]bool) bool {
	if seen[r] || r.feed == nil {
		return false
	}
	seen[r] = true
	return r.feed.HasSubscribers() || r.awaitsTime() || r.fed > since ||
		slices.ContainsFunc(r.readers.all, func(reader *relation) bool { return reader.isAwaited(since, seen) })
}

// awaitsTime also counts a view's open windows, which can age out only once they have closed.
func (r *relation) awaitsTime() bool {
	return r.flow != nil && (r.flow.Awaits() || r.store.HasOpenRows())
}

// noteFed is for a view that has been stepped. If it reads several streams, one that is idle holds up what it keeps
// of the others, though no result may depend on that. So their rows earn it a commit, once in each idlePace.
func (a *applier) noteFed(view *relation) {
	now := a.record.Timestamp
	if len(view.inputs) < 2 || view.progress.watermark == untimed || now-view.fed < idlePace.Microseconds() {
		return
	}
	timed, changed := 0, false
	for _, input := range view.inputs {
		if input.progress.watermark != untimed {
			timed, changed = timed+1, changed || len(input.changed) > 0
		}
	}
	if timed > 1 && changed {
		view.fed = now
		a.touchStreams(view, map[*relation]bool{})
	}
}

// touchStreams is for a relation that may have come to await the streams that it is or reads.
func (a *applier) touchStreams(r *relation, seen map[*relation]bool) {
	if r.progress.watermark == untimed || seen[r] {
		return
	}
	if seen[r] = true; r.IdleTimeout > 0 && r.timeline.alarm.ring == nil {
		a.idlers.touched = append(a.idlers.touched, r.ID)
	}
	for _, input := range r.inputs {
		a.touchStreams(input, seen)
	}
}

// listen is for a relation that has gained a subscriber, between two commits.
func (a *applier) listen(r *relation) {
	if a.touchStreams(r, map[*relation]bool{}); len(a.idlers.touched) > 0 {
		a.reviewIdlers(a.db.now())
		a.db.ticker.arm()
	}
}
