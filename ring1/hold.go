package ring1

import (
	"sync"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/event"
)

// Hold is a subscriber under event.Block whose buffer is full, or who has a gap. The writes that feed its relation are to wait.
type Hold struct {
	Outbox *Outbox
	Source uint32
	// Released is closed when the buffer has room, or the subscription has ended.
	Released <-chan struct{}
}

// holds is a dispatcher's set of them. Its lock is taken last of all.
type holds struct {
	count atomic.Int32
	mu    sync.Mutex
	all   map[*Outbox]hold
}

type hold struct {
	source   uint32
	released chan struct{}
}

// Holds returns the subscribers that are holding writers back. It needs no gate, and without any it takes no lock.
func (d *Dispatcher) Holds() (list []Hold) {
	if d.holds.count.Load() == 0 {
		return nil
	}
	d.holds.mu.Lock()
	defer d.holds.mu.Unlock()
	for o, h := range d.holds.all {
		list = append(list, Hold{o, h.source, h.released})
	}
	return list
}

// updateHold needs mu.
func (o *Outbox) updateHold() {
	if o.control.Strategy == event.Block {
		o.setHolding(o.end == nil && (o.behind != nil || o.control.isFull(len(o.batcher.waiting()), o.batcher.size)))
	}
}

func (o *Outbox) setHolding(holding bool) {
	if holding == o.control.holding {
		return
	}
	set := &o.dispatcher.holds
	set.mu.Lock()
	defer set.mu.Unlock()
	if o.control.holding = holding; holding {
		set.all[o] = hold{o.group.feed.source.ID, make(chan struct{})}
	} else {
		close(set.all[o].released)
		delete(set.all, o)
	}
	set.count.Store(int32(len(set.all)))
}
