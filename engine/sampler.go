package engine

import (
	"sync"
	"time"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/ring0"
)

// sampler keeps the volatile system views current for their subscribers. Those views belong to this process:
// they change between commits, in steps that repeat the last seq and never reach the log.
//
// A query computes such a view afresh. A subscriber follows its store, which holds the last sample.
// There is one timer, and only while somebody watches. It needs the gate.
type sampler struct {
	db      *DB
	watched map[*relation]*sample
	stop    func() bool // of the timer, or of the call that it has begun; nil if there is neither
	running sync.WaitGroup
}

// sample is the rows that a watched view has in its store.
type sample struct{ rows []*batch.Batch }

const (
	sampleInterval = 500 * time.Millisecond
	// restPerSample stretches the interval where sampling is slow, so that it takes at most this fraction of a core.
	restPerSample = 20
)

// isSampled reports whether the relation is a system view whose changes are the differences between samples.
func (r *relation) isSampled() bool { return r.computed != nil && r.Shape.Key != nil }

func (r *relation) isWatched() bool {
	return r.feed.HasSubscribers() || len(r.readers.all)+len(r.taps) > 0
}

// watch is for a relation that is about to get a subscriber or a reader.
func (s *sampler) watch(r *relation) {
	if !r.volatile || !r.isSystem() {
		return
	}
	if s.watched == nil {
		s.watched = map[*relation]*sample{}
	}
	if s.watched[r] == nil {
		s.watched[r] = &sample{}
		s.refresh(r)
	}
	if s.stop == nil {
		s.arm(sampleInterval)
	}
}

func (s *sampler) arm(after time.Duration) {
	s.running.Add(1)
	s.stop = s.db.options.Clock.At(s.db.options.Clock.Now().Add(after), s.fire)
}

// fire takes the gate for one view at a time.
func (s *sampler) fire() {
	defer s.running.Done()
	db, began := s.db, time.Now()
	for _, r := range db.applier.system {
		if r.volatile && s.update(r) != nil {
			return
		}
	}
	_ = db.visit(func() error { // it fails only once the engine is closed
		if s.stop = nil; len(s.watched) > 0 {
			s.arm(max(sampleInterval, restPerSample*time.Since(began)))
		}
		return nil
	})
}

// update brings a view up to date, or empties it if nobody watches any longer. It must be called without the gate.
func (s *sampler) update(r *relation) error {
	var last *sample
	err := s.db.visit(func() error {
		switch {
		case s.watched[r] == nil:
		case !r.isWatched():
			s.db.applier.stepLocally(r, s.watched[r].moveTo(r, nil))
			delete(s.watched, r)
		case r.ungated:
			last = s.watched[r]
		default:
			s.refresh(r)
		}
		return nil
	})
	if last == nil {
		return err
	}
	// It may have a row for each of a million subscribers. Only the timer touches its sample once it is watched.
	changes := last.moveTo(r, r.computed())
	return s.db.visit(func() error {
		s.db.applier.stepLocally(r, changes)
		return nil
	})
}

func (s *sampler) refresh(r *relation) {
	if r.isSampled() {
		s.db.applier.stepLocally(r, s.resample(r))
	} else {
		s.flushEvents()
	}
}

// resample returns the changes that a view's store is then owed, or none if it is not watched.
func (s *sampler) resample(r *relation) []batch.Change {
	if last := s.watched[r]; last != nil {
		return last.moveTo(r, r.computed())
	}
	return nil
}

// moveTo takes a view's new rows, and returns the net change to them.
func (s *sample) moveTo(r *relation, rows []*batch.Batch) []batch.Change {
	sum := state.NewBag(r.Shape.Schema.Types())
	for _, old := range s.rows {
		sum.Apply(batch.Change{Old: old})
	}
	sum.Apply(inserts(rows)...)
	s.rows = rows
	return sum.Changes(r.Shape.Key)
}

// close stops the timer, and gives subscribers the last events.
func (s *sampler) close() {
	if s.stop != nil && s.stop() {
		s.running.Done()
	}
	if s.watched[s.db.applier.events] != nil {
		s.flushEvents()
	}
}

// stepLocally makes a net change to a volatile view, between two commits, and returns once it has been offered to its subscribers.
// Operators are given the time of the last commit, since that of the next may already have been chosen.
func (a *applier) stepLocally(r *relation, changes []batch.Change) {
	if len(changes) == 0 {
		return
	}
	db, now := a.db, a.db.now()
	a.record = &commitlog.Record{Seq: db.Seq(), Timestamp: db.ticker.last}
	db.pool.Run(false, func(step *ring0.Step) {
		a.stopwatch.start(db.options.EventSink)
		step.Flow = r.Name
		a.publish(r, r.store.Apply(step, changes, true, now))
		a.finishStep(step, now)
	}, a.drain)
	a.tidy()
	db.frozen.Enforce()
	db.ticker.arm()
}
