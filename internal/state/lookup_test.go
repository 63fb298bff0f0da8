package state

import (
	"fmt"
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
)

// lookUp is probe by way of Unique.
func (s *joinSide) lookUp(t *testing.T, rows *batch.Batch, columns []int) counts {
	s.exchange.AddSides([]batch.Change{{New: rows}})
	defer s.exchange.Release()
	sel, stored := UniqueOf(s.parts).LookUp(&s.exchange.Deal(Serial(len(s.parts)), s.key)[0], columns)
	if !slices.IsSorted(sel) {
		t.Fatalf("the rows are out of order: %v", sel)
	}
	pairs := counts{}
	for i, match := range rowsOf(&batch.Batch{Len: len(sel), Cols: stored}) {
		pairs.add([]row{append(row{intValue(int(sel[i]))}, match...)}, 1)
	}
	return pairs
}

func TestLookUpAgreesWithNestedLoops(t *testing.T) {
	for _, parts := range []int{1, 3} {
		t.Run(fmt.Sprint(parts, " partitions"), func(t *testing.T) {
			eachLayout(t, func(t *testing.T, r *random, l layout) { lookUpHistory(t, r, l, parts) })
		})
	}
}

func lookUpHistory(t *testing.T, r *random, l layout, parts int) {
	r.spread = 12
	side := newJoinSide(l, parts, false)
	var stored []row
	for range 60 {
		probes, columns := r.rows(l.columns, 1+r.IntN(5)), r.Perm(len(l.columns))[:min(len(l.columns), 4)]
		if len(stored) > 0 && r.oneIn(3) {
			probes = stored // all are found
		}
		got := side.lookUp(t, batch.FromValues(l.columns, probes...), columns)
		expectCounts(t, "pairs", got, nestedLoops(probes, stored, l.key, columns))

		next := r.rows(l.columns, 1)
		if i := slices.IndexFunc(stored, func(s row) bool { return keyOf(s, l.key) == keyOf(next[0], l.key) }); i >= 0 {
			side.apply(batch.Change{Old: batch.FromValues(l.columns, stored[i])})
			stored = slices.Delete(stored, i, i+1)
		} else {
			side.apply(inserts(l.columns, next))
			stored = append(stored, next...)
		}
	}
}

func TestAnIndexIsUniqueOnlyWhileNoKeyHasTwoRows(t *testing.T) {
	for name, second := range map[string]string{"another row": "other", "the same row": "note"} {
		side := newJoinSide(numberedLayout, 2, false)
		side.apply(batch.Change{New: numbered(0, 10, "note")})
		side.apply(batch.Change{New: numbered(3, 1, second)})
		if UniqueOf(side.parts) != nil {
			t.Errorf("unique with %s under one key", name)
		}
		side.apply(batch.Change{Old: numbered(3, 1, second)})
		if UniqueOf(side.parts) == nil {
			t.Errorf("not unique once %s has gone", name)
		}
	}
}
