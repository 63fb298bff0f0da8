package ring0

import (
	"runtime"
	"sync/atomic"
	"time"
)

// parker lets one goroutine wait for a condition that others bring about.
// Waking it costs one atomic load unless it is asleep.
type parker struct {
	asleep atomic.Bool
	bell   chan struct{}
	// yields has a long spin give way to goroutines that have work, such as the next commit's writer.
	// One that is locked to its thread doesn't, as it would take two wake-ups to come back.
	yields bool
}

const selfishSpin = 10 * time.Microsecond

// shortestTurn is less than any processor needs to read the clock and test a condition 64 times.
const shortestTurn = 20 * time.Nanosecond

func newBell() chan struct{} { return make(chan struct{}, 1) }

// wait spins for a while and then sleeps, until ready holds or it is woken. The caller checks again.
func (p *parker) wait(spin time.Duration, ready func() bool) {
	if spin > 0 {
		// The turns are counted too, as the clock stands still under testing/synctest.
		for start, left := time.Now(), spin; left > 0 && time.Since(start) < spin; left -= shortestTurn {
			for range 64 {
				if ready() {
					return
				}
			}
			if p.yields && time.Since(start) > selfishSpin {
				runtime.Gosched()
			}
		}
	}
	// Whoever makes ready true after this look also sees asleep, and rings.
	if p.asleep.Store(true); !ready() {
		<-p.bell
	}
	p.asleep.Store(false)
}

func (p *parker) wake() {
	if p.asleep.Load() {
		ring(p.bell)
	}
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
