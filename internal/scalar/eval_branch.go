package scalar

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/types"
)

func (ev *evaluator) not(e *Expr, sel []int32) batch.Vector {
	v := ev.eval(e.Args[0], sel)
	out := batch.NewVector(boolean, len(sel))
	for w := range out.Words {
		out.Words[w] = ^v.Words[w]
	}
	out.Valid = v.Valid
	return out
}

func (ev *evaluator) isNull(e *Expr, sel []int32) batch.Vector {
	out := batch.NewVector(boolean, len(sel))
	if a := ev.operand(e.Args[0], sel); a.Valid != nil {
		for i := range sel {
			mark(out.Bits(), i, a.null(i))
		}
	}
	return out
}

// logic evaluates AND or OR. A row is open until an operand gives it the value that decides:
// false for AND, true for OR. Only open rows meet the next operand.
func (ev *evaluator) logic(e *Expr, sel []int32) batch.Vector {
	n, decider := len(sel), e.Op == OpOr
	open, known := batch.NewBitmap(n, true), batch.NewBitmap(n, true)
	var places, rows []int32
	for i, arg := range e.Args {
		if i == 0 || n == ev.batch.Len && isVectorized(arg) {
			v := ev.eval(arg, sel)
			for w := range open {
				valid := ^uint64(0)
				if v.Valid != nil {
					valid = v.Valid[w]
				}
				open[w] &= ^valid | (v.Words[w] ^ -types.Bit(decider))
				known[w] &= valid
			}
			continue
		}
		if places == nil {
			places, rows = make([]int32, 0, n), make([]int32, 0, n)
		}
		if places = open.AppendOnes(places[:0], n); len(places) == 0 {
			break
		}
		v := ev.eval(arg, appendTrue(rows, sel, open, nil))
		for j, place := range places {
			null := v.IsNull(j)
			known[place>>6] &^= types.Bit(null) << (place & 63)
			open[place>>6] &^= types.Bit(!null && v.Bits().Get(j) == decider) << (place & 63)
		}
	}
	// A decided row has the decider's value. An open one has the other, or is NULL if any operand was.
	out := batch.Vector{Len: n, Words: open}
	for w := range open {
		if known[w] |= ^open[w]; known[w] != ^uint64(0) {
			out.Valid = known
		}
		open[w] ^= -types.Bit(decider)
	}
	return out
}

// isVectorized reports whether e can't fail, and is quicker to run on a whole batch than rows are to pick.
func isVectorized(e *Expr) bool {
	if e.Op != OpCompare || e.Args[0].Op != OpColumn || e.Args[1].Op != OpConst {
		return e.Op == OpColumn
	}
	layout := e.Args[0].Type.Layout()
	return layout == types.Ints || layout == types.Floats
}

// choose evaluates CASE.
func (ev *evaluator) choose(e *Expr, sel []int32) batch.Vector {
	if isMask(e) {
		return ev.mask(e, sel)
	}
	m := newMerger(e.Type, sel)
	args := e.Args
	for ; len(args) > 1 && len(m.rows) > 0; args = args[2:] {
		condition := ev.eval(args[0], m.rows)
		m.settle(ev.operand(args[1], m.take(condition.Bits(), condition.Valid)))
	}
	m.settle(ev.operand(e.Args[len(e.Args)-1], m.takeAll()))
	return m.result()
}

// isMask reports whether a CASE gives either NULL or a word that is at hand, as an aggregate's FILTER does.
func isMask(e *Expr) bool {
	layout := e.Type.Layout()
	return len(e.Args) == 3 && e.Args[2].isNull() && (e.Args[1].Op == OpColumn || e.Args[1].Op == OpConst) &&
		(layout == types.Bits || layout == types.Ints || layout == types.Floats)
}

// mask leaves zeros under its NULLs. A view may hide a value so, and Arrow subscribers get whole buffers.
func (ev *evaluator) mask(e *Expr, sel []int32) batch.Vector {
	condition, values := ev.eval(e.Args[0], sel), ev.eval(e.Args[1], sel)
	out := batch.NewVector(e.Type, len(sel))
	out.Valid = batch.NewBitmap(len(sel), true)
	for _, bits := range [...]batch.Bitmap{condition.Bits(), condition.Valid, values.Valid} {
		for w := range min(len(bits), len(out.Valid)) {
			out.Valid[w] &= bits[w]
		}
	}
	if e.Type.Layout() == types.Bits {
		for w, valid := range out.Valid {
			out.Words[w] = values.Words[w] & valid
		}
		return out
	}
	for i, word := range values.Words[:len(sel)] {
		out.Words[i] = word & -types.Bit(out.Valid.Get(i))
	}
	return out
}

func (ev *evaluator) coalesce(e *Expr, sel []int32) batch.Vector {
	m := newMerger(e.Type, sel)
	last := len(e.Args) - 1
	for _, arg := range e.Args[:last] {
		v := ev.eval(arg, m.rows)
		present := v.Valid
		if present == nil {
			present = batch.NewBitmap(v.Len, true)
		}
		m.take(present, nil)
		m.settle(operand{v, present.AppendOnes(m.taken[:0], v.Len)})
	}
	m.settle(ev.operand(e.Args[last], m.takeAll()))
	return m.result()
}

// merger puts together a result whose rows are computed in groups: take picks the next group
// from the open rows, and settle gives its values.
type merger struct {
	rows, places []int32      // the open rows, and the place of each in the result
	taken        []int32      // the rows of the latest group
	values       batch.Vector // the groups so far, end to end
	sources      []int32      // for each place in the result, its position in values
}

func newMerger(t types.Type, sel []int32) merger {
	n := len(sel)
	scratch := make([]int32, 4*n)
	return merger{
		rows:    append(scratch[:0:n], sel...),
		places:  append(scratch[n:n:2*n], batch.All(n)...),
		taken:   scratch[2*n : 2*n : 3*n],
		sources: scratch[3*n:],
		values:  batch.EmptyVector(t, n),
	}
}

// take closes and returns the open rows whose bits are set and valid.
func (m *merger) take(chosen, valid batch.Bitmap) []int32 {
	m.taken = m.taken[:0]
	open := 0
	for i, row := range m.rows {
		if chosen.Get(i) && (valid == nil || valid.Get(i)) {
			m.sources[m.places[i]] = int32(m.values.Len + len(m.taken))
			m.taken = append(m.taken, row)
		} else {
			m.rows[open], m.places[open] = row, m.places[i]
			open++
		}
	}
	m.rows, m.places = m.rows[:open], m.places[:open]
	return m.taken
}

// takeAll returns the open rows as the last group.
func (m *merger) takeAll() []int32 {
	for i, place := range m.places {
		m.sources[place] = int32(m.values.Len + i)
	}
	return m.rows
}

func (m *merger) settle(group operand) { m.values.AppendRows(&group.Vector, group.rows) }

func (m *merger) result() batch.Vector { return m.values.Take(m.sources) }

// extreme evaluates GREATEST or LEAST. NULLs are passed over, and the first of equal values wins.
func (ev *evaluator) extreme(e *Expr, sel []int32) batch.Vector {
	best := ev.operand(e.Args[0], sel)
	for _, arg := range e.Args[1:] {
		best = operand{better(e.Compare, best, ev.operand(arg, sel)), batch.All(len(sel))}
	}
	return best.Vector
}

func better(op simd.Op, first, second operand) batch.Vector {
	n := len(first.rows)
	wins := batch.NewBitmap(n, false)
	comparePairs(op, &second, &first, wins)
	sources := make([]int32, n)
	for i := range sources {
		sources[i] = int32(i)
		if first.null(i) || wins.Get(i) && !second.null(i) {
			sources[i] += int32(n)
		}
	}
	both := batch.EmptyVector(first.Type, 2*n)
	both.AppendRows(&first.Vector, first.rows)
	both.AppendRows(&second.Vector, second.rows)
	return both.Take(sources)
}
