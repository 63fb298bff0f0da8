package scalar

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// outcome is what became of one row.
type outcome struct {
	value   string
	null    bool
	failure string
}

func outcomes(t *testing.T, e *Expr, b *batch.Batch, sel []int32) []outcome {
	t.Helper()
	v, failures := e.Eval(b, sel, nil)
	if v.Len != len(sel) || v.Type != e.Type {
		t.Fatalf("%s gave %d values of %s for %d rows", e, v.Len, v.Type, len(sel))
	}
	list := make([]outcome, len(sel))
	for i, row := range sel {
		list[i] = outcome{value: v.Value(i).String(), null: v.IsNull(i)}
		if len(failures) > 0 && failures[0].Row == row {
			list[i].failure, failures = failures[0].Err.Error(), failures[1:]
			if !v.IsNull(i) {
				t.Fatalf("%s: row %d failed, but is not NULL", e, row)
			}
		}
	}
	if len(failures) > 0 {
		t.Fatalf("%s: failures out of order, repeated or not selected: %v", e, failures)
	}
	return list
}

// alone copies a row into a batch of its own, with zeros under its NULLs.
func alone(b *batch.Batch, row int32) *batch.Batch {
	values := make([]types.Value, len(b.Cols))
	for c := range values {
		values[c] = b.Cols[c].Value(int(row))
	}
	return batch.FromValues(b.Types(), values)
}

func randomSelection(r *rand.Rand, n int) []int32 {
	share := pick(r, 0, 0.1, 0.5, 0.9, 1, 1)
	return slices.DeleteFunc(slices.Clone(batch.All(n)), func(int32) bool { return r.Float64() >= share })
}

// eachRandomCase gives check random expressions, each with a selection of a batch and that batch's rows on their own.
func eachRandomCase(t *testing.T, families string, check func(e *Expr, b *batch.Batch, sel []int32, rows []*batch.Batch)) {
	r, scope := rand.New(rand.NewPCG(1, 2)), sampleScope()
	for _, n := range []int{1, 2, 63, 64, 65, 200} {
		b := randomBatch(t, r, n)
		before := b.Take(batch.All(n))
		var rows []*batch.Batch
		for _, row := range batch.All(n) {
			rows = append(rows, alone(b, row))
		}
		for range 1000 {
			sql := randomSQL(r, pick(r, []byte(families)...), r.IntN(5))
			if e, err := scope.BindValue(mustParse(t, sql)); err == nil {
				check(e, b, randomSelection(r, n), rows)
			}
		}
		for c, column := range scope.Columns {
			e := NewColumn(c, column.Type)
			if !slices.Equal(outcomes(t, e, b, batch.All(n)), outcomes(t, e, before, batch.All(n))) {
				t.Fatalf("evaluation changed column %s", column.Name)
			}
		}
	}
}

func TestRowsDoNotAffectEachOther(t *testing.T) {
	eachRandomCase(t, "bbnnsd", func(e *Expr, b *batch.Batch, sel []int32, rows []*batch.Batch) {
		for i, got := range outcomes(t, e, b, sel) {
			if want := outcomes(t, e, rows[sel[i]], batch.All(1))[0]; got != want {
				t.Fatalf("%s on row %d of %v: got %v, but %v alone", e, sel[i], sel, got, want)
			}
		}
	})
}

// A constant takes other paths than a column does.
func TestConstantsActAsColumns(t *testing.T) {
	eachRandomCase(t, "bbnnsd", func(e *Expr, b *batch.Batch, sel []int32, rows []*batch.Batch) {
		sel = sel[:min(len(sel), 5)]
		for i, want := range outcomes(t, e, b, sel) {
			filled := e.Rewrite(func(column *Expr) *Expr { return NewConst(rows[sel[i]].Cols[column.Column].Value(0)) })
			if got := outcomes(t, filled, &batch.Batch{Len: 3}, batch.All(3))[2]; got != want {
				t.Fatalf("%s gives %v, but %s gives %v", e, want, filled, got)
			}
		}
	})
}

func TestSelectTakesConjunctsInTurn(t *testing.T) {
	eachRandomCase(t, "b", func(e *Expr, b *batch.Batch, sel []int32, rows []*batch.Batch) {
		if e.Type != boolean {
			return
		}
		var want []int32
		var wantFailures []Failure
		for _, row := range sel {
			stops := func(conjunct *Expr) bool {
				v, failures := conjunct.Eval(rows[row], batch.All(1), nil)
				if failures != nil {
					wantFailures = append(wantFailures, Failure{row, failures[0].Err})
				}
				return !v.Value(0).Bool
			}
			if !slices.ContainsFunc(e.Conjuncts(), stops) {
				want = append(want, row)
			}
		}
		got, failures := e.Select(b, sel, []int32{-1}, nil)
		same := func(a, b Failure) bool { return a.Row == b.Row && a.Err.Error() == b.Err.Error() }
		if got[0] != -1 || !slices.Equal(got[1:], want) || !slices.EqualFunc(failures, wantFailures, same) {
			t.Fatalf("%s on %v:\ngot  %v %v\nwant %v %v", e, sel, got, failures, want, wantFailures)
		}
		if got, _ := e.Select(b, sel, sel[:0], nil); !slices.Equal(got, want) {
			t.Fatalf("%s in place: got %v, want %v", e, got, want)
		}
	})
}

func TestGuardedDivision(t *testing.T) {
	scope, b := sampleScope(), randomBatch(t, rand.New(rand.NewPCG(3, 4)), 200)
	if _, failures := mustBind(t, scope, "100 / qty").Eval(b, batch.All(b.Len), nil); failures == nil {
		t.Fatal("the batch has no zero")
	}
	for _, sql := range []string{
		"qty <> 0 AND 100 / qty > 1", "qty = 0 OR 100 / qty > 1", "CASE WHEN qty <> 0 THEN 100 / qty END",
		"CASE qty WHEN 0 THEN 0 ELSE 100 / qty END", "100 / nullif(qty, 0)", "coalesce(qty, 100 / qty)",
	} {
		if _, failures := mustBind(t, scope, sql).Eval(b, batch.All(b.Len), nil); failures != nil {
			t.Errorf("%s: %v", sql, failures[0].Err)
		}
	}
}

func TestMaskEqualsTheLongWayAndKeepsNothingUnderItsNulls(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	scope, b := sampleScope(), randomBatch(t, random, 200)
	for _, value := range []string{"qty", "ts", "true", "false", "7", "1.5::float8"} {
		short := mustBind(t, scope, "CASE WHEN sym > 'a' THEN "+value+" END")
		long := mustBind(t, scope, "CASE WHEN qty <> qty THEN NULL WHEN sym > 'a' THEN "+value+" END")
		if !isMask(short) || isMask(long) {
			t.Fatalf("%s doesn't compare the two ways", value)
		}
		for _, sel := range [][]int32{batch.All(b.Len), randomSelection(random, b.Len)} {
			got, _ := short.Eval(b, sel, nil)
			want, _ := long.Eval(b, sel, nil)
			bare := got
			bare.Valid = nil
			zero := batch.NewVector(got.Type, 1)
			for i := range sel {
				if got.Value(i) != want.Value(i) || got.IsNull(i) && bare.Value(i) != zero.Value(0) {
					t.Fatalf("%s, row %d: got %v over %v, want %v", value, sel[i], got.Value(i), bare.Value(i), want.Value(i))
				}
			}
		}
	}
}

func TestBatchLongerThanMaxRows(t *testing.T) {
	scope, b := sampleScope(), randomBatch(t, rand.New(rand.NewPCG(5, 6)), batch.MaxRows+100)
	for _, sql := range []string{"qty > 1", "sym || 'x' = 'ax'", "coalesce(qty % 2, 1) = 1"} {
		e, all := mustBind(t, scope, sql), batch.All(b.Len)
		head, _ := e.Select(b, all[:200], nil, nil)
		want, _ := e.Select(b, all[200:], head, nil)
		if got, _ := e.Select(b, all, nil, nil); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %d rows at once, but %d in two parts", sql, len(got), len(want))
		}
	}
}

func TestBareColumnIsShared(t *testing.T) {
	scope, b := sampleScope(), randomBatch(t, rand.New(rand.NewPCG(7, 8)), 10)
	for _, sql := range []string{"qty", "sym", "qty::bigint", "ts::timestamptz", "tz::timestamp", "cost::numeric", "cost::numeric(9,2)"} {
		e := mustBind(t, scope, sql)
		v, _ := e.Eval(b, batch.All(b.Len), nil)
		e.EachColumn(func(c int) {
			if &v.Words[0] != &b.Cols[c].Words[0] || v.Type != e.Type {
				t.Errorf("%s was copied, or has type %s", sql, v.Type)
			}
		})
	}
}

func TestTextIsBounded(t *testing.T) {
	t.Parallel()
	text := func(s string) []types.Value { return []types.Value{{Type: tText.Type(), Text: s}} }
	b := batch.FromValues([]types.Type{tText.Type()}, text("a"), text(strings.Repeat("b", maxTextBytes/2+1)), text("c"))
	scope := &Scope{Columns: []Column{{Name: "s", Type: tText.Type()}}}
	v, failures := mustBind(t, scope, "s || s").Eval(b, batch.All(3), nil)
	if len(failures) != 1 || failures[0].Row != 1 || failures[0].Err.Code != sqlerr.LimitExceeded || v.Text(0)+v.Text(2) != "aacc" {
		t.Errorf("got failures %v and %d bytes", failures, len(v.Data))
	}
	b = batch.FromValues([]types.Type{tText.Type()}, text(strings.Repeat("b", maxTextBytes+1)))
	if _, failures := mustBind(t, scope, "upper(s)").Eval(b, batch.All(1), nil); failures == nil {
		t.Error("a function other than || passed the bound")
	}
}

var workloads = []string{
	"px > 1", "sym = 'a'", "qty > 1 AND px < 2 AND sym <> 'a'", "qty < 1 OR px > 2 OR sym = 'a'", "qty < qty2", "n > cost",
	"qty IN (1, 2, 3)", "sym IN ('a', 'b')", "sym LIKE '%b'", "sym ILIKE 'A' || sym2 || '%%'", "NOT ok", "px IS NULL",
	"qty::bigint * qty2 + 1", "qty * 1.5::float8", "cost * qty", "sym || qty", "upper(sym)", "repeat(sym, 3)", "length(sym)", "day < ts",
	"CASE WHEN ok THEN sym WHEN ok2 THEN 'b' END", "coalesce(px, px2)", "greatest(n, n2)", "qty::text::bigint", "tz::text", "cost::numeric(8,1)",
}

func TestAllocationsDoNotFollowRows(t *testing.T) {
	const most = 30
	scope, b := sampleScope(), randomBatch(t, rand.New(rand.NewPCG(9, 10)), batch.MaxRows)
	for _, sql := range workloads {
		e := mustBind(t, scope, sql)
		for _, sel := range [][]int32{batch.All(b.Len), batch.All(b.Len - 1)} {
			if n := testing.AllocsPerRun(2, func() { e.Eval(b, sel, nil) }); n > most {
				t.Errorf("%s: %v allocations for %d rows", sql, n, len(sel))
			}
		}
	}
}

func TestSimpleFiltersAllocateNothing(t *testing.T) {
	scope, b := sampleScope(), randomBatch(t, rand.New(rand.NewPCG(11, 12)), batch.MaxRows)
	e, dst := mustBind(t, scope, "qty BETWEEN 0 AND 10 AND px < 2 AND sym <> 'a' AND cost > 0"), make([]int32, 0, b.Len)
	if n := testing.AllocsPerRun(2, func() { e.Select(b, batch.All(b.Len), dst, nil) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEval(b *testing.B) {
	scope, rows := sampleScope(), randomBatch(b, rand.New(rand.NewPCG(13, 14)), batch.MaxRows)
	for _, sql := range workloads {
		e := mustBind(b, scope, sql)
		b.Run(sql, func(b *testing.B) {
			for b.Loop() {
				e.Eval(rows, batch.All(rows.Len), nil)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows.Len), "ns/row")
		})
	}
}
