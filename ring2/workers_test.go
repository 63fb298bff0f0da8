package ring2

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/ring0"
	"github.com/viewd-db/viewd/ring1"
)

// snapshotsOnly is a registry over an empty relation, so that each callback gets one event.
type snapshotsOnly struct {
	Registry
	gate sync.Mutex
	feed *ring1.Feed
}

func newSnapshotsOnly(t *testing.T) *snapshotsOnly {
	pool := ring0.NewPool(ring0.Config{Reactors: 1})
	t.Cleanup(pool.Close)
	s := &snapshotsOnly{}
	shape := state.Shape{Schema: types.Schema{{Name: "n", Type: types.Bigint.Type()}}}
	s.feed = ring1.NewDispatcher(pool, ring1.DispatcherConfig{Gate: &s.gate, Frozen: &state.Budget{}}).
		NewFeed(ring1.FeedConfig{ID: 1, Name: "empty", Shape: shape}, noRows{}, 0)
	return s
}

func (s *snapshotsOnly) call(f func()) *Handle {
	s.gate.Lock()
	defer s.gate.Unlock()
	var config Config
	config.Feed, config.Filter = s.feed, &filter.Filter{}
	h, _ := s.SubscribeCallback(context.Background(), config, Func(func(context.Context, event.ChangeEvent) error {
		f()
		return nil
	}))
	return h
}

type noRows struct{}

func (noRows) Freeze(*filter.Filter) state.Cursor { return new(state.Budget).Copied(nil) }

func (noRows) HasAged() bool { return false }

// A further subscription on a connection is to cost at most 1 KB in all.
func TestASubscriptionIsSmall(t *testing.T) {
	if size := unsafe.Sizeof(Subscription{}); size > 256 {
		t.Errorf("it takes %d bytes", size)
	}
}

func TestEachStuckCallbackKeepsOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const handles, stuck = 300, 30
		s, release := newSnapshotsOnly(t), make(chan struct{})
		var returned atomic.Int32
		for i := range handles {
			s.call(func() {
				if i%(handles/stuck) == 0 {
					<-release
				}
				returned.Add(1)
			})
		}
		want := func(workers int, calls int32) {
			t.Helper()
			synctest.Wait()
			if running := s.workers.open - s.Len(); running != workers || returned.Load() != calls {
				t.Errorf("%d workers and %d calls, want %d and %d", running, returned.Load(), workers, calls)
			}
		}
		want(stuck, handles-stuck)
		close(release)
		want(0, handles)

		s.gate.Lock()
		s.feed.Close(event.ReasonShutdown)
		s.gate.Unlock()
		if err := s.Close(t.Context()); err != nil || s.Len() != 0 || s.workers.queue.Len() != 0 {
			t.Errorf("Close gave %v, and left %d entries", err, s.Len())
		}
	})
}

// Somebody may have woken a callback, and not yet have queued it, when the engine closes.
func TestCloseWaitsForACallbackThatHasNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSnapshotsOnly(t)
		h := s.call(func() {})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := s.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Close gave %v before the callback's last call", err)
		}
		if <-h.Done(); !errors.Is(h.Err(), event.ErrClosed) {
			t.Errorf("it ended with %v", h.Err())
		}
	})
}
