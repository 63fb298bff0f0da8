package views

import (
	"maps"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// A frontier is a promise about one column of what flows out of a node: after this step, no row with a lesser value
// there is inserted, deleted or updated. It is what lets operators close windows and let state go.
// It depends on nothing but the frontiers of the flow's inputs, never falls, and is state.NoFrontier until there is one.
// It says nothing of rows in which the column is NULL.
type frontier func(inputs []state.Frontiers) int64

// frontiers is those of a node, by column. Most columns have none. It is shared, and never changed once made.
type frontiers map[int]frontier

// scanFrontiers returns those of one of the plan's Scans.
func scanFrontiers(scan int, shape state.Shape) frontiers {
	all := frontiers{}
	for i, column := range shape.Timed {
		all[column] = func(inputs []state.Frontiers) int64 {
			if inputs == nil {
				return state.NoFrontier
			}
			return inputs[scan].At(i)
		}
	}
	return all
}

// earliest returns the frontier of rows that come from several places, or nil if one of those has none.
func earliest(list ...frontier) frontier {
	if slices.ContainsFunc(list, func(f frontier) bool { return f == nil }) {
		return nil
	}
	return func(inputs []state.Frontiers) int64 {
		least := list[0](inputs)
		for _, f := range list[1:] {
			least = min(least, f(inputs))
		}
		return least
	}
}

// setFrontier gives a column of a node that is being made a frontier, unless that is nil.
func (s *flowShape) setFrontier(column int, f frontier) {
	if f == nil {
		return
	}
	if s.frontiers == nil {
		s.frontiers = frontiers{}
	}
	s.frontiers[column] = f
}

// keepFrontiers gives the first columns of a node that is being made the frontiers of some columns of its input.
func (s *flowShape) keepFrontiers(input *flowShape, kept []int) {
	for i, column := range kept {
		s.setFrontier(i, input.frontiers[column])
	}
}

// of returns the frontier of an expression on the node's columns, or nil.
// One that keeps the order of a column carries its frontier, by being computed on it.
// COALESCE, as in a full join with USING, has the earliest of its arguments'.
func (all frontiers) of(e *scalar.Expr) frontier {
	if e.IsCoalesce() {
		var list []frontier
		for _, arg := range e.Args {
			list = append(list, all.of(arg))
		}
		return earliest(list...)
	}
	column := e.MonotoneIn()
	if column == nil {
		return nil
	}
	f := all[column.Column]
	if f == nil || e == column {
		return f
	}
	e = e.Rewrite(func(c *scalar.Expr) *scalar.Expr { return scalar.NewColumn(0, c.Type) })
	return func(inputs []state.Frontiers) int64 {
		t := f(inputs)
		if t == state.NoFrontier {
			return t
		}
		row := &batch.Batch{Len: 1, Cols: []batch.Vector{batch.Repeat(types.Value{Type: column.Type, Int: t}, 1)}}
		if value, _ := e.Eval(row, batch.All(1), nil); !value.IsNull(0) {
			return value.Ints()[0]
		}
		return state.NoFrontier
	}
}

func (all frontiers) columns() []int { return slices.Sorted(maps.Keys(all)) }

// Frontiers returns those of the result, given those of each of the plan's Scans, after a step that was given the same.
func (p *Plan) Frontiers(inputs []state.Frontiers) (result state.Frontiers) {
	for _, column := range p.Shape.Timed {
		result = append(result, p.root.shape().frontiers[column](inputs))
	}
	return result
}
