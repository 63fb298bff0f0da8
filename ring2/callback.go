package ring2

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/ring1"
)

// Callback receives a subscription's events. Its methods are called one at a time, on a worker
// that holds up nobody else, and may call anything of the engine.
type Callback interface {
	// OnChange gets each event. Its context is cancelled when the subscription or the engine is ending.
	// An error or a panic ends the subscription. Returning that context's error counts as no failure.
	OnChange(ctx context.Context, event event.ChangeEvent) error
	// OnError gets notices and lags, and last of all any failure that ended the subscription.
	OnError(err error)
	// OnComplete is the last call when the subscription was cancelled or closed instead.
	OnComplete()
}

// Func is a Callback that wants only the events. The subscription's Err tells why it ended.
type Func func(ctx context.Context, event event.ChangeEvent) error

// OnChange calls f.
func (f Func) OnChange(ctx context.Context, e event.ChangeEvent) error { return f(ctx, e) }

// OnError does nothing.
func (Func) OnError(error) {}

// OnComplete does nothing.
func (Func) OnComplete() {}

// PanicError is a panic in a callback.
type PanicError struct {
	Value any // nil if the callback called runtime.Goexit
	Stack []byte
}

func (e *PanicError) Error() string {
	if e.Value == nil {
		return "callback called runtime.Goexit"
	}
	return fmt.Sprint("callback panicked: ", e.Value)
}

// Handle controls a subscription that a Callback consumes.
type Handle struct {
	Entry
	ctx      context.Context
	callback Callback
	done     chan struct{}
	own      ties // here, they are in the cache whenever it is
}

// SubscribeCallback has a callback consume a subscription. The caller holds the gate.
func (r *Registry) SubscribeCallback(ctx context.Context, config Config, callback Callback) (*Handle, error) {
	h := &Handle{callback: callback, done: make(chan struct{})}
	h.ties = &h.own
	h.ctx, h.stop = context.WithCancelCause(ctx)
	if config.Backpressure.Strategy == event.Block {
		h.ctx = context.WithValue(h.ctx, ownOutbox{&h.outbox}, true)
	}
	if err := r.register(ctx, &h.Entry, config, (*callbackWaker)(h)); err != nil {
		h.stop(err)
		return nil, err
	}
	r.workers.expect()
	r.workers.submit(h)
	return h, nil
}

// callbackWaker is a Handle as its outbox sees it.
type callbackWaker Handle

func (h *callbackWaker) Wake() { h.registry.workers.submit((*Handle)(h)) }

// ownOutbox is a key in the context of the callback that takes from it.
type ownOutbox struct{ *ring1.Outbox }

// IsOwn reports whether ctx comes from the callback that a hold waits for. Its writes must not be held, or it never would go on.
func IsOwn(ctx context.Context, hold ring1.Hold) bool {
	return ctx.Value(ownOutbox{hold.Outbox}) != nil
}

// Done is closed when the subscription has ended and the callback's last call has returned.
func (h *Handle) Done() <-chan struct{} { return h.done }

// deliver calls the callback until nothing more waits. It returns its scratch space for events.
func (h *Handle) deliver(events []event.ChangeEvent) []event.ChangeEvent {
	returned := false
	defer func() {
		// Like a panic, runtime.Goexit must not leave the subscription without an end.
		if value := recover(); !returned {
			h.end(&PanicError{Value: value, Stack: debug.Stack()})
			h.registry.workers.submit(h)
		}
	}()
	for {
		out, ok, err := h.take(events[:0])
		if !ok && err == nil {
			returned = true
			return events
		}
		if err != nil {
			if reason := h.Err(); reason != nil {
				returned = true
				h.finish(reason)
				return events
			}
			h.callback.OnError(err)
			continue
		}
		if events = out.Events; len(events) == 0 {
			h.reader.Passed(&out)
		}
		for i, e := range events {
			if i > 0 && h.ctx.Err() != nil && h.Err() != nil {
				break
			}
			before := h.reader.Position
			h.reader.PassedEvent(&out, i)
			if err := h.callback.OnChange(h.ctx, e); err != nil {
				h.reader.Position = before // a resume is to bring the event again
				h.end(h.reasonFor(err))
				break
			}
			if h.receipts != nil && !e.More {
				_ = h.receipts.Keep(e.Seq) // it fails only if the subscription has been ended
			}
		}
		clear(events)
	}
}

// reasonFor tells a callback that failed from one that gave up because its context was cancelled.
func (h *Handle) reasonFor(err error) error {
	if ended := h.ctx.Err(); ended == nil || !errors.Is(err, ended) {
		return err
	}
	if cause := context.Cause(h.ctx); errors.Is(cause, event.ErrClosed) {
		return cause
	}
	return event.ErrCancelled
}

// finish makes the last call. A panic in it has nowhere to go, and is recovered by deliver.
func (h *Handle) finish(reason error) {
	defer h.registry.workers.release()
	defer close(h.done)
	defer h.stop(reason)
	if errors.Is(reason, event.ErrCancelled) || errors.Is(reason, event.ErrClosed) {
		h.callback.OnComplete()
	} else {
		h.callback.OnError(reason)
	}
}
