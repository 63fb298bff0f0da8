package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/ring0"
)

// applier takes every relation through a logged commit, in one step. Its fields need the gate.
type applier struct {
	db                       *DB
	relations                map[uint32]*relation
	errors, listing, rejects *relation // the system views; these never change
	registry, events         *relation
	system                   []*relation // all of them
	rejected                 rejectQueue
	idlers                   idlers
	stopwatch                stopwatch
	finder                   finder
	lastSweep                int64
	lastID                   uint32 // the greatest that a commit has given

	// The commit being applied.
	record    *commitlog.Record
	due       []*relation // the views and indexes with changed inputs, each after its inputs
	replacing []*relation // those with earlier versions
	changed   []*relation
	woken     []*relation // by an alarm or an input, whether they changed or not
	published []ring0.Changes
	faults    []batch.Change // of the errors view

	retired, installed []*relation // by its DDL

	job   func(*ring0.Step) // bound once, like drain
	drain func()
}

// sweepInterval is how often, in the commits' microseconds, idle relations are looked at for what has grown old.
const sweepInterval = 1e6

func (a *applier) init(db *DB) {
	a.db, a.relations, a.job, a.drain = db, map[uint32]*relation{}, a.step, db.dispatcher.Drain
	a.errors, a.listing, a.rejects = newErrorsView(), newListingView(db), newRejectsView()
	a.registry, a.events = newRegistryView(db), newEventsView()
	system := catalog{}
	// Their IDs count down, clear of those of users' relations. The log holds some, so a new one goes last.
	a.system = []*relation{a.errors, a.listing, a.rejects, a.registry, newDurablesView(&db.durables), newSubscriptionsView(&db.registry), newSourcesView(db), newSinksView(db), a.events}
	for i, r := range a.system {
		r.ID, system[r.Name] = firstTemporaryID-1-uint32(i), r
		r.volatile = r.volatile || r.isSampled()
		db.reset(r)
		a.install(r, 0)
	}
	db.catalog.Store(&system)
}

// apply returns once the commit is visible, and has been offered to its subscribers.
// It reports whether the writer should give way to them.
func (a *applier) apply(c *commit, record *commitlog.Record) (yield bool) {
	db := a.db
	db.gate.Lock()
	defer db.gate.Unlock()
	c.settle()
	for _, d := range record.Created {
		a.lastID = max(a.lastID, d.ID)
	}
	if db.storage != nil {
		db.storage.grew(costOf(record))
	}
	if c.schema != nil {
		a.changeSchema(c.schema, record.Seq)
	}
	a.applyObjects(c.schema, record)

	// The table with the most rows in the commit stands for all.
	meter, rows := new(ring0.Meter), 0
	for _, t := range record.Tables {
		if n := countRows(t.Changes); n > rows {
			meter, rows = &a.relations[t.ID].meter, n
		}
	}
	a.record = record
	meter.Record(rows, c.busy+db.pool.Run(db.shouldSpread(meter, rows, len(c.writes) > 1), a.job, a.drain))
	if c.schema != nil {
		db.durables.followSinks()
	}

	a.tidy()
	if record.Timestamp-a.lastSweep >= sweepInterval {
		a.lastSweep = record.Timestamp
		for _, r := range a.relations {
			r.feed.Trim(record.Timestamp)
		}
	}
	db.receipts.Apply(record)
	db.frozen.Enforce()
	a.reviewIdlers(record.Timestamp)
	db.ticker.arm()
	return db.dispatcher.ShouldYield()
}

// tidy forgets the step that has been dispatched.
func (a *applier) tidy() {
	for _, r := range a.changed {
		r.changed = nil
		r.feed.Trim(a.record.Timestamp)
	}
	for _, r := range a.replacing {
		r.forgetEarlier()
	}
	a.replacing, a.retired, a.installed = nil, nil, nil
	clear(a.changed)
	clear(a.published)
	a.record, a.changed, a.published, a.faults = nil, a.changed[:0], a.published[:0], nil
}

// shouldSpread is told whether writers are queueing, so that the next commit's stages need a core too.
// If there is just one other, only a long commit then takes it.
func (db *DB) shouldSpread(meter *ring0.Meter, rows int, queueing bool) bool {
	reactors, _ := db.pool.Reactors()
	crowded := queueing && reactors == 2
	return db.options.alwaysSpread || meter.ShouldSpread(rows) && (!crowded || meter.IsLong(rows))
}

// step is the reactors' job.
func (a *applier) step(step *ring0.Step) {
	now := a.record.Timestamp
	a.stopwatch.start(a.db.options.EventSink)
	for _, t := range a.record.Tables {
		r := a.relations[t.ID]
		if step.Flow = r.Name; r == a.rejects {
			t.Changes = a.rejected.push(t.Changes)
		}
		a.publish(r, r.store.Apply(step, t.Changes, t.Net, now))
		a.stopwatch.lap(r, countRows(t.Changes), nil)
	}
	a.db.ticker.ring(now)
	a.moveWatermarks()
	a.stepViews(step, temporaryDepth)
	a.stepSystemView(step, a.errors, a.faults)
	if len(a.retired)+len(a.installed) > 0 {
		a.stepSystemView(step, a.listing, a.db.sampler.resample(a.listing))
	}
	a.register()
	a.finishStep(step, now)
}

// finishStep steps the temporary views, and announces all changes as made at a time.
func (a *applier) finishStep(step *ring0.Step, now int64) {
	a.stepViews(step, math.MaxInt)
	for _, r := range a.changed {
		step.Flow = r.Name
		r.joins.Advance(step, r.changed)
		for _, v := range r.earlier {
			v.joins.Advance(step, v.changed)
		}
	}
	a.rewind(step)
	step.Notify(a.record.Seq, now, a.published)
}

// stepViews steps what is due, down to a depth.
func (a *applier) stepViews(step *ring0.Step, depth int) {
	next := 0
	for ; next < len(a.due) && a.due[next].depth < depth; next++ { // publish adds to due
		view := a.due[next]
		if view.stopped != nil {
			continue
		}
		step.Flow = view.Name
		if a.woken = append(a.woken, view); view.flow != nil {
			view.flow.Now, view.flow.Timer = a.record.Timestamp, a.stopwatch.timer
		}
		a.db.limitStep(view)
		wasClean, before, awaited := len(view.faults) == 0, view.progress, view.awaitsTime()
		changes, faults, err := view.advance(step, func(r *relation) []batch.Change { return r.changed }, func(r *relation) progress { return r.progress }, a.record.Timestamp)
		if a.stopwatch.lap(view, view.changedInputRows(), faults); err != nil {
			a.stop(view, sqlerr.From(err))
			continue
		}
		if a.noteFed(view); !awaited && view.awaitsTime() {
			a.touchStreams(view, map[*relation]bool{})
		}
		if !view.progress.equal(before) {
			a.progressed(view)
		}
		if a.publish(view, changes); view.temporary == nil {
			a.faults = appendFaults(a.faults, view, faults)
		}
		if wasClean && len(view.faults) > 0 {
			view.feed.Notify(faultsNotice(view))
			a.noteFaults(view, faults)
		}
	}
	a.due = slices.Delete(a.due, 0, next)
}

func (a *applier) stepSystemView(step *ring0.Step, view *relation, changes []batch.Change) {
	if len(changes) > 0 {
		step.Flow = view.Name
		a.publish(view, view.store.Apply(step, changes, false, a.record.Timestamp))
	}
}

// publish hands a relation's net change to all who follow it, or an earlier version of it.
func (a *applier) publish(r *relation, changes []batch.Change) {
	if len(changes) == 0 && r.earlier == nil {
		return
	}
	r.changed, a.changed = changes, append(a.changed, r)
	r.work.rowsOut += int64(countRows(changes))
	heard := changes
	for _, v := range r.earlier {
		if v.changed = v.changeTo(r); v.feed == r.feed {
			heard = v.changed
		}
	}
	if len(heard) > 0 {
		a.published = append(a.published, r.feed.Record(a.record.Seq, a.record.Timestamp, heard))
	}
	for _, t := range r.taps {
		t.add(tapped{relation: r, changes: changes})
	}
	if r.earlier == nil {
		a.finder.each(r.readers, changes, a.schedule)
		return
	}
	for _, reader := range r.readers.all { // each is fed the change of the version that it reads
		a.schedule(reader)
	}
}

func (a *applier) schedule(r *relation) {
	if at, found := slices.BinarySearchFunc(a.due, r, byDepth); !found {
		a.due = slices.Insert(a.due, at, r)
	}
}

func byDepth(a, b *relation) int { return cmp.Or(cmp.Compare(a.depth, b.depth), byID(a, b)) }
