package state

import (
	"maps"
	"math"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

func inserts(columns []types.Type, rows []row) batch.Change {
	return batch.Change{New: batch.FromValues(columns, rows...)}
}

func deletes(columns []types.Type, rows []row) batch.Change {
	return batch.Change{Old: batch.FromValues(columns, rows...)}
}

// bagHistory makes random changes to a list of rows, with repeats, and with rows that come and go at once.
type bagHistory struct {
	r       *random
	columns []types.Type
	rows    []row
}

func (h *bagHistory) now() counts { return countsOf(h.rows) }

func (h *bagHistory) next() []batch.Change {
	added := h.r.rows(h.columns, 1+h.r.IntN(20))
	h.rows = append(h.rows, added...)
	for range h.r.IntN(10) {
		again := pick(h.r, h.rows...)
		added, h.rows = append(added, again), append(h.rows, again)
	}
	changes := []batch.Change{inserts(h.columns, added)}
	if old := takeSome(h.r, &h.rows, h.r.IntN(8)); len(old) > 0 {
		fresh := h.r.rows(h.columns, len(old))
		fresh[0] = old[0]
		h.rows = append(h.rows, fresh...)
		changes = append(changes, batch.Change{Old: deletes(h.columns, old).Old, New: inserts(h.columns, fresh).New})
	}
	if gone := takeSome(h.r, &h.rows, h.r.IntN(25)); len(gone) > 0 {
		changes = append(changes, deletes(h.columns, gone))
	}
	return changes
}

func TestBagAgreesWithAList(t *testing.T) {
	eachLayout(t, func(t *testing.T, r *random, l layout) {
		bag, history := NewBag(l.columns), bagHistory{r: r, columns: l.columns}
		cursors := readers{t: t, r: r, from: bag, now: history.now}
		for range 40 {
			bag.Apply(history.next()...)
			if want := len(history.now()); bag.Len() != want {
				t.Fatalf("Len is %d, want %d", bag.Len(), want)
			}
			cursors.step()
		}
		cursors.finish()
		if bag.Apply(deletes(l.columns, history.rows)); bag.Len() != 0 || bag.Changes(nil) != nil {
			t.Errorf("%d rows are left", bag.Len())
		}
	})
}

// expectSums checks both ways of summing changes up.
func expectSums(t *testing.T, name string, columns []types.Type, changes []batch.Change, key []int) {
	t.Helper()
	bag := NewBag(columns)
	bag.Apply(changes...)
	for _, sum := range [][]batch.Change{bag.Changes(key), Sum(changes, key)} {
		expectCounts(t, name, counts{}.apply(sum), counts{}.apply(changes))
		expectNet(t, sum, key)
	}
}

func TestChangesAreSummedUp(t *testing.T) {
	eachLayout(t, func(t *testing.T, r *random, l layout) {
		for name, key := range map[string][]int{"keyed": l.key, "keyless": nil} {
			next := (&bagHistory{r: r, columns: l.columns}).next
			if key != nil {
				next = newKeyedHistory(r, l).next
			}
			for range 8 {
				var changes []batch.Change
				for range 1 + r.IntN(4) {
					changes = append(changes, next()...)
				}
				expectSums(t, name, l.columns, changes, key)
			}
		}
	})
}

func TestSumsPairMoreRowsThanABatchHolds(t *testing.T) {
	const n = batch.MaxRows + 100
	var changes []batch.Change
	for i := range 4 {
		// The first half of the old keys goes, and the second half of the new ones comes.
		changes = append(changes, batch.Change{Old: numbered(i*n/2, n/2, "old")}, batch.Change{New: numbered(n+i*n/2, n/2, "new")})
	}
	expectSums(t, "sum", numberedColumns, changes, []int{0})
}

// 0 and -0 hash alike, but don't cancel.
func TestSumComparesARowOnceWithAllItsTwins(t *testing.T) {
	list := func(x float64) (l rowList) {
		l.addAll(&batch.Batch{Len: 1000, Cols: []batch.Vector{batch.Repeat(types.Value{Type: types.Double.Type(), Float: x}, 1000)}})
		return l
	}
	old, fresh, compared := list(0), list(math.Copysign(0, -1)), 0
	pairOff(&old, &fresh, []int{0}, func(a *batch.Vector, i int, b *batch.Vector, j int) bool {
		compared++
		return identical(a, i, b, j)
	}, func(int, int) { t.Fatal("they cancelled") })
	if compared > 2000 {
		t.Errorf("%d comparisons", compared)
	}
}

func TestBagRepeatsARowAcrossBatches(t *testing.T) {
	bag, want := NewBag(numberedColumns), counts{}
	same := numbered(1, 2, "again").Take(append(make([]int32, 3000), 1))
	for range 3 {
		bag.Apply(batch.Change{New: same})
		want.add(rowsOf(same), 1)
	}
	expectRows(t, bag, want)
	sum := bag.Changes(nil)
	expectCounts(t, "sum", counts{}.apply(sum), want)
	expectNet(t, sum, nil)
}

func TestCancelUsesUpNegativeCounts(t *testing.T) {
	rows, bag := numbered(0, 4, ""), NewBag(numberedColumns)
	bag.Apply(batch.Change{Old: rows.Take([]int32{0, 0, 0, 1})}, batch.Change{New: rows.Take([]int32{2})})
	if left := bag.Cancel(rows.Take([]int32{0, 0})); left != nil {
		t.Errorf("%d rows are left, want none", left.Len)
	}
	left := bag.Cancel(rows.Take([]int32{0, 0, 1, 2, 3}))
	if got, want := countsOf(rowsOf(left)), countsOf(rowsOf(rows.Take([]int32{0, 2, 3}))); !maps.Equal(got, want) {
		t.Errorf("left %v, want %v", got, want)
	}
}
