package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// multisets is an Ordered with the table that owns its roots.
type multisets struct {
	*Ordered
	t      types.Type
	trees  Fields[Tree]
	owners []Slot
}

type member struct {
	owner Slot
	value types.Value
}

func newMultisets(t types.Type, n int, descending bool) *multisets {
	table := newKeyedTable(layout{columns: WithInts(nil, 1+WordsOf[Tree]()), key: []int{0}}, strong)
	owners := table.write(numbered(0, n, "").Project([]int{0}), batch.All(n))
	return &multisets{Ordered: NewOrdered(t, descending), t: t, trees: FieldsOf[Tree](table.Table, 1), owners: owners}
}

func (m *multisets) Freeze(budget *Budget) Cursor { return weighted{m.Ordered.Freeze(budget)} }

// apply adds or removes members, which it selects from a vector that has NULLs between them.
func (m *multisets) apply(members []member, weight int64) {
	v := batch.EmptyVector(m.t, len(members))
	var owners []Slot
	var sel []int32
	for i, it := range members {
		if i%5 == 0 {
			v.AppendNull()
		}
		owners, sel = append(owners, it.owner), append(sel, int32(v.Len))
		v.AppendValue(it.value)
	}
	m.Add(m.trees, owners, &v, sel, weight)
}

// expectFirsts takes the first value of each owner's multiset, in which those left out must be empty.
func (m *multisets) expectFirsts(t *testing.T, firsts map[Slot]types.Value) {
	t.Helper()
	v := batch.EmptyVector(m.t, len(m.owners))
	m.AppendFirst(&v, m.trees, m.owners)
	for i, owner := range m.owners {
		want, ok := firsts[owner]
		if want.Null = !ok; form(row{v.Value(i)}) != form(row{want}) {
			t.Fatalf("multiset %d starts with %.200q, want %.200q", i, form(row{v.Value(i)}), form(row{want}))
		}
	}
}

// expectEmpty looks inside, since one leaked node or key would not show in Size.
func (m *multisets) expectEmpty(t *testing.T) {
	t.Helper()
	m.expectFirsts(t, nil)
	for size := range m.slabs {
		for next, done := 0, false; !done; {
			var live []Slot
			if live, done = m.slabs[size].scan(make([]Slot, 0, 64), &next, stampMask); len(live) > 0 {
				t.Fatalf("nodes of size %d are left", nodeSizes[size])
			}
		}
	}
	if m.heap.blocks != 0 {
		t.Fatalf("%d keys are left in the heap", m.heap.blocks)
	}
}

func tally(members []member) counts {
	c := counts{}
	for _, m := range members {
		c[form(row{m.value, intValue(int(m.owner))})]++
	}
	return c
}

// byValueThenForm is SQL's order, with -0 before 0 and 1.0 before 1.00.
func byValueThenForm(a, b types.Value) int {
	if order := types.Compare(a, b); order != 0 || math.IsNaN(a.Float) {
		return order
	}
	return cmp.Or(cmp.Compare(math.Copysign(1, a.Float), math.Copysign(1, b.Float)), cmp.Compare(len(a.String()), len(b.String())))
}

func TestOrderedAgreesWithAList(t *testing.T) {
	t.Parallel()
	seed := 0
	for _, valueType := range everyLayout {
		// Few values make large counts, some hundreds make logs that cancel, and many make leaves split.
		for _, spread := range []int{10, 400, 20_000} {
			for _, descending := range []bool{false, true} {
				seed++
				t.Run(fmt.Sprintf("%v, spread %d, descending %t, seed %d", valueType, spread, descending, seed), func(t *testing.T) {
					r := newRandom(seed)
					r.spread = spread
					orderedHistory(t, r, valueType, descending)
				})
			}
		}
	}
}

func orderedHistory(t *testing.T, r *random, valueType types.Type, descending bool) {
	const growing, churning = 15, 40 // the steps at which these phases end
	var twin []member
	sets := newMultisets(valueType, 12, descending)
	cursors := readers{t: t, r: r, from: sets, now: func() counts { return tally(twin) }}
	for step := 0; step < churning || len(twin) > 0; step++ {
		if step < churning {
			added := make([]member, r.IntN(300))
			for i := range added { // the first owners get most, so that there are trees of every size
				added[i] = member{sets.owners[r.IntN(1+r.IntN(1+r.IntN(1+r.IntN(12))))], r.value(valueType)}
			}
			sets.apply(added, 1)
			twin = append(twin, added...)
		}
		if step >= growing {
			sets.apply(takeSome(r, &twin, r.IntN(300)), -1)
		}
		firsts := map[Slot]types.Value{}
		for _, m := range twin {
			if first, ok := firsts[m.owner]; !ok || byValueThenForm(m.value, first) > 0 == descending {
				firsts[m.owner] = m.value
			}
		}
		sets.expectFirsts(t, firsts)
		// Writes take another path while a cursor is open, so some stretches have none.
		if step%20 < 10 {
			cursors.step()
		} else if step%20 == 10 {
			cursors.finish()
		}
	}
	cursors.finish()
	sets.expectEmpty(t)
}

func TestDeepTreesEmptyInAnyOrder(t *testing.T) {
	values := map[types.Type]func(int) types.Value{
		bigint: intValue,
		text:   func(i int) types.Value { return textValue(strconv.Itoa(1_000_000 + i)) },
	}
	orders := map[string]func([]int){
		"ascending":  slices.Sort[[]int],
		"descending": func(ranks []int) { slices.Sort(ranks); slices.Reverse(ranks) },
		"shuffled":   func(ranks []int) { copy(ranks, newRandom(len(ranks)).Perm(len(ranks))) },
	}
	for valueType, value := range values {
		for in, fill := range orders {
			for out, drain := range orders {
				n := 3000
				if in == "ascending" {
					n = maxPairs * maxPairs * 2 / 3 // three levels, since these leaves stay half full
				}
				t.Run(fmt.Sprintf("%v, in %s, out %s", valueType, in, out), func(t *testing.T) {
					deepHistory(t, newMultisets(valueType, 1, false), n, value, fill, drain)
				})
			}
		}
	}
}

// deepHistory fills one multiset with the values of ranks 0 to n-1, and then removes them.
func deepHistory(t *testing.T, sets *multisets, n int, value func(int) types.Value, fill, drain func([]int)) {
	owner, ranks, gone := sets.owners[0], Span(n), make([]bool, n)
	apply := func(ranks []int, weight int64) {
		members := make([]member, len(ranks))
		for i, rank := range ranks {
			members[i], gone[rank] = member{owner, value(rank)}, weight < 0
		}
		sets.apply(members, weight)
	}
	fill(ranks)
	for some := range slices.Chunk(ranks, 500) {
		apply(some, 1)
	}
	drain(ranks)
	least := 0
	for some := range slices.Chunk(ranks, 50) {
		for gone[least] {
			least++
		}
		sets.expectFirsts(t, map[Slot]types.Value{owner: value(least)})
		apply(some, -1)
	}
	sets.expectEmpty(t)
}

func TestSparseLeavesMergeAndTheirNodesAreReused(t *testing.T) {
	sets := newMultisets(bigint, 1, false)
	var size int
	for round := range 20 {
		var added, removed []member
		for i := range 4000 {
			added = append(added, member{sets.owners[0], intValue(round*4000 + i)})
			if i%100 != 0 {
				removed = append(removed, added[i])
			}
		}
		sets.apply(added, 1)
		if sets.apply(removed, -1); round == 0 {
			size = sets.Size()
		}
	}
	if sets.Size() > 2*size {
		t.Errorf("keeping 800 values grew the size from %d to %d bytes", size, sets.Size())
	}
}
