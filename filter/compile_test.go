package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

var schema = types.Schema{
	{Name: "sym", Type: types.Text.Type()},
	{Name: "qty", Type: types.Integer.Type()},
	{Name: "id", Type: types.Bigint.Type()},
	{Name: "price", Type: types.Double.Type()},
	{Name: "amount", Type: types.Numeric.Type()},
	{Name: "fee", Type: types.Type{ID: types.Numeric, Precision: 10, Scale: 2}},
	{Name: "live", Type: types.Boolean.Type()},
	{Name: "due", Type: types.Date.Type()},
	{Name: "ts", Type: types.Timestamp.Type()},
	{Name: "seen", Type: types.Timestamptz.Type()},
}

func parse(t *testing.T, sql string) syntax.Expr {
	t.Helper()
	condition, err := syntax.ParseExpr(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return condition
}

func compile(t *testing.T, sql string, params ...ScalarValue) *Filter {
	t.Helper()
	f, err := Compile(parse(t, sql), "trades", schema, params)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return f
}

// value reads a column's value from its text form, or from the word NULL.
func value(t *testing.T, column int, text string) types.Value {
	t.Helper()
	if text == "NULL" {
		return types.Null(schema[column].Type)
	}
	v, err := types.Parse(schema[column].Type, text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// rowsOf makes a batch of the schema's first columns, from rows like "AAPL,10".
func rowsOf(t *testing.T, lines ...string) *batch.Batch {
	t.Helper()
	rows := make([][]types.Value, len(lines))
	for i, line := range lines {
		for column, text := range strings.Split(line, ",") {
			rows[i] = append(rows[i], value(t, column, text))
		}
	}
	return batch.FromValues(schema.Types()[:len(rows[0])], rows...)
}

// split spells out a filter's Ring 0 predicates, and whether it has more.
func split(f *Filter) string {
	parts := spell(f.Ring0)
	if f.Ring1 != nil {
		parts = append(parts, "ring 1")
	}
	return strings.Join(parts, "; ")
}

func spell(c conjunction) (parts []string) {
	for _, p := range c {
		if p.test == testAny {
			var choices []string
			for _, choice := range p.alternatives() {
				choices = append(choices, strings.Join(spell(choice), "; "))
			}
			parts = append(parts, "any("+strings.Join(choices, " | ")+")")
			continue
		}
		test := map[testKind]string{testBound: p.compare.String(), testIn: "in", testNull: "null"}[p.test]
		if values := p.Values(); p.test == testIn && len(values) == 1 {
			test = map[bool]string{false: "=", true: "<>"}[p.not]
		} else if p.not {
			test = "not " + test
		}
		for _, v := range p.Values() {
			test += " " + v.String()
		}
		parts = append(parts, schema[p.Column].Name+" "+test)
	}
	slices.Sort(parts)
	return parts
}

func TestCompileSplitsBetweenTheRings(t *testing.T) {
	yes, no := value(t, 6, "true").String(), value(t, 6, "false").String()
	for _, c := range []struct{ sql, want string }{
		{"qty = 5", "qty = 5"},
		{"qty <> 5", "qty <> 5"},
		{"qty != 5", "qty <> 5"},
		{"qty < 5", "qty < 5"},
		{"qty <= 5", "qty <= 5"},
		{"qty > 5", "qty > 5"},
		{"qty >= 5", "qty >= 5"},
		{"5 = qty", "qty = 5"},
		{"5 <> qty", "qty <> 5"},
		{"5 < qty", "qty > 5"},
		{"5 <= qty", "qty >= 5"},
		{"5 > qty", "qty < 5"},
		{"5 >= qty", "qty <= 5"},
		{"NOT qty < 5", "qty >= 5"},
		{"NOT (5 = qty)", "qty <> 5"},
		{"qty BETWEEN 1 AND 5", "qty <= 5; qty >= 1"},
		{"qty IN (3, 1, 3)", "qty in 1 3"},
		{"sym IN ('a')", "sym = a"},
		{"sym NOT IN ('a', 'b')", "sym not in a b"},
		{"sym IS NULL", "sym null"},
		{"sym IS NOT NULL", "sym not null"},
		{"live", "live = " + yes},
		{"NOT live", "live = " + no},
		{"trades.sym >= 'a'", "sym >= a"},
		{"price > 1", "price > 1"},
		{"fee = 1.5", "fee = 1.5"},
		{"qty > 2 + 3", "qty > 5"},
		{"qty < 2.5", "qty <= 2"},
		{"id = 9007199254740993", "id = 9007199254740993"},
		{"due = '2024-02-29'", "due = 2024-02-29"},
		{"seen < '2024-02-29 01:00+01'", "seen < 2024-02-29 00:00:00+00"},
		{"true", ""},
		{"qty = 5 AND (true AND (sym = 'a' AND price > 1))", "price > 1; qty = 5; sym = a"},

		{"sym LIKE '%a' AND qty = 5 AND qty * price > 1", "qty = 5; ring 1"},
		{"qty = id", "ring 1"},
		{"qty + 1 = 5", "ring 1"},
		{"qty + 1 IN (1, 2)", "ring 1"},
		{"qty + 1 IS NULL", "ring 1"},
		{"qty = 5 OR sym LIKE '%a'", "ring 1"},
		{"qty = 5 AND sym LIKE '%a' OR id = 1", "any(qty = 5 | id = 1); ring 1"},
		{"amount > 1.5::float8", "amount >= 1.49999999999985; ring 1"},
		{"amount <> 1.5::float8", "ring 1"},
		{"amount::integer = 1", "ring 1"},

		{"qty = 5 OR sym = 'a'", "any(qty = 5 | sym = a)"},
		{"qty = 5 OR qty IN (1, 2) OR 2 = qty", "qty in 1 2 5"},
		{"qty = 5 AND live OR sym = 'a' OR sym = 'b'", "any(live = " + yes + "; qty = 5 | sym in a b)"},
		{"NOT (qty = 5 OR sym > 'a')", "qty <> 5; sym <= a"},
		{"qty NOT BETWEEN 1 AND 5", "any(qty < 1 | qty > 5)"},
		{"qty IN (1, 2, NULL)", "qty in 1 2"},
		{"qty NOT IN (1, 2, NULL)", "any(); qty not in 1 2"},
		{"qty = NULL", "any()"},
		{"false", "any()"},
		{"qty = 1.5", "any()"},
		{"qty IN (1, 1.5, 3)", "qty in 1 3"},
		{"id < 1e30", "id not null"},
		{"id = 9007199254740992::float8", "id < 9007199254740994; id >= 9007199254740992"},
		{"due = '2024-02-29 12:00'::timestamp", "any()"},
	} {
		if got := split(compile(t, c.sql)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.sql, got, c.want)
		}
	}
}

func TestParametersAreConstants(t *testing.T) {
	f := compile(t, "sym = $1 AND $2 < qty", value(t, 0, "AAPL"), value(t, 2, "7"))
	if got, want := split(f), "qty > 7; sym = AAPL"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyOfAnArrayParameter(t *testing.T) {
	for array, want := range map[string]string{"{3,1,3}": "qty in 1 3", "{1,NULL}": "qty = 1", "{NULL}": "any()", "{}": "any()"} {
		typed, err := types.Parse(types.Numeric.Array().Type(), array)
		if err != nil {
			t.Fatal(err)
		}
		for _, param := range []ScalarValue{{Text: array}, typed} {
			if got := split(compile(t, "qty = ANY($1)", param)); got != want {
				t.Errorf("%s as %s: got %q, want %q", array, param.Type, got, want)
			}
		}
	}
	if got := split(compile(t, "qty = ANY($1)", ScalarValue{Text: "[3, 1, 3]"})); got != "qty in 1 3" {
		t.Errorf("a JSON array: got %q", got)
	}
}

func TestEqualities(t *testing.T) {
	for sql, want := range map[string]string{
		"qty > 1 AND sym <> 'a' AND id IS NULL":          "",
		"qty = 1 OR sym = 'a'":                           "",
		"qty = 2.0 AND sym IN ('b', '') AND id > 1":      "sym: , b; qty: 2",
		"qty IN (1, 2, 3) AND qty IN (3, 4)":             "qty: 3, 4",
		"(qty, id) IN ((2, 5), (1, 6), (2, 7))":          "qty: 1, 2; id: 5, 6, 7",
		"qty = 2 AND live OR qty = 1 AND sym LIKE '%a'":  "qty: 1, 2",
		"price IN ('NaN', '-0', -1.5) AND fee = 1.50":    "price: -1.5, 0, NaN; fee: 1.5",
		"ts = '2024-02-29'::date AND due = '2024-03-01'": "due: 2024-03-01; ts: 2024-02-29 00:00:00",
	} {
		var got []string
		for column, values := range compile(t, sql).Equalities() {
			var texts []string
			for _, v := range values {
				if texts = append(texts, v.String()); v.Type.ID != schema[column].Type.ID {
					t.Errorf("%s: %v is a %s", sql, v, v.Type)
				}
			}
			got = append(got, schema[column].Name+": "+strings.Join(texts, ", "))
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestNoConditionSelectsEveryRow(t *testing.T) {
	f, err := Compile(nil, "trades", schema, nil)
	if err != nil {
		t.Fatal(err)
	}
	if sel, err := f.Select(rowsOf(t, "a", "NULL"), nil); err != nil || !slices.Equal(sel, []int32{0, 1}) {
		t.Errorf("got %v, %v", sel, err)
	}
	if sel, err := f.Select(nil, nil); err != nil || len(sel) != 0 {
		t.Errorf("no rows gave %v, %v", sel, err)
	}
}

func TestCompileErrors(t *testing.T) {
	for _, c := range []struct {
		sql  string
		kind ErrorKind
		code string
	}{
		{"qty >", BadExpression, sqlerr.SyntaxError},
		{"nosuch(qty)", BadExpression, sqlerr.UndefinedFunction},
		{"count(*) > 1", BadExpression, sqlerr.GroupingError},
		{"qty = $1", BadExpression, sqlerr.UndefinedParameter},
		{"qty = 1 / 0", BadExpression, sqlerr.DivisionByZero},
		{"qtx = 1", UnknownColumn, sqlerr.UndefinedColumn},
		{"trades.qtx = 1", UnknownColumn, sqlerr.UndefinedColumn},
		{"quotes.qty = 1", UnknownColumn, sqlerr.UndefinedTable},
		{"qty", TypeMismatch, sqlerr.DatatypeMismatch},
		{"live AND sym", TypeMismatch, sqlerr.DatatypeMismatch},
		{"sym = 1", TypeMismatch, sqlerr.UndefinedFunction},
		{"sym IN (1, 2)", TypeMismatch, sqlerr.UndefinedFunction},
		{"qty LIKE 'a%'", TypeMismatch, sqlerr.UndefinedFunction},
		{"qty = 'many'", TypeMismatch, sqlerr.InvalidText},
		{"due = 'soon'", TypeMismatch, sqlerr.InvalidDatetimeFormat},
		{"due::boolean", TypeMismatch, sqlerr.CannotCoerce},
	} {
		condition, err := syntax.ParseExpr(c.sql)
		if err != nil {
			err = NewCompileError(err)
		} else {
			_, err = Compile(condition, "trades", schema, nil)
		}
		refusal, ok := errors.AsType[*CompileError](fmt.Errorf("wrapped: %w", err))
		if !ok {
			t.Errorf("%s: got %v, want a CompileError", c.sql, err)
			continue
		}
		if cause := sqlerr.From(err); refusal.Kind != c.kind || cause.Code != c.code || err.Error() != cause.Error() {
			t.Errorf("%s: got kind %d and %s (%v), want kind %d and %s", c.sql, refusal.Kind, cause.Code, err, c.kind, c.code)
		}
	}
}

func TestARowThatFailsIsLeftOutAndReported(t *testing.T) {
	rows := rowsOf(t, "a,10", "b,0", "a,1000", "a,5")
	sel, err := compile(t, "100 / qty > 1").Select(rows, nil)
	if err == nil || sqlerr.From(err).Code != sqlerr.DivisionByZero || !slices.Equal(sel, []int32{0, 3}) {
		t.Errorf("got %v, %v", sel, err)
	}
	// Ring 0 goes first wherever its predicates are written, so the rows it stops can't fail.
	if sel, err = compile(t, "100 / qty > 1 AND sym = 'a'").Select(rows, nil); err != nil || !slices.Equal(sel, []int32{0, 3}) {
		t.Errorf("got %v, %v", sel, err)
	}
}
