// Package ring1 turns the reactors' NotificationRefs into ChangeEvents, and holds those
// for each subscriber, within bounds, until it asks for them.
package ring1

import (
	"cmp"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/ring0"
)

type (
	// ChangeEvent is some rows that one commit changed, or a part of a snapshot.
	ChangeEvent = event.ChangeEvent
	// ChangeEventBatch is events in order, with the first and last commit that they cover.
	ChangeEventBatch = event.ChangeEventBatch
)

// NotificationDataSource finds the rows that a ref of the commit being dispatched points at.
type NotificationDataSource interface {
	Resolve(ref *ring0.NotificationRef) batch.Change
}

// DispatcherConfig sets up a Dispatcher.
type DispatcherConfig struct {
	// Gate is held while a commit is applied and dispatched. Whoever holds it is between commits.
	Gate sync.Locker
	// Frozen bounds the memory that snapshots keep alive.
	Frozen *state.Budget
	// HistoryBytes and HistoryAge bound each relation's history. The defaults are 16 MiB and 5 minutes.
	HistoryBytes int
	HistoryAge   time.Duration
	// PinnedBytes takes the place of both for the commits that a Pin holds. The default is 256 MiB.
	PinnedBytes int
	// OnPinned, if set, is called with the gate held when Trim finds a pin in its way.
	OnPinned func()
	// BufferBytes bounds the buffers of all subscribers together. The default is 1 GiB.
	BufferBytes int
	// WorkBudget is how far one filter may overspend its allowance for each row. The default is 2 ms.
	// If it is negative, every Ring 1 predicate is left to its subscribers.
	WorkBudget time.Duration
	// WorkLimit is how long a filter and its projection may take on one batch before their subscribers are ended. The default is 5 s.
	WorkLimit time.Duration
	// Epoch tells this run of seqs from any other, in the handles, until SetEpoch. The default is random.
	Epoch string
	// Clock gives the commits' time. The default is time.Now.
	Clock func() time.Time
	Sink  ring0.EventSink
}

// DispatcherMetrics counts what a Dispatcher has done.
type DispatcherMetrics struct {
	Commits uint64
	Refs    uint64 // NotificationRefs that named rows
	Offers  uint64 // times that a commit had rows for a subscriber
	// Referrals counts the times that a subscriber had to check a commit itself, as its filter was too costly.
	Referrals uint64
	// Dropped counts the rows that subscribers were too slow for, or let go by sampling.
	Dropped uint64
	// BufferedBytes is the memory kept for slow subscribers, beyond what the histories hold anyway.
	BufferedBytes int
}

// Dispatcher drains the rings, and offers each commit to the subscribers that it concerns.
//
// It has no goroutine. The one that commits is its thread, so a write has been offered to every
// subscriber when it returns, and costs no wake-up on the way. Offering never waits for a subscriber.
// Except where noted, the methods of a Dispatcher and its Feeds need the gate.
type Dispatcher struct {
	config  DispatcherConfig
	pool    *ring0.Pool
	readers []*reader
	feeds   map[uint32]*Feed
	pins    map[uint32]*pins
	metrics DispatcherMetrics
	dropped atomic.Uint64
	buffers quota.Bytes
	holds   holds

	// The handles have one of these: the name of this run of seqs, or for a local feed, of this process.
	epoch, process string

	seq       atomic.Uint64
	begun     atomic.Uint64 // the last commit that publish has started on
	timestamp int64
	starved   bool
	folded    int // rows, in the last commit; see Outbox.mayFold

	finished int     // reactors that have ended their part of the commit
	drafts   []draft // for the groups with rows in it
	toWake   []Waker // have been offered it

	// Scratch, for the change being resolved.
	matches []match
	picked  map[*Projection]pickedChange
}

// reader collects a ring's refs for one change. They come together, since one reactor matches it whole.
type reader struct {
	hub  *ring0.NotificationHub
	refs []ring0.NotificationRef
	take func(*ring0.NotificationRef)
}

// NewDispatcher returns the dispatcher for a pool's rings.
func NewDispatcher(pool *ring0.Pool, config DispatcherConfig) *Dispatcher {
	config.HistoryBytes = cmp.Or(config.HistoryBytes, 16<<20)
	config.PinnedBytes = max(cmp.Or(config.PinnedBytes, 256<<20), config.HistoryBytes)
	config.HistoryAge = cmp.Or(config.HistoryAge, 5*time.Minute)
	config.Sink = cmp.Or[ring0.EventSink](config.Sink, ring0.NoopEventSink{})
	config.WorkLimit = cmp.Or(config.WorkLimit, 5*time.Second)
	config.WorkBudget = cmp.Or(config.WorkBudget, 2*time.Millisecond)
	if config.Clock == nil {
		config.Clock = time.Now
	}
	d := &Dispatcher{config: config, pool: pool, feeds: map[uint32]*Feed{}, pins: map[uint32]*pins{}, picked: map[*Projection]pickedChange{}}
	d.epoch, d.process = cmp.Or(config.Epoch, rand.Text()), rand.Text()
	d.buffers.Limit, d.holds.all = cmp.Or(config.BufferBytes, 1<<30), map[*Outbox]hold{}
	for _, hub := range pool.Hubs() {
		r := &reader{hub: hub}
		r.take = func(ref *ring0.NotificationRef) { d.take(r, ref) }
		d.readers = append(d.readers, r)
	}
	return d
}

// Seq returns the last commit that has been offered to all its subscribers. It needs no gate.
func (d *Dispatcher) Seq() uint64 { return d.seq.Load() }

// Newest returns the last commit that any subscriber may have, which is past Seq while that is being offered. It needs no gate.
func (d *Dispatcher) Newest() uint64 { return max(d.Seq(), d.begun.Load()) }

// Metrics returns the counts so far.
func (d *Dispatcher) Metrics() DispatcherMetrics {
	m := d.metrics
	m.Dropped, m.BufferedBytes = d.dropped.Load(), d.buffers.Used()
	return m
}

// ShouldYield reports whether, in the last commit, events were piling up for a subscriber that wants them.
// A writer that never blocks can keep it from a core for the scheduler's whole time slice, which is
// long enough to overflow its buffer, so the writer should then call runtime.Gosched.
func (d *Dispatcher) ShouldYield() bool { return d.starved }

// Drain empties every ring. After a commit's last ref, it publishes the commit.
func (d *Dispatcher) Drain() {
	for _, r := range d.readers {
		r.hub.Drain(r.take)
	}
}

func (d *Dispatcher) take(r *reader, ref *ring0.NotificationRef) {
	last := ref.Flags&ring0.FlagLast != 0
	if len(r.refs) > 0 && (last || ref.Source != r.refs[0].Source || ref.BatchOffset != r.refs[0].BatchOffset) {
		feed := d.feeds[r.refs[0].Source]
		d.resolve(feed, &feed.history, r.refs)
		d.metrics.Refs += uint64(len(r.refs))
		r.refs = r.refs[:0]
	}
	if !last {
		r.refs = append(r.refs, *ref)
	} else if d.finished++; d.finished == int(ref.Reactors) {
		d.finished = 0
		d.publish(ref.Seq, ref.Timestamp)
	}
}

func (d *Dispatcher) publish(seq uint64, timestamp int64) {
	d.begun.Store(seq)
	at := datetime.ToTime(timestamp)
	d.starved, d.folded = false, 0
	for i := range d.drafts {
		simd.Prefetch(unsafe.SliceData(simd.Ahead(d.drafts, i, 2).group.members))
		simd.Prefetch(simd.Ahead(d.drafts, i, 1).group.members[0])
		next := &d.drafts[i]
		g := next.group
		switch {
		case next.referred:
			e := g.feed.history.newest()
			for _, outbox := range g.members {
				outbox.refer(&e)
			}
			d.metrics.Referrals += uint64(len(g.members))
		case next.rows > 0:
			c := next.finish(seq, at)
			for i, outbox := range g.members {
				simd.Prefetch(*simd.Ahead(g.members, i, 1))
				if outbox.offer(c) {
					d.wakeSoon(outbox.waker)
				}
			}
			d.metrics.Offers += uint64(len(g.members))
		}
		g.draft, *next = 0, draft{offsets: next.offsets[:0]}
	}
	d.wake()
	if d.drafts = d.drafts[:0]; cap(d.drafts) > keptScratch {
		d.drafts = nil
	}
	if seq != d.Seq() { // or else only volatile feeds have changed
		d.metrics.Commits++
		d.timestamp = timestamp
		d.seq.Store(seq)
	}
}

// wakeTogether is how many subscribers are offered a commit before any of them is woken. One that ran at once
// would fight the dispatcher for the memory that they share, which costs both more than the work does.
const wakeTogether = 1024

func (d *Dispatcher) wakeSoon(w Waker) {
	if d.toWake = append(d.toWake, w); len(d.toWake) == wakeTogether {
		d.wake()
	}
}

func (d *Dispatcher) wake() {
	for _, w := range d.toWake {
		w.Wake()
	}
	d.toWake = recycle(d.toWake)
}
