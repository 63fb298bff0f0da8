package sink

import (
	"context"
	"slices"
	"sync"

	"github.com/viewd-db/viewd/engine"
)

// Memory is a sink that keeps its latest events in a ring, for tests. It is its own handle:
// any goroutine may read it, during delivery and after Shutdown.
type Memory struct {
	mu      sync.Mutex
	ring    []engine.ChangeEvent
	total   int           // how many were ever delivered
	arrived chan struct{} // closed and replaced by each delivery
}

// NewMemory returns a sink that keeps that many events, and at least one.
func NewMemory(events int) *Memory {
	return &Memory{ring: make([]engine.ChangeEvent, max(1, events)), arrived: make(chan struct{})}
}

// Deliver adds the events, in place of the oldest once the ring is full.
func (m *Memory) Deliver(_ context.Context, batch engine.ChangeEventBatch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range batch.Events {
		m.ring[m.total%len(m.ring)] = e
		m.total++
	}
	close(m.arrived)
	m.arrived = make(chan struct{})
	return nil
}

// Flush has nothing to do.
func (*Memory) Flush(context.Context) error { return nil }

// Shutdown leaves the events to be read.
func (*Memory) Shutdown(context.Context) error { return nil }

// Events returns those that are kept, oldest first.
func (m *Memory) Events() []engine.ChangeEvent {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := m.total % len(m.ring)
	return slices.Concat(m.ring[next:min(m.total, len(m.ring))], m.ring[:next])
}

// Dropped returns how many events have made room for later ones.
func (m *Memory) Dropped() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(0, m.total-len(m.ring))
}

// Wait returns once the whole of a commit or snapshot at seq or later has arrived, or with the error of ctx.
func (m *Memory) Wait(ctx context.Context, seq uint64) error {
	for {
		m.mu.Lock()
		arrived := m.arrived
		isThere := slices.ContainsFunc(m.ring[:min(m.total, len(m.ring))], func(e engine.ChangeEvent) bool { return e.Seq >= seq && !e.More })
		if m.mu.Unlock(); isThere {
			return nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
