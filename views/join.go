package views

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// join is an inner join on equal keys, of which there may be none. It is bilinear: Δ(L ⋈ R) = ΔL ⋈ R + (L + ΔL) ⋈ ΔR.
// Both sides are indexed by the join key and partitioned by its hash. With ranges, it leaves out most of the pairs
// that those rule out, and a filter must follow it.
type join struct {
	flowShape
	sides [2]joinSide
}

type joinSide struct {
	input   node
	ids     []int // of the input's columns
	key     []int // the columns that must equal the other side's
	notNull []int // those of them in which a NULL equals nothing
	out     []int // the columns that it gives; the left side's come first

	ranges []inequality // that its rows are searched by; each expression reads its own side's input
	expiry *expiry      // nil if its rows stay until they are deleted
}

func newJoin(left, right joinSide) *join {
	n := &join{sides: [2]joinSide{left, right}}
	l, r := left.input.shape(), right.input.shape()
	n.Schema = slices.Concat(types.Pick(l.Schema, left.out), types.Pick(r.Schema, right.out))
	n.AppendOnly = l.AppendOnly && r.AppendOnly

	leftKey := moveKey(l.Key, positions(left.out, len(l.Schema)))
	rightKey := moveKey(r.Key, positions(right.out, len(r.Schema)))
	for i := range rightKey {
		rightKey[i] += len(left.out)
	}
	switch {
	case leftKey != nil && right.matchesOnce():
		n.Key = leftKey
	case rightKey != nil && left.matchesOnce():
		n.Key = rightKey
	case leftKey != nil && rightKey != nil:
		n.Key = slices.Concat(leftKey, rightKey)
	}
	return n
}

// matchesOnce reports whether a row of the other side can meet at most one row of this one.
func (side joinSide) matchesOnce() bool {
	key := side.input.shape().Key
	return key != nil && !slices.ContainsFunc(key, func(c int) bool { return !slices.Contains(side.key, c) })
}

func (n *join) start(b *builder) operator {
	return &joinOperator{[2]*storedSide{n.sides[0].start(b), n.sides[1].start(b)}}
}

type joinOperator struct {
	sides [2]*storedSide
}

func (o *joinOperator) step(s *step) []batch.Change {
	out := o.pair(s)
	for _, side := range o.sides {
		side.expire(s)
	}
	return out
}

func (o *joinOperator) pair(s *step) []batch.Change {
	var pieces [2][]state.Piece
	for i, side := range o.sides {
		pieces[i] = side.deal(s.run, side.pull(s))
	}
	defer o.sides[0].exchange.Release()
	defer o.sides[1].exchange.Release()
	if len(pieces[0])+len(pieces[1]) == 0 {
		return nil
	}
	for i, side := range o.sides {
		if len(pieces[i]) == 0 {
			if unique := state.UniqueOf(side.index.parts); unique != nil {
				return o.lookUp(s, 1-i, pieces[1-i], unique)
			}
		}
	}
	// The second side's change must meet the first side's too, which is free if the first can be stored at once.
	first := int(types.Bit(!o.sides[0].owns()))
	parts := make([]joinPart, s.run.Parts())
	s.run.Run("join", len(parts), func(part int) {
		j := &parts[part]
		*j = joinPart{joinOperator: o, step: s, part: part}
		for _, i := range [...]int{first, 1 - first} {
			own, other := o.sides[i], o.sides[1-i]
			j.probe(i, pieces[i], other.index.parts[part], other.storedOut, 1)
			if own.owns() {
				applyAll(own.index.parts[part], pieces[i], part)
			}
		}
		if !o.sides[first].owns() && len(pieces[0]) > 0 && len(pieces[1]) > 0 {
			j.joinChanges(pieces)
		}
	})
	var out []batch.Change
	for i := range parts {
		out = append(out, parts[i].out...)
	}
	return out
}

// lookUp joins one side's pieces with another that has not changed, and has at most one row for each, as when
// a foreign key is followed. If all the rows of a piece find theirs, its columns pass through uncopied.
func (o *joinOperator) lookUp(s *step, side int, pieces []state.Piece, other state.Unique) []batch.Change {
	own, out := o.sides[side], make([]batch.Change, len(pieces))
	s.run.Run("join", len(pieces), func(i int) {
		p := &pieces[i]
		if sel, stored := other.LookUp(p, o.sides[1-side].storedOut); len(sel) > 0 {
			s.charge(&batch.Batch{Len: len(sel), Cols: stored}) // a few wide rows may be copied for many
			joined := pairUp(side, p.Rows.Project(own.out).Select(sel), stored)
			out[i] = batch.Weighted(joined, p.Weight)
		}
	})
	if own.owns() {
		s.run.Run("join", s.run.Parts(), func(part int) { applyAll(own.index.parts[part], pieces, part) })
	}
	return slices.DeleteFunc(out, func(c batch.Change) bool { return c == batch.Change{} })
}

// pairUp puts the rows of one side beside the other side's columns.
func pairUp(side int, own *batch.Batch, other []batch.Vector) *batch.Batch {
	if side == 0 {
		return &batch.Batch{Len: own.Len, Cols: slices.Concat(own.Cols, other)}
	}
	return &batch.Batch{Len: own.Len, Cols: slices.Concat(other, own.Cols)}
}

// joinPart makes one partition's output in a step.
type joinPart struct {
	*joinOperator
	step *step
	part int
	out  []batch.Change
}

// joinChanges gives ΔL ⋈ ΔR, for sides whose shared indexes have neither.
func (j *joinPart) joinChanges(pieces [2][]state.Piece) {
	right := j.sides[1]
	for _, weight := range [...]int64{1, -1} {
		j.probe(0, pieces[0], right.indexOf(pieces[1], j.part, weight), right.out, weight)
	}
}

// indexOf returns an index of a partition's rows, among the side's pieces of one weight.
func (side joinSide) indexOf(pieces []state.Piece, part int, weight int64) *state.MultiIndex {
	stored := state.NewMultiIndex(side.input.shape().Schema.Types(), side.key, true)
	for i := range pieces {
		if pieces[i].Weight == weight {
			stored.Apply(&pieces[i], part)
		}
	}
	return stored
}

// probe joins one side's pieces with some columns of the other side's stored rows, which have the given weight.
func (j *joinPart) probe(side int, pieces []state.Piece, other state.JoinIndex, columns []int, weight int64) {
	for i := range pieces {
		p := &pieces[i]
		other.Probe(p, j.part, columns, func(rows []int32, stored []batch.Vector) bool {
			joined := pairUp(side, p.Rows.Project(j.sides[side].out).Take(rows), stored)
			j.out = append(j.out, batch.Weighted(joined, p.Weight*weight))
			j.step.charge(joined)
			return !j.step.isOverdrawn()
		})
	}
}

func (o *joinOperator) explain() Operator {
	e := Operator{Name: "Join", Detail: describeKeys(o.sides[0].joinSide, o.sides[1].joinSide)}
	if ranges := describeRanges(o.sides[0].joinSide, o.sides[1].joinSide); ranges != nil {
		if len(o.sides[0].key) > 0 {
			ranges = slices.Insert(ranges, 0, e.Detail)
		}
		e.Name, e.Detail = "Range join", strings.Join(ranges, " AND ")
	}
	for _, side := range o.sides {
		if side.explain(&e); side.expiry == nil {
			e.Growth = joinGrowth
		}
	}
	return e
}

func describeKeys(left, right joinSide) string {
	if len(left.key) == 0 {
		return "every row with every row"
	}
	pairs := make([]string, len(left.key))
	for k := range pairs {
		pairs[k] = left.input.shape().Schema[left.key[k]].Name + " = " + right.input.shape().Schema[right.key[k]].Name
	}
	return strings.Join(pairs, " AND ")
}
