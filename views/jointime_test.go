package views

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// The relations of these tests have the same columns. A and b are streams. U and v are like views of windows:
// they have a frontier on ts, and delete rows that are not behind it. T and w are tables.
var pairedSchema = schemaOf("id k ts until note", types.Bigint, types.Bigint, types.Timestamp, types.Timestamp, types.Text)

const (
	pairedNames = "abuvtw"
	pairedTime  = 2
	pairedDay   = 86_400_000_000
)

func planPaired(sql string, now func() int64) (*Plan, error) {
	statements, err := syntax.Parse(sql)
	if err != nil {
		return nil, err
	}
	return NewPlan(statements[0].(*syntax.Select), Env{Now: now, Resolve: func(name syntax.RelationName) (Source, error) {
		id := strings.Index(pairedNames, name.Name)
		source := Source{ID: uint32(id), Shape: state.Shape{Schema: pairedSchema, AppendOnly: id < 2}}
		if id < 4 {
			source.Shape.Timed = []int{pairedTime}
		}
		return source, nil
	}})
}

// pairedCommit is what each relation loses and gains, and its frontier after that.
type pairedCommit [len(pairedNames)]struct {
	old, fresh [][]types.Value
	frontier   int64
}

// pairedHistory returns commits in which time moves by about a day, rows are up to four days out of order,
// and one relation may lag behind another. Keys is how many values k has.
func pairedHistory(r *rand.Rand, commits, keys int) []pairedCommit {
	history := make([]pairedCommit, commits)
	number := func(id types.ID, n int64) types.Value { return types.Value{Type: id.Type(), Int: n} }
	for relation := range len(pairedNames) {
		var live [][]types.Value
		var frontier int64
		for i := range history {
			c := &history[i][relation]
			live = slices.DeleteFunc(live, func(row []types.Value) bool {
				goes := relation >= 2 && (relation >= 4 || row[pairedTime].Int >= frontier) && r.IntN(6) == 0
				if goes {
					c.old = append(c.old, row)
				}
				return goes
			})
			for range r.IntN(3) * r.IntN(8) {
				ts := frontier + r.Int64N(9)*pairedDay/2
				row := []types.Value{
					number(types.Bigint, r.Int64N(1000)), number(types.Bigint, int64(r.IntN(keys))), number(types.Timestamp, ts),
					number(types.Timestamp, ts+(r.Int64N(6)-1)*pairedDay), {Type: types.Text.Type(), Text: strings.Repeat("note ", r.IntN(4))},
				}
				if column := 1 + r.IntN(40); column < len(row) && (column != pairedTime || relation >= 4) {
					row[column] = types.Null(row[column].Type)
				}
				c.fresh = append(c.fresh, slices.Repeat([][]types.Value{row}, 1+r.IntN(8)/7)...)
			}
			live = append(live, c.fresh...)
			frontier = max(frontier, int64(i-r.IntN(4))*pairedDay)
			c.frontier = frontier
		}
	}
	return history
}

// pairedView adds up the changes of a view, and holds them to what its plan promises.
type pairedView struct {
	t         *testing.T
	sql       string
	plan      *Plan
	flow      *Flow
	parts     int
	counts    map[string]int64
	frontiers state.Frontiers
}

func newPairedView(t *testing.T, sql string, parts int) *pairedView {
	t.Helper()
	plan, err := planPaired(sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return &pairedView{t: t, sql: sql, plan: plan, flow: plan.Start(parts), parts: parts, counts: map[string]int64{}}
}

func (c *pairedCommit) changes(relation uint32) (changes []batch.Change) {
	for i, rows := range [...][][]types.Value{c[relation].old, c[relation].fresh} {
		for rows := range slices.Chunk(rows, 7) {
			changes = append(changes, batch.Weighted(batch.FromValues(pairedSchema.Types(), rows...), int64(2*i-1)))
		}
	}
	return changes
}

func (v *pairedView) step(c pairedCommit, withFrontiers bool) {
	var inputs [][]batch.Change
	v.flow.Frontiers = nil
	for _, scan := range v.plan.Scans {
		if inputs = append(inputs, c.changes(scan.Source)); withFrontiers {
			v.flow.Frontiers = append(v.flow.Frontiers, state.Frontiers{c[scan.Source].frontier})
		}
	}
	out := v.flow.Step(state.Serial(v.parts), inputs)
	if len(out.Faults) > 0 {
		v.t.Fatalf("%s: %v", v.sql, out.Faults)
	}
	for rows, weight := range batch.Sides(out.Changes) {
		for i, row := range spell(rows) {
			if v.counts[row] += weight; v.counts[row] < 0 || weight < 0 && v.plan.Shape.AppendOnly {
				v.t.Fatalf("%s wrongly deletes %s", v.sql, row)
			} else if v.counts[row] == 0 {
				delete(v.counts, row)
			}
			for at, column := range v.plan.Shape.Timed {
				if time := &rows.Cols[column]; !time.IsNull(i) && time.Ints()[i] < v.frontiers.At(at) {
					v.t.Fatalf("%s changes %s, which is behind the frontier of column %d", v.sql, row, column)
				}
			}
		}
	}
	v.frontiers = v.plan.Frontiers(v.flow.Frontiers)
}

func rowsHeld(o Operator) (rows int) {
	for _, input := range o.Inputs {
		rows += rowsHeld(input)
	}
	return rows + o.Rows
}

// checkAgainstTwin steps a view beside one that has no frontiers, and so forgets nothing.
// It returns the view, after the frontiers have passed every row.
func checkAgainstTwin(t *testing.T, seed int, sql, twinSQL string) *pairedView {
	t.Helper()
	view, twin, most := newPairedView(t, sql, 1+seed%3), newPairedView(t, twinSQL, 1), 0
	var end pairedCommit
	for i := range end {
		end[i].frontier = 1000 * pairedDay
	}
	for i, c := range append(pairedHistory(rand.New(rand.NewPCG(uint64(seed), 0)), 20, 1+seed%4), end) {
		view.step(c, true)
		if twin.step(c, false); !maps.Equal(view.counts, twin.counts) {
			t.Fatalf("seed %d, commit %d: %s has %d distinct rows, want %d", seed, i, sql, len(view.counts), len(twin.counts))
		}
		most = max(most, len(view.counts))
	}
	if most == 0 {
		t.Errorf("seed %d: %s never had a row", seed, sql)
	}
	return view
}

var pairedForms = []string{
	"SELECT x.id, x.ts, x.until, y.note, y.ts FROM %s x JOIN %s y ON %s",
	"SELECT x.id, x.ts, x.until, y.note, y.ts FROM %s x LEFT JOIN %s y ON %s",
	"SELECT x.id, x.ts, x.until, y.note, y.ts FROM %s x FULL JOIN %s y ON %s",
	"SELECT x.id, x.ts, x.until FROM %s x WHERE EXISTS (SELECT FROM %s y WHERE %s)",
	"SELECT x.id, x.ts, x.until FROM %s x WHERE NOT EXISTS (SELECT FROM %s y WHERE %s)",
}

func TestJoinsInTimeLetRowsGoAndKeepTheirResults(t *testing.T) {
	t.Parallel()
	seed := 0
	for _, on := range []string{
		"x.k = y.k AND y.ts BETWEEN x.ts - INTERVAL '1 day' AND x.ts + INTERVAL '2 days'",
		"y.ts > x.ts AND y.ts - INTERVAL '1 day' < x.ts AND x.id < y.id",
		"x.k = y.k AND y.ts BETWEEN x.ts AND x.until",
		"x.k = y.k AND x.ts - y.ts < INTERVAL '1 day' AND y.ts - x.ts <= INTERVAL '12 hours'",
		"x.k = y.k AND x.note = y.note AND y.ts BETWEEN x.ts - INTERVAL '1 month' AND x.ts + INTERVAL '1 month'",
		"x.ts = y.ts AND x.k = y.k", "x.ts = y.ts AND x.id >= y.id", "x.ts + INTERVAL '1 day' = y.ts",
		"x.ts IS NOT DISTINCT FROM y.ts AND (x.k = y.k OR x.note = y.note)",
	} {
		for _, form := range pairedForms {
			for _, sides := range [...]string{"ab", "uv", "aa"} {
				seed++
				sql := fmt.Sprintf(form, sides[:1], sides[1:], on)
				if sides == "aa" && strings.Contains(form, "NOT EXISTS") {
					continue // a row may match itself
				}
				view := checkAgainstTwin(t, seed, sql, fmt.Sprintf(form, sides[:1], sides[1:], "("+on+") IS TRUE"))
				if rows := rowsHeld(view.flow.Explain()); rows > 0 || view.plan.Unbounded() != nil {
					t.Errorf("seed %d: %s holds %d rows for good, and is unbounded in %v", seed, sql, rows, view.plan.Unbounded())
				}
				// Nothing bounds the until of a row without a match, nor the ts of a row that gets one.
				if view.plan.Shape.Timed == nil && (!strings.Contains(on, "until") || !strings.Contains(form, "EXISTS")) {
					t.Errorf("%s has no frontier", sql)
				}
			}
		}
	}
}

func TestJoinsKeepTheRowsThatCanStillMatch(t *testing.T) {
	for seed, join := range [][3]string{
		{"a", "b", "x.k = y.k AND x.id < 500 AND y.ts >= x.ts"}, {"a", "t", "x.ts = y.ts"}, {"t", "u", "y.ts BETWEEN x.ts AND x.until"},
		{"a", "b", "x.until = y.ts"}, {"u", "b", "x.until IS NOT DISTINCT FROM y.until AND x.ts >= y.ts"},
	} {
		for _, form := range pairedForms {
			view := checkAgainstTwin(t, seed, fmt.Sprintf(form, join[0], join[1], join[2]), fmt.Sprintf(form, join[0], join[1], "("+join[2]+") IS TRUE"))
			if view.plan.Unbounded() == nil {
				t.Errorf("%s passes for bounded", view.sql)
			}
		}
	}
}

func TestFrontiersOfAChainOfOuterJoinsCostLittle(t *testing.T) {
	var joins strings.Builder
	for i := range 40 {
		fmt.Fprintf(&joins, " LEFT JOIN b y%d ON y%[1]d.ts = x.ts", i)
	}
	plan := newPairedView(t, "SELECT x.ts FROM a x"+joins.String(), 1).plan
	if got := plan.Frontiers(slices.Repeat([]state.Frontiers{{7}}, len(plan.Scans))); !slices.Equal(got, state.Frontiers{7}) {
		t.Errorf("got %v", got)
	}
}

func TestAsofAgreesWithTheNearestRowOfASubquery(t *testing.T) {
	const columns = "SELECT x.id, x.ts, y.id, y.ts, y.note FROM "
	seed := 0
	for op, order := range map[string]string{">=": "DESC", ">": "DESC", "<=": "ASC", "<": "ASC"} {
		for _, kind := range []string{"", "LEFT"} {
			for i, sides := range []string{"ab", "uv", "tw", "at", "tb", "aa"} {
				seed = i + len(kind) + len(op)
				on := []string{"x.k = y.k AND x.ts %s y.ts", "x.ts %s y.ts + INTERVAL '1 day' AND y.id > 300"}[seed%2]
				on = fmt.Sprintf(on, op)
				sql := fmt.Sprintf(columns+"%s x ASOF %s JOIN %s y ON %s", sides[:1], kind, sides[1:], on)
				view := checkAgainstTwin(t, seed, sql, fmt.Sprintf(columns+`%s x %s JOIN LATERAL (SELECT * FROM %s y WHERE %s
					ORDER BY ts %s, id DESC, k DESC, until DESC, note DESC LIMIT 1) y ON true`, sides[:1], kind, sides[1:], on, order))
				// What stays is the last right row of each key, or the left rows that none has followed.
				rows, limit := rowsHeld(view.flow.Explain()), map[string]int{"DESC": 4, "ASC": 30}[order]
				if isTimed := !strings.Contains(sides, "t"); isTimed && rows > limit || (view.plan.Unbounded() == nil) != (isTimed || sides == "tw") {
					t.Errorf("seed %d: %s holds %d rows for good, and is unbounded in %v", seed, sql, rows, view.plan.Unbounded())
				}
			}
		}
	}
}

func TestALookupMeetsTheTableAsItsCommitLeavesIt(t *testing.T) {
	for seed, on := range []string{"x.k = y.k", "x.k = y.k AND x.id + y.id < 300", "x.id BETWEEN y.id AND y.id + 20", "x.k = y.k AND y.id < 200 AND x.id > 500"} {
		for _, kind := range []string{"", "LEFT"} {
			const form = "SELECT x.id, x.ts, y.note FROM a x %s JOIN t %s y ON %s"
			sql, parts := fmt.Sprintf(form, kind, "FOR SYSTEM_TIME AS OF now()", on), 1+seed%3
			alone, sharing := newPairedView(t, sql, parts), []*pairedView{newPairedView(t, sql, parts), newPairedView(t, sql, parts)}
			var indexes Indexes
			for _, v := range sharing {
				v.flow.Share(func(int) *Indexes { return &indexes })
			}
			if shape := alone.plan.Shape; !shape.AppendOnly || !slices.Equal(shape.Timed, []int{1}) || seed < 2 && len(indexes.list[0].users) != 2 {
				t.Fatalf("%s has the shape %v, and %d shared indexes", sql, shape, len(indexes.list))
			}
			const table = 4
			var rows [][]types.Value
			want := map[string]int64{}
			for i, c := range pairedHistory(rand.New(rand.NewPCG(uint64(seed), 0)), 40, 20) {
				for _, old := range c[table].old {
					at := slices.IndexFunc(rows, func(row []types.Value) bool { return &row[0] == &old[0] })
					rows = slices.Delete(rows, at, at+1)
				}
				rows = append(rows, c[table].fresh...)
				whole, twin := c, newPairedView(t, fmt.Sprintf(form, kind, "", on), 1)
				whole[table].old, whole[table].fresh, twin.counts = nil, rows, want
				twin.step(whole, false)
				for _, v := range append(sharing, alone) {
					if v.step(c, true); !maps.Equal(v.counts, want) {
						t.Fatalf("seed %d, commit %d: %s has %d distinct rows, want %d", seed, i, sql, len(v.counts), len(want))
					}
				}
				indexes.Advance(state.Serial(parts), c.changes(table))
			}
			if held := rowsHeld(alone.flow.Explain()); len(want) == 0 || held > len(rows) {
				t.Errorf("%s gave %d rows, and holds %d for a table of %d", sql, len(want), held, len(rows))
			}
		}
	}
}

func TestRefusalsOfTimeJoins(t *testing.T) {
	const now = " FOR SYSTEM_TIME AS OF now() "
	for sql, want := range map[string]string{
		"a ASOF JOIN b ON a.k = b.k":                                                   "exactly one of",
		"a ASOF JOIN b ON a.ts >= b.ts AND a.id < b.id":                                "exactly one of",
		"a ASOF JOIN b ON a.ts >= b.ts AND a.id = 1":                                   "exactly one of",
		"a ASOF JOIN b ON a.ts >= b.ts AND b.k IN (SELECT k FROM t)":                   "a subquery",
		"a ASOF JOIN LATERAL (SELECT a.ts) b ON a.ts >= b.ts":                          "cannot refer to the left side",
		"w JOIN t" + now + "ON w.k = t.k":                                              "must be a stream",
		"a LEFT JOIN b ON a.k = b.k JOIN t" + now + "ON a.k = t.k":                     "must be a stream",
		"a JOIN b" + now + "ON a.k = b.k":                                              "needs a table",
		"w WHERE EXISTS (SELECT FROM a JOIN t" + now + "ON a.k = t.k AND t.id = w.id)": "outer query",
	} {
		_, err := planPaired("SELECT 1 FROM "+sql, nil)
		if err == nil || !strings.Contains(sqlerr.From(err).Message, want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}
