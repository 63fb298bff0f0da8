package ring0

import (
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
)

// Step is how a job shares out its work. It is the state.Runner of the operators.
type Step struct {
	// Flow names the relation being worked on, for the EventSink.
	Flow string

	pool   *Pool
	sink   EventSink
	timed  func() bool
	spread bool
	began  time.Time // the first reading of the clock in this job

	// The step in progress. Reactors read these only after taking a share.
	tasks, shares int
	task          func(int)

	shared atomic.Int64 // the nanoseconds of this job's shares, in the steps that had several

	changes    []Changes
	notifiers  int
	notifyTask func(int) // notifyShare, bound once so that Notify allocates nothing
}

// Parts returns the number of reactors, which is that of the partitions of all state.
func (s *Step) Parts() int { return len(s.pool.reactors) }

// Run calls task for 0 to n-1. Task i goes to reactor i modulo their number,
// so a partition's state stays in one core's cache.
func (s *Step) Run(component string, n int, task func(int)) {
	if n == 0 {
		return
	}
	s.tasks, s.task, s.shares = n, task, s.width(n)
	if !s.timed() {
		s.doShares()
	} else {
		start := s.now()
		s.doShares()
		s.sink.RecordInvocation(s.Flow, component, start, s.now(), Succeeded)
	}
	s.task = nil
}

// now reads the wall clock once in a job, and after that only the monotonic one, which halves the cost.
func (s *Step) now() time.Time {
	if s.began.IsZero() {
		s.began = time.Now()
		return s.began
	}
	return s.began.Add(time.Since(s.began))
}

// width returns how many reactors n tasks are shared among.
func (s *Step) width(n int) int {
	if !s.spread {
		return 1
	}
	return max(1, min(n, s.Parts()))
}

func (s *Step) doShares() {
	leader, others := s.pool.reactors[0], s.pool.reactors[1:s.shares]
	for _, r := range others {
		r.share.Store(shareOffered)
		r.idle.wake()
	}
	s.doShare(0)
	for _, r := range others {
		r.tryShare()
	}
	for _, r := range others {
		for r.share.Load() != shareDone {
			leader.idle.wait(s.pool.spin, func() bool { return r.share.Load() == shareDone })
		}
	}
}

func (s *Step) doShare(reactor int) {
	if s.shares > 1 {
		defer func(start time.Duration) { s.shared.Add(int64(s.pool.clock() - start)) }(s.pool.clock())
	}
	for i := reactor; i < s.tasks; i += s.shares {
		s.task(i)
	}
}

// Changes is the net change of one source in one commit.
type Changes struct {
	Source *Source
	List   []batch.Change
}

// Notify matches a commit's changes against the filters and pushes the refs. It names the reactors
// that take part, at least one, and each ends with a ref that has FlagLast.
func (s *Step) Notify(seq uint64, timestamp int64, changes []Changes) {
	batches := 0
	for _, c := range changes {
		batches += len(c.List)
	}
	s.Flow, s.changes, s.notifiers = "", changes, s.width(batches)
	for _, r := range s.pool.reactors[:s.notifiers] {
		r.hub.template.Seq, r.hub.template.Timestamp = seq, timestamp
	}
	s.Run("match", s.notifiers, s.notifyTask)
	s.changes = nil
}

func (s *Step) notifyShare(reactor int) {
	hub, turn := s.pool.reactors[reactor].hub, 0
	for _, c := range s.changes {
		for offset, change := range c.List {
			if turn%s.notifiers == reactor {
				hub.announce(c.Source, offset, change)
			}
			turn++
		}
	}
	hub.finish(s.notifiers)
}
