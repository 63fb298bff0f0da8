package ring2

import (
	"context"
	"sync"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/fifo"
	"github.com/viewd-db/viewd/internal/simd"
)

// workers runs callbacks on goroutines that start on demand and end when there is no work.
//
// While anything is queued, one worker is free: it is on its way to the queue, not in a callback.
// So a stuck callback holds up no other, and yet quick callbacks share a few goroutines between them.
// The queue holds each subscription at most once.
type workers struct {
	mu    sync.Mutex
	queue fifo.Queue[*Handle]
	open  int           // workers, and callbacks whose last call is still to come
	spare bool          // a worker has been started and has not yet looked at the queue
	idle  chan struct{} // closed when open comes to 0, if somebody waits for that
}

func (w *workers) submit(h *Handle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue.Push(h)
	w.keepSpare()
}

func (w *workers) keepSpare() {
	if !w.spare && w.queue.Len() > 0 {
		w.spare = true
		w.open++
		go w.work()
	}
}

func (w *workers) work() {
	defer w.release()
	var events []event.ChangeEvent
	for h := w.next(true); h != nil; h = w.next(false) {
		events = h.deliver(events)
	}
}

func (w *workers) next(wasSpare bool) *Handle {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spare = w.spare && !wasSpare
	if w.queue.Len() == 0 {
		return nil
	}
	simd.Prefetch(*simd.Ahead(w.queue.Items(), 0, 2))
	(*simd.Ahead(w.queue.Items(), 0, 1)).outbox.Prefetch()
	h := w.queue.Pop()
	w.keepSpare()
	return h
}

// expect has wait last until a matching release, though no worker may be running meanwhile.
func (w *workers) expect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open++
}

func (w *workers) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open--; w.open == 0 && w.idle != nil {
		close(w.idle)
		w.idle = nil
	}
}

// wait returns when no worker or callback is left, or ctx has ended.
func (w *workers) wait(ctx context.Context) error {
	w.mu.Lock()
	if w.open == 0 {
		w.mu.Unlock()
		return nil
	}
	idle := make(chan struct{})
	w.idle = idle
	w.mu.Unlock()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
