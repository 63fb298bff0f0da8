package ring1

import (
	"sync"

	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// backlog is all that waits in an outbox, in the order in which it leaves, but that the batcher's run precedes wanted.
// An outbox has one only while something does, or while it is locked, so an idle subscriber costs little memory.
type backlog struct {
	notices    []*sqlerr.Error
	dropped    int64 // rows not yet reported
	suspended  *suspension
	wanted     *modification
	completing *string // the tag of a modification that has been made but not wholly sent
	skipped    *skip   // all commits so far, if a new snapshot is due in their place
	snapshot   *snapshot
	batcher    NotificationBatcher
	folded     *fold
	behind     *gap
	// owesWatermark says that the latest watermark is to be sent, even with no rows.
	owesWatermark bool

	charged int // to the quotas
}

var backlogs = sync.Pool{New: func() any { return new(backlog) }}

// hasThrough reports whether anything waits that is not from a commit after seq.
func (b *backlog) hasThrough(seq uint64) bool { return b.owesWatermark || b.hasRowsThrough(seq) }

// hasRowsThrough is hasThrough for all but a watermark.
func (b *backlog) hasRowsThrough(seq uint64) bool {
	return b.batcher.hasThrough(seq) || len(b.notices) > 0 || b.dropped > 0 ||
		b.snapshot != nil || b.skipped != nil || b.wanted != nil || b.completing != nil || b.suspended != nil ||
		b.folded != nil && b.folded.first <= seq || b.behind != nil && b.behind.oldest() <= seq
}

// lock takes mu, for one who reads or changes the backlog.
func (o *Outbox) lock() {
	if o.mu.Lock(); o.backlog == nil {
		o.backlog = backlogs.Get().(*backlog)
		simd.Prefetch(o.backlog) // another core had it last
		o.batcher.maxRows = o.control.maxRows
	}
}

// unlock brings the quotas and the holds up to date.
func (o *Outbox) unlock() {
	o.charge()
	o.updateHold()
	if !o.hasThrough(anySeq) {
		backlogs.Put(o.backlog)
		o.backlog = nil
	}
	o.mu.Unlock()
}

// isIdle reports whether nothing waits.
func (o *Outbox) isIdle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backlog == nil
}

const anySeq = 1<<64 - 1

// update changes the outbox under mu.
func (o *Outbox) update(change func()) {
	o.lock()
	defer o.unlockAndWake()
	change()
}

// unlockAndWake also wakes the subscriber if Take would now give something.
func (o *Outbox) unlockAndWake() {
	if o.unlockToWake() {
		o.waker.Wake()
	}
}

// unlockToWake leaves that to the caller, and reports whether it must.
func (o *Outbox) unlockToWake() bool {
	ready := !o.control.awake && (o.end != nil || len(o.notices) > 0 || o.canSend())
	o.control.awake = o.control.awake || ready
	o.unlock()
	return ready
}

// Prefetch starts to bring into the cache what Take will need, for a subscriber whose turn is near. It never waits.
func (o *Outbox) Prefetch() {
	if o.mu.TryLock() {
		simd.Prefetch(o.group)
		simd.Prefetch(o.backlog)
		o.mu.Unlock()
	}
}

func (o *Outbox) lockBetweenCommits() {
	o.dispatcher.config.Gate.Lock()
	o.lock()
}

func (o *Outbox) unlockBetweenCommits() {
	o.unlockAndWake()
	o.dispatcher.config.Gate.Unlock()
}
