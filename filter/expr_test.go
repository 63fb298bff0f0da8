package filter

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/expr-lang/expr/builtin"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// exprColumns has a column of each type, with the values that the tests give it.
var exprColumns = []struct {
	name    string
	t       types.Type
	samples []string
}{
	{"sym", types.Text.Type(), []string{"AB", "", "a", "b", "é"}},
	{"qty", types.Integer.Type(), []string{"2", "0", "1", "3", "-1"}},
	{"px", types.Double.Type(), []string{"1.5", "0", "-0", "1", "9007199254740992", "NaN", "Infinity", "-Infinity"}},
	{"id", types.Bigint.Type(), []string{"9007199254740993", "0", "1", "9007199254740992", "9223372036854775807"}},
	{"ratio", types.Real.Type(), []string{"0.1", "1", "1.5", "NaN"}},
	{"amount", types.Numeric.Type(), []string{"0.10000000000000000001", "0.1", "1.00", "1.5", "NaN", "Infinity"}},
	{"fee", types.Type{ID: types.Numeric, Precision: 10, Scale: 2}, []string{"0.1", "0", "1", "1.5", "0.3", "NaN"}},
	{"live", types.Boolean.Type(), []string{"true", "false"}},
	{"due", types.Date.Type(), []string{"2024-02-29", "2024-03-01", "300000-01-01", "infinity", "-infinity"}},
	{"seen", types.Timestamptz.Type(), []string{"2024-02-29 13:00+01", "2024-02-29 00:00+00", "infinity"}},
	{"ref", types.UUID.Type(), []string{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "00000000-0000-0000-0000-000000000001"}},
	{"opens", types.Time.Type(), []string{"09:30"}},
	{"wait", types.Interval.Type(), []string{"1 mon 1 day 00:01", "1000 years", "-1000 years"}},
	{"raw", types.Bytea.Type(), []string{`\x6162`}},
	{"tags", types.Text.Type().Array(), []string{"{a,b}", "{}", "{a,NULL}"}},
	{"doc", types.JSONB.Type(), []string{`{"n": 1, "f": 1.5, "s": "x", "list": [1, null], "in": {"b": true}}`, "null", "[]"}},
	{"unit price", types.Smallint.Type(), []string{"7"}},
	{"count", types.Type{ID: types.Varchar, Length: 5}, []string{"many"}},
}

var exprSchema = func() (s types.Schema) {
	for _, c := range exprColumns {
		s = append(s, types.Column{Name: c.name, Type: c.t})
	}
	return s
}()

func exprValue(t testing.TB, column int, text string) types.Value {
	t.Helper()
	v, err := types.Parse(exprSchema[column].Type, text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// fullAndEmpty returns two rows: one of the first samples, and one of NULLs.
func fullAndEmpty(t testing.TB) *batch.Batch {
	t.Helper()
	var full, empty []types.Value
	for i, c := range exprColumns {
		full, empty = append(full, exprValue(t, i, c.samples[0])), append(empty, types.Null(c.t))
	}
	return batch.FromValues(exprSchema.Types(), full, empty)
}

func tryExpr(t testing.TB, source string, params ...any) (*Filter, error) {
	t.Helper()
	values := make([]ScalarValue, len(params))
	for i, param := range params {
		var err error
		if values[i], err = codec.FromGo(param); err != nil {
			t.Fatal(err)
		}
	}
	return new(Filter).AndExpr(source, exprSchema, values)
}

func compileExpr(t testing.TB, source string, params ...any) *Filter {
	t.Helper()
	f, err := tryExpr(t, source, params...)
	if err != nil {
		t.Fatalf("%.200s: %v", source, err)
	}
	return f
}

func expectRows(t *testing.T, f *Filter, source string, rows *batch.Batch, want ...int32) {
	t.Helper()
	if got, err := f.Select(rows, nil); err != nil || !slices.Equal(got, want) {
		t.Errorf("%.200s selects %v and fails with %v, want %v", source, got, err, want)
	}
}

func codeOf(err error) string {
	if err == nil {
		return ""
	}
	return sqlerr.From(err).Code
}

func TestExprSeesEachTypeAndStopsQuietlyAtANil(t *testing.T) {
	rows := fullAndEmpty(t)
	for _, source := range []string{
		`px > 1 && sym matches "^A"`, `id - 1 == 9007199254740992`, `type(qty) == "int"`, `qty / 4 == 0.5`, `-qty < 0`,
		`ratio > 0.1 && ratio < 0.11`, `amount == 0.1`, `fee * 2 == 0.2`, `live`, `!(!live)`, `live ? true : false`,
		`due + duration("12h") == seen`, `seen.Hour() == 12`, `int(due.Month()) == 2`, `seen?.Year() == 2024`,
		`upper(ref) startsWith "A0EE" && ref startsWith "a0ee"`, `opens == duration("9h30m")`, `wait.Minutes() == 31*24*60 + 1`,
		`raw == b"ab"`, `raw matches "^ab$"`, `"b" in tags`, `any(tags, # == "b")`, `join(tags, "-") == "a-b"`, `len(tags) == 2`,
		`tags[0] == "a"`, `tags[1:] == ["b"]`, `sym[:1] == "A"`, `trim(sym, "A") == "B"`, `sum([qty, 1]) == 3`, `max(qty, 1) == 2`,
		`doc.n + doc.f == 2.5`, `doc?.in.b`, `doc.s == "x" && doc.missing == nil`, `doc.list == [1, nil]`, `true == doc?.in?.b`,
		`keys(doc) == ["f", "in", "list", "n", "s"]`, `values(doc)[0] == 1.5`, `get(doc, "n") == 1`, `{(sym): 1}.AB == 1`,
		`$env["unit price"] * 1 == 7`, `count == "many" && count(tags, # != "") == 2`, `let qty = qty + 1; qty == 3`,
		`qty + 0 in 1..1000000000`, `qty in 1..qty`, `len(1..qty) == 2`, `1 < qty * 1 < 3`, `reduce(tags, #acc + #) == "ab"`,
		`px > 100 || sym + "" == "AB"`, `(qty ?? 0) > 0`, `sortBy(tags, #, "desc")[0] == "b"`, `if live { qty > 1 } else { false }`,
	} {
		expectRows(t, compileExpr(t, source), source, rows, 0)
	}
	for _, source := range []string{`qty != 1`, `qty not in [1, 3]`, `sym not contains "x"`, `(qty ?? 2) == 2`, `doc?.n != 2`, `true`} {
		expectRows(t, compileExpr(t, source), source, rows, 0, 1)
	}
	for _, source := range []string{`px < 1 || qty == nil`, `sum(doc.list) > 0`, `all(doc.list, # > 0)`, `doc.missing.x == 1`, `nil`} {
		expectRows(t, compileExpr(t, source), source, rows)
	}
}

func TestExprSaturatesLongIntervals(t *testing.T) {
	column := exprSchema.Index("wait")
	rows := batch.FromValues(exprSchema.Types()[column:column+1],
		[]types.Value{exprValue(t, column, "1000 years")}, []types.Value{exprValue(t, column, "-178000000 years")})
	f, err := new(Filter).AndExpr(`wait > duration("2000000h")`, exprSchema[column:column+1], nil)
	if err != nil {
		t.Fatal(err)
	}
	expectRows(t, f, "a long wait", rows, 0)
}

func TestExprLiftsWhatKeepsItsMeaning(t *testing.T) {
	for source, sql := range map[string]string{
		`sym == "a" and 10 < qty`:           `sym = 'a' AND qty > 10`,
		`1 <= qty < 2 * 3`:                  `qty >= 1 AND qty < 6`,
		`qty in 1..5`:                       `qty BETWEEN 1 AND 5`,
		`qty in [1, 2.0, -3]`:               `qty IN (1, 2, -3)`,
		`qty > 1.5`:                         `qty > 1.5`,
		`px > 10`:                           `px > 10 AND px <= 'Infinity'`,
		`px < 10`:                           `px < 10`,
		`sym != nil && qty == nil`:          `sym IS NOT NULL AND qty IS NULL`,
		`qty != 1`:                          `NOT qty = 1 OR qty IS NULL`,
		`qty not in [1, 2, nil]`:            `qty NOT IN (1, 2)`,
		`sym == "a" || sym == "b"`:          `sym = 'a' OR sym = 'b'`,
		`qty < 1 || qty > 5`:                `qty < 1 OR qty > 5`,
		`!live`:                             `NOT live`,
		`seen >= date("2024-02-29")`:        `seen >= '2024-02-29'`,
		`true && due == date("2024-02-29")`: `due = '2024-02-29'`,
	} {
		want, err := Compile(parse(t, sql), "t", exprSchema, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := compileExpr(t, source); got.Key() != want.Key() {
			t.Errorf("%s is %q, want that of %s: %q", source, got.Key(), sql, want.Key())
		}
	}
	for source, lifted := range map[string]bool{
		`fee == 0.1`: true, `ratio < 1.5`: true, `count == "x"`: true, `ref == "00000000-0000-0000-0000-000000000001"`: true,
		`fee == 0.1 + 0.2`: false, `amount == 0.1`: false, `id == 9007199254740992.0`: false, `px == 0/0`: false,
		`!(px < 1)`: false, `px > 1 || qty == 1`: false, `px > 1 || px == nil`: false,
	} {
		if f := compileExpr(t, source); (f.Ring1 == nil) != lifted {
			t.Errorf("%s is all in Ring 0: %t, want %t", source, f.Ring1 == nil, lifted)
		}
	}
}

func TestALiftedNilTestAgreesWithTheVMForEveryType(t *testing.T) {
	for c, column := range exprColumns {
		values := [][]types.Value{{types.Null(column.t)}}
		for _, text := range column.samples {
			values = append(values, []types.Value{exprValue(t, c, text)})
		}
		rows := batch.FromValues([]types.Type{column.t}, values...)
		selected := func(source string) []int32 {
			f, err := new(Filter).AndExpr(source, types.Schema{{Name: "x", Type: column.t}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			sel, _ := f.Select(rows, nil)
			return sel
		}
		for _, test := range []string{"== nil", "!= nil", "in [nil]", "not in [nil]"} {
			if got, want := selected("x "+test), selected("(x ?? nil) "+test); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s %s selects %v, want %v", column.name, test, got, want)
			}
		}
	}
}

func TestExprJoinsSQL(t *testing.T) {
	where, err := Compile(parse(t, "qty > 0 AND sym LIKE 'A%'"), "t", exprSchema, nil)
	if err != nil {
		t.Fatal(err)
	}
	key, rows := where.Key(), fullAndEmpty(t)
	for source, want := range map[string][]int32{`px != 7 && len(sym ?? "xx") == 2`: {0}, `px == 7`: nil, `px + 1 == 7`: nil} {
		both, err := where.AndExpr(source, exprSchema, nil)
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, both, source, rows, want...)
		again, err := both.AndExpr(`qty * 1 == 2`, exprSchema, nil)
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, again, source, rows, want...)
	}
	if expectRows(t, where, "the SQL alone", rows, 0); where.Key() != key {
		t.Error("AndExpr changed its receiver")
	}
}

func TestExprParameters(t *testing.T) {
	rows := fullAndEmpty(t)
	for source, param := range map[string]any{
		`qty == $1`: "2", `px == $1`: json.Number("1.5"), `id == $1`: 9007199254740993, `live == $1`: true,
		`seen == $1`: "2024-02-29T12:00:00Z", `$1 < seen`: time.Unix(0, 0), `opens < $1`: "10:00", `wait > $1`: time.Hour,
		`ref == $1`: "A0EEBC999C0B4EF8BB6D6BB9BD380A11", `sym in $1`: json.RawMessage(`["AB", "x"]`), `qty in $1`: []int{1, 2},
		`due in [$1]`: "2024-02-29", `$1 in tags`: "a", `tags == $1`: []string{"a", "b"}, `sym matches $1`: "^A",
		`qty + 1 in $1`: "[3]", `qty == $1.n`: map[string]int{"n": 2}, `any($1, # == qty)`: []int{2},
		`sym + "[1]" == "AB" + $1`: "[1]", `live && ($1 == nil || qty > $1 + 1)`: nil,
	} {
		expectRows(t, compileExpr(t, source, param), source, rows, 0)
	}
	many := make([]int, 100_000)
	for i := range many {
		many[i] = i
	}
	expectRows(t, compileExpr(t, `qty in $1`, many), "a long list", rows, 0)
	if last, err := LastExprParam(`qty == $2 && sym == "$3" + $1 // $4`); last != 2 || err != nil {
		t.Errorf("the last parameter is %d (%v), want 2", last, err)
	}
}

func TestIdenticalExprFiltersShareAGroup(t *testing.T) {
	ix := new(Index)
	first := ix.Add(compileExpr(t, `qty == 1 && px * 2 > 3 && not live`))
	if ix.Add(compileExpr(t, `!live and ((px*$1) > 1 + 2) and $env["qty"] == 1`, 2)) != first {
		t.Error("two spellings of one filter are in two groups")
	}
	seen := map[string]string{}
	for _, source := range []string{
		`doc == 1`, `doc == 1.0`, `doc == "1"`, `doc == [1]`, `doc == [1.0]`, `doc == ["a b"]`, `doc == ["a", "b"]`, `doc != 1`,
		`doc.a == 1`, `doc?.a == 1`, `doc[1:] == 1`, `doc[:1] == 1`, `any(doc, #)`, `all(doc, #)`, `px * 1 == 1`, `qty * 1 == 1`,
	} {
		key := compileExpr(t, source).Key()
		if other, ok := seen[key]; ok {
			t.Errorf("%s and %s have one key", source, other)
		}
		seen[key] = source
	}
}

func TestExprCompileErrors(t *testing.T) {
	for _, c := range []struct {
		source   string
		kind     ErrorKind
		code     string
		position int
		hint     string
	}{
		{`qty > > 1`, BadExpression, sqlerr.SyntaxError, 7, ""},
		{`"é" == smy + 1 || true`, UnknownColumn, sqlerr.UndefinedColumn, 8, `"sym"`},
		{`$env["unit prise"] > 1`, UnknownColumn, sqlerr.UndefinedColumn, 5, `"unit price"`},
		{`(let x = 1; x) == x`, UnknownColumn, sqlerr.UndefinedColumn, 19, ""},
		{`sym > 1`, TypeMismatch, sqlerr.DatatypeMismatch, 5, ""},
		{`1 in tags`, TypeMismatch, sqlerr.DatatypeMismatch, 3, ""},
		{`qty + 1`, TypeMismatch, sqlerr.DatatypeMismatch, 5, ""},
		{`qty == $1`, TypeMismatch, sqlerr.InvalidText, 8, ""},
		{`qty == $2`, BadExpression, sqlerr.UndefinedParameter, 8, ""},
		{`uper(sym) == ""`, BadExpression, sqlerr.UndefinedFunction, 1, `"upper"`},
		{`len() == 1`, BadExpression, sqlerr.SyntaxError, 1, ""},
		{`qty == 1 % 0`, BadExpression, sqlerr.DivisionByZero, 10, ""},
		{`sym matches "("`, BadExpression, sqlerr.InvalidRegexp, 13, ""},
		{`sym matches sym`, BadExpression, sqlerr.FeatureNotSupported, 13, ""},
		{`seen < now()`, BadExpression, sqlerr.FeatureNotSupported, 8, "parameter"},
		{`seen < ::now()`, BadExpression, sqlerr.FeatureNotSupported, 10, "parameter"},
		{`seen.Local().Hour() == 1`, BadExpression, sqlerr.FeatureNotSupported, 6, "Year"},
		{`seen < date("1", "2", "Local")`, BadExpression, sqlerr.FeatureNotSupported, 8, "offset"},
		{`timezone("Local") == nil`, BadExpression, sqlerr.FeatureNotSupported, 1, ""},
		{`len($env) > 0`, BadExpression, sqlerr.FeatureNotSupported, 5, "column"},
	} {
		_, err := tryExpr(t, c.source, "x")
		refusal, ok := errors.AsType[*CompileError](err)
		if !ok {
			t.Errorf("%s: got %v, want a CompileError", c.source, err)
			continue
		}
		if e := sqlerr.From(err); refusal.Kind != c.kind || e.Code != c.code || e.Position != c.position || !strings.Contains(e.Hint, c.hint) {
			t.Errorf("got kind %d at %d: %v, want %+v", refusal.Kind, e.Position, err, c)
		}
	}
}

// doubling returns lets that make v40 from two v39s, and so on down to v0.
func doubling(v0, format string) string {
	lets := []string{"let v0 = " + v0 + "; "}
	for i := range 40 {
		lets = append(lets, fmt.Sprintf("let v%d = "+format+"; ", i+1, fmt.Sprint("v", i)))
	}
	return strings.Join(lets, "")
}

func TestExprIsBoundedInSize(t *testing.T) {
	for source, code := range map[string]string{
		"true" + strings.Repeat(" ", 16<<10):                             sqlerr.LimitExceeded,
		"qty in [" + strings.Repeat("1,", 5000) + "]":                    sqlerr.TooComplex,
		strings.Repeat("!", 300) + "live":                                sqlerr.TooComplex,
		strings.Repeat("(", 16<<10):                                      sqlerr.SyntaxError,
		strings.Repeat("(", 60) + "live" + strings.Repeat("?:live)", 60): sqlerr.TooComplex,
		`sym == repeat("x", 1000000)`:                                    sqlerr.LimitExceeded,
		strings.Repeat(`sym == repeat("x", 200000) || `, 10) + "live":    sqlerr.LimitExceeded,
		`sym matches "` + strings.Repeat("a{1000}", 11) + `"`:            sqlerr.LimitExceeded,
		`sym matches repeat("a", 2000)`:                                  sqlerr.LimitExceeded,
		`sym in [$1, $1, $1]`:                                            sqlerr.LimitExceeded,
	} {
		if _, err := tryExpr(t, source, strings.Repeat("x", 400_000)); codeOf(err) != code {
			t.Errorf("%.60s: got %v, want %s", source, err, code)
		}
	}
}

func TestARowOnWhichExprFailsIsLeftOutAndReported(t *testing.T) {
	rows := fullAndEmpty(t)
	const long = `let s = repeat(sym, 50000); `
	for source, code := range map[string]string{
		`1 % (qty - 2) == 0`:         sqlerr.DivisionByZero,
		`int(sym + "<nil>") == 0`:    sqlerr.DataException,
		`doc.s > 1`:                  sqlerr.DataException,
		`tags[5] == ""`:              sqlerr.DataException,
		`doc.n`:                      sqlerr.DatatypeMismatch,
		`get([seen, 1][0], "Local")`: sqlerr.DatatypeMismatch,
		`string(seen.Local) == ""`:   sqlerr.DatatypeMismatch,

		`len(1..qty * 1000000000) > 0`:                                  sqlerr.LimitExceeded,
		`let r = 1..1000; all(r, all(r, all(r, all(r, true))))`:         sqlerr.LimitExceeded,
		`let r = 1..5000; all(r, # in r)`:                               sqlerr.LimitExceeded,
		`let r = 1..5000; all(r, sum(r) > 0)`:                           sqlerr.LimitExceeded,
		`repeat(sym, 999999) == ""`:                                     sqlerr.LimitExceeded,
		`reduce(1..60, #acc + #acc, sym) == ""`:                         sqlerr.LimitExceeded,
		`let v = reduce(1..60, [#acc, #acc], sym); v == v`:              sqlerr.LimitExceeded,
		doubling("sym", "%[2]s + %[2]s") + `v40 == ""`:                  sqlerr.LimitExceeded,
		doubling("[sym]", "concat(%[2]s, %[2]s)") + `len(v40) == 0`:     sqlerr.LimitExceeded,
		doubling("sym", "[%[2]s, %[2]s]") + `string(v40) == ""`:         sqlerr.LimitExceeded,
		doubling("sym", "[%[2]s, %[2]s]") + `len(flatten(v40)) == 0`:    sqlerr.LimitExceeded,
		doubling("sym", "{a: %[2]s, b: %[2]s}") + `v40.a == v40.b`:      sqlerr.LimitExceeded,
		doubling("sym", "[%[2]s, %[2]s]") + `doc.n[v40[0] ?? 1] == 1`:   sqlerr.LimitExceeded,
		doubling("sym", "[%[2]s, %[2]s]") + `doc.n[v40[0] ?? 1:1] == 1`: sqlerr.LimitExceeded,
		doubling("sym", "[%[2]s, %[2]s]") + `get(doc.n, v40) == 1`:      sqlerr.LimitExceeded,
		long + `all(1..1000, lower(s) != "")`:                           sqlerr.LimitExceeded,
		long + `replace(s, "A", s) == ""`:                               sqlerr.LimitExceeded,
		long + `trim(s, s + "é") == "x"`:                                sqlerr.LimitExceeded,
		long + `s matches "(A|B){500}C"`:                                sqlerr.LimitExceeded,
	} {
		got, err := compileExpr(t, `sym == nil || (`+source+`)`).Select(rows, nil)
		if codeOf(err) != code || !slices.Equal(got, []int32{1}) {
			t.Errorf("%.80s selects %v and fails with %v, want the other row and %s", source, got, err, code)
		}
	}
}

func TestExprIgnoresTheMachinesZone(t *testing.T) {
	local := time.Local
	time.Local = time.FixedZone("XYZ", 3600)
	defer func() { time.Local = local }()
	const source = `seen == date("29 Feb 24 12:00 XYZ") && seen.Hour() == 12`
	expectRows(t, compileExpr(t, source), source, fullAndEmpty(t), 0)
}

func TestExprReadsOnlyItsColumnsFromManyGoroutines(t *testing.T) {
	const source = `let n = qty * 2; any(1..9, # == n) && sym matches "B$"`
	f, rows := compileExpr(t, source), fullAndEmpty(t).Project([]int{0, 1})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 100 {
				expectRows(t, f, source, rows, 0)
			}
		})
	}
	wg.Wait()
}

func TestEachBuiltinTakesOrRefusesAnyArguments(t *testing.T) {
	rows, values := fullAndEmpty(t), []string{"nil", "$1", "qty", "sym", "seen", "tags", "doc", "[nil]", "#"}
	lists := append([]string{"", "tags, nil, nil", "sym, sym, sym, nil"}, values...)
	for _, a := range values {
		for _, b := range values {
			lists = append(lists, a+", "+b)
		}
	}
	for _, name := range builtin.Names {
		for _, list := range lists {
			source := name + "(" + list + ") == doc"
			f, err := tryExpr(t, source, nil)
			if err == nil {
				_, err = f.Select(rows, nil)
			}
			if codeOf(err) == sqlerr.Internal {
				t.Errorf("%s: %v", source, err)
			}
		}
	}
}

func FuzzExpr(f *testing.F) {
	for _, source := range []string{
		`px > 10 && sym matches "^A"`, `doc?.a[1:].b ?? tags | map(#index) | len() > $1`, `let x = {a: seen.Year()}; if live { x.a in 1..9 } else { !true }`,
	} {
		f.Add(source)
	}
	rows := fullAndEmpty(f)
	f.Fuzz(func(t *testing.T, source string) {
		compiled, err := tryExpr(t, source, 1, "[1]")
		if err == nil {
			_, err = compiled.Select(rows, nil)
		}
		if codeOf(err) == sqlerr.Internal {
			t.Fatal(err)
		}
	})
}
