// Package live keeps a typed copy of a subscription's result, alike for an embedded engine and over
// the network. The public packages alias its types, so the comments here are their documentation.
package live

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// maxSyncPause is the longest that Wait leaves between two calls of Sync.
const maxSyncPause = 250 * time.Millisecond

// Source is the subscription that a Copy receives from.
type Source interface {
	TryRecv() (event.ChangeEventBatch, bool, error)
	Key() []string
	Order() []event.Order
	Retention() time.Duration
	Modify(ctx context.Context, tag string, params ...any) error
	Cancel()

	// Sync hurries all through a commit on its way to TryRecv.
	Sync(ctx context.Context, seq uint64) error
	// Through returns a commit through which TryRecv has given everything, or 0.
	// It is for the goroutine that receives.
	Through() uint64
}

// NotMade is Sync's error for a commit that can't be found.
func NotMade(seq, last uint64) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "commit %d has not been made: the last is %d", seq, last)
}

// Copy is a query's result as values of the struct type T, which a goroutine of its own keeps current.
// It shows whole commits only. Its methods may be called from any goroutine.
type Copy[T any] struct {
	source Source
	life   context.Context    // its cause is why the copy ended
	asks   chan chan struct{} // has the follower take in what waits, and then close the channel
	tags   chan uint64        // holds the last tag, except while a Modify is under way

	mu      sync.Mutex
	current Version[T]
	changed chan struct{} // closed when current is replaced; nil if nobody waits
	notice  error
}

// Open calls subscribe with the settings that a copy needs, and returns once the first snapshot is whole.
// The subscription must end when ctx does.
func Open[T any](ctx context.Context, settings request.Subscribe, subscribe func(request.Subscribe) (Source, error)) (*Copy[T], error) {
	if err := check(settings); err != nil {
		return nil, err
	}
	ready := make(chan struct{}, 1)
	settings.Overflow = cmp.Or(settings.Overflow, event.Conflate)
	settings.OnReady = func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	}
	source, err := subscribe(settings)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.Background())
	c := &Copy[T]{source: source, life: life, asks: make(chan chan struct{}), tags: make(chan uint64, 1)}
	c.tags <- 0
	f := &follower[T]{copy: c, table: newTable(source.Order(), source.Key(), source.Retention(), decodeStructs[T])}
	go f.run(ready, end)

	if _, err := c.await(ctx, func(v Version[T]) bool { return v.rows != nil }); err != nil {
		c.Cancel()
		return nil, err
	}
	return c, nil
}

// check refuses the options under which a copy would lack rows, or stand still.
func check(s request.Subscribe) error {
	var option string
	switch {
	case s.SkipSnapshot:
		option = "SkipSnapshot"
	case s.Resume != nil:
		option = "ResumeFrom"
	case s.Durable != "":
		option = "Durable"
	case s.Demand != nil:
		option = "Demand"
	case s.OnReady != nil:
		option = "OnReady"
	case s.Overflow == event.DropOldest, s.Overflow == event.DropNewest, s.Overflow == event.Sample:
		option = "the overflow strategy " + s.Overflow.String()
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "a live copy must receive every row, so it can't take %s", option)
}

// Current returns the latest version. Once the copy has ended, that is the last whole one.
func (c *Copy[T]) Current() Version[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// Versions yields the current version, and then the latest each time that rows or a watermark have arrived, or rows have aged out.
// A slow loop skips versions, and holds nothing up. It stops after yielding the final error or that of ctx,
// and silently after Cancel.
func (c *Copy[T]) Versions(ctx context.Context) iter.Seq2[Version[T], error] {
	return func(yield func(Version[T], error) bool) {
		var seen *tree
		for {
			v, err := c.await(ctx, func(v Version[T]) bool { return v.rows != seen })
			if errors.Is(err, event.ErrCancelled) || !yield(v, err) || err != nil {
				return
			}
			seen = v.rows
		}
	}
}

// Wait returns a version that reflects the commit seq, such as that of a write, whether or not the commit
// changed the result. It doesn't wait for an interval or a batch delay. The commit must have been made,
// on any node of a cluster.
func (c *Copy[T]) Wait(ctx context.Context, seq uint64) (Version[T], error) {
	// Syncing waits while a link is down, but must not outlast the copy.
	syncing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	// A remote source can still be behind after a Sync, and then only a later one tells that it has caught up.
	reached := func(v Version[T]) bool { return v.Seq >= seq }
	for pause := time.Millisecond; !reached(c.Current()) && syncing.Err() == nil; pause = min(2*pause, maxSyncPause) {
		if err := c.source.Sync(syncing, seq); err != nil && syncing.Err() == nil {
			return Version[T]{}, err
		}
		c.settle(syncing)
		brief, stop := context.WithTimeout(syncing, pause)
		_, _ = c.await(brief, reached) // the loop's condition tells how that went
		stop()
	}
	return c.await(ctx, reached)
}

// settle returns once the follower has taken in what has arrived, or has published a version.
func (c *Copy[T]) settle(ctx context.Context) {
	_, changed := c.watch()
	done := make(chan struct{})
	for asks := c.asks; ; asks = nil {
		select {
		case asks <- done:
			continue
		case <-done:
		case <-changed:
		case <-ctx.Done():
		}
		return
	}
}

// Modify gives the query new parameters, and returns the first version that it sees with those,
// or with the parameters of a later Modify. If the parameters are refused, nothing has changed.
func (c *Copy[T]) Modify(ctx context.Context, params ...any) (Version[T], error) {
	var tag uint64
	select {
	case tag = <-c.tags:
	case <-ctx.Done():
		return Version[T]{}, sqlerr.From(ctx.Err())
	}
	tag++
	err := c.source.Modify(ctx, strconv.FormatUint(tag, 10), params...)
	if c.tags <- tag; err != nil {
		return Version[T]{}, err
	}
	return c.await(ctx, func(v Version[T]) bool { return v.tag >= tag })
}

// Cancel ends the subscription, and waits for the copy's goroutine.
func (c *Copy[T]) Cancel() {
	c.source.Cancel()
	<-c.Done()
}

// Done is closed when the copy has stopped following its result.
func (c *Copy[T]) Done() <-chan struct{} { return c.life.Done() }

// Err returns why the copy has stopped, or nil if it hasn't: the subscription's final error,
// or that of a row which T can't hold.
func (c *Copy[T]) Err() error { return context.Cause(c.life) }

// Notice returns the subscription's latest *Notice, or nil. It tells of a row that was left out.
func (c *Copy[T]) Notice() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notice
}

func (c *Copy[T]) note(notice error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notice = notice
}

func (c *Copy[T]) publish(v Version[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current = v; c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// watch returns the current version, and a channel that is closed when there is another.
func (c *Copy[T]) watch() (Version[T], <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.current, c.changed
}

// await returns a version that is wanted. The last version of a copy that has ended still counts.
func (c *Copy[T]) await(ctx context.Context, wanted func(Version[T]) bool) (Version[T], error) {
	for ctx.Err() == nil {
		end := c.Err() // read first, as nothing is published after it
		v, changed := c.watch()
		if wanted(v) {
			return v, nil
		}
		if end != nil {
			return Version[T]{}, end
		}
		select {
		case <-changed:
		case <-c.Done():
		case <-ctx.Done():
		}
	}
	return Version[T]{}, sqlerr.From(ctx.Err())
}
