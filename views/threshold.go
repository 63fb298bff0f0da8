package views

import (
	"bytes"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// threshold keeps the left rows whose value is on one side of a bound, which the one right row with their key gives.
// It is what total > (SELECT avg(total) …) becomes. The left rows are sorted so that those which pass come first,
// and when a bound moves, only the rows that it crosses are touched.
type threshold struct {
	partitioning
	left, right joinSide
	bound       int // the right side's column
	op          simd.Op
}

// newThreshold returns the rows of the left input for which value op bound holds.
func newThreshold(left joinSide, value int, op simd.Op, right joinSide, bound int) *threshold {
	n := &threshold{left: left, right: right, bound: bound, op: op}
	n.input, n.by, n.order = left.input, left.key, []sortKey{{column: value, desc: op == simd.Gt || op == simd.Ge}}
	n.Schema, n.Key = left.input.shape().Schema, left.input.shape().Key
	return n
}

func (n *threshold) start(b *builder) operator {
	o := &thresholdOperator{threshold: n, bounds: b.start(n.right.input)}
	o.rows = partitionedOperator{partitioning: &n.partitioning, name: "threshold", from: b.start(n.input)}
	o.boundCodec = state.NewRowCodec([]types.Type{n.right.input.shape().Schema[n.bound].Type}, []state.SortKey{{Desc: n.order[0].desc}})
	for range b.parts {
		o.rows.parts = append(o.rows.parts, newPartitions(&n.partitioning, func(l *groupLayout) { o.boundAt = l.bytes() }))
	}
	return o
}

type thresholdOperator struct {
	*threshold
	rows     partitionedOperator // holds the left side
	bounds   operator
	exchange state.Exchange

	boundCodec *state.RowCodec
	boundAt    int // the column of a partition that has its bound, as a key of boundCodec; or nothing
}

func (o *thresholdOperator) step(s *step) []batch.Change {
	left := dealKeys(s.run, &o.rows.exchange, o.rows.from.step(s), o.by, append(slices.Clip(o.left.notNull), o.order[0].column))
	defer o.rows.exchange.Release()
	bounds := state.Sum(o.bounds.step(s), nil) // so that each key has one old bound and one new at most
	right := dealKeys(s.run, &o.exchange, bounds, o.right.key, append(slices.Clip(o.right.notNull), o.bound))
	defer o.exchange.Release()
	if len(left)+len(right) == 0 {
		return nil
	}
	out := make([][]batch.Change, len(o.rows.parts))
	s.run.Run(o.rows.name, len(out), func(part int) {
		t := thresholdPart{o, o.rows.parts[part], delta{step: s, plan: &o.partitioning}, nil}
		touched := slices.Concat(t.moveBounds(right, part), t.addRows(left, part))
		slices.Sort(touched)
		t.table.DeleteAll(slices.DeleteFunc(slices.Compact(touched), func(slot state.Slot) bool {
			return t.partition(slot).len() > 0 || len(t.boundOf(slot)) > 0
		}))
		out[part] = t.out.finish()
	})
	return slices.Concat(out...)
}

// thresholdPart does one part's work in a step.
type thresholdPart struct {
	operator *thresholdOperator
	*partitions
	out   delta
	bound []byte // scratch
}

// boundOf returns the prefix of the row keys that equal a partition's bound, or nothing.
func (t *thresholdPart) boundOf(slot state.Slot) []byte {
	if t.bound = t.table.Bytes(t.bound[:0], slot, t.operator.boundAt); len(t.bound) == 0 {
		return nil
	}
	return t.operator.boundCodec.Peers(t.bound)
}

func (t *thresholdPart) isInclusive() bool { return t.operator.op.Holds(0) }

// passing returns the ranks of a partition's rows that pass its bound.
func (t *thresholdPart) passing(p partition) span {
	switch bound := t.boundOf(p.slot); {
	case len(bound) == 0:
		return span{}
	case t.isInclusive():
		return span{0, t.rows.RankAfter(p.tree, bound)}
	default:
		return span{0, t.rows.Rank(p.tree, bound)}
	}
}

func (t *thresholdPart) emit(key []byte, weight int) {
	for range max(weight, -weight) {
		t.codec.Decode(t.out.room(weight).rows, key)
	}
}

// moveBounds returns the partitions that it touched, as does addRows.
func (t *thresholdPart) moveBounds(pieces []state.Piece, part int) (touched []state.Slot) {
	before, codec := map[state.Slot]span{}, t.operator.boundCodec
	var key []byte
	for i := range slices.Backward(pieces) { // the old bounds first
		p := &pieces[i]
		sel, slots := p.Part(part)
		t.table.Claim(p.Keys, p.Hashes, sel, slots)
		for i, slot := range slots {
			if _, seen := before[slot]; !seen {
				before[slot], touched = t.passing(t.partition(slot)), append(touched, slot)
			}
			if key = key[:0]; p.Weight > 0 {
				key = codec.Append(key, p.Rows.Cols[t.operator.bound:][:1], int(sel[i]))
			}
			t.table.SetBytes(slot, t.operator.boundAt, key)
		}
	}
	for _, slot := range touched {
		p := t.partition(slot)
		p.move(before[slot], t.passing(p), t.emit)
	}
	return touched
}

func (t *thresholdPart) addRows(pieces []state.Piece, part int) (touched []state.Slot) {
	var key []byte
	for i := range pieces {
		p := &pieces[i]
		sel, slots := p.Part(part)
		t.table.Claim(p.Keys, p.Hashes, sel, slots)
		for i, slot := range slots {
			key = t.codec.Append(key[:0], p.Rows.Cols, int(sel[i]))
			t.partition(slot).add(edit{key: key, weight: int(p.Weight)})
			bound := t.boundOf(slot)
			if order := bytes.Compare(t.codec.Peers(key), bound); len(bound) > 0 && (order < 0 || order == 0 && t.isInclusive()) {
				t.emit(key, int(p.Weight))
			}
		}
		if p.Weight < 0 {
			touched = append(touched, slots...)
		}
	}
	return touched
}

func (o *thresholdOperator) explain() Operator {
	e := o.rows.describe(o.Schema[o.order[0].column].Name + " " + o.op.String() + " " + o.right.input.shape().Schema[o.bound].Name)
	e.Inputs = append(e.Inputs, o.bounds.explain())
	return e
}
