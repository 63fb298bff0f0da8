package ring0

import (
	"sync/atomic"
)

// Reactor is a goroutine that does a share of each step, on a core of its own if it is pinned.
// The first also leads the jobs that are spread. An idle reactor sleeps.
type Reactor struct {
	pool *Pool
	id   int
	hub  *NotificationHub
	idle parker

	_     [cacheLine]byte
	share atomic.Int32
	_     [cacheLine]byte
}

// The states of a reactor's share of the current step. Whoever moves it from offered to taken does it,
// so the leader never waits for a reactor that is still waking up.
const (
	shareDone = iota
	shareOffered
	shareTaken
)

func (r *Reactor) lead() {
	for job := range r.pool.jobs {
		job(&r.pool.step)
		r.pool.finished.Store(true)
		ring(r.pool.bell)
	}
}

func (r *Reactor) follow() {
	p := r.pool
	hasWork := func() bool { return r.share.Load() == shareOffered || p.closed.Load() }
	for !p.closed.Load() {
		if r.tryShare() {
			p.reactors[0].idle.wake()
		}
		r.idle.wait(p.spin, hasWork)
	}
}

// tryShare does the reactor's share of the current step, unless somebody else has taken it.
func (r *Reactor) tryShare() bool {
	if !r.share.CompareAndSwap(shareOffered, shareTaken) {
		return false
	}
	r.pool.step.doShare(r.id)
	r.share.Store(shareDone)
	return true
}

// makeRoom gets the reactor's full ring drained.
func (r *Reactor) makeRoom() {
	if p := r.pool; p.step.spread {
		ring(p.bell)
		r.hub.room.wait(0, r.hub.ring.hasRoom)
	} else {
		p.drain()
	}
}
