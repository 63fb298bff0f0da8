package server

import (
	"runtime"
	"sync"

	"github.com/viewd-db/viewd/internal/fifo"
)

// job is a connection's runner or writer. It may wait for as long as it likes.
type job interface{ work() }

// A lane is a queue of jobs. The lanes take turns, so a request and its answer don't wait for a commit to reach a thousand connections.
type lane uint8

const (
	changesLane lane = iota
	requestsLane
)

// workers runs the jobs of each lane in the order given. While any job waits, one worker is on its way to the queues,
// so a job that is stuck holds up no other. Jobs that are not stuck are taken by the workers that are already running:
// a commit that reaches a thousand connections wakes a few goroutines, whose stacks have grown already.
type workers struct {
	mu      sync.Mutex
	called  sync.Cond
	lanes   [2]fifo.Queue[job] // a connection has at most two here
	turn    lane
	coming  bool // a worker has been started or woken, and has not yet looked at the queue
	idle    int
	maxIdle int
	closed  bool
	all     sync.WaitGroup
}

func (w *workers) init() { w.called.L, w.maxIdle = &w.mu, 2*runtime.GOMAXPROCS(0) }

// submit never waits.
func (w *workers) submit(l lane, j job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lanes[l].Push(j)
	w.call()
}

// call needs mu.
func (w *workers) call() {
	if w.coming {
		return
	}
	if w.coming = true; w.idle == 0 {
		w.all.Go(w.serve)
		return
	}
	w.idle--
	w.called.Signal()
}

func (w *workers) serve() {
	for j := w.next(true); j != nil; j = w.next(false) {
		j.work()
	}
}

// next returns nil if the worker is to end.
func (w *workers) next(isNew bool) job {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.coming = w.coming && !isNew
	for !w.hasJobs() {
		if w.closed || w.idle == w.maxIdle {
			return nil
		}
		w.idle++
		w.called.Wait()
		w.coming = false
	}
	if w.lanes[w.turn].Len() == 0 {
		w.turn ^= 1
	}
	j := w.lanes[w.turn].Pop()
	if w.turn ^= 1; w.hasJobs() {
		w.call()
	}
	return j
}

func (w *workers) hasJobs() bool { return w.lanes[changesLane].Len()+w.lanes[requestsLane].Len() > 0 }

// close ends the workers. No job may be submitted from now on.
func (w *workers) close() {
	w.mu.Lock()
	w.closed = true
	w.called.Broadcast()
	w.mu.Unlock()
	w.all.Wait()
}
