package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// lookup joins the rows of a stream to a table as it is at the end of their step: ΔL ⋈ (R + ΔR).
// It stores only the table, and never takes a row back.
type lookup struct {
	flowShape
	stream, table joinSide
	condition     *scalar.Expr   // on the pairs; it may be nil
	searched      []*scalar.Expr // those of its conjuncts that the table is searched by
	pads          bool
}

func newLookup(stream, table joinSide, condition *scalar.Expr, searched []*scalar.Expr, pads bool) *lookup {
	n, from := &lookup{stream: stream, table: table, condition: condition, searched: searched, pads: pads}, stream.input.shape()
	n.Schema = slices.Concat(types.Pick(from.Schema, stream.out), types.Pick(table.input.shape().Schema, table.out))
	n.AppendOnly = true
	for i, column := range stream.out {
		n.setFrontier(i, from.frontiers[column])
	}
	return n
}

func (n *lookup) start(b *builder) operator {
	return &lookupOperator{lookup: n, from: b.start(n.stream.input), stored: n.table.start(b)}
}

type lookupOperator struct {
	*lookup
	from     operator
	stored   *storedSide
	exchange state.Exchange
	held     heldBack
}

// heldBack is the left changes that wait while a flow is loading, so that they meet the whole of the right side.
type heldBack []batch.Change

// pass returns the changes that are to be joined in this step.
func (h *heldBack) pass(s *step, changes []batch.Change) []batch.Change {
	if !s.loading && *h == nil {
		return changes
	}
	if *h = append(*h, changes...); s.loading {
		return nil
	}
	changes, *h = *h, nil
	return changes
}

func (o *lookupOperator) step(s *step) []batch.Change {
	changes, edits := o.held.pass(s, o.from.step(s)), o.stored.pull(s)
	if len(changes) == 0 && (len(edits) == 0 || !o.stored.owns()) {
		return nil
	}
	left, right := dealKeys(s.run, &o.exchange, changes, o.stream.key, o.stream.notNull), o.stored.deal(s.run, edits)
	defer o.exchange.Release()
	defer o.stored.exchange.Release()
	out := make([][]batch.Change, s.run.Parts())
	s.run.Run("lookup", len(out), func(part int) {
		probe := o.level(right, part)
		for i := range left {
			out[part] = o.join(s, out[part], &left[i], part, probe)
		}
	})
	if o.pads {
		out = append(out, padNullKeys(changes, o.stream, o.Schema))
	}
	return slices.Concat(out...)
}

// prober is the Probe of one partition of the table, for the columns that it gives.
type prober func(p *state.Piece, emit func(rows []int32, stored []batch.Vector) bool)

// level returns a partition of the table with the step's changes in it. A shared index doesn't have them yet,
// so what it gives is summed up with what they do.
func (o *lookupOperator) level(pieces []state.Piece, part int) prober {
	index := o.stored.index.parts[part]
	if o.stored.owns() {
		applyAll(index, pieces, part)
	}
	if o.stored.owns() || len(pieces) == 0 {
		return func(p *state.Piece, emit func([]int32, []batch.Vector) bool) {
			index.Probe(p, part, o.stored.storedOut, emit)
		}
	}
	deleted, inserted := o.table.indexOf(pieces, part, -1), o.table.indexOf(pieces, part, 1)
	width := len(o.table.out)
	return func(p *state.Piece, emit func([]int32, []batch.Vector) bool) {
		sum := state.NewBag(state.WithInts(o.Schema[len(o.stream.out):].Types(), 1))
		add := func(weight int64) func([]int32, []batch.Vector) bool {
			return func(rows []int32, stored []batch.Vector) bool {
				numbers := batch.EmptyVector(types.Bigint.Type(), len(rows))
				for _, row := range rows {
					numbers.AppendInt(int64(row))
				}
				sum.Apply(batch.Weighted(&batch.Batch{Len: len(rows), Cols: append(stored, numbers)}, weight))
				return true
			}
		}
		index.Probe(p, part, o.stored.storedOut, add(1))
		inserted.Probe(p, part, o.table.out, add(1))
		deleted.Probe(p, part, o.table.out, add(-1))
		for _, c := range sum.Changes(nil) {
			rows := make([]int32, c.Len())
			for i := range rows {
				rows[i] = int32(c.New.Cols[width].Ints()[i])
			}
			emit(rows, c.New.Cols[:width])
		}
	}
}

// join appends what a partition's rows of a piece give.
func (o *lookupOperator) join(s *step, out []batch.Change, p *state.Piece, part int, probe prober) []batch.Change {
	own, matched := p.Rows.Project(o.stream.out), batch.NewBitmap(p.Rows.Len, false)
	probe(p, func(rows []int32, stored []batch.Vector) bool {
		taken := own
		if len(rows) != own.Len || !slices.Equal(rows, batch.All(own.Len)) {
			taken = own.Take(rows)
		}
		pairs, sel := pairUp(0, taken, stored), batch.All(len(rows))
		if s.charge(pairs); o.condition != nil {
			passed, failures := o.condition.Select(pairs, sel, make([]int32, 0, len(sel)), s.interrupt)
			sel = s.report(o.shape(), s.withoutRuledOut(failures, pairs, o.searched), o.Schema, pairs, passed, 1)
		}
		if len(sel) > 0 {
			out = append(out, batch.Change{New: pairs.Select(sel)})
		}
		if o.pads {
			for _, i := range sel {
				matched.Set(int(rows[i]), true)
			}
		}
		return !s.isOverdrawn()
	})
	if !o.pads {
		return out
	}
	sel, _ := p.Part(part)
	if sel = slices.DeleteFunc(slices.Clone(sel), func(row int32) bool { return matched.Get(int(row)) }); len(sel) > 0 {
		out = append(out, batch.Change{New: padded(own.Select(sel), o.Schema)})
	}
	return out
}

// padded returns rows with NULL in the columns of a schema that follow their own.
func padded(rows *batch.Batch, schema types.Schema) *batch.Batch {
	var nulls []batch.Vector
	for _, c := range schema[len(rows.Cols):] {
		nulls = append(nulls, batch.Repeat(types.Null(c.Type), rows.Len))
	}
	return pairUp(0, rows, nulls)
}

// padNullKeys pads the changes of a side that dealKeys leaves out.
func padNullKeys(changes []batch.Change, side joinSide, schema types.Schema) (out []batch.Change) {
	for rows, weight := range batch.Sides(changes) {
		if nulls := batch.Without(nil, batch.All(rows.Len), withoutNulls(rows, side.notNull)); len(nulls) > 0 {
			out = append(out, batch.Weighted(padded(rows.Project(side.out).Select(nulls), schema), weight))
		}
	}
	return out
}

func (o *lookupOperator) explain() Operator {
	e := Operator{Name: "Lookup", Detail: describeKeys(o.stream, o.table), Inputs: []Operator{o.from.explain()}}
	if o.condition != nil {
		e.Detail += " AND " + describe(o.condition, o.Schema)
	}
	o.stored.explain(&e)
	e.Growth, e.passes = lookupGrowth, 1
	return e
}
