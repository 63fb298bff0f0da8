package views

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	machine "github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// project computes a row from each row. It is linear, Δπ(R) = π(ΔR), and so has no state.
type project struct {
	flowShape
	input   node
	exprs   []*scalar.Expr
	columns []int // nil unless every expression is a bare column
}

func newProject(input node, exprs []*scalar.Expr, names []string) *project {
	input, exprs = testClocks(input, exprs)
	from := input.shape()
	n := &project{input: input, exprs: exprs, columns: []int{}}
	at := positions(nil, len(from.Schema))
	for i, e := range exprs {
		n.Schema = append(n.Schema, types.Column{Name: names[i], Type: e.Type})
		n.setFrontier(i, from.frontiers.of(e))
		if e.Op == scalar.OpColumn {
			if n.columns = append(n.columns, e.Column); at[e.Column] < 0 {
				at[e.Column] = i
			}
		}
	}
	if len(n.columns) < len(exprs) {
		n.columns = nil
	}
	n.Key, n.AppendOnly = moveKey(from.Key, at), from.AppendOnly
	// Without the key, or else every column, one row's old value may be another's new value.
	n.net = from.net && (n.Key != nil || !slices.Contains(at, -1))
	return n
}

// pick returns just the given columns of a node.
func pick(input node, columns []int) *project {
	schema := types.Pick(input.shape().Schema, columns)
	exprs := make([]*scalar.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = scalar.NewColumn(c, schema[i].Type)
	}
	return newProject(input, exprs, schema.Names())
}

func (n *project) start(b *builder) operator { return &projectOperator{n, b.start(n.input)} }

type projectOperator struct {
	*project
	from operator
}

func (o *projectOperator) step(s *step) []batch.Change {
	in := o.from.step(s)
	if o.columns == nil {
		return s.each("project", in, func(c batch.Change) []batch.Change {
			old, oldSel := o.compute(s, c.Old, -1)
			fresh, freshSel := o.compute(s, c.New, 1)
			return batch.Change{Old: old, New: fresh}.AppendSurvivors(nil, oldSel, freshSel)
		})
	}
	return pickColumns(in, o.columns)
}

func pickColumns(in []batch.Change, columns []int) []batch.Change {
	out := make([]batch.Change, len(in))
	for i, c := range in {
		if out[i] = c; !isEvery(columns, len(c.Rows().Cols)) {
			out[i] = c.Map(func(rows *batch.Batch) *batch.Batch { return rows.Project(columns) })
		}
	}
	return out
}

// isEvery reports whether columns is all of so many, in order.
func isEvery(columns []int, width int) bool {
	for i, column := range columns {
		if column != i {
			return false
		}
	}
	return len(columns) == width
}

func (o *projectOperator) explain() Operator {
	var computed []string
	for _, e := range o.exprs {
		if e.Op != scalar.OpColumn {
			computed = append(computed, describe(e, o.input.shape().Schema))
		}
	}
	if computed == nil {
		return o.from.explain()
	}
	return Operator{Name: "Compute", Detail: strings.Join(computed, ", "), Inputs: []Operator{o.from.explain()}}
}

// compute returns the new rows, and the selection of those that did not fail.
func (o *projectOperator) compute(s *step, rows *batch.Batch, weight int64) (*batch.Batch, []int32) {
	if rows == nil {
		return nil, nil
	}
	out, all := &batch.Batch{Len: rows.Len, Cols: make([]batch.Vector, len(o.exprs))}, batch.All(rows.Len)
	var failures []scalar.Failure
	var made machine.Tally
	for c, e := range o.exprs {
		var more []scalar.Failure
		out.Cols[c], more = e.Eval(rows, all, s.interrupt)
		made.Add(len(out.Cols[c].Data))
		failures = mergeFailures(failures, more)
	}
	return out, s.report(o.shape(), failures, o.input.shape().Schema, rows, all, weight)
}
