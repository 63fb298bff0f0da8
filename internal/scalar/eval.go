package scalar

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// Failure is a row on which an expression could not be computed.
type Failure struct {
	Row int32 // a position in the batch
	Err *sqlerr.Error
}

// Eval computes e on the selected rows: value i of the result is for row sel[i].
// The result may share memory with b, and must not be changed.
//
// A row that fails is NULL, and is listed once, with its first error. Failures ascend by row.
func (e *Expr) Eval(b *batch.Batch, sel []int32, brake Brake) (batch.Vector, []Failure) {
	ev := evaluator{batch: b, brake: brake}
	v := ev.eval(e, sel)
	failures := ev.failures()
	if failures != nil {
		v.Valid = slices.Clone(v.Valid) // it may be a column's
		for _, f := range failures {
			i, _ := slices.BinarySearch(sel, f.Row)
			v.SetNull(i)
		}
	}
	if v.Valid != nil && allSet(v.Valid, v.Len) {
		v.Valid = nil
	}
	return v, failures
}

func allSet(b batch.Bitmap, n int) bool {
	for w := 0; n > 0; w, n = w+1, n-64 {
		if bits.TrailingZeros64(^b[w]) < min(n, 64) {
			return false
		}
	}
	return true
}

// Select appends to dst the rows of sel on which the condition e is true. dst may be sel[:0].
// Rows that fail are left out and listed as by Eval.
//
// As in PostgreSQL's WHERE, a row that is NULL for one conjunct does not go on to the next, where
// Eval would take it. So selecting by e is the same as selecting by each of its Conjuncts in turn.
func (e *Expr) Select(b *batch.Batch, sel, dst []int32, brake Brake) ([]int32, []Failure) {
	ev := evaluator{batch: b, brake: brake}
	start := len(dst)
	if e.Op != OpAnd {
		dst = ev.keep(e, sel, dst)
	} else {
		for _, conjunct := range e.Args {
			dst = ev.keep(conjunct, sel, dst[:start])
			sel = dst[start:]
		}
	}
	if ev.errs != nil {
		kept := slices.DeleteFunc(dst[start:], func(row int32) bool { return ev.errs[row] != nil })
		dst = dst[:start+len(kept)]
	}
	return dst, ev.failures()
}

// evaluator is the state of one Eval or Select.
//
// A node that fails on a row notes that here and gives NULL. The row goes on through the other nodes,
// which need know nothing of it, and whatever comes of it is thrown away at the end.
type evaluator struct {
	batch *batch.Batch
	brake Brake
	errs  map[int32]*sqlerr.Error // the first error of each row
	drawn drawnValues
	made  memory.Tally
}

func (ev *evaluator) fail(row int32, err error) {
	if ev.errs == nil {
		ev.errs = map[int32]*sqlerr.Error{}
	}
	if ev.errs[row] == nil {
		ev.errs[row] = sqlerr.From(err)
	}
}

func (ev *evaluator) failures() []Failure {
	if ev.errs == nil {
		return nil
	}
	list := make([]Failure, 0, len(ev.errs))
	for row, err := range ev.errs {
		list = append(list, Failure{Row: row, Err: err})
	}
	slices.SortFunc(list, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	return list
}

// keep appends the rows of sel on which e is true. dst may be sel[:0].
func (ev *evaluator) keep(e *Expr, sel, dst []int32) []int32 {
	if e.Op == OpCompare && e.Args[0].Op == OpColumn && e.Args[1].Op == OpConst && !e.Args[1].Value.Null {
		ev.brake.Check()
		return keepCompared(e.Compare, &ev.batch.Cols[e.Args[0].Column], &e.Args[1].Value, sel, dst)
	}
	v := ev.eval(e, sel)
	return appendTrue(dst, sel, v.Bits(), v.Valid)
}

// eval returns a value for each row of sel. It may share memory with the batch or with another result.
func (ev *evaluator) eval(e *Expr, sel []int32) batch.Vector {
	if len(sel) == 0 {
		return batch.EmptyVector(e.Type, 0)
	}
	if e.Args != nil {
		ev.brake.Check()
	}
	var v batch.Vector
	switch e.Op {
	case OpColumn:
		v = ev.batch.Cols[e.Column].Select(sel)
	case OpConst:
		v = batch.Repeat(e.Value, len(sel))
	case OpAnd, OpOr:
		v = ev.logic(e, sel)
	case OpNot:
		v = ev.not(e, sel)
	case OpCompare:
		v = ev.compare(e, sel)
	case OpIsNull:
		v = ev.isNull(e, sel)
	case OpIn:
		v = ev.in(e, sel)
	case OpDistinct:
		v = ev.distinct(e, sel)
	case opCase:
		v = ev.choose(e, sel)
	case opCoalesce:
		v = ev.coalesce(e, sel)
	case opExtreme:
		v = ev.extreme(e, sel)
	case opCall:
		if e.fn.varies {
			v = ev.draw(e, sel)
		} else {
			v = ev.call(e, sel)
		}
	case opRelabel:
		v = ev.eval(e.Args[0], sel)
	case opQuiet:
		v = ev.quiet(e, sel)
	default:
		panic("scalar: an expression that failed to bind was evaluated")
	}
	v.Type = e.Type
	ev.made.Add(len(v.Data))
	return v
}

// operand is an argument read in place: its value for row sel[i] is at rows[i] of the vector.
// That saves gathering a column and repeating a constant.
type operand struct {
	batch.Vector
	rows []int32
}

// firstRow makes every row read the one value of a constant.
var firstRow [batch.MaxRows]int32

func (ev *evaluator) operand(e *Expr, sel []int32) operand {
	switch {
	case e.Op == OpColumn:
		return operand{ev.batch.Cols[e.Column], sel}
	case e.Op == opRelabel:
		return ev.operand(e.Args[0], sel)
	case e.Op == OpConst && len(sel) <= len(firstRow):
		return operand{batch.Repeat(e.Value, 1), firstRow[:len(sel)]}
	}
	return operand{ev.eval(e, sel), batch.All(len(sel))}
}

// null reports whether the value for row sel[i] is NULL.
func (o *operand) null(i int) bool { return o.IsNull(int(o.rows[i])) }

// passNulls makes out NULL wherever o is. Nothing else may hold out yet.
func (o *operand) passNulls(out *batch.Vector) {
	if o.Valid == nil {
		return
	}
	if out.Valid == nil {
		out.Valid = batch.NewBitmap(len(o.rows), true)
	}
	if len(o.rows) == o.Len {
		for w := range out.Valid {
			out.Valid[w] &= o.Valid[w]
		}
		return
	}
	for i, row := range o.rows {
		out.Valid[i>>6] &^= types.Bit(!o.Valid.Get(int(row))) << (i & 63)
	}
}
