package views

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// The twin of a windowed query is the same query over rows that the test has given their windows itself.

const tickMicros = 1_000_000

var (
	tickSchema   = schemaOf("g v ts", types.Integer, types.Integer, types.Timestamp)
	placedSchema = slices.Concat(tickSchema, windowColumns(types.Timestamp.Type()))
)

// tickRow is a row of tickSchema or placedSchema, with its times in seconds. A v of 0 is NULL.
type tickRow struct{ g, v, ts, start, end int64 }

func tickBatch(schema types.Schema, rows []tickRow) *batch.Batch {
	var values [][]types.Value
	for _, r := range rows {
		var cells []types.Value
		for c, n := range []int64{r.g, r.v, r.ts * tickMicros, r.start * tickMicros, r.end * tickMicros}[:len(schema)] {
			cells = append(cells, types.Value{Type: schema[c].Type, Int: n, Null: c == 1 && n == 0})
		}
		values = append(values, cells)
	}
	return batch.FromValues(schema.Types(), values...)
}

func planOverShape(t testing.TB, sql string, shape state.Shape, now func() int64) *Plan {
	t.Helper()
	statements, err := syntax.Parse(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	resolve := func(syntax.RelationName) (Source, error) { return Source{ID: 1, Shape: shape}, nil }
	plan, err := NewPlan(statements[0].(*syntax.Select), Env{Resolve: resolve, Now: now})
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return plan
}

func plainHops(slide, size int64) func([]tickRow) []tickRow {
	return func(rows []tickRow) (placed []tickRow) {
		for _, r := range rows {
			for start := r.ts - size + 1; start <= r.ts; start++ {
				if start%slide == 0 {
					placed = append(placed, tickRow{r.g, r.v, r.ts, start, start + size})
				}
			}
		}
		return placed
	}
}

func plainSessions(gap int64) func([]tickRow) []tickRow {
	return func(rows []tickRow) []tickRow {
		rows = slices.SortedFunc(slices.Values(rows), func(a, b tickRow) int { return cmp.Or(cmp.Compare(a.g, b.g), cmp.Compare(a.ts, b.ts)) })
		for i, n := 0, 1; i < len(rows); i, n = n, n+1 {
			for n < len(rows) && rows[n].g == rows[i].g && rows[n].ts < rows[n-1].ts+gap {
				n++
			}
			for j := i; j < n; j++ {
				rows[j].start, rows[j].end = rows[i].ts, rows[n-1].ts+gap
			}
		}
		return rows
	}
}

const everyAggregate = `count(*), count(v), sum(v), avg(v), min(v), max(v::text), bool_and(v > 1), bool_or(v > 8), sum(v * interval '1 day 1 second'),
	sum(round(v, v % 3)), sum(10::float8 ^ (v * 9)), sum(CASE v WHEN 9 THEN 'NaN'::float8 ELSE -v END), var_pop(v - 5), stddev(v / 3::float8), variance(round(v, v % 3)),
	first(v ORDER BY ts), last(v ORDER BY ts), array_agg(v ORDER BY ts), string_agg(DISTINCT v::text, ','), percentile_disc(0.5) WITHIN GROUP (ORDER BY v),
	count(DISTINCT v), sum(DISTINCT round(v % 2, v % 3)), count(*) FILTER (WHERE v > 4)`

type windowedCase struct {
	from  string
	place func([]tickRow) []tickRow
	query string
}

func windowedCases() (cases []windowedCase) {
	grouped := []string{
		"SELECT g, window_start, window_end, " + everyAggregate + " FROM @ GROUP BY g, window_start, window_end",
		"SELECT g, count(*) FROM @ GROUP BY g, window_end HAVING sum(v) > 5",
	}
	others := []string{
		"SELECT DISTINCT v, window_start FROM @",
		"SELECT g, window_start, sum(v) FROM @ GROUP BY window_start, ROLLUP (g)",
		"SELECT g, v, ts FROM @",
		"SELECT DISTINCT ON (window_end, g) g, v, ts FROM @ ORDER BY window_end, g, v, ts",
		`SELECT g, n FROM (SELECT g, count(*) AS n, rank() OVER (PARTITION BY window_start ORDER BY count(*) DESC) AS r
			FROM @ GROUP BY g, window_start) x WHERE r <= 2`,
		`SELECT g, v, dense_rank() OVER w, sum(v) OVER w, max(v) OVER w, array_agg(v) OVER w
			FROM @ WINDOW w AS (PARTITION BY window_start ORDER BY ts)`,
		"SELECT window_end, max(n) FROM (SELECT window_end, count(*) AS n FROM @ GROUP BY g, window_end) x GROUP BY 1",
		"SELECT window_start, n, count(*) FROM @, generate_series(1, g) n GROUP BY 1, 2",
		"SELECT window_start, v FROM @ WHERE g = 0 EXCEPT ALL SELECT window_start, v FROM @ WHERE g = 1",
	}
	for _, query := range slices.Concat(grouped, others) {
		cases = append(cases,
			windowedCase{"TUMBLE(s, ts, '10 s')", plainHops(10, 10), query},
			windowedCase{"HOP(s, ts, '4 s', '10 s')", plainHops(4, 10), query})
	}
	for _, query := range grouped {
		cases = append(cases,
			windowedCase{"HOP(s, ts, '7 s', '3 s')", plainHops(7, 3), query},
			windowedCase{"SESSION(s, ts, '3 s')", plainSessions(3), query},
			windowedCase{"SESSION(s, ts, '7 s')", plainSessions(7), query},
			windowedCase{"(SELECT *, date_trunc('minute', ts) AS window_start, date_bin('1 min', ts, '2000-01-01') + '1 min' AS window_end FROM s) w", plainHops(60, 60), query})
	}
	return cases
}

func TestWindowsMatchTheirTwin(t *testing.T) {
	t.Parallel()
	for i, c := range windowedCases() {
		for mode := range 4 {
			emits, deletes := mode&1 != 0, mode&2 != 0
			// Sessions whose rows can be deleted never close.
			closes := !deletes || !strings.HasPrefix(c.from, "SESSION")
			if emits && !closes {
				continue
			}
			t.Run(fmt.Sprintf("%d,emits=%t,deletes=%t", i, emits, deletes), func(t *testing.T) {
				seed := rand.Uint64()
				t.Logf("seed %d: %s with %s", seed, c.query, c.from)
				c.check(t, rand.New(rand.NewPCG(seed, 0)), emits, deletes, closes)
			})
		}
	}
}

func (c windowedCase) check(t *testing.T, r *rand.Rand, emits, deletes, closes bool) {
	sql := strings.ReplaceAll(c.query, "@", c.from)
	if emits {
		sql += " EMIT ON WINDOW CLOSE"
	}
	plan := planOverShape(t, sql, state.Shape{Schema: tickSchema, AppendOnly: !deletes, Timed: []int{2}}, nil)
	twin := planOverShape(t, strings.ReplaceAll(c.query, "@", "s"), state.Shape{Schema: placedSchema}, func() int64 { return 0 })
	if emits && !plan.Shape.AppendOnly || closes == (len(plan.Unbounded()) > 0) {
		t.Fatalf("append-only is %t, and the unbounded operators are %v", plan.Shape.AppendOnly, plan.Unbounded())
	}
	parts, loads, lateness := 1+r.IntN(3), r.IntN(4), 1+r.Int64N(40)
	flow, got := plan.Start(parts), map[string]int64{}
	var rows []tickRow
	var promised state.Frontiers
	const steps = 14
	for step, mark := 0, int64(-50); step < steps; step++ {
		var changes []batch.Change
		for range r.IntN(4) {
			added := make([]tickRow, 1+r.IntN(8))
			for i := range added {
				added[i] = tickRow{g: r.Int64N(3), v: r.Int64N(10), ts: mark + r.Int64N(lateness)}
			}
			if i := r.IntN(len(rows) + 1); deletes && changes == nil && i < len(rows) && rows[i].ts >= mark {
				changes, rows = append(changes, batch.Change{Old: tickBatch(tickSchema, rows[i:i+1])}), slices.Delete(rows, i, i+1)
			}
			changes, rows = append(changes, batch.Change{New: tickBatch(tickSchema, added)}), append(rows, added...)
		}
		if mark += r.Int64N(3) * r.Int64N(8); step == steps-1 {
			mark += 1000
		}
		if flow.Loading = step < loads; !flow.Loading {
			flow.Frontiers = slices.Repeat([]state.Frontiers{{mark * tickMicros}}, len(plan.Scans))
		}
		out := flow.Step(state.Serial(parts), slices.Repeat([][]batch.Change{changes}, len(plan.Scans)))
		for changed, weight := range batch.Sides(out.Changes) {
			for i, column := range plan.Shape.Timed {
				if least := slices.Min(changed.Cols[column].Ints()); least < promised.At(i) {
					t.Fatalf("step %d changes %d in column %d, behind its frontier %d", step, least, column, promised.At(i))
				}
			}
			for _, row := range spell(changed) {
				if got[row] += weight; got[row] < 0 || weight < 0 && emits {
					t.Fatalf("step %d deletes %s", step, row)
				}
			}
		}
		if promised = plan.Frontiers(flow.Frontiers); flow.Loading {
			continue
		}
		placed := slices.DeleteFunc(c.place(rows), func(r tickRow) bool { return emits && r.end > mark })
		maps.DeleteFunc(got, func(_ string, n int64) bool { return n == 0 })
		if want := countsOfQuery(t, twin, tickBatch(placedSchema, placed)); !maps.Equal(got, want) || len(out.Faults) > 0 {
			t.Fatalf("step %d, at %d, with faults %v:\n got %v\nwant %v", step, mark, out.Faults, got, want)
		}
	}
	if held, _ := stateHeld(flow.Explain()); closes && held > 0 {
		t.Errorf("%d rows are held after all has closed", held)
	}
}

func countsOfQuery(t *testing.T, plan *Plan, rows *batch.Batch) map[string]int64 {
	result, err := plan.Query(func(int) iter.Seq2[*batch.Batch, error] {
		return func(yield func(*batch.Batch, error) bool) { _ = rows.Len == 0 || yield(rows, nil) }
	}, upTo(1<<30))
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int64{}
	for _, row := range spell(result) {
		counts[row]++
	}
	return counts
}

func stateHeld(op Operator) (rows, bytes int) {
	rows, bytes = op.Rows, op.Bytes
	for _, input := range op.Inputs {
		moreRows, moreBytes := stateHeld(input)
		rows, bytes = rows+moreRows, bytes+moreBytes
	}
	return rows, bytes
}

// Rounds that are alike leave the same bytes behind, so nothing that a closed window held is kept.
func TestClosedWindowsLeaveNothing(t *testing.T) {
	const grouped = "SELECT count(DISTINCT v::text || repeat('x', 40)), sum(DISTINCT v::numeric), max(repeat(v::text, 20)), min(v), array_agg(v), variance(v) FROM "
	for _, c := range []struct {
		sql        string
		appendOnly bool
	}{
		{grouped + "TUMBLE(s, ts, '100 s') GROUP BY g, window_start", true},
		{grouped + "TUMBLE(s, ts, '100 s') GROUP BY g, window_start", false},
		{grouped + "SESSION(s, ts, '2 s') GROUP BY g, window_start", true},
		{"SELECT dense_rank() OVER w, sum(v) OVER w, max(v) OVER w, percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM TUMBLE(s, ts, '100 s') GROUP BY window_start, v, ts WINDOW w AS (PARTITION BY window_start ORDER BY ts)", true},
		{"SELECT min(v) OVER (PARTITION BY window_start) FROM TUMBLE(s, ts, '100 s')", true},
	} {
		flow := planOverShape(t, c.sql, state.Shape{Schema: tickSchema, AppendOnly: c.appendOnly, Timed: []int{2}}, nil).Start(1)
		var sizes []int
		for round := range int64(12) {
			rows := make([]tickRow, 700)
			for i := range int64(len(rows)) {
				rows[i] = tickRow{g: round*2 + i%2, v: i, ts: round*200 + i*37%100}
			}
			flow.Frontiers = []state.Frontiers{{(round + 1) * 200 * tickMicros}}
			flow.Step(state.Serial(1), [][]batch.Change{{{New: tickBatch(tickSchema, rows)}}})
			_, bytes := stateHeld(flow.Explain())
			sizes = append(sizes, bytes)
		}
		if slices.Max(sizes[6:]) > slices.Max(sizes[:6]) {
			t.Errorf("%s: the bytes held grow: %v", c.sql, sizes)
		}
	}
}

func TestBusySessionKeepsNoRows(t *testing.T) {
	const sql = "SELECT window_start, window_end, sum(v) FROM SESSION(s, ts, '3 s') GROUP BY 1, 2"
	flow := planOverShape(t, sql, state.Shape{Schema: tickSchema, AppendOnly: true}, nil).Start(1)
	var settled int
	for i := range int64(500) {
		// It grows at both ends, each time by a session of one row that is then bridged.
		rows := []tickRow{{ts: 4 * i}, {ts: -4 * i}, {ts: 4*i - 2}, {ts: 2 - 4*i}}
		out := flow.Step(state.Serial(1), [][]batch.Change{{{New: tickBatch(tickSchema, rows)}}})
		held, bytes := stateHeld(flow.Explain())
		if i == 10 {
			settled = bytes
		}
		if held != 1 || len(out.Changes) > 2 || out.Changes[0].Len() != 1 || i > 10 && bytes != settled {
			t.Fatalf("step %d holds %d rows in %d bytes, and gives %d changes", i, held, bytes, len(out.Changes))
		}
	}
}

func BenchmarkWindows(b *testing.B) {
	for _, from := range []string{"TUMBLE(s, ts, '10 s')", "HOP(s, ts, '2 s', '10 s')", "SESSION(s, ts, '10 s')"} {
		b.Run(from[:strings.IndexByte(from, '(')], func(b *testing.B) {
			sql := "SELECT g, window_start, window_end, count(*), sum(v) FROM " + from + " GROUP BY 1, 2, 3 EMIT ON WINDOW CLOSE"
			flow := planOverShape(b, sql, state.Shape{Schema: tickSchema, AppendOnly: true, Timed: []int{2}}, nil).Start(1)
			rows, n := tickBatch(tickSchema, make([]tickRow, batch.MaxRows)), int64(0)
			for b.Loop() {
				// 10,000 rows a second, on 1,000 keys at a time, with a new key every 50 rows.
				for i := range rows.Len {
					rows.Cols[0].Ints()[i], rows.Cols[2].Ints()[i] = n/50+n*7919%1000, n*100
					n++
				}
				flow.Frontiers = []state.Frontiers{{n*100 - 4*tickMicros}}
				flow.Step(state.Serial(1), [][]batch.Change{{{New: rows}}})
			}
			_, bytes := stateHeld(flow.Explain())
			b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "rows/s")
			b.ReportMetric(float64(bytes), "state-bytes")
		})
	}
}
