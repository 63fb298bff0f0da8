package ring1

import (
	"time"

	"github.com/viewd-db/viewd/internal/event"
)

const bufferStream = "buffer"

// starvedCommits is how many commits pile up for a subscriber that wants them before the writer gives way, once.
const starvedCommits = 16

// offer never waits: one stalled subscriber must not hold up a commit.
// It reports whether the subscriber is to be woken.
func (o *Outbox) offer(c commit) (wake bool) {
	if o.sharing == 0 {
		o.group.feed.share(o)
	}
	o.lock()
	switch {
	case o.skipped != nil || o.suspended != nil:
	case o.behind != nil || len(o.batcher.waiting()) > 0 && o.isOverQuota():
		o.fallBehind(c)
	default:
		o.accept(c)
		if len(o.batcher.waiting()) == starvedCommits && !o.control.isHeld() {
			o.dispatcher.starved = true
		}
	}
	return o.unlockToWake()
}

// accept puts a commit in the buffer, as the strategy has it.
func (o *Outbox) accept(c commit) {
	if o.pace.skips() {
		o.drop(int64(c.rows))
		return
	}
	if o.folded != nil {
		if o.mayFold(c.rows) {
			o.fold(c)
		} else {
			o.fallBehind(c)
		}
		return
	}
	b := &o.batcher
	b.push(c)
	o.dispatcher.config.Sink.RecordElementTransfer(o.group.feed.source.Name, bufferStream, c.last, len(b.waiting()))
	if b.size > int(o.control.MaxBytes) && len(b.waiting()) > 1 {
		o.own(c.last)
	}
	if o.isOver() {
		o.overflow(c.events[0].Time)
	}
}

func (o *Outbox) isOver() bool { return o.control.isOver(len(o.batcher.waiting()), o.batcher.size) }

// overflow is for when the newest commit has overfilled the buffer.
func (o *Outbox) overflow(at time.Time) {
	b := &o.batcher
	switch o.control.Strategy {
	case event.Lossless, event.Block:
		o.fallBehind(b.popNewest())
	case event.Conflate:
		if !o.mayFold(b.rows) {
			o.fallBehind(b.popNewest())
			return
		}
		o.pressed(true, at)
		o.startFold()
	case event.DropNewest:
		o.pressed(true, at)
		o.drop(int64(b.popNewest().rows))
		o.pressed(false, at)
	default:
		for o.pressed(true, at); o.isOver(); {
			o.drop(int64(b.popOldest().rows))
		}
		o.pressed(false, at)
	}
}

func (o *Outbox) drop(rows int64) {
	o.dropped += rows
	o.countDropped(rows)
}

func (o *Outbox) countDropped(rows int64) {
	o.counts.dropped += rows
	o.group.feed.dropped.Add(rows)
	o.dispatcher.dropped.Add(uint64(rows))
}

// pressed tells the sink that the buffer has overflowed, or no longer has.
func (o *Outbox) pressed(on bool, at time.Time) {
	o.dispatcher.config.Sink.RecordBackpressure(o.group.feed.source.Name, bufferStream, on, len(o.batcher.waiting()), at)
}

// own copies the rows of the waiting commits up to seq out of the batches that they share.
func (o *Outbox) own(seq uint64) {
	b := &o.batcher
	for waiting := b.waiting(); int(b.owned) < len(waiting) && waiting[b.owned].last <= seq; b.owned++ {
		c := &waiting[b.owned]
		if c.isCopy {
			continue
		}
		owned := c.compacted(&o.group.projection.shape.Schema)
		if owned.size < c.size {
			o.dispatcher.config.Sink.RecordCopy(o.group.feed.source.Name, "rows", "history", bufferStream, owned.size, "subscriber is slow")
		}
		b.count(c, -1)
		*c = owned
		b.count(c, 1)
	}
}

// stopSharing is own for the feed, and reports whether the outbox still shares a later commit.
// If a quota leaves no room for copies, the commits are lost to it as they are to the history.
func (o *Outbox) stopSharing(seq uint64) bool {
	if o.isIdle() {
		return false
	}
	o.lock()
	defer o.unlockAndWake()
	b := &o.batcher
	if waiting := b.waiting(); int(b.owned) < len(waiting) && waiting[b.owned].last <= seq && o.isOverQuota() {
		for len(b.waiting()) > int(b.owned) {
			o.fallBehind(b.popNewest())
		}
	}
	o.own(seq)
	return int(b.owned) < len(b.waiting())
}

func (o *Outbox) isOverQuota() bool { return o.quota.IsSpent() || o.dispatcher.buffers.IsSpent() }

// charge brings the quotas up to date with what the outbox holds.
func (o *Outbox) charge() {
	bytes := o.batcher.privateBytes()
	if o.folded != nil {
		bytes += o.folded.size
	}
	if bytes != o.charged {
		o.quota.Charge(bytes - o.charged)
		o.dispatcher.buffers.Charge(bytes - o.charged)
		o.charged = bytes
	}
}
