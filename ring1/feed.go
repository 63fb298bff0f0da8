package ring1

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/ring0"
)

// Rows is where a feed's snapshots come from. Its methods are called with the gate held.
type Rows interface {
	// Freeze returns a cursor over the present rows: those that pass the filter, and perhaps others.
	Freeze(by *filter.Filter) state.Cursor
	// HasAged reports whether any row has been let go without a delete.
	HasAged() bool
}

// FeedConfig describes a relation to its subscribers.
type FeedConfig struct {
	ID    uint32
	Name  string
	Shape state.Shape
	// Retention is how long rows are kept, or 0 if they don't age out.
	Retention time.Duration
	// Local says that its rows do not follow from the log, so that its handles are for this process alone.
	Local bool
	// Volatile says that it also changes between commits, so that one seq stands for many states of it.
	// It then has no history: nobody resumes it, and whoever falls behind has lost what it missed.
	Volatile bool
}

// Feed is one relation as its subscribers see it: its rows, its history and their filters.
type Feed struct {
	dispatcher *Dispatcher
	source     *ring0.Source
	retention  time.Duration
	isLocal    bool
	rows       Rows
	version    atomic.Uint64 // the seq at which it took those rows
	history    history
	watermarks watermarks
	closed     error
	dropped    atomic.Int64

	subscribers int
	whole       *Projection
	projections map[string]*Projection // those in use
	groups      []*group               // by filter.Group, the first with that filter

	// sharing is the outboxes that may hold events on batches of the history. Once the history has
	// let those go, Trim has the outboxes copy their rows, so that one row doesn't keep a batch alive.
	sharing []*Outbox
	unswept int // bytes that the history has let go since
}

// NewFeed makes the changes that a relation has after a seq available to subscribers.
func (d *Dispatcher) NewFeed(config FeedConfig, rows Rows, seq uint64) *Feed {
	f := &Feed{
		dispatcher: d, source: d.pool.NewSource(config.ID, config.Name, new(filter.Index)),
		retention: config.Retention, isLocal: config.Local, history: history{lost: seq, volatile: config.Volatile},
		whole: &Projection{shape: config.Shape}, projections: map[string]*Projection{},
	}
	f.SetRows(rows, seq)
	d.feeds[config.ID] = f
	return f
}

// SetRows has later snapshots read the relation's next version. The commit seq, which is being applied,
// must record the difference between the two.
func (f *Feed) SetRows(rows Rows, seq uint64) {
	f.rows = rows
	f.version.Store(seq)
}

// IsAppendOnly reports whether the relation's rows are only ever added to.
func (f *Feed) IsAppendOnly() bool { return f.whole.shape.AppendOnly }

// HasSubscribers reports whether anybody follows the relation.
func (f *Feed) HasSubscribers() bool { return len(f.groups) > 0 }

// Subscribers returns how many follow the relation.
func (f *Feed) Subscribers() int { return f.subscribers }

// Dropped returns how many rows its subscribers have been too slow for, or have let go by sampling.
func (f *Feed) Dropped() int64 { return f.dropped.Load() }

// Source returns the relation as the reactors know it.
func (f *Feed) Source() *ring0.Source { return f.source }

// Record adds a commit's net change to the history, and returns it for the reactors to match.
func (f *Feed) Record(seq uint64, timestamp int64, changes []batch.Change) ring0.Changes {
	f.history.add(seq, timestamp, changes)
	return ring0.Changes{Source: f.source, List: changes}
}

// Trim holds the history to its bounds at the given time.
func (f *Feed) Trim(now int64) {
	if f.trim(now) && f.dispatcher.config.OnPinned != nil {
		f.dispatcher.config.OnPinned()
	}
}

// Shed empties a history that its last commit has taken far past its bound, as the next commit would. It reports whether it did.
func (f *Feed) Shed() bool {
	before := f.history.size
	if before > 2*f.dispatcher.config.HistoryBytes {
		f.trim(math.MaxInt64)
	}
	return f.history.size < before
}

// trim reports whether a pin was in the way.
func (f *Feed) trim(now int64) (pressed bool) {
	config := &f.dispatcher.config
	limit := config.HistoryBytes
	if f.history.volatile {
		limit = 0
	}
	dropped, pressed := f.history.trim(now-config.HistoryAge.Microseconds(), limit, f.dispatcher.pins[f.source.ID], config.PinnedBytes)
	if f.unswept += dropped; f.unswept <= f.history.size/2 {
		return pressed
	}
	f.unswept = 0
	for i, outbox := range slices.Backward(f.sharing) { // so the last, which fills a gap, has had its turn
		simd.Prefetch(f.sharing[max(i-8, 0)])
		if !outbox.stopSharing(f.history.lost) {
			f.unshare(outbox)
		}
	}
	return pressed
}

func (f *Feed) share(o *Outbox) {
	f.sharing = append(f.sharing, o)
	o.sharing = int32(len(f.sharing))
}

func (f *Feed) unshare(o *Outbox) {
	last := len(f.sharing) - 1
	f.sharing[o.sharing-1], f.sharing[last].sharing = f.sharing[last], o.sharing
	f.sharing[last], f.sharing, o.sharing = nil, f.sharing[:last], 0
}

// Notify sends a notice to every subscriber that is not confined.
func (f *Feed) Notify(notice *sqlerr.Error) {
	f.each(func(o *Outbox) {
		if !o.confined {
			o.tell(notice)
		}
	})
}

// NotifyAll is Notify for what tells nothing of any row.
func (f *Feed) NotifyAll(notice *sqlerr.Error) { f.each(func(o *Outbox) { o.tell(notice) }) }

// Close ends the feed. Each subscriber gets what waits for it, if it has the demand, and then the reason.
func (f *Feed) Close(reason string) { f.Fail(&event.ClosedError{Reason: reason}) }

// Fail is Close with an error of its own for the subscribers. Only the first of either counts.
func (f *Feed) Fail(err error) {
	if f.closed != nil {
		return
	}
	delete(f.dispatcher.feeds, f.source.ID)
	f.closed = err
	f.stopAnnouncing()
	f.each(func(o *Outbox) {
		o.update(o.oweWatermark)
		o.Close(f.closed)
	})
}

func (f *Feed) each(visit func(*Outbox)) {
	for _, g := range f.groups {
		for ; g != nil; g = g.next {
			for _, outbox := range g.members {
				visit(outbox)
			}
		}
	}
}
