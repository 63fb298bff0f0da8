package engine

import (
	"slices"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
)

// readers is the views and indexes that read a relation, temporary ones included. Its versions share them.
//
// A view whose WHERE leaves out every row of a change need not be stepped. Such views are
// indexed as subscribers' filters are, so a small change finds those it concerns without visiting the others.
type readers struct {
	all       []*relation
	unguarded []*relation // those that any row may concern

	guards  filter.Index
	groups  map[*relation][]filter.Group // of each of the others, one for each of its scans of the relation
	members map[filter.Group][]*relation
}

const (
	// rowsPerStep is about how many rows the index can look up in the time that a view takes to leave them all out.
	rowsPerStep = 32
	// maxLookedUp keeps a change that most guards match from costing much more to look up than to step.
	maxLookedUp = 256
)

// add has a view or an index follow the relation with an ID. It reports false if it did so already.
func (rs *readers) add(reader *relation, id uint32) bool {
	if slices.Contains(rs.all, reader) {
		return false
	}
	rs.all = append(rs.all, reader)
	guards := reader.guardsOn(id)
	if guards == nil {
		rs.unguarded = append(rs.unguarded, reader)
		return true
	}
	if rs.groups == nil {
		rs.groups, rs.members = map[*relation][]filter.Group{}, map[filter.Group][]*relation{}
	}
	for _, guard := range guards {
		g := rs.guards.Add(guard)
		rs.groups[reader], rs.members[g] = append(rs.groups[reader], g), append(rs.members[g], reader)
	}
	return true
}

func (rs *readers) remove(reader *relation) {
	isIt := func(r *relation) bool { return r == reader }
	rs.all, rs.unguarded = slices.DeleteFunc(rs.all, isIt), slices.DeleteFunc(rs.unguarded, isIt)
	for _, g := range rs.groups[reader] {
		rs.guards.Remove(g)
		if rs.members[g] = slices.DeleteFunc(rs.members[g], isIt); len(rs.members[g]) == 0 {
			delete(rs.members, g)
		}
	}
	delete(rs.groups, reader)
}

// guardsOn returns what each of r's scans of a relation asks of a row, or nil if one asks nothing that can be indexed.
func (r *relation) guardsOn(id uint32) (guards []*filter.Filter) {
	if r.plan == nil || r.volatile { // one that has no alarm lets its old rows go only when it is stepped
		return nil
	}
	for i, scan := range r.plan.Scans {
		if r.inputs[i].ID != id {
			continue
		}
		guard := filter.ImpliedBy(scan.Guard)
		if len(guard.Ring0) == 0 {
			return nil
		}
		guards = append(guards, guard)
	}
	return guards
}

// finder finds the readers that a change may concern. It is the filter.Matches of their guards.
type finder struct {
	scratch filter.Scratch
	matched []filter.Group
	seen    []bool // by group
}

// each may visit a reader more than once.
func (f *finder) each(rs *readers, changes []batch.Change, visit func(*relation)) {
	certain := rs.all
	if countRows(changes) <= min(rowsPerStep*len(rs.groups), maxLookedUp) {
		certain = rs.unguarded
		for rows := range batch.Sides(changes) {
			rs.guards.Match(rows, &f.scratch, f)
		}
	}
	for _, reader := range certain {
		visit(reader)
	}
	for _, g := range f.matched {
		f.seen[g] = false
		for _, reader := range rs.members[g] {
			visit(reader)
		}
	}
	f.matched = f.matched[:0]
}

func (f *finder) All(g filter.Group) {
	if missing := int(g) + 1 - len(f.seen); missing > 0 {
		f.seen = append(f.seen, make([]bool, missing)...)
	}
	if !f.seen[g] {
		f.seen[g], f.matched = true, append(f.matched, g)
	}
}

func (f *finder) Row(g filter.Group, _ int) { f.All(g) }

func (f *finder) Rows(g filter.Group, rows batch.Bitmap) {
	if slices.ContainsFunc(rows, func(word uint64) bool { return word != 0 }) {
		f.All(g)
	}
}
