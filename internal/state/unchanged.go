package state

import (
	"bytes"
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// DropUnchanged leaves out the updates that replace a row with the same row.
func DropUnchanged(changes []batch.Change) []batch.Change {
	kept := make([]batch.Change, 0, len(changes))
	for _, c := range changes {
		if c.Old == nil || c.New == nil {
			kept = append(kept, c)
			continue
		}
		switch same := Unchanged(c); len(same) {
		case 0:
			kept = append(kept, c)
		case c.Len():
		default:
			kept = append(kept, c.Select(batch.Without(nil, batch.All(c.Len()), same)))
		}
	}
	return kept
}

// Unchanged returns the rows of an update that are replaced with the same row.
func Unchanged(c batch.Change) []int32 {
	// Most often some integer, such as a count or a time, differs in every row.
	for column := range c.New.Cols {
		if a, b := &c.Old.Cols[column], &c.New.Cols[column]; allDiffer(a, b) {
			return nil
		}
	}
	same := slices.Clone(batch.All(c.Len()))
	// Keys come first and never change, so the last columns settle most rows soonest.
	for column := range slices.Backward(c.New.Cols) {
		a, b := &c.Old.Cols[column], &c.New.Cols[column]
		if same = slices.DeleteFunc(same, func(row int32) bool { return !identical(a, int(row), b, int(row)) }); len(same) == 0 {
			break
		}
	}
	return same
}

// allDiffer reports whether a quick look shows that two vectors differ in every row.
func allDiffer(a, b *batch.Vector) bool {
	switch {
	case a.Valid != nil || b.Valid != nil:
		return false
	case a.Type.Layout() == types.Floats:
		others := b.Floats()[:a.Len]
		for row, x := range a.Floats() {
			if y := others[row]; x == y || math.IsNaN(x) {
				return false
			}
		}
		return true
	case a.Type.Layout() == types.Ints:
		others := b.Words[:len(a.Words)]
		for row, x := range a.Words {
			if x == others[row] {
				return false
			}
		}
		return true
	}
	return false
}

// identical reports whether value i of a and value j of b are the same, and written alike.
func identical(a *batch.Vector, i int, b *batch.Vector, j int) bool {
	if a.IsNull(i) || b.IsNull(j) {
		return a.IsNull(i) == b.IsNull(j)
	}
	switch a.Type.Layout() {
	case types.Bits:
		return a.Bits().Get(i) == b.Bits().Get(j)
	case types.Floats:
		return sameFloat(a.Floats()[i], b.Floats()[j])
	case types.Decimals:
		return a.Decimals()[i] == b.Decimals()[j]
	case types.Bytes:
		return bytes.Equal(a.Bytes(i), b.Bytes(j))
	default:
		return a.Words[i] == b.Words[j]
	}
}

// equal is identical for keys, as which 1.0 is 1.00.
func equal(a *batch.Vector, i int, b *batch.Vector, j int) bool {
	return identical(a, i, b, j) || !a.IsNull(i) && !b.IsNull(j) && types.Compare(a.Value(i), b.Value(j)) == 0
}
