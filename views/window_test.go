package views

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// windowOver binds calls, whose OVER has only a frame, as if it also had PARTITION BY p and ORDER BY key.
func windowOver(t *testing.T, input *rankedInput, key sortKey, texts ...string) node {
	t.Helper()
	statements, err := syntax.Parse("SELECT " + strings.Join(texts, ", "))
	if err != nil {
		t.Fatal(err)
	}
	scope := &scalar.Scope{Columns: scalar.ScopeOf("t", rankedSchema)}
	order := []orderExpr{{expr: scalar.NewColumn(key.column, types.Bigint.Type()), desc: key.desc, nullsFirst: key.nullsFirst}}
	var calls []windowCall
	for _, item := range statements[0].(*syntax.Select).Items {
		written := item.Expr.(*syntax.Call)
		call, err := bindWindowCall(written, written.Over, order, scope)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range call.inputs {
			call.columns = append(call.columns, len(input.Schema))
			input.exprs, input.Schema = append(input.exprs, e), append(input.Schema, types.Column{Type: e.Type})
		}
		calls = append(calls, call)
	}
	return newWindow(input, []int{0}, []sortKey{key}, calls)
}

// plainRow is a row of a sorted partition, with all that a window function may ask about it.
type plainRow struct {
	rows, frame      []rankedRow
	at               int
	before, notAfter int // the rows that sort before it, and those with its peers
}

func valueAt(rows []rankedRow, i, otherwise int) string {
	if i < 0 || i >= len(rows) {
		return spellInt(otherwise)
	}
	return spellInt(rows[i][2])
}

// fold combines the values of the frame that are not NULL.
func (p plainRow) fold(combine func(a, b int) int) string {
	result := absent
	for _, row := range p.frame {
		if result == absent {
			result = row[2]
		} else if row[2] != absent {
			result = combine(result, row[2])
		}
	}
	return spellInt(result)
}

func spellRatio(a, b int) string {
	return types.Value{Type: types.Double.Type(), Float: float64(a) / float64(max(b, 1))}.String()
}

func plainNtile(buckets int) func(plainRow) string {
	return func(p plainRow) string {
		dealt := make([]int, len(p.rows))
		for i := range dealt {
			dealt[i] = i%buckets + 1
		}
		slices.Sort(dealt)
		return spellInt(dealt[p.at])
	}
}

var plainFunctions = []struct {
	call   string
	result func(plainRow) string
}{
	{"row_number()", func(p plainRow) string { return spellInt(p.at + 1) }},
	{"rank()", func(p plainRow) string { return spellInt(p.before + 1) }},
	{"dense_rank()", func(p plainRow) string {
		return spellInt(len(slices.CompactFunc(slices.Clone(p.rows[:p.at+1]), func(a, b rankedRow) bool { return a[1] == b[1] })))
	}},
	{"percent_rank()", func(p plainRow) string { return spellRatio(p.before, len(p.rows)-1) }},
	{"cume_dist()", func(p plainRow) string { return spellRatio(p.notAfter, len(p.rows)) }},
	{"ntile(3)", plainNtile(3)},
	{"ntile(11)", plainNtile(11)},
	{"lag(v)", func(p plainRow) string { return valueAt(p.rows, p.at-1, absent) }},
	{"lead(v, 3, k)", func(p plainRow) string { return valueAt(p.rows, p.at+3, p.rows[p.at][1]) }},
	{"first_value(v)", func(p plainRow) string { return valueAt(p.frame, 0, absent) }},
	{"last_value(v)", func(p plainRow) string { return valueAt(p.frame, len(p.frame)-1, absent) }},
	{"nth_value(v, 3)", func(p plainRow) string { return valueAt(p.frame, 2, absent) }},
	{"count(*)", func(p plainRow) string { return spellInt(len(p.frame)) }},
	{"sum(v)", func(p plainRow) string { return p.fold(func(a, b int) int { return a + b }) }},
	{"max(v)", func(p plainRow) string { return p.fold(func(a, b int) int { return max(a, b) }) }},
	{"min(v)", func(p plainRow) string { return p.fold(func(a, b int) int { return min(a, b) }) }},
	{"count(*) FILTER (WHERE v < 0)", func(p plainRow) string {
		return spellInt(len(slices.DeleteFunc(p.frame, func(r rankedRow) bool { return r[2] >= 0 })))
	}},
}

// plainFrame is a frame as two offsets, each of which is 4*absent from the row if it is unbounded.
type plainFrame struct {
	byRange bool
	offsets [2]int
	text    string
}

func randomFrame(r *rand.Rand) plainFrame {
	f, kinds := plainFrame{byRange: r.IntN(2) == 0}, [2]int{r.IntN(2) * r.IntN(4), 4 - r.IntN(4)}
	kinds[1] = max(kinds[0], kinds[1])
	var bounds [2]string
	for i, kind := range kinds {
		n := r.IntN(5)
		f.offsets[i] = []int{-4 * absent, -n, 0, n, 4 * absent}[kind]
		bounds[i] = []string{"UNBOUNDED PRECEDING", fmt.Sprint(n, " PRECEDING"), "CURRENT ROW", fmt.Sprint(n, " FOLLOWING"), "UNBOUNDED FOLLOWING"}[kind]
	}
	f.text = fmt.Sprintf("%s BETWEEN %s AND %s", map[bool]string{false: "ROWS", true: "RANGE"}[f.byRange], bounds[0], bounds[1])
	return f
}

func (f plainFrame) look(rows []rankedRow, at int, key sortKey) plainRow {
	p := plainRow{rows: rows, at: at}
	for i, row := range rows {
		distance := key.place(row) - key.place(rows[at])
		p.before, p.notAfter = p.before+int(types.Bit(distance < 0)), p.notAfter+int(types.Bit(distance <= 0))
		offsets := f.offsets
		if !f.byRange {
			distance = i - at
		} else if rows[at][1] == absent {
			offsets = [2]int{offsets[0] / absent * absent, offsets[1] / absent * absent} // a NULL has only peers
		}
		if offsets[0] <= distance && distance <= offsets[1] {
			p.frame = append(p.frame, row)
		}
	}
	return p
}

// checkWindow runs a random history through some of plainFunctions, each over its frame.
func checkWindow(t *testing.T, r *rand.Rand, key sortKey, functions []int, frames []plainFrame) {
	t.Helper()
	var texts []string
	for i, f := range functions {
		texts = append(texts, plainFunctions[f].call+" OVER ("+frames[i].text+")")
	}
	t.Log(texts)
	input := newRankedInput()
	checkHistory(t, r, input, windowOver(t, input, key, texts...), key, func(rows []rankedRow) (out []string) {
		for at, row := range rows {
			cells := []string{row.String()}
			for i, f := range functions {
				cells = append(cells, plainFunctions[f].result(frames[i].look(rows, at, key)))
			}
			out = append(out, strings.Join(cells, " "))
		}
		return out
	})
}

func TestWindowAgreesWithRecomputing(t *testing.T) {
	t.Parallel()
	eachSeed(t, 600, func(t *testing.T, r *rand.Rand, key sortKey) {
		// Most histories have one call, since another's reach would hide what its own left out.
		functions := r.Perm(len(plainFunctions))[:1+r.IntN(2)*r.IntN(2)*2]
		var frames []plainFrame
		for range functions {
			frames = append(frames, randomFrame(r))
		}
		checkWindow(t, r, key, functions, frames)
	})
}

func TestRunningAggregatesAgreeWithRecomputing(t *testing.T) {
	t.Parallel()
	eachSeed(t, 300, func(t *testing.T, r *rand.Rand, key sortKey) {
		const aggregates = 5 // the last of plainFunctions
		frame := plainFrame{byRange: r.IntN(2) == 0, offsets: [2]int{-4 * absent, 0}}
		if !frame.byRange {
			frame.text = "ROWS UNBOUNDED PRECEDING"
		}
		checkWindow(t, r, key, []int{len(plainFunctions) - 1 - r.IntN(aggregates)}, []plainFrame{frame})
	})
}

// countedAccumulator counts the rows that go in and out.
type countedAccumulator struct {
	accumulator
	rows *int
}

func (a countedAccumulator) add(groups *state.Table, slots []state.Slot, inputs []batch.Vector, sel []int32, weight int64) {
	*a.rows += len(sel)
	a.accumulator.add(groups, slots, inputs, sel, weight)
}

// windowWork returns the rows computed and accumulated for a change to a partition of n evenKeys.
func windowWork(t *testing.T, call string, n int, removed, added []rankedRow) int {
	t.Helper()
	input, accumulated := newRankedInput(), 0
	o := windowOver(t, input, sortKey{column: 1}, call).start(&builder{parts: 1}).(*windowOperator)
	computed(&o.partitionedOperator, input.changes(evenKeys(n), 1))
	if a, ok := o.windows[0].functions[0].(*frameAggregate); ok {
		a.tally.accumulator = countedAccumulator{a.tally.accumulator, &accumulated}
	}
	rows := computed(&o.partitionedOperator, slices.Concat(input.changes(removed, -1), input.changes(added, 1)))
	return rows + accumulated
}

func TestAnAppendCostsTheSameInAPartitionOfAnySize(t *testing.T) {
	const whole = " OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
	for _, call := range []string{
		"row_number() OVER ()", "rank() OVER ()", "dense_rank() OVER ()", "ntile(4) OVER ()", "lag(v) OVER ()", "lead(v, 2) OVER ()",
		"sum(v) OVER ()", "max(v) OVER (ROWS UNBOUNDED PRECEDING)", "avg(v) OVER (ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING)",
		"min(v) OVER (RANGE 500 PRECEDING)", "last_value(v) OVER ()", "max(v)" + whole, "first_value(v)" + whole, "nth_value(v, 5)" + whole,
	} {
		work := func(n int) int { return windowWork(t, call, n, nil, []rankedRow{{0, 2 * n, 7}}) }
		if small, large := work(500), work(5000); small != large || large > 30 {
			t.Errorf("%s: an append took %d units of work after 500 rows, and %d after 5,000", call, small, large)
		}
	}
}

func TestARowThatMovesTouchesOnlyThoseItPasses(t *testing.T) {
	for _, call := range []string{"row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()"} {
		if work := windowWork(t, call+" OVER ()", 1000, []rankedRow{{0, 20, 10}}, []rankedRow{{0, 27, 10}}); work != 2*4 {
			t.Errorf("%s: passing 3 rows computed %d, want 4 before and 4 after", call, work)
		}
	}
}

func TestAChangeEarlyInARunningExtremeStopsAtTheNextRowAsGood(t *testing.T) {
	for _, c := range []struct {
		call           string
		removed, added []rankedRow
		want           int
	}{
		{"max(v)", nil, []rankedRow{{0, 1001, 50}}, 1},
		{"max(v)", []rankedRow{{0, 1000, 0}}, nil, 1},
		{"max(v)", nil, []rankedRow{{0, 21, 14}}, 1 + 2*3},
		{"max(v)", []rankedRow{{0, 198, 99}}, nil, 1 + 2*99},
		{"max(v)", []rankedRow{{0, 198, 99}}, []rankedRow{{0, 199, 99}}, 2},
		{"min(v)", []rankedRow{{0, 20, 10}}, []rankedRow{{0, 20, 5}}, 2},
		{"bool_or(v > 5)", nil, []rankedRow{{0, 7, 9}}, 1 + 2*2},
	} {
		for _, over := range []string{" OVER ()", " OVER (ROWS UNBOUNDED PRECEDING)"} {
			if work := windowWork(t, c.call+over, 5000, c.removed, c.added); work != c.want {
				t.Errorf("%s: removing %v and adding %v took %d units of work, want %d", c.call+over, c.removed, c.added, work, c.want)
			}
		}
	}
}

func TestAnUpdateOfAnotherColumnTouchesOnlyItsRow(t *testing.T) {
	for _, call := range []string{"sum(k) OVER ()", "count(*) OVER ()", "avg(k) OVER (ROWS UNBOUNDED PRECEDING)", "min(k) OVER ()"} {
		work := func(n int) int {
			return windowWork(t, call, n, []rankedRow{{0, 400, 0}}, []rankedRow{{0, 400, 1}})
		}
		if small, large := work(500), work(5000); small != large || large > 2+checkpointRows {
			t.Errorf("%s: an update took %d units of work among 500 rows, and %d among 5,000", call, small, large)
		}
	}
}

func TestAFrameToTheEndJumpsToACheckpoint(t *testing.T) {
	const call = "sum(k) OVER (ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)"
	if work := windowWork(t, call, 5000, []rankedRow{{0, 400, 0}}, []rankedRow{{0, 400, 1}}); work > 2+2*checkpointRows {
		t.Errorf("an update of another column took %d units of work", work)
	}
}

func TestARowThatDoesNotCountReachesOnlyTheFramesThatItShifts(t *testing.T) {
	for frame, want := range map[string]int{"": 1, "ROWS UNBOUNDED PRECEDING": 1, "ROWS BETWEEN UNBOUNDED PRECEDING AND 2 FOLLOWING": 5} {
		input := newRankedInput()
		o := windowOver(t, input, sortKey{column: 1}, "array_agg(k) FILTER (WHERE v >= 0) OVER ("+frame+")").start(&builder{parts: 1}).(*windowOperator)
		computed(&o.partitionedOperator, input.changes(evenKeys(100), 1))
		if rows := computed(&o.partitionedOperator, input.changes([]rankedRow{{0, 51, -1}}, 1)); rows != want {
			t.Errorf("over (%s), %d rows were computed, want %d", frame, rows, want)
		}
	}
}

func TestPeersShareOneResult(t *testing.T) {
	allocations := func(n int) float64 {
		return testing.AllocsPerRun(1, func() { windowWork(t, "array_agg(v) OVER ()", 0, nil, slices.Repeat([]rankedRow{{0, 1, 1}}, n)) })
	}
	if few, many := allocations(100), allocations(500); many > few+200 {
		t.Errorf("100 peers took %v allocations, and 500 took %v", few, many)
	}
}

func TestRowsThatMoveInARunningSumTouchOnlyThoseTheyPass(t *testing.T) {
	for _, call := range []string{"sum(v) OVER ()", "sum(v) OVER (ROWS UNBOUNDED PRECEDING)"} {
		removed, added := []rankedRow{{0, 60, 30}, {0, 8000, 0}}, []rankedRow{{0, 67, 30}, {0, 8007, 0}}
		if work := windowWork(t, call, 5000, removed, added); work > 6*checkpointRows {
			t.Errorf("%s: two rows that each pass 3 took %d units of work", call, work)
		}
	}
}

func TestACommitOfManyRowsIsLinear(t *testing.T) {
	const n = 2000
	between := evenKeys(n)
	for i := range between {
		between[i][1]++
	}
	for _, call := range []string{"rank() OVER ()", "sum(v) OVER ()", "sum(v) OVER (ROWS 500 PRECEDING)"} {
		if work := windowWork(t, call, n, nil, between); work > 15*n {
			t.Errorf("%s: %d rows took %d units of work", call, n, work)
		}
	}
}

func TestWindowPairsUpdatesByKey(t *testing.T) {
	input := newRankedInput()
	input.Key = []int{2}
	apply := stepper(input, windowOver(t, input, sortKey{column: 1}, "rank() OVER ()"))
	apply(nil, evenKeys(3))
	if got, want := apply(evenKeys(1), []rankedRow{{0, 3, 0}}), "0 0 0 1 > 0 3 0 2; 0 2 1 2 > 0 2 1 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMonthsInARangeReachRowsOutOfOrder(t *testing.T) {
	schema := schemaOf("at", types.Timestamp)
	var times []string
	for _, day := range []string{"01-29", "01-30", "01-31", "02-27", "02-28", "03-28", "03-29", "03-30", "03-31"} {
		times = append(times, "2026-"+day+"T01:00", "2026-"+day+"T12:00", "2026-"+day+"T23:00")
	}
	for _, order := range []string{"at", "at DESC"} {
		sql := "SELECT at, count(*) OVER (ORDER BY " + order + " RANGE BETWEEN '1 month' PRECEDING AND '1 month' FOLLOWING) FROM bag"
		for i, last := range times {
			together, apart := follow(t, sql, schema), follow(t, sql, schema)
			together.step(1, times...)
			apart.step(1, slices.Concat(times[:i], times[i+1:])...)
			if apart.step(1, last); apart.String() != together.String() {
				t.Fatalf("by %s, adding %s last gave\n%s, want\n%s", order, last, apart, together)
			}
		}
	}
}

func TestAFailedWindowRowReturnsOnceItIsCorrected(t *testing.T) {
	f := follow(t, "SELECT id, sum(x) OVER (ORDER BY id) FROM keyed", schemaOf("id x", types.Integer, types.Double))
	f.step(1, "1 1e308", "2 1e308", "3 -1e308")
	if got, want := f.String(), "1 1e+308; 3 1e+308; error 22003"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	f.step(-1, "1 1e308")
	if got, want := f.String(), "2 1e+308; 3 0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJumpsToCheckpointsAgreeWithOneLoad(t *testing.T) {
	t.Parallel()
	eachSeed(t, 30, func(t *testing.T, r *rand.Rand, key sortKey) {
		// The powers are so far apart that their sum spills into the accumulator's column of bytes.
		call := []string{"sum(v)", "sum(10::float8 ^ (v % 90))", "variance(v)", "count(*)"}[r.IntN(4)] +
			[]string{
				" OVER ()", " OVER (ROWS UNBOUNDED PRECEDING)", " OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 40 FOLLOWING)",
				" OVER (RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)", " OVER (ROWS BETWEEN 40 PRECEDING AND UNBOUNDED FOLLOWING)",
			}[r.IntN(5)]
		start := func() func(removed, added []rankedRow) map[string]int {
			input, result := newRankedInput(), map[string]int{}
			op := windowOver(t, input, key, call).start(&builder{parts: 1})
			return func(removed, added []rankedRow) map[string]int {
				in := slices.Concat(input.changes(removed, -1), input.changes(added, 1))
				for b, weight := range batch.Sides(op.step(&step{run: &brake{Runner: state.Serial(1)}, inputs: [][]batch.Change{in}})) {
					for _, row := range spell(b) {
						result[row] += int(weight)
					}
				}
				maps.DeleteFunc(result, func(_ string, n int) bool { return n == 0 })
				return result
			}
		}
		rows, apply := evenKeys(8*checkpointRows), start()
		apply(nil, rows)
		for range 25 {
			at := r.IntN(len(rows))
			removed, added := []rankedRow{rows[at]}, []rankedRow{rows[at]}
			added[0][1+r.IntN(2)] = r.IntN(2 * len(rows))
			switch r.IntN(6) {
			case 0:
				removed = nil
			case 1:
				added = nil
			}
			rows = slices.Replace(rows, at, at+len(removed), added...)
			if !maps.Equal(apply(removed, added), start()(nil, rows)) {
				t.Fatalf("%s is wrong after %v became %v", call, removed, added)
			}
		}
	})
}
