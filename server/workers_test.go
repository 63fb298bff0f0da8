package server

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

type jobFunc func()

func (f jobFunc) work() { f() }

func TestStuckJobsHoldUpNoOtherAndLeaveFewWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w workers
		w.init()
		defer w.close()
		for range 3 {
			release := make(chan struct{})
			var free sync.WaitGroup
			for range 100 {
				free.Add(1)
				w.submit(requestsLane, jobFunc(func() { <-release }))
				w.submit(changesLane, jobFunc(free.Done))
			}
			free.Wait()
			close(release)
			synctest.Wait()
			w.mu.Lock()
			if w.idle != w.maxIdle || w.coming {
				t.Errorf("%d workers are idle, want %d; one is coming: %t", w.idle, w.maxIdle, w.coming)
			}
			w.mu.Unlock()
		}
	})
}

func TestLanesTakeTurns(t *testing.T) {
	var order []int
	w := workers{coming: true} // so that the test is the one worker
	for i, l := range []lane{changesLane, changesLane, changesLane, changesLane, requestsLane, requestsLane} {
		w.submit(l, jobFunc(func() { order = append(order, i) }))
	}
	for w.hasJobs() {
		w.next(false).work()
	}
	if want := []int{0, 4, 1, 5, 2, 3}; !slices.Equal(order, want) {
		t.Errorf("ran in the order %v, want %v", order, want)
	}
}
