package engine

import (
	"slices"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/views"
)

// changeSchema makes a commit's DDL visible. What it creates is level with the commit before.
//
// A view that read a replaced one keeps the earlier version as its input for this one step,
// in which that version's change is the whole way from its rows to those of the new one.
func (a *applier) changeSchema(change *schemaChange, seq uint64) {
	before, after := *a.db.catalog.Load(), change.view()
	var retired, installed []*relation
	for _, r := range change.dropped {
		if old := before[r.Name]; old != nil && old.ID == r.ID {
			retired = append(retired, old)
		}
	}
	for _, r := range change.created {
		if after[r.Name] != r {
			continue
		}
		installed = append(installed, r)
		if old := before[r.Name]; old != nil && old.ID == r.ID {
			retired = append(retired, old)
		}
	}
	for _, r := range retired {
		r.unlink()
		a.faults = appendFaults(a.faults, r, r.faults.List(-1))
	}
	for _, r := range retired {
		a.retire(r, after[r.Name], seq)
	}
	for _, r := range installed {
		a.install(r, seq)
		a.faults = appendFaults(a.faults, r, r.faults.List(1))
	}
	for _, r := range installed {
		r.link(after)
	}
	for _, r := range installed {
		if r.earlier == nil {
			continue
		}
		if a.replacing = append(a.replacing, r); r.Kind == syntax.View {
			a.schedule(r)
		}
	}
	a.retired, a.installed = retired, installed
	a.noteSchema(before, after)
	a.db.catalog.Store(&after)
}

// retire takes a relation out of service. Next is what has its name now, if anything.
func (a *applier) retire(r, next *relation, seq uint64) {
	if r.Kind == syntax.Index {
		return
	}
	delete(a.relations, r.ID)
	a.db.ticker.set(&r.alarm, never)
	if next == nil || next.ID != r.ID {
		if r.hasWatermark() {
			a.stopIdling(r.timeline)
		}
		r.dropTemporaries(nil)
		a.db.observer.remove(r)
		r.feed.Close(event.ReasonDropped)
		return
	}
	r.dropTemporaries(next)
	next.readers, next.depth, next.work = r.readers, r.depth, r.work
	// Subscribers were told the key and when to trim, and may hold rows that have since aged out, which no difference would cover.
	if !sameColumns(r.Shape.Schema, next.Shape.Schema) || !sameKey(r.Shape.Key, next.Shape.Key) || r.trimAfter() != next.trimAfter() || r.hasAged() {
		r.feed.Close(event.ReasonSchemaChanged)
		return
	}
	next.feed = r.feed
	next.feed.SetRows(snapshots{a.db, next}, seq)
	if len(r.faults) == 0 && len(next.faults) > 0 {
		next.feed.Notify(faultsNotice(next))
	}
}

// install puts a relation in service. Its first subscribers can have it as of seq.
func (a *applier) install(r *relation, seq uint64) {
	if r.serial = seq; r.Kind == syntax.Index {
		return
	}
	if a.relations[r.ID] = r; r.Kind != syntax.View {
		r.inputs = nil
	}
	if r.flow != nil {
		r.flow.Brake, r.flow.Interrupt = a.db.brakeInService(r), nil
	}
	if a.watch(r); r.feed == nil {
		config := ring1.FeedConfig{ID: r.ID, Name: r.Name, Shape: r.Shape, Retention: r.trimAfter(), Local: r.temporary != nil || r.volatile, Volatile: r.volatile}
		r.feed = a.db.dispatcher.NewFeed(config, snapshots{a.db, r}, seq)
	}
	a.db.observer.add(r)
	r.announce(max(seq, a.db.Seq()), a.db.now()) // one from a checkpoint has the watermark of that commit
	a.touchStreams(r, map[*relation]bool{})
}

// link has r follow its inputs, in the versions that a catalog has.
func (r *relation) link(c catalog) {
	r.share()
	for _, input := range r.inputs {
		if input = c[input.Name]; input.readers.add(r, input.ID) {
			if r.Kind == syntax.Index {
				input.indexes = append(input.indexes, r)
			}
			r.sinkBelow(input)
		}
	}
}

// share has the flow's joins use their inputs' indexes.
func (r *relation) share() {
	if r.flow != nil && r.stopped == nil {
		r.flow.Share(func(scan int) *views.Indexes {
			if r.inputs[scan].hasAged() { // older views still join the rows that r never saw
				return nil
			}
			return &r.inputs[scan].joins
		})
	}
}

// sinkBelow keeps r, and all that read it, deeper than an input.
func (r *relation) sinkBelow(input *relation) {
	if r.depth <= input.depth {
		r.depth = input.depth + 1
		for _, reader := range r.readers.all {
			reader.sinkBelow(r)
		}
	}
}

func (r *relation) unlink() {
	if r.flow != nil {
		r.flow.Release()
	}
	for _, input := range r.inputs {
		if input.readers.remove(r); r.temporary == nil {
			input.indexes = slices.DeleteFunc(input.indexes, func(other *relation) bool { return other == r })
		}
	}
}

// forgetEarlier turns the readers of the versions that r replaces to r itself, once they have been stepped.
func (r *relation) forgetEarlier() {
	for _, reader := range r.readers.all {
		for i, input := range reader.inputs {
			if input.ID == r.ID {
				reader.inputs[i] = r
			}
		}
	}
	for _, v := range r.earlier {
		r.joins.Adopt(&v.joins)
	}
	r.earlier = nil
}
