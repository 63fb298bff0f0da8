package views

import (
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// savedCalls has every accumulator, over the relations of pairedHistory.
const savedCalls = `count(*), count(note), sum(id), avg(id::int), min(id), max(id), max(note), min(id / -7::float8), max(round(id, k::int)),
	bool_and(id > 100), bool_or(id > 900), sum(until - ts), sum(round(id, (id % 3)::int)), sum(10::float8 ^ (id % 9 * 9)),
	sum(CASE id % 50 WHEN 0 THEN 'NaN'::float8 ELSE -id END), var_pop(id), stddev(id / 3::float8), variance(round(id, (id % 3)::int)),
	first(note ORDER BY id), last(id ORDER BY until DESC), array_agg(k ORDER BY note), string_agg(DISTINCT note, ','), jsonb_agg(k),
	percentile_disc(0.5) WITHIN GROUP (ORDER BY id), percentile_cont(0.3) WITHIN GROUP (ORDER BY id), count(DISTINCT note),
	sum(DISTINCT round(id % 2, (id % 3)::int)), avg(DISTINCT id % 3 * 1::float8), count(*) FILTER (WHERE id > 400), max(id) FILTER (WHERE id > 900)`

// savedQueries have every operator. They are run with @ as a stream, as a view of windows and, unless they emit on close, as a table.
var savedQueries = []string{
	"SELECT k, " + savedCalls + " FROM @ GROUP BY k",
	"SELECT " + savedCalls + " FROM @",
	"SELECT k, window_end, " + savedCalls + " FROM HOP(@, ts, '2 days', '4 days') GROUP BY 1, 2",
	"SELECT k, window_end, " + savedCalls + " FROM TUMBLE(@, ts, '3 days') GROUP BY 1, 2 EMIT ON WINDOW CLOSE",
	"SELECT k, window_start, window_end, " + savedCalls + " FROM SESSION(@, ts, '25 hours') GROUP BY 1, 2, 3",
	"SELECT window_start, count(*) FROM SESSION(a, ts, '13 hours') GROUP BY 1 EMIT ON WINDOW CLOSE",
	"SELECT round(k, (id % 3)::int), count(*) FROM @ GROUP BY 1",
	"SELECT count(*) FROM @ WHERE id < 0",
	"SELECT k, note, count(*) FROM @ GROUP BY ROLLUP (k, note)",
	"SELECT k, 100 / (count(*) % 3), sum(100 / (id % 5)) FROM @ GROUP BY k",
	"SELECT k FROM @ EXCEPT ALL SELECT k FROM b",
	"SELECT k FROM @ UNION ALL VALUES (7), (8)",
	"SELECT x.id, y.name FROM @ x JOIN (VALUES (0, 'nought'), (1, 'one')) y (k, name) USING (k)",
	"SELECT n, count(*) FROM @, generate_series(0, k) n GROUP BY 1",
	"SELECT id, note FROM @ ORDER BY id DESC LIMIT 5 OFFSET 2",
	"SELECT k, note FROM @ ORDER BY k FETCH FIRST 3 ROWS WITH TIES",
	"SELECT DISTINCT ON (ts) ts, id FROM @ ORDER BY ts, id",
	"SELECT id, window_end FROM TUMBLE(@, ts, '3 days') EMIT ON WINDOW CLOSE",
	"SELECT id, dense_rank() OVER w, sum(id) OVER w, max(id) OVER w, lag(note) OVER w FROM @ WINDOW w AS (PARTITION BY k ORDER BY until)",
	"SELECT id, rank() OVER w, min(id) OVER (w ROWS 2 PRECEDING) FROM @ WINDOW w AS (PARTITION BY ts ORDER BY id)",
	"SELECT id, sum(id) OVER (PARTITION BY ts ORDER BY id) FROM @ EMIT ON WINDOW CLOSE",
	"SELECT id FROM @ WHERE id > (SELECT avg(id) FROM b)",
	"SELECT id FROM @ x WHERE note <= (SELECT max(note) FROM t WHERE t.k = x.k)",
	"SELECT id, (SELECT sum(100 / (t.id % 9)) FROM t WHERE t.k = x.k) FROM @ x",
	"SELECT id FROM @ WHERE id NOT IN (SELECT id FROM t)",
	"SELECT id FROM @ x WHERE EXISTS (SELECT FROM t WHERE t.until = x.until)",
	"SELECT id FROM @ x WHERE NOT EXISTS (SELECT FROM v WHERE v.ts = x.ts AND v.k = x.k)",
	"SELECT x.note, y.id FROM @ x JOIN t y ON x.until = y.until",
	"SELECT x.id, y.id FROM @ x FULL JOIN b y ON x.until = y.until",
	"SELECT x.id, y.id FROM @ x JOIN v y ON x.ts = y.ts",
	"SELECT x.id, y.id FROM @ x JOIN t y ON x.id BETWEEN y.id AND y.id + 20",
	"SELECT x.id, y.id FROM @ x LEFT JOIN v y ON x.k = y.k AND y.ts BETWEEN x.ts - interval '1 day' AND x.ts",
	"SELECT x.id, y.id FROM @ x ASOF JOIN v y ON x.k = y.k AND x.ts >= y.ts",
	"SELECT x.id, y.id FROM @ x ASOF LEFT JOIN b y ON x.ts < y.ts",
	"SELECT x.id, y.id FROM @ x ASOF LEFT JOIN t y ON x.k = y.k AND x.ts > y.ts",
	"SELECT x.id, y.id FROM a x LEFT JOIN t FOR SYSTEM_TIME AS OF now() y ON x.k = y.k",
	"SELECT k, count(*) FROM @ WHERE until > now() - interval '1 day' GROUP BY k",
	"SELECT id, ts <= current_date FROM @",
}

// recording is a flow that has gone through a history, with what each step gave and what was saved after some.
type recording struct {
	plan    *Plan
	history []pairedCommit
	steps   []string
	images  map[int]*state.Image
}

func isTable(source uint32) bool { return source >= 4 }

// play steps a flow by a commit, and spells all that can be seen of that.
func (rec *recording) play(f *Flow, parts, commit int) string {
	c := &rec.history[commit]
	var inputs [][]batch.Change
	f.Frontiers, f.Now = nil, int64(commit+1)*pairedDay
	for _, scan := range rec.plan.Scans {
		inputs, f.Frontiers = append(inputs, c.changes(scan.Source)), append(f.Frontiers, state.Frontiers{c[scan.Source].frontier})
	}
	due, awaited := f.Due(), f.Awaits()
	out, counts, faults := f.Step(state.Serial(parts), inputs), map[string]int64{}, Faults{}
	for rows, weight := range batch.Sides(out.Changes) {
		for _, row := range spell(rows) {
			counts[row] += weight
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int64) bool { return n == 0 })
	faults.Add(out.Faults)
	seen := fmt.Sprint(counts, faults, due, awaited)
	if commit == len(rec.history)-1 { // by now all that can be let go has been
		seen += fmt.Sprintf(" holding %d rows", rowsHeld(f.Explain()))
	}
	return seen
}

// readSome moves rows from an image's cursors to its Rows, for as long as more says.
func readSome(im *state.Image, more func() bool) {
	for im.Frozen != nil && more() {
		rows, done := im.Frozen.Next()
		if rows != nil {
			im.Rows = append(im.Rows, rows)
		}
		if done {
			im.Frozen.Close()
			im.Frozen = nil
		}
	}
	for i := range im.Parts {
		readSome(&im.Parts[i], more)
	}
}

func always() bool { return true }

func mustPlanPaired(t *testing.T, sql string) *Plan {
	t.Helper()
	plan, err := planPaired(sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return plan
}

// record runs a query beside another that shares its indexes and has more columns. It reads the images while commits go on.
func record(t *testing.T, r *rand.Rand, sql string, history []pairedCommit, saves int) *recording {
	var end pairedCommit
	for i := range end {
		end[i].frontier = 100_000 * pairedDay
	}
	rec := &recording{plan: mustPlanPaired(t, sql), history: append(history, end), images: map[int]*state.Image{}}
	other := &recording{plan: mustPlanPaired(t, "SELECT * FROM a JOIN t USING (until)"), history: rec.history}
	parts, budget := 1+r.IntN(3), new(state.Budget)
	flow, beside := rec.plan.Start(parts), other.plan.Start(parts)
	var indexes [len(pairedNames)]Indexes
	shares := r.IntN(2) == 0 && len(history) > 10
	if shares {
		beside.Share(func(scan int) *Indexes { return &indexes[other.plan.Scans[scan].Source] })
		flow.Share(func(scan int) *Indexes { return &indexes[rec.plan.Scans[scan].Source] })
	}
	savedAt := r.Perm(len(history))[:saves]
	for commit := range rec.history {
		if rec.steps = append(rec.steps, rec.play(flow, parts, commit)); shares {
			other.play(beside, parts, commit)
		}
		for i := range indexes {
			indexes[i].Advance(state.Serial(parts), rec.history[commit].changes(uint32(i)))
		}
		if slices.Contains(savedAt, commit) {
			leavesOut := r.IntN(2) == 0
			rec.images[commit] = new(flow.Save(budget, func(scan int) bool { return leavesOut && isTable(rec.plan.Scans[scan].Source) }))
		}
		for _, at := range savedAt {
			if im := rec.images[at]; im != nil {
				readSome(im, func() bool { return r.IntN(2) == 0 })
			}
		}
	}
	for _, im := range rec.images {
		readSome(im, always)
	}
	if budget.Used() != 0 {
		t.Errorf("%d bytes are still frozen", budget.Used())
	}
	return rec
}

// tablesAt returns the rows that the tables have after a commit.
func (rec *recording) tablesAt(commit int) func(int) iter.Seq[*batch.Batch] {
	return func(scan int) iter.Seq[*batch.Batch] {
		sum, source := state.NewBag(pairedSchema.Types()), rec.plan.Scans[scan].Source
		for i := 0; i <= commit && isTable(source); i++ {
			sum.Apply(rec.history[i].changes(source)...)
		}
		var rows []*batch.Batch
		for _, c := range sum.Changes(nil) {
			rows = append(rows, c.New)
		}
		return slices.Values(rows)
	}
}

// checkRestores restores each image, and holds it to the rest of the recording. Halfway it does so once more.
func (rec *recording) checkRestores(t *testing.T, r *rand.Rand, sql string) {
	for _, at := range slices.Sorted(maps.Keys(rec.images)) {
		var flow *Flow
		var parts int
		for im, commit := rec.images[at], at+1; commit < len(rec.history); commit++ {
			if im != nil {
				var err error
				parts = 1 + r.IntN(4)
				if flow, err = mustPlanPaired(t, sql).Restore(parts, im, rec.tablesAt(commit-1)); err != nil {
					t.Fatal(err)
				}
			}
			if got := rec.play(flow, parts, commit); got != rec.steps[commit] {
				t.Fatalf("saved after commit %d, commit %d gives\n%s\nwant\n%s", at, commit, got, rec.steps[commit])
			}
			if im = nil; commit == (at+len(rec.history))/2 {
				im = new(flow.Save(new(state.Budget), func(int) bool { return false }))
				readSome(im, always)
			}
		}
	}
}

func eachSavedQuery(t *testing.T, check func(t *testing.T, r *rand.Rand, sql string)) {
	for i, query := range savedQueries {
		for _, from := range []string{"a", "u", "w"} {
			if from == "w" && strings.Contains(query, "EMIT") || from != "a" && !strings.Contains(query, "@") {
				continue
			}
			t.Run(fmt.Sprint(i, from), func(t *testing.T) {
				seed, sql := rand.Uint64(), strings.ReplaceAll(query, "@", from)
				t.Logf("seed %d: %s", seed, sql)
				check(t, rand.New(rand.NewPCG(seed, 0)), sql)
			})
		}
	}
}

func TestARestoredFlowGoesOnAsIfItHadNeverStopped(t *testing.T) {
	t.Parallel()
	eachSavedQuery(t, func(t *testing.T, r *rand.Rand, sql string) {
		record(t, r, sql, pairedHistory(r, 16, 1+r.IntN(4)), 3).checkRestores(t, r, sql)
	})
}

// Here the containers span many pages, nodes and batches.
func TestALargeFlowIsRestored(t *testing.T) {
	t.Parallel()
	for i, sql := range []string{
		"SELECT min(id), max(id || note), percentile_disc(0.5) WITHIN GROUP (ORDER BY id), sum(DISTINCT round(id, k::int)) FROM u WHERE k < 3",
		"SELECT id, until, count(DISTINCT k), max(note) FROM u GROUP BY 1, 2",
		"SELECT id, window_start, sum(k) FROM SESSION(a, ts, '300 days') GROUP BY 1, 2",
		"SELECT id, until FROM u ORDER BY until DESC LIMIT 10",
		"SELECT x.k, y.k FROM u x JOIN b y USING (id, until)",
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			seed := rand.Uint64()
			t.Logf("seed %d: %s", seed, sql)
			r := rand.New(rand.NewPCG(seed, 0))
			var history []pairedCommit
			for small := range slices.Chunk(pairedHistory(r, 1800, 4), 450) {
				var large pairedCommit
				for _, c := range small {
					for i := range large {
						large[i].old, large[i].fresh = append(large[i].old, c[i].old...), append(large[i].fresh, c[i].fresh...)
						large[i].frontier = c[i].frontier
					}
				}
				history = append(history, large)
			}
			record(t, r, sql, history, 1).checkRestores(t, r, sql)
		})
	}
}

// Deleting from the front shows every value that was restored, among them those whose deletes were still in a log.
func TestEveryValueOfAMinimumIsRestored(t *testing.T) {
	const sql, n = "SELECT min(v), min(lpad(v::text, 4)) FROM bag", 2000
	f := follow(t, sql, schemaOf("v", types.Integer))
	for v := range n {
		f.step(1, fmt.Sprint(v*7%n))
	}
	for v := 1; v < n; v += 2 {
		f.step(-1, fmt.Sprint(n-v))
	}
	im := f.flow.Save(new(state.Budget), func(int) bool { return false })
	readSome(&im, always)
	var err error
	if f.flow, err = mustPlan(t, sql, f.schema, nil).Restore(testParts, &im, nil); err != nil {
		t.Fatal(err)
	}
	for v := 2; v < n; v += 2 {
		if f.step(-1, fmt.Sprint(v-2)); f.String() != fmt.Sprintf("%d %4[1]d", v) {
			t.Fatalf("got %s, want %d", f, v)
		}
	}
}

func imageOf(t *testing.T, sql string, commits int) *state.Image {
	rec := &recording{plan: mustPlanPaired(t, sql), history: pairedHistory(rand.New(rand.NewPCG(3, 0)), commits+1, 2)}
	flow := rec.plan.Start(1)
	for commit := range commits {
		rec.play(flow, 1, commit)
	}
	im := flow.Save(new(state.Budget), func(scan int) bool { return isTable(rec.plan.Scans[scan].Source) })
	readSome(&im, always)
	return &im
}

func TestAnotherPlanRefusesAnImage(t *testing.T) {
	for _, pair := range [][2]string{
		{"SELECT k, min(id) FROM a GROUP BY k", "SELECT k, max(id) FROM a GROUP BY k"},
		{"SELECT k, min(id) FROM a GROUP BY k", "SELECT id, min(k) FROM a GROUP BY id"},
		{"SELECT sum(id) FROM a", "SELECT sum(id) FROM b"},
		{"SELECT sum(id) FROM a", "SELECT sum(k) FROM a"},
		{"SELECT sum(id) FROM a", "SELECT sum(DISTINCT id) FROM a"},
		{"SELECT sum(id) FROM a WHERE k > 0", "SELECT sum(id) FROM a WHERE k > 1"},
		{"SELECT sum(id) FROM a", "SELECT id FROM a"},
		{"SELECT id FROM a ORDER BY id LIMIT 3", "SELECT id FROM a ORDER BY id DESC LIMIT 3"},
		{"SELECT id FROM a ORDER BY id LIMIT 3", "SELECT id FROM a ORDER BY id LIMIT 4"},
		{"SELECT a.id FROM a JOIN b USING (k)", "SELECT a.k FROM a JOIN b USING (id)"},
		{"SELECT count(*) FROM TUMBLE(a, ts, '1 day') GROUP BY window_end", "SELECT count(*) FROM TUMBLE(a, ts, '2 days') GROUP BY window_end"},
		{"SELECT count(*) FROM a GROUP BY ts", "SELECT count(*) FROM a GROUP BY ts EMIT ON WINDOW CLOSE"},
	} {
		if _, err := mustPlanPaired(t, pair[1]).Restore(1, imageOf(t, pair[0], 4), nil); !errors.Is(err, state.ErrMisfit) {
			t.Errorf("%s, restored from %s: %v", pair[1], pair[0], err)
		}
	}
}

func eachImage(im *state.Image, visit func(*state.Image)) {
	visit(im)
	for i := range im.Parts {
		eachImage(&im.Parts[i], visit)
	}
}

func withNegative(rows *batch.Batch, column int) *batch.Batch {
	rows = rows.Take(batch.All(rows.Len))
	rows.Cols[column].Ints()[0] = -1
	return rows
}

func TestAMisshapenImageIsRefused(t *testing.T) {
	for _, query := range savedQueries {
		sql := strings.ReplaceAll(query, "@", "a")
		plan, whole := mustPlanPaired(t, sql), imageOf(t, sql, 3)
		eachImage(whole, func(im *state.Image) {
			sound := *im
			damage := map[string]func(){}
			if im != whole {
				damage["another name"] = func() { im.Name += "?" }
			}
			if len(im.Parts) > 0 {
				damage["a part less"] = func() { im.Parts = im.Parts[1:] }
			} else {
				damage["a number more"] = func() { im.Numbers = append(slices.Clip(im.Numbers), 1) }
			}
			if len(im.Rows) > 0 {
				damage["a column more"] = func() { im.Rows = []*batch.Batch{withColumn(im.Rows[0], ones(im.Rows[0].Len))} }
			}
			if len(im.Rows) > 0 && im.Name == "groups" {
				damage["its groups twice"] = func() { im.Rows = slices.Repeat(im.Rows, 2) }
			}
			if len(im.Rows) > 0 && (im.Name == "values" || im.Name == "counts") {
				damage["a negative count"] = func() { im.Rows = []*batch.Batch{withNegative(im.Rows[0], len(im.Rows[0].Cols)-1)} }
			}
			if len(im.Rows) > 0 && (im.Name == "values" || im.Name == "count") {
				damage["an unknown group"] = func() { im.Rows = []*batch.Batch{withNegative(im.Rows[0], 0)} }
			}
			if len(im.Rows) > 0 && (im.Name == "moments" || im.Name == "float sum" || im.Name == "numeric sum") {
				damage["stray bytes"] = func() {
					rows := im.Rows[0].Project(state.Span(len(im.Rows[0].Cols) - 1))
					im.Rows = []*batch.Batch{withColumn(rows, batch.Repeat(types.Value{Type: types.Bytea.Type(), Text: "abc"}, rows.Len))}
				}
			}
			for name, harm := range damage {
				harm()
				_, err := plan.Restore(2, whole, func(int) iter.Seq[*batch.Batch] { return slices.Values([]*batch.Batch{}) })
				if *im = sound; !errors.Is(err, state.ErrMisfit) {
					t.Errorf("%q with %s: %v", im.Name, name, err)
				}
			}
		})
	}
}

func TestFaultsAreRestored(t *testing.T) {
	faults, restored := Faults{}, Faults{}
	for i := range batch.MaxRows + 5 {
		faults[Fault{Code: "22012", Message: "division by zero", Row: fmt.Sprint(i)}] = int64(1 + i%3)
	}
	im := faults.Save()
	if err := restored.Restore(&im); err != nil || !maps.Equal(restored, faults) {
		t.Errorf("%d faults come back as %d: %v", len(faults), len(restored), err)
	}
	im.Rows[0].Cols[3].Ints()[0] = 0
	if err := restored.Restore(&im); !errors.Is(err, state.ErrMisfit) {
		t.Errorf("a fault that occurs no times: %v", err)
	}
}

var rewriteImages = flag.Bool("rewrite-images", false, "rewrite testdata/images.txt")

// Checkpoints of earlier releases hold images like these. If one changes, Restore must go on reading the old form.
func TestImagesKeepTheirFormat(t *testing.T) {
	const path = "testdata/images.txt"
	var text strings.Builder
	for i, query := range savedQueries {
		from := "a"
		if i == 1 {
			from = "u"
		}
		fmt.Fprintf(&text, "\n# %d\n", i)
		eachImage(imageOf(t, strings.ReplaceAll(query, "@", from), 3), func(im *state.Image) {
			var rows []string
			for _, b := range im.Rows {
				rows = append(rows, spell(b)...)
			}
			if text.WriteString(im.Name); im.Numbers != nil {
				fmt.Fprint(&text, " ", im.Numbers)
			}
			if rows != nil {
				fmt.Fprintf(&text, " %v × %d: %s", im.Rows[0].Types(), len(rows), slices.Max(rows))
			}
			text.WriteByte('\n')
		})
	}
	if *rewriteImages {
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := text.String(); got != string(want) {
		lines, wanted := strings.Split(got, "\n"), strings.Split(string(want), "\n")
		at := 0
		for at < min(len(lines), len(wanted))-1 && lines[at] == wanted[at] {
			at++
		}
		t.Errorf("%s:%d:\n got %s\nwant %s", path, at+1, lines[at], wanted[at])
	}
}
