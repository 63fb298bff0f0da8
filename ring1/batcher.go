package ring1

import (
	"slices"
	"time"

	"github.com/viewd-db/viewd/internal/event"
)

// BatchConfig bounds a ChangeEventBatch in size and in time.
type BatchConfig struct {
	// MaxRows is the size at which a batch is full; the default is 4,096.
	MaxRows int
	// Delay is how long a change may wait for its batch to fill.
	// By default only what is already waiting is batched, so an idle system adds no delay.
	Delay time.Duration
	// Interval is the least time from one batch to the next, unless that continues it.
	Interval time.Duration
}

// NotificationBatcher queues a subscriber's commits and cuts them into batches.
// It splits a commit only if that alone fills a batch.
type NotificationBatcher struct {
	queue []commit  // from head on
	first [1]commit // the queue's memory, until a second commit waits
	// run is what must be sent before anything else, because a part has been, or because it belongs together.
	// No overflow strategy touches it, but for a new snapshot.
	run *run

	size, copied int // sums over the queue
	rows         int
	maxRows      int32
	head         int32
	owned        int32 // how many commits, from the front, share no batch with others
}

// run is events that are sent in one batch, or in several of which all but the last have More.
type run struct {
	commit
	sent int // rows of the first event
}

func (b *NotificationBatcher) waiting() []commit { return b.queue[b.head:] }

// hasThrough reports whether anything from a commit up to seq waits.
func (b *NotificationBatcher) hasThrough(seq uint64) bool {
	return b.run != nil && b.run.first <= seq || int(b.head) < len(b.queue) && b.queue[b.head].first <= seq
}

// changedRows counts the rows that wait, but for those of a snapshot.
func (b *NotificationBatcher) changedRows() int {
	rows := b.rows
	if r := b.run; r != nil && len(r.events) > 0 && r.events[0].Type != event.Snapshot {
		rows -= r.sent
		for _, e := range r.events {
			rows += e.Rows.Len()
		}
	}
	return rows
}

func (b *NotificationBatcher) push(c commit) {
	if b.queue == nil {
		b.queue = b.first[:0]
	} else if len(b.queue) == cap(b.queue) && int(b.head) > len(b.queue)/2 {
		kept := copy(b.queue, b.waiting())
		clear(b.queue[kept:])
		b.queue, b.head = b.queue[:kept], 0
	}
	if b.queue = append(b.queue, c); len(b.queue) == 2 {
		b.first[0] = commit{}
	}
	b.count(&c, 1)
}

func (b *NotificationBatcher) count(c *commit, sign int) {
	b.size, b.rows = b.size+sign*c.size, b.rows+sign*c.rows
	if c.isCopy {
		b.copied += sign * c.size
	}
}

func (b *NotificationBatcher) popOldest() commit {
	c := b.queue[b.head]
	b.queue[b.head] = commit{}
	b.head, b.owned = b.head+1, max(b.owned-1, 0)
	if b.count(&c, -1); int(b.head) == len(b.queue) {
		b.queue, b.head = nil, 0
	}
	return c
}

func (b *NotificationBatcher) popNewest() commit {
	last := len(b.queue) - 1
	c := b.queue[last]
	b.queue[last], b.queue = commit{}, b.queue[:last]
	b.owned = min(b.owned, int32(last)-b.head)
	b.count(&c, -1)
	return c
}

// popAll empties the queue.
func (b *NotificationBatcher) popAll() []commit {
	all := slices.Clone(b.waiting())
	*b = NotificationBatcher{run: b.run, maxRows: b.maxRows}
	return all
}

// start has some commits, which may have no events, sent next as one run. There must be no other.
func (b *NotificationBatcher) start(commits ...commit) {
	b.run = &run{commit: commits[0]}
	b.run.events = slices.Clip(b.run.events)
	for _, c := range commits[1:] {
		b.run.events, b.run.last = append(b.run.events, c.events...), c.last
		b.run.size, b.run.isCopy = b.run.size+c.size, b.run.isCopy || c.isCopy
	}
}

// queuedCommitBytes is about what a commit costs a subscriber beyond the batches that it shares.
const queuedCommitBytes = 256

// privateBytes returns the memory that is kept for this subscriber alone.
// One shared commit counts as nothing, so that a subscriber which keeps up never touches a quota.
func (b *NotificationBatcher) privateBytes() int {
	bytes := b.copied + max(len(b.waiting())-1, 0)*queuedCommitBytes
	if b.run != nil && b.run.isCopy {
		bytes += b.run.size
	}
	return bytes
}

// next appends the events of one batch, and returns it with its number of rows. Something must be waiting.
func (b *NotificationBatcher) next(events []ChangeEvent) (out ChangeEventBatch, rows int) {
	if b.run == nil && b.queue[b.head].rows > int(b.maxRows) {
		b.start(b.popOldest())
	}
	if b.run != nil {
		return b.nextOfRun(events)
	}
	out.FirstSeq = b.queue[b.head].first
	for len(b.waiting()) > 0 && rows+b.queue[b.head].rows <= int(b.maxRows) {
		c := b.popOldest()
		events, rows, out.LastSeq = append(events, c.events...), rows+c.rows, c.last
	}
	out.Events = events
	return out, rows
}

func (b *NotificationBatcher) nextOfRun(events []ChangeEvent) (out ChangeEventBatch, rows int) {
	r := b.run
	out.FirstSeq, out.LastSeq = r.first, r.last
	for len(r.events) > 0 && rows < int(b.maxRows) {
		e, from := r.events[0], r.sent
		to := min(e.Rows.Len(), from+int(b.maxRows)-rows)
		if r.sent = to; to == e.Rows.Len() {
			r.events, r.sent = r.events[1:], 0
		}
		e.Reset, e.More = e.Reset && from == 0, e.More || to < e.Rows.Len()
		e.Rows, e.Old = slice(e.Rows, from, to), slice(e.Old, from, to)
		events, rows = append(events, e), rows+to-from
		out.Reset, out.More = out.Reset || e.Reset, e.More
	}
	if out.Events = events; len(r.events) == 0 {
		b.run = nil
	} else {
		out.More, out.LastSeq, r.first = true, events[len(events)-1].Seq, r.events[0].Seq
	}
	return out, rows
}

func slice(rows event.Rows, from, to int) event.Rows {
	if rows.Len() == 0 {
		return rows
	}
	return event.Slice(rows, from, to)
}
