package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// expand gives, for each row, some of its columns with each row of a set-returning function and that row's number.
// It is linear, and so has no state.
type expand struct {
	flowShape
	input      node
	kept, args []int // columns of the input
	call       *scalar.SetCall
}

func newExpand(input node, kept []int, call *scalar.SetCall, args []int, added types.Schema) *expand {
	n, from := &expand{input: input, kept: kept, args: args, call: call}, input.shape()
	n.Schema, n.AppendOnly = slices.Concat(types.Pick(from.Schema, kept), added), from.AppendOnly
	if key := moveKey(from.Key, positions(kept, len(from.Schema))); key != nil {
		n.Key = slices.Concat(key, []int{len(n.Schema) - 1})
	}
	n.keepFrontiers(from, kept)
	return n
}

func (n *expand) start(b *builder) operator { return &expandOperator{n, b.start(n.input)} }

type expandOperator struct {
	*expand
	from operator
}

func (o *expandOperator) step(s *step) []batch.Change {
	return s.each("expand", o.from.step(s), func(c batch.Change) (out []batch.Change) {
		for rows, weight := range batch.Sides([]batch.Change{c}) {
			out = o.expandRows(out, s, rows, weight)
		}
		return out
	})
}

func (o *expandOperator) expandRows(out []batch.Change, s *step, rows *batch.Batch, weight int64) []batch.Change {
	kept, args, addedTypes := rows.Project(o.kept), types.Pick(rows.Cols, o.args), o.Schema[len(o.kept):].Types()
	added := batch.New(addedTypes, 0)
	var sources []int32
	flush := func() {
		joined := &batch.Batch{Len: len(sources), Cols: slices.Concat(kept.Take(sources).Cols, added.Cols)}
		s.charge(joined)
		out, added, sources = append(out, batch.Weighted(joined, weight)), batch.New(addedTypes, 0), sources[:0]
	}
	var failures []scalar.Failure
	var row int
	var number int64
	emit := func(values []types.Value) {
		if s.isOverdrawn() {
			return
		}
		for c, value := range values {
			added.Cols[c].AppendValue(value)
		}
		number++
		added.Cols[len(values)].AppendInt(number)
		if sources = append(sources, int32(row)); len(sources) == batch.MaxRows {
			flush()
		}
	}
	for ; row < rows.Len && !s.isOverdrawn(); row++ {
		number = 0
		if err := o.call.Expand(args, row, s.interrupt, emit); err != nil {
			failures = append(failures, scalar.Failure{Row: int32(row), Err: sqlerr.From(err)})
		}
	}
	if s.report(o.shape(), failures, o.input.shape().Schema, rows, nil, weight); len(sources) > 0 {
		flush()
	}
	return out
}

func (o *expandOperator) explain() Operator {
	return Operator{Name: "Expand", Inputs: []Operator{o.from.explain()}}
}
