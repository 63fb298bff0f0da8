package views

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// filter keeps the rows that meet a condition. It is linear, Δσ(R) = σ(ΔR), and so has no state.
type filter struct {
	flowShape
	input     node
	condition *scalar.Expr
	searched  []*scalar.Expr // those of its conjuncts that the join below is searched by
}

func newFilter(input node, condition *scalar.Expr) node {
	if condition == nil {
		return input
	}
	return &filter{flowShape: *input.shape(), input: input, condition: condition}
}

func (n *filter) start(b *builder) operator { return &filterOperator{n, b.start(n.input)} }

type filterOperator struct {
	*filter
	from operator
}

func (o *filterOperator) step(s *step) []batch.Change {
	return s.each("filter", o.from.step(s), func(c batch.Change) []batch.Change {
		return c.AppendSurvivors(nil, o.keep(s, c.Old, -1), o.keep(s, c.New, 1))
	})
}

func (o *filterOperator) keep(s *step, rows *batch.Batch, weight int64) []int32 {
	if rows == nil {
		return nil
	}
	sel, failures := o.condition.Select(rows, batch.All(rows.Len), make([]int32, 0, rows.Len), s.interrupt)
	return s.report(o.shape(), s.withoutRuledOut(failures, rows, o.searched), o.Schema, rows, sel, weight)
}

// neverHolds reports whether a condition is the constant false or NULL.
func neverHolds(e *scalar.Expr) bool {
	return e.Op == scalar.OpConst && (e.Value.Null || !e.Value.Bool)
}

func (o *filterOperator) explain() Operator {
	return Operator{Name: "Filter", Detail: describe(o.condition, o.Schema), Inputs: []Operator{o.from.explain()}}
}

func describe(e *scalar.Expr, schema types.Schema) string {
	return e.Describe(func(column int) string { return schema[column].Name })
}
