package views

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

var joinSchema = schemaOf("id k x y n f s p xs ns", types.Integer, types.Integer, types.Integer, types.Bigint,
	types.Numeric, types.Double, types.Text, types.Interval, types.Integer.Array(), types.Numeric.Array())

// joinRow parses a row of joinSchema, in which "-" is NULL and missing values are too.
func joinRow(t *testing.T, cells ...string) []types.Value {
	t.Helper()
	row := make([]types.Value, len(joinSchema))
	for c, column := range joinSchema {
		var err error
		if row[c] = types.Null(column.Type); c < len(cells) && cells[c] != "-" {
			row[c], err = types.Parse(column.Type, cells[c])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return row
}

func randomJoinRow(t *testing.T, r *rand.Rand, id int) []types.Value {
	number := func() string { return strconv.Itoa(r.IntN(20) - 3) }
	oneOf := func(items ...string) string { return items[r.IntN(len(items))] }
	cells := []string{
		strconv.Itoa(id), oneOf("1", "1", "1", "1", "2", "3"), number(), number(),
		number() + oneOf("", ".0", ".5"), oneOf(number(), number(), number()+".5", "NaN", "-0", "Infinity", "-Infinity"),
		oneOf("", "a", "a long start ") + number(), oneOf("1 day", "24 hours", number()+" hours"),
		oneOf("{}", "{2,NULL,2}", "{"+number()+","+number()+"}"), oneOf("{1,1.0,1.00}", "{"+number()+",2.5}", "{3.00000000000000000001,3}"),
	}
	for c := 1; c < len(cells); c++ {
		if r.IntN(12) == 0 {
			cells[c] = "-"
		}
	}
	return joinRow(t, cells...)
}

// joinView keeps the result of a view over the relations keyed and bag.
type joinView struct {
	plan   *Plan
	flow   *Flow
	parts  int
	counts map[string]int64
	faults Faults
}

func newJoinView(t *testing.T, sql string, parts int) *joinView {
	plan := mustPlan(t, sql, joinSchema, nil)
	return &joinView{plan, plan.Start(parts), parts, map[string]int64{}, Faults{}}
}

// joinEdit is the rows that keyed and bag lose and gain in a step.
type joinEdit [2]struct{ old, fresh [][]types.Value }

func (v *joinView) step(edit joinEdit) {
	inputs := make([][]batch.Change, len(v.plan.Scans))
	for i, scan := range v.plan.Scans {
		side := edit[types.Bit(scan.Source != sources(nil)["keyed"].ID)]
		for rows := range slices.Chunk(side.old, batch.MaxRows) {
			inputs[i] = append(inputs[i], batch.Change{Old: batch.FromValues(joinSchema.Types(), rows...)})
		}
		for rows := range slices.Chunk(side.fresh, batch.MaxRows) {
			inputs[i] = append(inputs[i], batch.Change{New: batch.FromValues(joinSchema.Types(), rows...)})
		}
	}
	out := v.flow.Step(state.Serial(v.parts), inputs)
	v.faults.Add(out.Faults)
	for rows, weight := range batch.Sides(out.Changes) {
		for _, row := range spell(rows) {
			if v.counts[row] += weight; v.counts[row] == 0 {
				delete(v.counts, row)
			}
		}
	}
}

// joinHistory fills both relations until keys have long lists, churns them and empties them.
// It calls visit with each edit, and with one that would insert all the rows there are after it.
func joinHistory(t *testing.T, r *rand.Rand, visit func(edit, all joinEdit)) {
	var all joinEdit
	id := 0
	for _, change := range []struct{ deletes, inserts int }{{0, 10}, {3, 30}, {1, 1}, {8, 45}, {12, 12}, {1, 1}, {50, 2}, {1000, 0}} {
		var edit joinEdit
		for side := range edit {
			rows := all[side].fresh
			r.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			n := min(change.deletes, len(rows))
			edit[side].old = rows[:n]
			for i := range change.inserts {
				id++
				row := randomJoinRow(t, r, id)
				if i < n/2 {
					row[0] = rows[i][0] // an update
				}
				if edit[side].fresh = append(edit[side].fresh, row); side == 1 && r.IntN(8) == 0 {
					edit[side].fresh = append(edit[side].fresh, row)
				}
			}
			all[side].fresh = slices.Concat(rows[n:], edit[side].fresh)
		}
		visit(edit, all)
	}
}

var joinForms = []string{
	"SELECT a.id, b.id FROM keyed a JOIN bag b ON %s",
	"SELECT a.id, b.id FROM keyed a FULL JOIN bag b ON %s",
	"SELECT a.id, EXISTS (SELECT FROM bag b WHERE %s) FROM keyed a",
}

// The twin hides the condition from the planner, and so checks every pair.
func TestIndexedJoinsAgreeWithEveryPairChecked(t *testing.T) {
	t.Parallel()
	for seed, on := range []string{
		"a.x < b.y", "a.x >= b.n", "b.f > a.f", "a.s <= b.s", "a.p > b.p", "a.k = b.k AND a.n < b.n", "a.k IS NOT DISTINCT FROM b.k AND a.x > b.x",
		"a.x BETWEEN b.x AND b.y", "b.f BETWEEN a.n AND a.f", "a.x > b.y - 2 AND a.x < b.y + 2", "a.n BETWEEN b.x AND b.f AND a.k = b.k",
		"a.x <= b.y AND b.x <= a.y", "a.x < b.x AND a.s < b.s", "a.p >= b.p AND a.xs > b.xs", "a.id = b.x AND b.y BETWEEN a.x AND a.y",
		"a.s < b.s AND a.x BETWEEN b.x AND b.y AND a.f <> b.f", "a.k = 1 AND a.x < b.x",
		"a.x = b.x OR a.y = b.y", "b.x IN (a.x, a.y, a.n)", "a.k = b.k AND (a.x = b.x OR a.s = b.s AND a.f < b.f)", "a.x = b.x OR a.x IS NULL",
		"a.x NOT BETWEEN b.x AND b.y", "a.x BETWEEN SYMMETRIC b.x AND b.y", "(a.x, a.y) < (b.x, b.y)", "(a.x = b.x OR a.y = b.y) AND (a.k = b.k OR a.n = b.n)",
		"b.x = ANY (a.xs)", "a.y = ANY (b.xs) AND a.k = b.k", "b.n = ANY (a.ns)", "b.f = ANY (a.ns) AND a.x < b.x", "a.n = ANY (b.xs) OR b.x = ANY (a.xs) OR a.x = b.x",
		// Each division is guarded.
		"a.x <> b.x AND a.y < 30 / (a.x - b.x) AND a.y > b.y", "a.x + b.id * 0 <> 0 AND b.y < 30 / a.x", "b.x = 0 OR a.y = 30 / b.x",
		"a.y = b.y OR a.k = b.k AND b.x <> 0 AND a.x = 30 / b.x", "a.x <> 0 AND b.x = ANY (ARRAY[30 / a.x, 1])",
	} {
		for _, form := range joinForms {
			sql := fmt.Sprintf(form, on)
			view, twin, most := newJoinView(t, sql, 1+seed%3), newJoinView(t, fmt.Sprintf(form, "("+on+") IS TRUE"), 1), 0
			joinHistory(t, rand.New(rand.NewPCG(uint64(seed), 0)), func(edit, _ joinEdit) {
				view.step(edit)
				twin.step(edit)
				if most = max(most, len(twin.counts)); !maps.Equal(view.counts, twin.counts) || len(view.faults)+len(twin.faults) > 0 {
					t.Fatalf("seed %d: %s has %d distinct rows, want %d; faults: %v, %v", seed, sql, len(view.counts), len(twin.counts), view.faults, twin.faults)
				}
			})
			if most == 0 {
				t.Errorf("seed %d: %s never had a row", seed, sql)
			}
		}
	}
}

// A view that has seen a history sorts other keys than one that starts from its outcome.
func TestFaultsOfAJoinDependOnItsRowsAlone(t *testing.T) {
	for seed, on := range []string{
		"a.x < 30 / b.x", "30 / a.x BETWEEN b.x AND 30 / b.y", "a.k = b.k AND 30 / (a.y - b.y) > 1 AND a.x < b.x",
		"a.k = b.k AND 30 / a.y > b.x AND a.x < b.y", "a.x = b.x OR a.y < 30 / b.y", "a.x = b.x OR a.y < 30 / b.y",
	} {
		sql, most := fmt.Sprintf(joinForms[seed%2*2], on), 0
		view := newJoinView(t, sql, 2)
		joinHistory(t, rand.New(rand.NewPCG(uint64(seed), 0)), func(edit, all joinEdit) {
			fresh := newJoinView(t, sql, 1)
			fresh.step(all)
			view.step(edit)
			if most = max(most, len(fresh.faults)); !maps.Equal(view.counts, fresh.counts) || !maps.Equal(view.faults, fresh.faults) {
				t.Fatalf("seed %d: %s has %d rows and %d faults, want %d and %d", seed, sql, len(view.counts), len(view.faults), len(fresh.counts), len(fresh.faults))
			}
		})
		if most == 0 {
			t.Errorf("seed %d: %s never failed", seed, sql)
		}
	}
}

func TestAChangedRowMakesNoMorePairsAmongMoreRows(t *testing.T) {
	numbered := func(id, x int) [][]types.Value {
		return [][]types.Value{joinRow(t, strconv.Itoa(id), "1", strconv.Itoa(x), strconv.Itoa(x+2), "-", "-", "-", "-", fmt.Sprintf("{%d,%d}", x, x+1))}
	}
	made := func(sql string, rows int) (bySide [2]int) {
		var all joinEdit
		for i := range rows {
			all[0].fresh = append(all[0].fresh, numbered(i, i)...)
		}
		all[1] = all[0]
		view := newJoinView(t, sql, 1)
		view.step(all)
		for side := range all {
			var edit joinEdit
			edit[side].old, edit[side].fresh = numbered(30, 30), numbered(30, 70)
			view.step(edit)
			bySide[side] = view.flow.Made()
		}
		return bySide
	}
	queries := []string{"SELECT id FROM keyed a WHERE NOT EXISTS (SELECT FROM bag b WHERE a.k = b.k AND a.x < b.x)"}
	for _, on := range []string{
		"a.k < b.k", "a.x BETWEEN b.x AND b.y", "a.k = b.k AND a.x BETWEEN b.x - 1 AND b.x + 1", "a.x <= b.y AND b.x <= a.y",
		"a.k <= b.k AND a.k <= b.y AND b.x BETWEEN a.x AND a.y", "a.x = b.x OR a.y = b.y", "a.k = b.k AND b.x IN (a.x, a.y)", "b.x = ANY (a.xs)",
	} {
		for _, form := range joinForms {
			queries = append(queries, fmt.Sprintf(form, on))
		}
	}
	for _, sql := range queries {
		if few, many := made(sql, 100), made(sql, 1000); few != many {
			t.Errorf("%s made %v bytes among 100 rows, and %v among 1,000", sql, few, many)
		}
	}
}

func TestPlansOfJoinsWithoutPlainEqualities(t *testing.T) {
	for on, want := range map[string]struct {
		sketch    string
		shareable int
	}{
		"a.x < b.y":                                       {"Filter(Range join(keyed, bag))", 0},
		"a.id = b.k AND b.x BETWEEN a.x AND a.y":          {"Filter(Range join(keyed, bag))", 1},
		"a.x = b.x OR a.y = b.y":                          {"Union(Join(Shared(keyed), Shared(bag)), Filter(Join(again, again)))", 4},
		"b.x = ANY (a.xs)":                                {"Join(Expand(keyed), bag)", 1},
		"a.x = b.x OR a.y + b.y = 1":                      {"Filter(Cross(keyed, bag))", 2},
		"a.id = b.k AND (a.x = b.x OR a.y = b.y)":         {"Filter(Join(keyed, bag))", 2},
		"a.id = b.k AND b.x = ANY (a.xs)":                 {"Filter(Join(keyed, bag))", 2},
		"b.x IN (a.x" + strings.Repeat(", a.y", 16) + ")": {"Filter(Cross(keyed, bag))", 2},
	} {
		flow := newJoinView(t, fmt.Sprintf(joinForms[0], on), 1).flow
		if got := sketch(flow.Explain()); got != want.sketch || len(flow.sides) != want.shareable {
			t.Errorf("%s: got %s with %d indexes to share, want %v", on, got, len(flow.sides), want)
		}
	}
	for _, on := range []string{"a.x < b.y", "a.x = b.x OR a.y = b.y", "b.x = ANY (a.xs)"} {
		if key := mustPlan(t, "SELECT a.id, b.id FROM keyed a JOIN keyed b ON "+on, joinSchema, nil).Shape.Key; !slices.Equal(key, []int{0, 1}) {
			t.Errorf("%s: the key is %v", on, key)
		}
	}
}
