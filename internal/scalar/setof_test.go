package scalar

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// TestSetScript is TestScripts for the functions that return rows.
func TestSetScript(t *testing.T) {
	const path = "testdata/sets/sets.txt"
	script, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(script), "\n")
	if *record != "" {
		recordScript(t, path, lines)
	}
	for _, line := range lines {
		if sql, want, ok := splitCase(line); ok {
			column, call, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(sql, "ARRAY(SELECT "), " AS x)"), " FROM ")
			if got := listColumn(t, call, strings.TrimPrefix(column, "x")); got != want {
				t.Errorf("%s: got %s, want %s", sql, got, want)
			}
		}
	}
}

// listColumn expands a call with constant arguments, and prints one column as an array.
func listColumn(t *testing.T, sql, column string) string {
	call, _ := mustParse(t, sql).(*syntax.Call)
	set, err := new(Scope).BindSet(call)
	if err != nil {
		return "error " + sqlerr.From(err).Code
	}
	var args []batch.Vector
	for _, arg := range set.Args {
		args = append(args, batch.Repeat(arg.Value, 2))
	}
	var list []types.Value
	at := set.Columns.Index(column)
	if err := set.Expand(args, 1, nil, func(row []types.Value) { list = append(list, row[at]) }); err != nil {
		if list != nil {
			t.Errorf("%s gave rows before it failed", sql)
		}
		return "error " + sqlerr.From(err).Code
	}
	array := types.Value{Type: set.Columns[at].Type.Array(), Text: string(types.AppendArray(nil, list))}
	return fmt.Sprintf("'%s' %s", array, array.Type)
}

func TestSetsAreBounded(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		"generate_series(0, 10000000)",
		"generate_series(-9223372036854775808, 9223372036854775807)",
		"generate_series('2020-01-01'::timestamp, 'infinity', '1 second')",
		"string_to_table('" + strings.Repeat(",", maxSetRows) + "', ',')",
	} {
		if got := listColumn(t, sql, ""); got != "error "+sqlerr.LimitExceeded {
			t.Errorf("%.80s: got %.50s", sql, got)
		}
	}
}

func TestWhatArraysAndSetsRefuse(t *testing.T) {
	deepest := strings.Repeat("[", 1000) + strings.Repeat("]", 1000)
	for sql, want := range map[string]string{
		"1 + generate_series(1, 2)":                   sqlerr.FeatureNotSupported,
		"ARRAY[ARRAY[1]]":                             sqlerr.FeatureNotSupported,
		"ARRAY[ARRAY[1]]::text[]":                     sqlerr.FeatureNotSupported,
		"jsonb_build_array('" + deepest + "'::jsonb)": sqlerr.TooComplex,
	} {
		if got, _ := answer(t, sql, 0); got != "error "+want {
			t.Errorf("%.80s: got %.50s, want error %s", sql, got, want)
		}
	}
}
