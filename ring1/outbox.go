package ring1

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/ring0"
)

// OutboxConfig sets up an Outbox.
type OutboxConfig struct {
	Selection
	// SkipSnapshot starts with the next commit instead of the current rows.
	SkipSnapshot bool
	// Resume, if not nil, asks for the commits after a position instead. If they can't be had, a snapshot comes.
	Resume *event.Position
	// AcrossVersions gives a handle that lasts as long as the feed, whose history has the difference between versions.
	AcrossVersions bool
	Backpressure   BackpressureController
	// Sample says which commits event.Sample keeps: every so many.
	Sample int
	Batch  BatchConfig
	// Quota, if not nil, bounds this buffer together with others.
	Quota *quota.Bytes
	// Notice, if not nil, is sent first.
	Notice *sqlerr.Error
}

// Outbox holds what is due to one subscriber. The dispatcher offers commits, and never waits;
// the subscriber takes batches, and does in its own goroutine whatever else they cost.
// Its methods must be called without the gate.
//
// Locks are taken in this order: taking, the gate, mu.
//
// There may be millions, so its fields are packed: with its ring2.Subscription it comes to 256 bytes.
type Outbox struct {
	dispatcher *Dispatcher
	waker      Waker
	quota      *quota.Bytes
	pace       *pace // nil if every commit is wanted at once

	taking sync.Mutex
	mu     sync.Mutex

	// group is changed with all three locks held, so any one is enough to read it.
	group *group

	// Guarded by the gate.
	release  func(superseded bool)
	place    int32 // in group.members; -1 once it has left
	sharing  int32 // 1 more than its place in the feed's sharing, or 0
	confined bool

	skipsSnapshot, resumed bool // these never change

	// Guarded by mu.
	ended     bool
	told      uint32 // notices so far
	control   BackpressureController
	version   uint64 // of the feed, in the subscriber's handle
	counts    counts
	watermark int64  // the last that was sent
	end       *error // why it ends, once all that waits has been taken
	*backlog
}

// Waker is the subscriber of an Outbox. It is to call Take until that gives nothing, and Wake is then
// called once when there is more. Wake may be called with the gate held: it must not block, nor call the outbox.
type Waker interface{ Wake() }

// Open makes o, which must be new, an outbox that misses no later commit, and returns where its subscriber stands.
// It needs the gate. It takes over the selection, even if it fails.
func (o *Outbox) Open(config OutboxConfig, waker Waker) (event.Position, error) {
	f := config.Feed
	d := f.dispatcher
	*o = Outbox{
		dispatcher: d, waker: waker, quota: config.Quota,
		skipsSnapshot: config.SkipSnapshot, control: config.Backpressure, version: f.version.Load(), watermark: state.NoFrontier,
	}
	o.control.MaxCommits, o.control.MaxBytes = cmp.Or(o.control.MaxCommits, 1024), cmp.Or(o.control.MaxBytes, 16<<20)
	o.control.maxRows, o.control.awake = int32(cmp.Or(config.Batch.MaxRows, batch.MaxRows)), true
	if b := config.Batch; b.Delay > 0 || b.Interval > 0 || config.Sample > 0 {
		o.pace = &pace{interval: b.Interval, delay: b.Delay, every: config.Sample}
	}

	earliest := o.version
	if config.AcrossVersions {
		o.version, earliest = everyVersion, 0
	}
	at := event.Position{Handle: handleOf(f, o.version, config.Filter, config.projection())}
	if from := config.Resume; from != nil {
		_, kept := f.history.from(from.Seq + 1)
		if o.resumed = from.Handle == at.Handle && kept && earliest <= from.Seq && from.Seq <= d.Seq(); !o.resumed && o.control.keepsAll() {
			config.Abandon()
			return at, errCannotResume(from.Handle == at.Handle)
		}
	}
	f.join(o, &config.Selection)
	o.lock()
	defer o.unlock()
	switch {
	case o.resumed:
		at.Seq = config.Resume.Seq
		if missed, _ := f.history.from(at.Seq + 1); len(missed) > 0 {
			o.widen(at.Seq+1, d.Seq(), datetime.ToTime(missed[0].timestamp)).unseen = true
		}
	case config.SkipSnapshot && config.Resume == nil:
		at.Seq = d.Seq()
	default:
		o.snapshot = o.group.freeze()
	}
	if o.oweWatermark(); config.Notice != nil {
		o.addNotice(config.Notice)
	}
	return at, nil
}

func errCannotResume(sameHandle bool) error {
	why := "the handle is for another database, query or version of the relation"
	if sameHandle {
		why = "the history doesn't have the commits since"
	}
	return sqlerr.New(sqlerr.SnapshotTooOld, "cannot resume: %s: %w", why, &event.LagError{Fatal: true}).
		WithHint("Subscribe without resuming, or choose conflate to get a new snapshot.")
}

// Demand returns the handle for requesting batches.
func (o *Outbox) Demand() DemandHandle { return DemandHandle{o} }

// SetPaused stops or restarts the flow of batches. Commits are buffered meanwhile.
func (o *Outbox) SetPaused(paused bool) { o.update(func() { o.control.paused = paused }) }

// Pending reports whether anything from the commits up to seq, which must have been published, is yet to be taken.
func (o *Outbox) Pending(seq uint64) bool {
	o.taking.Lock()
	defer o.taking.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	// One that is held is not behind for a watermark alone.
	return !o.ended && (o.end != nil || o.backlog != nil && (o.hasRowsThrough(seq) || o.owesWatermark && !o.control.isHeld()))
}

// Through returns the last commit through which every row has been taken, or 0 once the subscription is ending.
func (o *Outbox) Through() uint64 {
	o.taking.Lock()
	defer o.taking.Unlock()
	seq := o.dispatcher.Seq()
	o.lock()
	defer o.unlock()
	if o.end != nil {
		return 0
	}
	if oldest, _, ok := o.oldest(); ok {
		return min(seq, max(oldest, 1)-1)
	}
	return seq
}

// canSend reports whether a batch or a lag is to be sent now.
func (o *Outbox) canSend() bool {
	if !o.hasThrough(anySeq) {
		o.pace.rest()
		return false
	}
	return !o.control.isHeld() && !o.isStuck() && o.isDue()
}

// maxNotices bounds the different notices that wait for a subscriber. Further ones are only counted.
const maxNotices = 8

func (o *Outbox) tell(notice *sqlerr.Error) { o.update(func() { o.addNotice(notice) }) }

func (o *Outbox) addNotice(notice *sqlerr.Error) {
	if o.suspended != nil { // it may be about a row that is now hidden
		return
	}
	o.told++
	if len(o.notices) < maxNotices && !slices.ContainsFunc(o.notices, func(n *sqlerr.Error) bool { return n.Message == notice.Message }) {
		o.notices = append(o.notices, notice)
	}
}

// Close ends the subscription once the subscriber has taken what waits, as far as it has the demand.
// Unlike the other methods, it may be called with the gate held, and by Wake.
func (o *Outbox) Close(reason error) { o.update(func() { o.end = new(cmp.Or(o.reason(), reason)) }) }

// reason returns why the subscription ends, or nil. It needs mu.
func (o *Outbox) reason() error {
	if o.end == nil {
		return nil
	}
	return *o.end
}

// Cancel ends the subscription at once, between two commits, and drops what waits.
// Take then gives the reason, unless the subscription had already ended.
func (o *Outbox) Cancel(reason error) {
	o.lockBetweenCommits()
	defer o.unlockBetweenCommits()
	o.stop(reason)
}

// stop is Cancel for one who has the gate and mu.
func (o *Outbox) stop(reason error) {
	if o.ended {
		return
	}
	o.discard()
	o.owesWatermark, o.suspended = false, nil
	if o.group.feed.leave(o); o.release != nil {
		o.release(false)
	}
	if o.wanted != nil {
		o.wanted.Abandon()
	}
	if o.pace != nil && o.pace.timer != nil {
		o.pace.timer.Stop()
	}
	o.end, o.ended, o.release, o.wanted, o.completing, o.notices, o.dropped = &reason, true, nil, nil, nil, nil, 0
}

// Take returns the next batch, with its events appended to the empty slice events, or false if there is
// none for now. An error for which event.Ends holds is final; any other is followed by more.
func (o *Outbox) Take(events []ChangeEvent) (out ChangeEventBatch, ok bool, err error) {
	o.taking.Lock()
	defer o.taking.Unlock()
	for {
		o.lock()
		var prepare func(*Outbox)
		switch {
		case o.ended:
			err = o.reason()
		case len(o.notices) > 0:
			err, o.notices = &event.Notice{Err: o.notices[0]}, o.notices[1:]
		case o.dropped > 0 && o.end != nil: // it needs no demand, as the end doesn't
			err, o.dropped = &event.LagError{Dropped: o.dropped}, 0
		case !o.canSend():
			if o.control.awake = o.end != nil; o.control.awake {
				prepare = (*Outbox).finish
			}
		case o.dropped > 0:
			err, o.dropped = &event.LagError{Dropped: o.dropped}, 0
		default:
			if prepare = o.unprepared(); prepare == nil {
				out, ok = o.send(events), true
			}
		}
		o.unlock()
		if prepare == nil {
			return out, ok, err
		}
		prepare(o)
	}
}

// unprepared returns the work that must be done, without mu, before there is a batch to send. It is nil if there is one.
func (o *Outbox) unprepared() func(*Outbox) {
	queued := len(o.batcher.waiting()) > 0
	switch {
	case o.batcher.run != nil || o.hasOnlyWatermark():
		return nil
	case o.wanted != nil:
		return (*Outbox).modify
	case o.snapshot != nil || o.skipped != nil:
		return (*Outbox).readSnapshot
	case o.pace.hasInterval():
		return (*Outbox).gather
	case queued:
		return nil
	case o.folded != nil:
		return (*Outbox).unfold
	}
	return (*Outbox).catchUp
}

func (o *Outbox) send(events []ChangeEvent) (out ChangeEventBatch) {
	if o.hasOnlyWatermark() {
		out = o.watermarkBatch(events)
	} else {
		var rows int
		out, rows = o.batcher.next(events)
		o.counts.delivered += int64(rows)
		o.reportDelivery(out.Events)
		o.addWatermarks(&out)
	}
	o.control.Demand.spend()
	if o.pace != nil {
		o.pace.sent, o.pace.since = time.Now(), time.Time{}
	}
	if out.More || o.skipped != nil {
		return out
	}
	// The handle changes with the selection, and with the version of its relation once the subscriber has that one's rows.
	g := o.group
	if version := g.feed.version.Load(); o.completing != nil || o.version < version && version <= out.LastSeq {
		if o.version = version; version > out.LastSeq {
			o.version = 0 // a handle that resumes nothing, until the next batch
		}
		out.Handle = handleOf(g.feed, o.version, g.filter, g.projection)
	}
	if o.completing != nil {
		out.Tag, o.completing = *o.completing, nil
	}
	return out
}

// reportDelivery tells the sink how long changes have taken to reach the subscriber.
func (o *Outbox) reportDelivery(events []ChangeEvent) {
	config := &o.dispatcher.config
	if len(events) > 0 && events[0].Type != event.Snapshot && config.Sink.Level() != ring0.Off {
		config.Sink.RecordInvocation(o.group.feed.source.Name, ring0.Deliver, events[0].Time, config.Clock(), ring0.Succeeded)
	}
}

// finish ends a subscription that has been closed, and takes no more. If that loses it changes which a new snapshot
// would not make up for, they are first reported as dropped.
func (o *Outbox) finish() {
	o.lockBetweenCommits()
	defer o.unlockBetweenCommits()
	lost := int64(o.batcher.changedRows())
	if o.behind != nil {
		lost += o.behind.rows
	}
	if lost == 0 || o.control.Strategy == event.Conflate {
		o.stop(o.reason())
		return
	}
	o.discard()
	o.completing, o.owesWatermark = nil, false // a watermark would vouch for the commits that were lost
	o.drop(lost)
}
