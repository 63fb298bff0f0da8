package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/ring2"
)

// sinkWorker feeds a sink that CREATE SINK declared. Its subscription outlasts the sink's failures.
//
// Where a snapshot is owed, it can only be of the present. The changes up to then are sent before it, so that none is lost.
type sinkWorker struct {
	db *DB
	*worker
	declared *syntax.CreateSink
	cursor   *sinkCursor // nil if the relation is volatile
	// ctx is that of the subscriptions and the sink's calls. It outlasts the worker's, so that what waits can be sent.
	ctx   context.Context
	abort context.CancelFunc

	// These belong to the worker's goroutine.
	relay
	from       *relation
	sub        *Subscription // nil between two
	before     *Subscription // if not nil, it has the changes up to sub's snapshot
	start      uint64        // the last commit when sub was made
	end        error         // why sub has no more
	doubt      string        // a gap that is yet to be reported
	inSnapshot bool          // the last event that was flushed left one unfinished
	isLevel    bool          // the last subscription gave all that its feed had
}

// errSnapshotExpired ends a subscription whose snapshot has started again, as that would pass over the changes in between.
var errSnapshotExpired = errors.New("the snapshot has started again")

// startSink subscribes before it returns, so a new sink's snapshot has nothing that was written after CREATE SINK.
func (ws *workers) startSink(o *object) *worker {
	s := &sinkWorker{db: ws.db, worker: &worker{object: o}, declared: o.statement.(*syntax.CreateSink)}
	s.ctx, s.abort = context.WithCancel(context.Background())
	_ = s.subscribe() // the first run tries again, and reports a failure
	w := ws.start(o, s.run)
	w.abort = s.abort
	return w
}

// awaitSink waits for a sink's worker that was stopped at some time, but not for one whose sink ignores its context.
func (ws *workers) awaitSink(w *worker, stopped time.Time) {
	if w.status().state != stateRetrying && ws.db.leads() { // otherwise another node may be ahead of it
		closesBy(w.done, stopped.Add(drainTimeout))
	}
	if w.abort(); !closesBy(w.done, stopped.Add(drainTimeout+shutdownTimeout)) {
		ws.db.options.Logger.Error("a sink is stuck in a call, and is left behind", "sink", w.Name)
	}
}

func (s *sinkWorker) run(ctx context.Context, w *worker) error {
	for s.worker = w; ; {
		if s.sub == nil {
			if err := s.subscribe(); errors.Is(err, ErrClosed) {
				<-ctx.Done()
				return err
			} else if err != nil {
				return err
			}
		}
		if s.doubt != "" {
			s.reportGap(s.doubt)
			s.doubt = ""
		}
		sink, options, err := s.db.newSink(s.declared, s.from, func(err error) { w.fail(s.db, err) })
		if w.options = options; err != nil {
			return err
		}
		end, err := s.relay.run(s.ctx, ctx.Done(), s, sink)
		if end != nil {
			s.unsubscribe(end)
		}
		if end == nil || err != nil || s.ctx.Err() != nil {
			return err
		}
	}
}

// subscribe goes on from the cursor, or from as soon after it as the history allows.
func (s *sinkWorker) subscribe() error {
	db, ds, wantsSnapshots := s.db, &s.db.durables, wantsSnapshots(s.declared)
	return db.between(func() (err error) {
		if r := (*db.catalog.Load())[s.On[0]]; r != nil && r.volatile {
			return s.subscribeVolatile(r, wantsSnapshots)
		}
		ds.mu.Lock()
		defer ds.mu.Unlock()
		c := ds.sinks[s.ID]
		if c == nil {
			return &ClosedError{Reason: event.ReasonDropped}
		}
		s.cursor, s.wake, s.from, s.start = c, c.wake, db.applier.relations[c.RelationID], db.Seq()
		selection := ring1.Selection{Feed: s.from.feed}
		if selection.Filter, err = sinkFilter(s.declared, s.from); err != nil {
			return err
		}
		defer db.applier.listen(s.from)
		after := s.mend(wantsSnapshots)
		open := func(resume *Position) (*Subscription, error) {
			return db.registry.Subscribe(s.ctx, ring2.Config{OutboxConfig: ring1.OutboxConfig{
				Selection: selection, Resume: resume, AcrossVersions: true, Backpressure: ring1.BackpressureController{Strategy: Lossless},
			}}, c.wake.signal)
		}
		resume := &Position{Handle: selection.DurableHandle(), Seq: after}
		if c.OwesSnapshot && after < s.start {
			if s.before, err = open(resume); err != nil {
				return err
			}
		}
		if c.OwesSnapshot {
			resume = nil
		}
		s.sub, err = open(resume)
		return err
	})
}

// subscribeVolatile is for a system view that is not in the log, and has no history to go on from. It needs the gate.
func (s *sinkWorker) subscribeVolatile(r *relation, wantsSnapshot bool) (err error) {
	config := ring1.OutboxConfig{Selection: ring1.Selection{Feed: r.feed}, SkipSnapshot: !wantsSnapshot}
	if config.Filter, err = sinkFilter(s.declared, r); err != nil {
		return err
	}
	if config.Backpressure.Strategy = Conflate; r.Shape.AppendOnly {
		config.Backpressure.Strategy = DropOldest
	}
	s.db.sampler.watch(r)
	s.from, s.wake = r, make(wakeup, 1)
	s.sub, err = s.db.registry.Subscribe(s.ctx, ring2.Config{OutboxConfig: config}, s.wake.signal)
	return err
}

// mend moves the cursor past what the history no longer has, and returns where it then is. It needs the gate and durables.mu.
func (s *sinkWorker) mend(wantsSnapshots bool) uint64 {
	c, r, ds := s.cursor, s.from, &s.db.durables
	isKept := func(seq uint64) bool {
		_, kept := r.feed.BytesAfter(seq)
		return kept
	}
	after, doubt := c.Acknowledged, c.doubt
	switch {
	case c.isNew && wantsSnapshots:
		after = s.start
	case isKept(after):
	default:
		after += uint64(sort.Search(int(s.start-after), func(i int) bool { return isKept(after + uint64(i)) }))
		if after > r.serial {
			doubt = "the history no longer has them"
		} else if !s.isLevel {
			doubt = doubtRedefined
		}
		c.OwesSnapshot = true
	}
	if !isKept(c.Acknowledged) {
		c.pin.Move(after)
	}
	c.Epoch, c.Acknowledged, c.OwesSnapshot = s.db.dispatcher.Epoch(), after, wantsSnapshots && (c.OwesSnapshot || doubt != "")
	c.isNew, c.replaced, c.doubt, s.doubt, s.isLevel, ds.unsaved = false, false, "", doubt, false, true
	ds.schedule(saveDelay)
	return after
}

func (s *sinkWorker) unsubscribe(end error) {
	closed, _ := errors.AsType[*ClosedError](end)
	s.isLevel = closed != nil && closed.Reason == event.ReasonSchemaChanged
	if s.sub.Cancel(); s.before != nil {
		s.before.Cancel()
	}
	s.sub, s.before, s.end, s.inSnapshot = nil, nil, nil, false
}

func (s *sinkWorker) next() (b ChangeEventBatch, ok bool, err error) {
	if s.end == nil {
		b, ok, s.end = s.take()
	}
	return b, ok, s.end
}

func (s *sinkWorker) take() (ChangeEventBatch, bool, error) {
	if s.before != nil {
		b, ok, err := s.receive(s.before)
		if err != nil {
			return b, false, err
		}
		later := slices.IndexFunc(b.Events, func(e ChangeEvent) bool { return e.Seq > s.start })
		if ok && later < 0 {
			return b, true, nil
		}
		s.before.Cancel()
		if s.before = nil; later > 0 {
			b.Events, b.LastSeq, b.More = b.Events[:later], b.Events[later-1].Seq, false
			return b, true, nil
		}
	}
	b, ok, err := s.receive(s.sub)
	if ok && b.Reset && s.cursor != nil && b.Events[0].Seq > s.start {
		ok, err = false, errSnapshotExpired
	}
	return b, ok, err
}

// receive ends a durable subscription at its first loss, which the next one then finds and reports.
func (s *sinkWorker) receive(sub *Subscription) (ChangeEventBatch, bool, error) {
	for {
		b, ok, err := sub.TryRecv()
		if lag, isLag := errors.AsType[*LagError](err); isLag && s.cursor == nil && !lag.Fatal {
			s.reportGap(fmt.Sprintf("%d rows found no room to wait", lag.Dropped))
			continue
		}
		notice, isNotice := errors.AsType[*Notice](err)
		if !isNotice {
			return b, ok, err
		}
		s.note(notice.Err.Message, func(*health) {})
		s.db.options.Logger.Warn(leftOutMessage, "sink", s.Name, "code", notice.Err.Code)
	}
}

func (s *sinkWorker) flushed(batches []ChangeEventBatch) {
	through, hasSnapshot := lastWhole(batches), false
	for _, b := range batches {
		for i := range b.Events {
			e := &b.Events[i]
			if s.inSnapshot = s.inSnapshot || e.Reset; !e.More {
				hasSnapshot, s.inSnapshot = hasSnapshot || s.inSnapshot, false
			}
		}
	}
	// The commits that had no rows for the sink need not be held.
	if seq := s.db.Seq(); s.end == nil && s.before == nil && !s.inSnapshot {
		if behind, _ := s.sub.Behind(seq); !behind && s.sub.Err() == nil {
			through = max(through, seq) // it may have a commit that others are still being offered
		}
	}
	if s.cursor != nil {
		s.db.durables.advanceSink(s.cursor, through, hasSnapshot)
	}
	s.update(func(h *health) {
		if h.state, h.rows = stateRunning, h.rows+int64(rowsIn(batches...)); s.inSnapshot {
			h.state = stateCopying
		}
	})
}

func (s *sinkWorker) reportGap(why string) {
	err := sqlerr.New(sqlerr.SnapshotTooOld, "changes may have been missed, as %s", why)
	s.note(err.Message, func(h *health) { h.gaps++ })
	s.db.options.Logger.Error("a sink has a gap", "sink", s.Name, "error", err)
}

// note shows a failure after which the sink goes on.
func (s *sinkWorker) note(message string, also func(*health)) {
	s.update(func(h *health) {
		h.lastError, h.lastErrorAt = cutInput([]byte(message)), s.db.now()
		h.failures++
		also(h)
	})
}
