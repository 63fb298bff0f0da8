package views

import (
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

// tallyRow is a row of group g, with a value x, a sort key k and a condition b.
type tallyRow struct {
	g       int
	x, k, b types.Value
}

const tallyGroups = 3

// tallyRig runs one call over a few groups.
type tallyRig struct {
	t       *testing.T
	columns []types.Type
	call    aggregateCall
	tally   *tally
	table   *state.Table
	slots   []state.Slot
}

func newTallyRig(t *testing.T, sql string, x types.ID, appendOnly bool) *tallyRig {
	t.Helper()
	statements, err := syntax.Parse("SELECT " + sql)
	if err != nil {
		t.Fatal(err)
	}
	schema := schemaOf("x k b", x, types.Integer, types.Boolean)
	r := &tallyRig{t: t, columns: schema.Types(), slots: make([]state.Slot, tallyGroups)}
	call := statements[0].(*syntax.Select).Items[0].Expr.(*syntax.Call)
	if r.call, err = bindAggregate(call, &scalar.Scope{Columns: scalar.ScopeOf("t", schema)}); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	r.call.columns = state.Span(len(r.call.inputs))
	layout := groupLayout{columns: state.WithInts(nil, 1), appendOnly: appendOnly}
	r.tally = newTally(r.call, &layout)
	r.table = state.NewTable(layout.columns, []int{0})
	keys, hashes := []batch.Vector{batch.EmptyVector(types.Bigint.Type(), 0)}, make([]uint64, tallyGroups)
	for g := range tallyGroups {
		keys[0].AppendInt(int64(g))
	}
	state.Hash(keys, hashes)
	r.table.Claim(keys, hashes, batch.All(tallyGroups), r.slots)
	return r
}

// adder evaluates the call's inputs, and returns a function that counts the rows in or out.
func (r *tallyRig) adder(rows []tallyRow) func(weight int64) {
	var values [][]types.Value
	var slots []state.Slot
	for _, row := range rows {
		values, slots = append(values, []types.Value{row.x, row.k, row.b}), append(slots, r.slots[row.g])
	}
	given, inputs, all := batch.FromValues(r.columns, values...), &batch.Batch{Len: len(rows)}, batch.All(len(rows))
	for _, e := range r.call.inputs {
		v, failures := e.Eval(given, all, nil)
		if len(failures) > 0 {
			r.t.Fatal(failures[0].Err)
		}
		inputs.Cols = append(inputs.Cols, v)
	}
	return func(weight int64) { r.tally.addRows(r.table, slots, inputs, all, weight) }
}

func (r *tallyRig) results() []string {
	out := batch.EmptyVector(r.call.result, tallyGroups)
	failures := r.tally.results(r.table, r.slots, &out)
	results := spell(&batch.Batch{Len: tallyGroups, Cols: []batch.Vector{out}})
	for _, f := range failures {
		results[f.Row] = "error " + f.Err.Code
	}
	return results
}

// Equal values are listed in the order of their forms.
var tallySamples = map[types.ID][]string{
	types.Boolean:  {"false", "true"},
	types.Smallint: {"-32768", "0", "7", "32767"},
	types.Bigint:   {"-9223372036854775808", "-3", "0", "1", "2", "9223372036854775806", "9223372036854775807"},
	types.Numeric:  {"-12345678901234.5", "0", "0.00", "1", "1.0", "1.00", "2.125", "1000000000.0001", "1000000000.0002"},
	types.Real:     {"-2.5", "0.125", "3", "16777216"},
	types.Double:   {"-1e100", "-2.5", "0", "5e-324", "1e-12", "0.1", "1000000000.25", "1000000000.5", "1e100"},
	types.Text:     {"a", "ab", "b", strings.Repeat("long", 9)},
	types.Interval: {"-1 day", "01:00:00", "24:00:00", "1 day", "30 days", "1 mon"},
}

func randomTallyRows(t *testing.T, r *rand.Rand, x types.ID, n int) []tallyRow {
	pick := func(id types.ID, texts ...string) types.Value {
		if r.IntN(6) == 0 {
			return types.Null(id.Type())
		}
		v, err := types.Parse(id.Type(), texts[r.IntN(len(texts))])
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	rows := make([]tallyRow, n)
	for i := range rows {
		rows[i] = tallyRow{r.IntN(tallyGroups), pick(x, tallySamples[x]...), pick(types.Integer, "1", "2", "3"), pick(types.Boolean, "t", "t", "f")}
	}
	return rows
}

// forEachCall visits every twin's call, with and without DISTINCT and FILTER.
func forEachCall(visit func(sql string, x types.ID, twin aggregateTwin, distinct, filter bool)) {
	for _, twin := range aggregateTwins {
		for _, x := range twin.types {
			for variant := range 4 {
				sql, distinct, filter := twin.sql, variant&1 != 0, variant&2 != 0
				if distinct && (!strings.Contains(sql, "(x") || strings.Contains(sql, "BY k")) {
					continue
				}
				if distinct {
					sql = strings.Replace(sql, "(x", "(DISTINCT x", 1)
				}
				if filter {
					sql += " FILTER (WHERE b)"
				}
				visit(sql, x, twin, distinct, filter)
			}
		}
	}
}

func TestAggregatesAgreeWithTwins(t *testing.T) {
	t.Parallel()
	forEachCall(func(sql string, x types.ID, twin aggregateTwin, distinct, filter bool) {
		for seed := range uint64(3) {
			r, appendOnly := rand.New(rand.NewPCG(seed, uint64(x))), seed == 0
			rig := newTallyRig(t, sql, x, appendOnly)
			var held []tallyRow
			for step := range 16 {
				if n := 1 + r.IntN(8); appendOnly || len(held) == 0 || r.IntN(2) == 0 {
					rows := randomTallyRows(t, r, x, n)
					rig.adder(rows)(1)
					held = append(held, rows...)
				} else {
					r.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
					n = min(n, len(held))
					rig.adder(held[:n])(-1)
					held = held[n:]
				}
				for g, got := range rig.results() {
					rows := slices.DeleteFunc(slices.Clone(held), func(row tallyRow) bool { return row.g != g || filter && !row.b.Bool })
					if want := twin.of(rows, distinct); !twin.agrees(got, want) {
						t.Fatalf("%s of %s, seed %d, step %d: got %s, want %s", sql, x, seed, step, got, want)
					}
				}
			}
		}
	})
}

func TestAggregatesHoldNothingForRowsThatWent(t *testing.T) {
	forEachCall(func(sql string, x types.ID, _ aggregateTwin, _, filter bool) {
		if filter {
			return
		}
		rig := newTallyRig(t, sql, x, false)
		add := rig.adder(randomTallyRows(t, rand.New(rand.NewPCG(1, 0)), x, 1000))
		cycle := func() { add(1); add(-1) }
		if allocations := testing.AllocsPerRun(1, cycle); allocations > 100 {
			t.Errorf("%s of %s: %v allocations for 2,000 rows", sql, x, allocations)
		}
		size := rig.tally.size() + rig.table.Size()
		for range 3 {
			cycle()
		}
		if now := rig.tally.size() + rig.table.Size(); now > size {
			t.Errorf("%s of %s: grew from %d bytes to %d", sql, x, size, now)
		}
		if d, ok := rig.tally.accumulator.(*distinctValues); ok && d.values.Len() > 0 {
			t.Errorf("%s of %s: %d values are left", sql, x, d.values.Len())
		}
	})
}

func TestCollectedResultsAreBounded(t *testing.T) {
	t.Parallel()
	for sql, c := range map[string]struct{ bytes, batches int }{
		"array_agg(x)":      {0, maxCollectedRows / batch.MaxRows},
		"string_agg(x, '')": {maxCollectedBytes / batch.MaxRows, 1},
	} {
		row := tallyRow{x: types.Value{Type: types.Text.Type(), Text: strings.Repeat("a", c.bytes)}, k: types.Value{Null: true}, b: types.Value{Null: true}}
		rig := newTallyRig(t, sql, types.Text, false)
		many, one := rig.adder(slices.Repeat([]tallyRow{row}, batch.MaxRows)), rig.adder([]tallyRow{row})
		for range c.batches {
			many(1)
		}
		if one(1); rig.results()[0] != "error 54000" {
			t.Errorf("%s: no error past the bound", sql)
		}
		for range c.batches {
			many(-1)
		}
		if got := rig.results()[0]; strings.HasPrefix(got, "error") {
			t.Errorf("%s: %s for one row", sql, got)
		}
	}
}

func TestScalarKnowsEveryAggregate(t *testing.T) {
	for name := range aggregateFunctions {
		if !scalar.IsAggregate(name) {
			t.Errorf("a misplaced %s would be reported as an unknown function", name)
		}
	}
}
