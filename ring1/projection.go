package ring1

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// Projection makes a subscriber's rows out of a feed's. A feed keeps one of each, for all who use it.
type Projection struct {
	shape  state.Shape
	order  []event.Order
	exprs  []*scalar.Expr // nil for the rows as they are
	absent *batch.Batch

	key    string // the same for identical projections
	picked []int  // nil unless every expression is a bare column

	// Guarded by the gate.
	groups int                     // that use it
	later  map[filter.Group]*group // those of them that are not the first with their filter
}

// NewProjection returns the projection that computes rows of a shape, which the subscriber is to sort by order.
// Absent is for a filter that passes at most one row: if not nil, it is the row to show when there is none.
func NewProjection(shape state.Shape, order []event.Order, exprs []*scalar.Expr, absent *batch.Batch) *Projection {
	p := &Projection{shape: shape, order: order, exprs: exprs, absent: absent}
	key := fmt.Appendf(nil, "%#v %#v %t", shape.Key, order, absent != nil)
	for c, e := range exprs {
		key = fmt.Appendf(key, " %q %t %q", shape.Schema[c].Name, shape.Schema[c].Hidden, e)
		if e.Op == scalar.OpColumn {
			p.picked = append(p.picked, e.Column)
		}
	}
	if p.key = string(key); len(p.picked) < len(exprs) || absent != nil {
		p.picked = nil
	}
	return p
}

// IsLike reports whether another projection has the same columns and key.
func (p *Projection) IsLike(other *Projection) bool {
	a, b := p.shape, other.shape
	sameColumn := func(a, b types.Column) bool { return a.Name == b.Name && a.Type == b.Type }
	return slices.EqualFunc(a.Schema, b.Schema, sameColumn) && slices.Equal(a.Key, b.Key) && (a.Key == nil) == (b.Key == nil)
}

func (p *Projection) computes() bool { return p.exprs != nil && p.picked == nil }

// pickedChange is a change cut down to some columns, which every group with that projection can share.
type pickedChange struct {
	batch.Change
	same []int32 // the updated rows that no longer differ
}

// pick is for a projection that computes nothing. It copies no row.
func (p *Projection) pick(c batch.Change) pickedChange {
	if p.exprs == nil {
		return pickedChange{Change: c}
	}
	return withSame(c.Map(func(rows *batch.Batch) *batch.Batch { return rows.Project(p.picked) }))
}

func withSame(c batch.Change) pickedChange {
	if c.Old == nil || c.New == nil {
		return pickedChange{Change: c}
	}
	return pickedChange{c, state.Unchanged(c)}
}

// add appends the events for the selected rows of each side of a change.
// A row that can't be computed is left out, and the first such failure is returned.
func (p *Projection) add(to *commit, c batch.Change, old, fresh []int32, size int, brake scalar.Brake) error {
	switch {
	case len(old)+len(fresh) == 0:
		return nil
	case !p.computes():
		to.add(&p.shape.Schema, p.pick(c), old, fresh, size)
		return nil
	case p.absent != nil:
		return p.addComputed(to, c, old, fresh, size, brake)
	}
	deleted, updated, inserted := batch.Meet(old, fresh, nil, nil, nil)
	return worst(
		p.addComputed(to, c, deleted, nil, size, brake),
		p.addComputed(to, c, updated, updated, size, brake),
		p.addComputed(to, c, nil, inserted, size, brake),
	)
}

// addComputed is add for selections that pair up by position, unless one is empty.
func (p *Projection) addComputed(to *commit, c batch.Change, old, fresh []int32, size int, brake scalar.Brake) error {
	if len(old)+len(fresh) == 0 {
		return nil
	}
	var errOld, errNew error
	c.Old, old, errOld = p.compute(c.Old, old, brake)
	c.New, fresh, errNew = p.compute(c.New, fresh, brake)
	// A computed column may share the memory of the one that it reads.
	to.add(&p.shape.Schema, withSame(c), old, fresh, size+c.Size())
	return worst(errOld, errNew)
}

// compute returns a row for each selected one, and the selection of those that did not fail.
func (p *Projection) compute(rows *batch.Batch, sel []int32, brake scalar.Brake) (out *batch.Batch, ok []int32, err error) {
	defer sqlerr.Abandon(&err)
	if len(sel) == 0 && p.absent != nil {
		return p.absent, batch.All(1), nil
	} else if len(sel) == 0 {
		return nil, nil, nil
	}
	columns := make([]batch.Vector, len(p.exprs))
	var failed []int32
	var made memory.Tally
	for c, e := range p.exprs {
		var failures []scalar.Failure
		columns[c], failures = e.Eval(rows, sel, brake)
		made.Add(len(columns[c].Data))
		for _, f := range failures {
			at, _ := slices.BinarySearch(sel, f.Row)
			failed, err = append(failed, int32(at)), cmp.Or[error](err, f.Err)
		}
	}
	if ok = batch.All(len(sel)); failed != nil {
		slices.Sort(failed)
		ok = batch.Without(nil, ok, failed)
	}
	return &batch.Batch{Len: len(sel), Cols: columns}, ok, err
}

// rows projects the selected rows of a snapshot, into a batch that keeps no others alive. It is nil if there are none.
func (p *Projection) rows(from *batch.Batch, sel []int32, brake scalar.Brake) (*batch.Batch, error) {
	switch {
	case len(sel) == 0:
		return nil, nil
	case !p.computes():
		return p.pick(batch.Change{New: from}).New.Select(sel), nil
	}
	out, ok, err := p.compute(from, sel, brake)
	if out == nil {
		return nil, err
	}
	return out.Select(ok), err
}
