package scalar

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

var quantifiedScope = Scope{Columns: []Column{{Name: "n", Type: tInt.Type()}, {Name: "list", Type: tInts.Type()}}}

func bindQuantified(t *testing.T, sql string) *Expr {
	t.Helper()
	e, err := quantifiedScope.Bind(mustParse(t, sql))
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return e
}

func TestAnyOfAConstantBindsAsIn(t *testing.T) {
	for quantified, in := range map[string]string{
		"n = ANY ('{3,1,3}')":           "n IN (1, 3)",
		"n = ANY (ARRAY[7])":            "n IN (7)",
		"n = ANY ('{1,2}'::bigint[])":   "n IN (1, 2)",
		"n = ANY ('[1, null]')":         "n IN (1, NULL)",
		"n <> ALL (ARRAY[1.0, 2])":      "n NOT IN (1, 2)",
		"n <> ALL (ARRAY[]::integer[])": "true",
	} {
		if got, want := bindQuantified(t, quantified).String(), bindQuantified(t, in).String(); got != want {
			t.Errorf("%s: got %s, want %s", quantified, got, want)
		}
	}
}

// The pairs here fill several batches, so some rows are split between two.
func TestQuantifiersOverManyRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() types.Value {
		return types.Value{Type: tInt.Type(), Int: random.Int64N(60), Null: random.IntN(60) == 0}
	}
	var rows [][]types.Value
	var want []string
	for range 600 {
		n, list := draw(), make([]types.Value, random.IntN(50))
		verdicts := make([]string, len(list))
		for i := range list {
			list[i] = draw()
			verdicts[i] = types.Value{Type: boolean, Bool: n.Int == list[i].Int, Null: n.Null || list[i].Null}.String()
		}
		verdict := "false"
		for _, stronger := range []string{"NULL", "true"} {
			if slices.Contains(verdicts, stronger) {
				verdict = stronger
			}
		}
		rows = append(rows, []types.Value{n, {Type: tInts.Type(), Text: string(types.AppendArray(nil, list))}})
		want = append(want, verdict)
	}
	b := batch.FromValues([]types.Type{tInt.Type(), tInts.Type()}, rows...)
	for _, sql := range []string{"n = ANY (list)", "NOT (n <> ALL (list))"} {
		got, failures := bindQuantified(t, sql).Eval(b, batch.All(b.Len), nil)
		for i := range want {
			if failures != nil || got.Value(i).String() != want[i] {
				t.Fatalf("%s on %v: got %v, want %s; failures: %v", sql, rows[i], got.Value(i), want[i], failures)
			}
		}
	}
}
