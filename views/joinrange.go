package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/state"
)

// inequality is a condition of a join that compares something of one side with something of the other: own op other.
// Two of them make a band, a point in an interval or an overlap. They only narrow the search:
// the pairs that are found still go through the join's whole condition.
type inequality struct {
	own, other *scalar.Expr
	op         simd.Op
	condition  *scalar.Expr
}

// inequalityOf returns a condition as the left side sees it, if it is an inequality between the sides.
func inequalityOf(e *scalar.Expr, left, right ids) (inequality, bool) {
	if e.Op != scalar.OpCompare || e.Compare == simd.Eq || e.Compare == simd.Ne || e.ReadsClock() {
		return inequality{}, false
	}
	if a, op, b, by, ok := e.AsGap(); ok {
		e = mustCompose("$1 "+op.String()+" $2 + $3", a, b, scalar.NewConst(by))
	}
	if e.Op != scalar.OpCompare { // it was folded
		return inequality{}, false
	}
	q := inequality{e.Args[0], e.Args[1], e.Compare, e}
	if !splits(q.own, q.other, left, right) {
		q = q.flip()
	}
	return q, splits(q.own, q.other, left, right)
}

func (q inequality) flip() inequality { return inequality{q.other, q.own, q.op.Flip(), q.condition} }

// isUpper reports whether own is an upper bound on the other side.
func (q inequality) isUpper() bool { return q.op.Holds(1) }

// maxInequalities bounds how many of a join's inequalities are weighed against each other.
const maxInequalities = 16

// bestInequalities returns the two among some conditions that promise the fewest pairs, or as many as there are.
func bestInequalities(conditions []*scalar.Expr, left, right ids) []inequality {
	var all []inequality
	for _, e := range conditions {
		if q, ok := inequalityOf(e, left, right); ok && len(all) < maxInequalities {
			all = append(all, q)
		}
	}
	best, most := all, -1
	for i, a := range all {
		for _, b := range all[i+1:] {
			if promise := a.promise(b); promise > most {
				best, most = []inequality{a, b}, promise
			}
		}
	}
	return best
}

// promise is 2 if the inequalities close in on the same columns, 1 if they face each other at all, and otherwise 0.
func (q inequality) promise(with inequality) int {
	switch {
	case q.isUpper() == with.isUpper():
		return 0
	case slices.Equal(readBy(q.own), readBy(with.own)), slices.Equal(readBy(q.other), readBy(with.other)):
		return 2
	}
	return 1
}

// searchBy adds a range. An upper bound goes first, so that the rows which a rising other side has left behind
// are in front. A side with one row for each key has nothing to search, and keeps an index that it can share.
func (side *joinSide) searchBy(q inequality) {
	switch {
	case side.matchesOnce():
	case q.isUpper():
		side.ranges = slices.Insert(side.ranges, 0, q)
	default:
		side.ranges = append(side.ranges, q)
	}
}

// newIndex returns one partition of the side's rows.
func (side joinSide) newIndex(brake scalar.Brake) state.JoinIndex {
	shape := side.input.shape()
	switch {
	case len(side.ranges) > 0:
	case shape.AppendOnly && side.expiry == nil:
		return state.NewBatchIndex(shape.Schema.Types(), side.key)
	default:
		return side.expiry.wrap(state.NewMultiIndex(shape.Schema.Types(), side.key, shape.AppendOnly), brake)
	}
	ranges := make([]state.Range, len(side.ranges))
	for i, q := range side.ranges {
		ranges[i] = state.Range{Stored: boundOf(q.own, brake), Probe: boundOf(q.other, brake), Op: q.op, Type: q.own.Type}
	}
	return side.expiry.wrap(state.NewRangeIndex(shape.Schema.Types(), side.key, shape.AppendOnly, ranges), brake)
}

// boundOf reports no failure: the row meets every other, and fails in the pairs whose condition gets that far.
func boundOf(e *scalar.Expr, brake scalar.Brake) state.Bound {
	return func(rows *batch.Batch, sel []int32) (_ batch.Vector, unknown batch.Bitmap) {
		values, failures := e.Eval(rows, sel, brake)
		if len(failures) > 0 {
			unknown = batch.NewBitmap(len(sel), false)
		}
		for _, f := range failures {
			i, _ := slices.BinarySearch(sel, f.Row)
			unknown.Set(i, true)
		}
		return values, unknown
	}
}

// filterPairs checks the conditions of a join that is searched by some of them.
func (f flow) filterPairs(conditions []*scalar.Expr, searched []inequality) flow {
	if len(searched) == 0 {
		return f.filter(conditions)
	}
	// Which pairs an inequality has yet to rule out depends on the index, so none of them may wait for the clock.
	conditions, later := splitAtClock(conditions, func(e *scalar.Expr) bool {
		return slices.ContainsFunc(searched, func(q inequality) bool { return q.condition == e })
	})
	n := &filter{flowShape: *f.node.shape(), input: f.node, condition: f.place(scalar.And(conditions...))}
	for _, q := range searched {
		n.searched = append(n.searched, f.place(q.condition))
	}
	return flow{siteIf(anyCanFail(conditions), n, f.ids), f.ids}.filter(later)
}

// withoutRuledOut drops the failures of the pairs that an inequality rules out. Whether an index gives such
// a pair depends on how many rows it holds at the time, so the fault might never be taken back.
func (s *step) withoutRuledOut(failures []scalar.Failure, pairs *batch.Batch, inequalities []*scalar.Expr) []scalar.Failure {
	for _, e := range inequalities {
		if len(failures) == 0 {
			break
		}
		failed := make([]int32, len(failures))
		for i, f := range failures {
			failed[i] = f.Row
		}
		allowed, unknown := e.Select(pairs, failed, nil, s.interrupt)
		for _, f := range unknown {
			allowed = append(allowed, f.Row)
		}
		slices.Sort(allowed)
		failures = slices.DeleteFunc(failures, func(f scalar.Failure) bool {
			_, ok := slices.BinarySearch(allowed, f.Row)
			return !ok
		})
	}
	return failures
}

// describeRanges spells the inequalities that either side is searched by.
func describeRanges(left, right joinSide) (list []string) {
	for _, q := range left.ranges {
		list = append(list, describe(q.own, left.input.shape().Schema)+" "+q.op.String()+" "+describe(q.other, right.input.shape().Schema))
	}
	if list == nil && right.ranges != nil {
		return describeRanges(right, left)
	}
	return list
}
