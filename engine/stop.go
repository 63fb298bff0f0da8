package engine

import (
	"slices"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/views"
)

// stop takes out of service a view that can't be kept current, and all that read it. The commit that it failed in is
// in the log already, so the choice is between the view and the process. It needs the gate.
//
// A temporary view just ends. Another stays in the catalog, empty, and refuses its readers until it is dropped or replaced.
func (a *applier) stop(r *relation, cause *sqlerr.Error) {
	if r.stopped != nil {
		return
	}
	readers := slices.Clone(r.readers.all)
	if t := r.temporary; t != nil {
		if r.stopped = cause; r.feed != nil {
			r.feed.Fail(cause)
		}
		t.expire()
		return
	}
	a.db.options.Logger.Error("a view was stopped", "view", r.Name, "reason", cause.Message)
	a.faults = appendFaults(a.faults, r, r.faults.List(-1))
	if r.flow != nil {
		r.flow.Release()
	}
	a.db.resetStopped(r, cause.Code, cause.Message)
	a.faults = appendFaults(a.faults, r, r.faults.List(1))
	if r.feed != nil {
		r.feed.Fail(r.errStopped())
		r.feed = nil
		a.install(r, a.record.Seq) // with a feed that no handle fits
	}
	for _, reader := range readers {
		a.due = slices.DeleteFunc(a.due, func(due *relation) bool { return due == reader }) // a temporary loses its place in the order
		a.stop(reader, r.stopped)
	}
}

// resetStopped empties a view or an index, and lists the reason in place of its faults.
func (db *DB) resetStopped(r *relation, code, reason string) {
	db.reset(r)
	if r.stopped = sqlerr.New(code, "%s", reason); r.Kind == syntax.View {
		r.faults.Add([]views.Fault{{Code: code, Message: reason, Weight: 1}})
	}
}

// errStopped returns nil for a relation that is in service. It needs the gate.
func (r *relation) errStopped() error {
	if r.stopped == nil {
		return nil
	}
	return sqlerr.New(sqlerr.WrongState, "%s is no longer kept current", r.describe()).
		WithHint("viewd.errors has the reason. Drop it and create it again, or replace it with another query.")
}

// inheritStops stops at birth what reads a stopped view. It is for recovery, which may stop a view that ran well on another machine.
func (db *DB) inheritStops(created []*relation) (running []*relation) {
	for _, r := range created {
		if at := slices.IndexFunc(r.inputs, func(input *relation) bool { return input.stopped != nil }); at >= 0 {
			db.resetStopped(r, r.inputs[at].stopped.Code, r.inputs[at].stopped.Message)
		} else {
			running = append(running, r)
		}
	}
	return running
}
