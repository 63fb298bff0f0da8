package ring1

import (
	"math"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// BackpressureStrategy says what happens when a subscriber's buffer is full.
type BackpressureStrategy = event.Overflow

// BackpressureController decides whether a subscriber may be sent a batch, and when its buffer is full.
type BackpressureController struct {
	// MaxCommits and MaxBytes bound the buffer; the defaults are 1,024 and 16 MiB.
	// An empty buffer takes one commit of any size.
	MaxCommits, MaxBytes int32
	Demand               DemandBackpressure
	Strategy             BackpressureStrategy

	paused  bool
	awake   bool  // the subscriber will call Take again without being woken
	holding bool  // it is among the dispatcher's holds
	maxRows int32 // of a batch; it is here to fill the struct's padding
}

func (c *BackpressureController) isHeld() bool { return c.paused || c.Demand.isSpent() }

// keepsAll reports whether the subscriber is to get each commit in turn, or else an end.
func (c *BackpressureController) keepsAll() bool {
	return c.Strategy == event.Lossless || c.Strategy == event.Block
}

func (c *BackpressureController) isFull(commits, bytes int) bool {
	return commits >= int(c.MaxCommits) || bytes >= int(c.MaxBytes)
}

// Under event.Block, a full buffer has room for the writes that are under way, and for those that are never held.
const blockSlackCommits, blockSlackBytes = 1024, 64 << 20

func (c *BackpressureController) isOver(commits, bytes int) bool {
	if c.Strategy == event.Block {
		return commits > int(c.MaxCommits)+blockSlackCommits || commits > 2 && bytes > int(c.MaxBytes)+blockSlackBytes
	}
	return commits > int(c.MaxCommits) || commits > 1 && bytes > int(c.MaxBytes)
}

// DemandBackpressure counts the batches that a subscriber has asked for, as in Reactive Streams.
// The zero value is unlimited demand.
type DemandBackpressure struct {
	left uint64 // 1 more than the batches allowed, or 0 for any number
}

// Demand allows n batches, and after that only those requested.
func Demand(n int64) DemandBackpressure { return DemandBackpressure{uint64(n) + 1} }

func (d *DemandBackpressure) isSpent() bool { return d.left == 1 }

func (d *DemandBackpressure) spend() {
	if d.left > 1 {
		d.left--
	}
}

// add makes the demand unlimited once it can no longer be counted.
func (d *DemandBackpressure) add(n int64) {
	if d.left == 0 || d.left+uint64(n) > math.MaxInt64 {
		d.left = 0
	} else {
		d.left += uint64(n)
	}
}

// DemandHandle is how a subscriber asks for more.
type DemandHandle struct{ outbox *Outbox }

// Request allows n more batches. Requests add up; n must be positive.
func (h DemandHandle) Request(n int64) error {
	if n <= 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a request must be for at least 1 batch, not %d", n)
	}
	h.outbox.update(func() { h.outbox.control.Demand.add(n) })
	return nil
}
