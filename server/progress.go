package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// barrier is a sync that is waiting for the writer. Its lists are the writer's until done is closed.
type barrier struct {
	seq     uint64
	latest  uint64          // the last commit when it was set
	waiting []*subscription // not yet known to be caught up or held
	held    []*subscription
	done    chan struct{}
}

// sync returns its answer once all through its seq is on its way. It runs as a task,
// so no subscription starts or pauses meanwhile.
func (c *conn) sync(ctx context.Context, r *wire.Request) ([]byte, error) {
	var timeout <-chan time.Time
	if r.TimeoutMS > 0 {
		timeout = time.After(time.Duration(r.TimeoutMS) * time.Millisecond)
	}
	seq, err := c.server.await(ctx, r)
	if err != nil {
		return nil, err
	}
	latest := c.server.db.Seq()
	b := &barrier{seq: cmp.Or(seq, latest), latest: latest, done: make(chan struct{})}
	c.mu.Lock()
	b.waiting = c.live()
	c.mu.Unlock()
	for _, s := range b.waiting {
		s.handle.Flush()
	}
	c.mu.Lock()
	c.due.barrier = b
	c.startWriter()
	c.mu.Unlock()

	select {
	case <-b.done:
		return wire.AppendProgress(nil, r.ID, b.seq, idsOf(b.held)), nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	case <-timeout:
		c.lift(b)
		return nil, sqlerr.New(sqlerr.QueryCanceled, "timed out after %dms sending the changes through seq %d", r.TimeoutMS, b.seq)
	}
}

// lift takes a barrier out of the writer's rounds.
func (c *conn) lift(b *barrier) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due.barrier == b {
		c.due.barrier = nil
	}
}

// advance gives a round of turns to the subscriptions that a barrier waits for.
func (w *writer) advance(b *barrier) {
	for turns := 0; len(b.waiting) > 0; {
		s := b.waiting[0]
		if behind, held := s.handle.Behind(b.seq); behind {
			if turns++; turns > turnsPerRound {
				return
			}
			if !w.settle(b, s, held) {
				continue
			}
		}
		b.waiting = b.waiting[1:]
	}
	w.lift(b)
	close(b.done)
}

// settle gives a turn to a subscription that is behind, and reports whether the barrier is done with it.
// Even one that is held gets the turn, as notices need no demand.
//
// Notices and lags have no seq, so under constant writes Behind may never turn false. But a turn that starts
// after a commit later than the barrier has been sent, or that drains the subscription, leaves nothing from
// before it. The barrier's own commit would not do, as the difference of a modify may have the same seq.
func (w *writer) settle(b *barrier, s *subscription, wasHeld bool) bool {
	passed := s.sent > b.latest
	if drained := w.extraTurn(s); passed || !drained || !wasHeld {
		return passed || drained
	}
	behind, held := s.handle.Behind(b.seq)
	if held {
		b.held = append(b.held, s)
	}
	return held || !behind // otherwise a request or resume has just come
}

// idsOf returns the ids of subscriptions, oldest first.
func idsOf(subscriptions []*subscription) []wire.ID {
	slices.SortFunc(subscriptions, func(a, b *subscription) int { return cmp.Compare(a.handle.ID(), b.handle.ID()) })
	ids := make([]wire.ID, len(subscriptions))
	for i, s := range subscriptions {
		ids[i] = s.id
	}
	return ids
}
