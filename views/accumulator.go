package views

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// An accumulator keeps one aggregate function's state in some columns of a table of groups.
// All zeros there is the state of no values. A result depends only on which values are in,
// never on the order in which they came and went. Once they have all gone, it holds nothing
// for the group outside the table.
type accumulator interface {
	// add counts row sel[i] of the call's inputs into group slots[i], with a weight of +1 or -1.
	add(groups *state.Table, slots []state.Slot, inputs []batch.Vector, sel []int32, weight int64)
	// results fills the empty vector out with a value for each group.
	results(groups *state.Table, slots []state.Slot, out *batch.Vector) []scalar.Failure
	// drop lets go of what is held outside the table for groups that are about to be deleted with values in them.
	drop(groups *state.Table, slots []state.Slot)
	// size returns the bytes held outside the table.
	size() int
	// book says how the state is saved, given the types of the call's inputs.
	book(groups *state.Table, inputs []types.Type) book
}

// An accumulatorMaker returns the accumulator for a call, and reserves its columns.
type accumulatorMaker func(*aggregateCall, *groupLayout) accumulator

// inTable is embedded by the accumulators whose columns are all that they hold.
type inTable struct{}

func (inTable) drop(*state.Table, []state.Slot) {}
func (inTable) size() int                       { return 0 }

// copyable marks an accumulator whose state can be saved by copying its columns.
func (inTable) copyable() {}

// groupLayout collects the columns of a table of groups.
type groupLayout struct {
	columns    []types.Type
	appendOnly bool // no row is ever taken back
	drops      bool // groups may be dropped or merged
}

// reserve adds the columns that make up a T, and returns the position of the first.
func reserve[T any](l *groupLayout) int {
	at := len(l.columns)
	l.columns = state.WithInts(l.columns, state.WordsOf[T]())
	return at
}

// bytes adds a column of any bytes, and returns its position.
func (l *groupLayout) bytes() int {
	l.columns = append(l.columns, types.Text.Type())
	return len(l.columns) - 1
}

// tally feeds an accumulator the rows that count for its call. It is how an operator runs an aggregate.
type tally struct {
	accumulator
	columns []int
	gate    int

	inputs []batch.Vector // scratch
	sel    []int32
	slots  []state.Slot
}

// newTally starts a call whose columns are set, and reserves its place in a table of groups.
func newTally(call aggregateCall, l *groupLayout) *tally {
	t := &tally{columns: call.columns, gate: call.gate, inputs: make([]batch.Vector, len(call.columns))}
	if call.distinct && call.function.duplicates != removedByItself {
		t.accumulator = newDistinctValues(&call, l)
	} else {
		t.accumulator = call.function.start(&call, l)
	}
	return t
}

// addRows counts row sel[i] into group slots[i], unless FILTER rejects it or it is a NULL that the
// function ignores. The weight is +1 or -1. Rows may repeat and come in any order, up to batch.MaxRows of them.
func (t *tally) addRows(groups *state.Table, slots []state.Slot, rows *batch.Batch, sel []int32, weight int64) {
	for i, column := range t.columns {
		t.inputs[i] = rows.Cols[column]
	}
	if t.gate != noGate && t.inputs[t.gate].Valid != nil {
		t.sel, t.slots = state.Resize(t.sel, len(sel)), state.Resize(t.slots, len(sel))
		n, valid := 0, t.inputs[t.gate].Valid
		for i, row := range sel { // without a branch, which a FILTER would make a coin toss
			t.sel[n], t.slots[n] = row, slots[i]
			n += int(types.Bit(valid.Get(int(row))))
		}
		sel, slots = t.sel[:n], t.slots[:n]
	}
	if len(sel) > 0 {
		t.add(groups, slots, t.inputs, sel, weight)
	}
	clear(t.inputs) // so as not to keep the batch alive
}
