package ring1

import (
	"slices"
	"time"
)

// pace is the state of a subscriber that doesn't want every commit at once. Its outbox's mu guards it.
type pace struct {
	interval, delay time.Duration
	timer           *time.Timer
	armed           time.Time // when the timer fires; zero once it has
	sent            time.Time // when the last batch was
	since           time.Time // when something began to wait; zero if nothing does

	flushing bool // what waits from the commits up to flush is due
	flush    uint64

	every, skipped int // under event.Sample, which commits are kept, and how many since the last were not
}

// lagDelay is how long a sampling subscriber's count of dropped rows waits for a batch to go with.
const lagDelay = time.Second

// isDue reports whether the outbox, in which something waits, may send it. If not, it has the timer say when.
func (o *Outbox) isDue() bool {
	p := o.pace
	if p == nil {
		return true
	}
	p.flushing = p.flushing && o.hasThrough(p.flush)
	if p.flushing || o.end != nil || o.batcher.run != nil || o.snapshot != nil && o.snapshot.started {
		return true
	}
	now := time.Now()
	if p.since.IsZero() {
		p.since = now
	}
	due := p.since.Add(o.patience())
	if next := p.sent.Add(p.interval); next.After(due) {
		due = next
	}
	switch {
	case !due.After(now):
		return true
	case p.timer == nil:
		p.timer = time.AfterFunc(due.Sub(now), func() { o.update(func() { p.armed = time.Time{} }) })
	case !due.Equal(p.armed):
		p.timer.Reset(due.Sub(now))
	}
	p.armed = due
	return false
}

// patience returns how long what waits may wait for more.
func (o *Outbox) patience() time.Duration {
	b := &o.batcher
	switch {
	case o.snapshot != nil || o.skipped != nil || o.wanted != nil || o.folded != nil || o.behind != nil:
		return 0
	case len(b.waiting()) == 0 && o.pace.every > 0:
		return lagDelay
	case b.rows >= int(b.maxRows) || o.control.isFull(len(b.waiting()), b.size):
		return 0
	}
	return o.pace.delay
}

// hasInterval reports whether all that waits is to be sent in one run.
func (p *pace) hasInterval() bool { return p != nil && p.interval > 0 }

// rest is for when nothing waits.
func (p *pace) rest() {
	if p != nil {
		p.since, p.flushing = time.Time{}, false
	}
}

// skips reports whether sampling drops the next commit.
func (p *pace) skips() bool {
	if p == nil || p.every == 0 {
		return false
	}
	p.skipped = (p.skipped + 1) % p.every
	return p.skipped != 0
}

// Flush makes all that has been committed due, its watermark too, whatever the interval and the delay.
func (o *Outbox) Flush() {
	o.update(func() {
		o.oweWatermark()
		if p := o.pace; p != nil {
			p.flushing, p.flush = o.hasThrough(anySeq), o.dispatcher.Newest()
		}
	})
}

// gather starts a run of all that has come up in an interval.
func (o *Outbox) gather() {
	o.catchUp()
	folded := o.unfolded()
	o.lock()
	defer o.unlock()
	if all := slices.Concat(folded, o.batcher.popAll()); len(all) > 0 && o.isContinuous() {
		o.batcher.start(all...)
	}
}
