package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/viewd-db/viewd/engine"
)

type fanOut struct {
	onError  func(child int, err error)
	children []engine.Sink
	failures []error // by child; one that has failed is shut down
}

// FanOut returns a sink that gives everything to each of several, side by side, at the pace of the slowest.
//
// A child that fails or panics is shut down and gets nothing more, while the others go on. OnError hears of it,
// or else slog's default logger. The whole fails only once no child is left. Where each must catch up
// after a failure, give each a CREATE SINK of its own.
func FanOut(onError func(child int, err error), children ...engine.Sink) engine.Sink {
	if onError == nil {
		onError = func(child int, err error) {
			slog.Error("a child of a fan-out has failed, and gets no more changes", "child", child, "error", err)
		}
	}
	return &fanOut{onError, slices.Clone(children), make([]error, len(children))}
}

func (f *fanOut) Deliver(ctx context.Context, batch engine.ChangeEventBatch) error {
	return f.survive(ctx, func(s engine.Sink) error { return s.Deliver(ctx, batch) })
}

func (f *fanOut) Flush(ctx context.Context) error {
	return f.survive(ctx, func(s engine.Sink) error { return s.Flush(ctx) })
}

func (f *fanOut) Shutdown(ctx context.Context) error {
	return errors.Join(f.each(func(s engine.Sink) error { return s.Shutdown(ctx) })...)
}

// survive makes a call of each child, and leaves out from then on those that fail.
func (f *fanOut) survive(ctx context.Context, call func(engine.Sink) error) error {
	errs := f.each(call)
	if ctx.Err() != nil { // no child is to blame, and none may be passed over
		return errors.Join(errs...)
	}
	for i, err := range errs {
		if err != nil {
			f.failures[i] = errors.Join(err, guarded(f.children[i], func(s engine.Sink) error { return s.Shutdown(ctx) }))
			f.onError(i, f.failures[i])
		}
	}
	if slices.Contains(f.failures, nil) {
		return nil
	}
	return errors.Join(f.failures...)
}

func (f *fanOut) each(call func(engine.Sink) error) []error {
	errs := make([]error, len(f.children))
	var calls sync.WaitGroup
	for i, child := range f.children {
		if f.failures[i] == nil {
			calls.Go(func() { errs[i] = guarded(child, call) })
		}
	}
	calls.Wait()
	return errs
}

func guarded(s engine.Sink, call func(engine.Sink) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return call(s)
}
