package ring0

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/filter"
)

// MaxReactors is the most reactors that a pool can have.
const MaxReactors = 1024

// Config sets up a Pool. The zero value gives an unpinned reactor for each core that the process may use.
type Config struct {
	Reactors int
	// Pin binds each reactor to a core, where the system allows it.
	Pin bool
	// RingSlots is the size of each ring, rounded up to a power of two. The default is 4,096.
	RingSlots int
	Sink      EventSink
}

// spinTime is how long a reactor looks for more work before it sleeps. It bridges the gaps between
// the steps of a commit, and between one large commit and the next, which would each have to wake a thread.
const spinTime = 200 * time.Microsecond

// Pool is the reactors of one engine. It runs one job at a time.
type Pool struct {
	reactors []*Reactor
	spin     time.Duration
	pinned   atomic.Int32
	closed   atomic.Bool
	running  sync.WaitGroup

	jobs     chan func(*Step) // to the first reactor
	finished atomic.Bool
	bell     chan struct{} // to the caller of Run: a ring is full, or the job has finished
	drain    func()
	step     Step
	started  time.Time
}

// NewPool starts the reactors.
func NewPool(config Config) *Pool {
	// GOMAXPROCS follows both the affinity mask and the CPU quota.
	cores := runtime.GOMAXPROCS(0)
	p := &Pool{jobs: make(chan func(*Step)), bell: newBell(), started: time.Now()}
	p.step = Step{pool: p, sink: cmp.Or[EventSink](config.Sink, NoopEventSink{})}
	p.step.timed, p.step.notifyTask = stepsWanted(p.step.sink), p.step.notifyShare
	for id := range cmp.Or(config.Reactors, min(cores, MaxReactors)) {
		r := &Reactor{pool: p, id: id, idle: parker{bell: newBell(), yields: !config.Pin}}
		r.hub = &NotificationHub{
			ring: newNotificationRing(cmp.Or(config.RingSlots, 4096)), reactor: id, sink: p.step.sink,
			makeRoom: r.makeRoom, room: parker{bell: newBell()},
		}
		p.reactors = append(p.reactors, r)
	}
	// With more reactors than cores, one that spins only keeps another from working.
	if len(p.reactors) <= cores {
		p.spin = spinTime
	}
	var cpus []int
	if config.Pin {
		cpus = allowedCPUs()
	}
	// Processes that share a large machine by quota should not all pick its first cores.
	first := rand.IntN(len(cpus) + 1)
	var started sync.WaitGroup
	for id, r := range p.reactors {
		started.Add(1)
		p.running.Go(func() {
			if len(cpus) > 0 {
				if unpin, ok := pin(cpus[(first+id)%len(cpus)]); ok {
					defer unpin()
					p.pinned.Add(1)
				}
			}
			if started.Done(); id == 0 {
				r.lead()
			} else {
				r.follow()
			}
		})
	}
	started.Wait()
	return p
}

// Close stops the reactors and waits for them. No job may be running.
func (p *Pool) Close() {
	p.closed.Store(true)
	close(p.jobs)
	for _, r := range p.reactors {
		r.idle.wake()
	}
	p.running.Wait()
}

// Reactors returns how many reactors there are, and how many of them are pinned.
func (p *Pool) Reactors() (all, pinned int) { return len(p.reactors), int(p.pinned.Load()) }

// Hubs returns each reactor's hub.
func (p *Pool) Hubs() []*NotificationHub {
	hubs := make([]*NotificationHub, len(p.reactors))
	for i, r := range p.reactors {
		hubs[i] = r.hub
	}
	return hubs
}

// NewSource gives a relation its slot on each reactor.
func (p *Pool) NewSource(id uint32, name string, index *filter.Index) *Source {
	return &Source{ID: id, Name: name, Index: index, slots: alignedSlice[NotificationSlot](len(p.reactors))}
}

// Run does a job: spread over the reactors, or else in the calling goroutine, on their state, which
// saves a small job the wake-ups. Either way the caller is the rings' consumer: Run calls drain
// whenever one is full and once at the end, so a commit of any size fits through rings of any size.
//
// It returns what to tell a Meter: the time that a job took in the caller, or else that of the shares of the steps that
// several reactors did, added up. So a job that gains little by being spread doesn't go on being spread.
func (p *Pool) Run(spread bool, job func(*Step), drain func()) time.Duration {
	p.step.spread, p.step.began, p.drain = spread, time.Time{}, drain
	if !spread {
		start := p.clock()
		job(&p.step)
		elapsed := p.clock() - start
		drain()
		return elapsed
	}
	p.finished.Store(false)
	p.step.shared.Store(0)
	p.jobs <- job
	for finished := false; !finished; {
		<-p.bell
		finished = p.finished.Load()
		drain()
	}
	return time.Duration(p.step.shared.Load())
}

func (p *Pool) clock() time.Duration { return time.Since(p.started) }
