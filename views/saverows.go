package views

import (
	"fmt"
	"iter"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// This file has the memory of the operators that keep rows of their input in order. All else follows from those.

func (c *closing) spell() string {
	return fmt.Sprintf("timed=%v closes=%t on_close=%t", c.timed, c.closes(), c.onClose)
}

func spellOrder(column int, desc, nullsFirst bool) string {
	return fmt.Sprintf("%d:desc=%t:nulls_first=%t", column, desc, nullsFirst)
}

// spellInput returns the columns of a node, and whether its rows are ever deleted.
func spellInput(n node) string {
	return fmt.Sprintf("%v append_only=%t", n.shape().Schema.Types(), n.shape().AppendOnly)
}

func (n *partitioning) spell() string {
	var order []string
	for _, key := range n.order {
		order = append(order, spellOrder(key.column, key.desc, key.nullsFirst))
	}
	return fmt.Sprintf("%s by=%v order=%v %s", spellInput(n.input), n.by, order, n.closing.spell())
}

// ledger returns the stored rows. They come back in one step, since each would have a window compute them anew.
func (o *partitionedOperator) ledger(keepsAll bool) ledger {
	columns := o.input.shape().Schema.Types()
	l := ledger{
		name: "rows", columns: columns,
		freeze: freezeEach(o.parts, func(ps *partitions, budget *state.Budget) state.Cursor {
			return state.Repeated(state.Decoded(ps.rows.Freeze(budget), ps.codec, columns, 0), len(columns))
		}),
		fill: func(s *step, all iter.Seq[*batch.Batch]) error {
			var inserts []batch.Change
			for rows := range all {
				inserts = append(inserts, batch.Change{New: rows})
			}
			o.take(s, inserts)
			return nil
		},
	}
	if keepsAll && !o.closes() {
		l.copies = o.input
	}
	return l
}

func (o *topOperator) memory() memory {
	return memory{
		plan:   fmt.Sprintf("top %s start=%d end=%d ties=%t", o.spell(), o.page.start, o.page.end, o.page.withTies),
		inputs: []operator{o.from}, ledgers: []ledger{o.ledger(!o.discards())},
	}
}

func (o *windowOperator) memory() memory {
	var calls []string
	for _, call := range o.calls {
		calls = append(calls, fmt.Sprintf("%s%v:%s", call.name, call.columns, call.result))
	}
	return memory{plan: fmt.Sprintf("window %s calls=%v", o.spell(), calls), inputs: []operator{o.from}, ledgers: []ledger{o.ledger(true)}}
}

func (o *thresholdOperator) memory() memory {
	rows := o.rows.ledger(true)
	rows.fill = fillEach(o.by, append(slices.Clip(o.left.notNull), o.order[0].column), func(p *state.Piece, part int) {
		t := thresholdPart{operator: o, partitions: o.rows.parts[part]}
		t.addRows([]state.Piece{*p}, part) // there are no bounds yet, so it gives nothing
	})
	return memory{
		plan:   fmt.Sprintf("threshold %s %s bound=%d left=%s right=%s", o.spell(), o.op, o.bound, o.left.spell(), o.right.spell()),
		inputs: []operator{o.rows.from, o.bounds}, ledgers: []ledger{rows, o.boundsLedger()},
	}
}

// boundsLedger has each key that has a bound, with that.
func (o *thresholdOperator) boundsLedger() ledger {
	width, bound := len(o.by), o.right.input.shape().Schema[o.bound].Type
	return ledger{
		name: "bounds", columns: append(types.Pick(o.Schema.Types(), o.by), bound),
		freeze: freezeEach(o.rows.parts, func(ps *partitions, budget *state.Budget) state.Cursor {
			return decodedAt(ps.table.FreezeColumns(budget, append(state.Span(width), o.boundAt)), width, o.boundCodec, []types.Type{bound})
		}),
		fill: fillEach(state.Span(width), []int{width}, func(p *state.Piece, part int) {
			table := o.rows.parts[part].table
			sel, slots := p.Part(part)
			table.Claim(p.Keys, p.Hashes, sel, slots)
			for i, slot := range slots {
				table.SetBytes(slot, o.boundAt, o.boundCodec.Append(nil, p.Rows.Cols[width:], int(sel[i])))
			}
		}),
	}
}

// decodedAt gives the rows that have a row key in some column: the columns before it, and then those of the key.
func decodedAt(from state.Cursor, at int, codec *state.RowCodec, columns []types.Type) state.Cursor {
	return state.Mapped(state.Where(from, hasBytes(at)), func(rows *batch.Batch) *batch.Batch {
		decoded := batch.New(columns, rows.Len)
		for row := range rows.Len {
			codec.Decode(decoded, rows.Cols[at].Bytes(row))
		}
		return pairUp(1, decoded, rows.Cols[:at])
	})
}

func hasBytes(column int) func(*batch.Batch, int) bool {
	return func(rows *batch.Batch, row int) bool { return len(rows.Cols[column].Bytes(row)) > 0 }
}

func isPositive(column int) func(*batch.Batch, int) bool {
	return func(rows *batch.Batch, row int) bool { return rows.Cols[column].Ints()[row] > 0 }
}

func (o *clockOperator) memory() memory {
	return memory{plan: fmt.Sprintf("clock %s %s", spellInput(o.input), o.test), inputs: []operator{o.from}, ledgers: []ledger{{
		name: "waiting", columns: o.input.shape().Schema.Types(), numbers: []*int64{&o.passed}, freeze: o.waiting.Freeze,
		fill: func(s *step, all iter.Seq[*batch.Batch]) error {
			for rows := range all {
				o.take(rows, 1, nil)
			}
			o.findDue(s.now)
			return nil
		},
	}}}
}
