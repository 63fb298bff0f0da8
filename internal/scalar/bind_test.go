package scalar

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// sketch writes the shape of e briefly, with the names of its columns.
func sketch(s *Scope, e *Expr) string {
	switch e.Op {
	case OpColumn:
		return s.Columns[e.Column].Name
	case OpConst:
		return e.Value.String()
	}
	var args []string
	for _, arg := range e.Args {
		args = append(args, sketch(s, arg))
	}
	return strings.TrimPrefix(e.name(), "compare") + "(" + strings.Join(args, " ") + ")"
}

// The predicate index and look-ups by key rely on these shapes.
func TestShapes(t *testing.T) {
	s := sampleScope()
	s.Params = []types.Value{{Text: "7"}, {Null: true}, mustValue(t, tNumeric.Type(), "7.0"), mustValue(t, tDouble.Type(), "7")}
	for sql, want := range map[string]string{
		"px > 10":                             ">(px 10)",
		"10 < t.qty":                          ">(qty 10)",
		"qty = 2 + 3":                         "=(qty 5)",
		"qty = 5000000000":                    "=(qty 5000000000)",
		"qty::bigint = '5000000000'":          "=(qty 5000000000)",
		"qty = id":                            "=(qty id)",
		"ts < tz":                             "<(ts tz)",
		"cost = n":                            "=(cost n)",
		"cost = 1":                            "=(cost 1)",
		"cost = '1.005'":                      "=(cost 1.005)",
		"qty < px":                            "<(cast(qty) px)",
		"sym = $1":                            "=(sym 7)",
		"qty = $1":                            "=(qty 7)",
		"qty = $2":                            "NULL",
		"$3 = id":                             "=(id 7)",
		"qty = $4":                            "=(qty 7)",
		"qty >= 2.5":                          ">(qty 2)",
		"-2.5 > qty":                          "<=(qty -3)",
		"qty = 2.5":                           "=(cast(qty) 2.5)",
		"day = '2026-01-01'":                  "=(day 2026-01-01)",
		"day < '2026-01-01 12:00'::timestamp": "<=(day 2026-01-01)",
		"ts >= date '2026-01-01'":             ">=(ts 2026-01-01 00:00:00)",
		"qty BETWEEN 1 AND 2 AND ok":          "and(>=(qty 1) <=(qty 2) ok)",
		"ok AND (ok2 AND true)":               "and(ok ok2)",
		"ok OR (ok2 OR qty = 1)":              "or(ok ok2 =(qty 1))",
		"ok AND false":                        "false",
		"qty IS NOT NULL":                     "not(isnull(qty))",
		"qty IN (1)":                          "in(qty 1)",
		"qty IN (3, $1, 1, 3)":                "in(qty 1 3 7)",
		"id IN ($3, 1)":                       "in(id 1 7)",
		"sym NOT IN ('b', 'a')":               "not(in(sym a b))",
		"qty IN (1, NULL, id, 2)":             "or(in(qty 1 2) NULL =(qty id))",
		"CASE WHEN false THEN 1 / 0 ELSE qty END": "qty",
	} {
		if got := sketch(s, mustBind(t, s, sql)); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestDeclaredScaleIsKeptOnlyWhereItHolds(t *testing.T) {
	s := sampleScope()
	s.Params = []types.Value{{Type: types.Type{ID: tNumeric, Precision: 6, Scale: 2}}}
	for sql, want := range map[string]string{
		"cost": "numeric(6,2)", "n::numeric(4,1)": "numeric(4,1)", "sym::numeric(4,1)": "numeric(4,1)", "1::numeric(4)": "numeric(4,0)",
		"cost + 1": "numeric", "-cost": "numeric", "cost::numeric": "numeric", "coalesce(cost, 0)": "numeric", "coalesce(cost)": "numeric(6,2)",
		"CASE WHEN true THEN cost END": "numeric", "nullif(cost, 0)": "numeric(6,2)", "least(cost)": "numeric(6,2)", "$1": "numeric",
		"CASE WHEN ok THEN cost ELSE n::numeric(6,2) END": "numeric(6,2)",
	} {
		if got := mustBind(t, s, sql).Type.String(); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	s := sampleScope()
	s.Columns = append(s.Columns, Column{Table: "orders", Name: "id", Type: tInt.Type()})
	for _, c := range []struct {
		sql, code string
		position  int
		says      string
	}{
		{"1 + qyt", "42703", 5, `Did you mean "qty"?`},
		{"t.qyt", "42703", 1, `Did you mean "qty"?`},
		{"orders.qty", "42703", 1, "column orders.qty does not exist"},
		{"ordres.id", "42P01", 1, `Did you mean "orders"?`},
		{"id = 1", "42702", 1, `Write "t"."id" or "orders"."id".`},
		{"lengt(sym) = 1", "42883", 1, `Did you mean "length"?`},
		{"cuont(*) = 1", "42883", 1, `Did you mean "count"?`},
		{"round(px, 2) = 1", "42883", 1, "round(numeric, integer)"},
		{"sym = 1", "42883", 5, "operator does not exist: text = integer"},
		{"-sym = 1", "42883", 1, "operator does not exist: - text"},
		{"qty <-> 1", "42883", 5, "operator does not exist: integer <-> integer"},
		{"day + '1' = day", "42725", 5, "$1::integer"},
		{"random() < 1", "0A000", 1, "same result"},
		{"rank() OVER () = 1", "42P20", 1, "rank"},
		{"EXISTS (SELECT 1)", "0A000", 1, "subquery"},
		{"coalesce((1, 2)) IS NULL", "0A000", 10, "row constructor"},
		{"qty = 'many'", "22P02", 7, `"many"`},
		{"qty = $1", "42P02", 7, "$1"},
		{"qty", "42804", 1, "argument of WHERE must be type boolean, not type integer"},
		{"ok AND qty", "42804", 8, "argument of AND"},
		{"qty IS NOT TRUE", "42804", 1, "argument of IS NOT TRUE"},
		{"coalesce(qty, sym) = 1", "42804", 15, "COALESCE types integer and text"},
		{"day::integer = 1", "42846", 4, "date to integer"},
		{"qty::intger = 1", "42704", 6, `Did you mean "integer"?`},
		{"sum(qty) > 1", "42803", 1, "sum"},
		{"ts < now()", "0A000", 6, "repeatable"},
		{"day < current_date", "0A000", 7, "repeatable"},
		{"now(*) IS NULL", "42809", 1, "not an aggregate"},
		{"CASE WHEN ok THEN 1 / 0 END = 1", "22012", 21, "division by zero"},
		{"n = 1e300", "22003", 5, "numeric"},
	} {
		_, err := s.BindCondition(mustParse(t, c.sql), "WHERE")
		if err == nil {
			t.Errorf("%s was bound", c.sql)
		} else if e := sqlerr.From(err); e.Code != c.code || e.Position != c.position || !strings.Contains(e.Error(), c.says) {
			t.Errorf("%s: got %v at %d, want %s at %d saying %s", c.sql, e, e.Position, c.code, c.position, c.says)
		}
	}
	for code, e := range map[string]syntax.Expr{"42601": &syntax.Default{}, "0A000": &syntax.Star{}} {
		if _, err := s.Bind(e); err == nil || sqlerr.From(err).Code != code {
			t.Errorf("%T: got %v, want %s", e, err, code)
		}
	}
}

func TestClock(t *testing.T) {
	s := &Scope{Now: func() int64 { return -1 }}
	if got := mustBind(t, s, "now() || ' ' || current_timestamp || ' ' || current_date || ' ' || localtimestamp").Value.Text; got !=
		"1969-12-31 23:59:59.999999+00 1969-12-31 23:59:59.999999+00 1969-12-31 1969-12-31 23:59:59.999999" {
		t.Error(got)
	}
}

func TestIntercept(t *testing.T) {
	s := sampleScope()
	s.Intercept = func(e syntax.Expr) (*Expr, error) {
		if call, ok := e.(*syntax.Call); ok && IsAggregate(call.Name) {
			return NewColumn(4, tBigint.Type()), nil
		}
		if ref, ok := e.(*syntax.ColumnRef); ok {
			return nil, sqlerr.New(sqlerr.GroupingError, "%s is not grouped", ref.Name)
		}
		return nil, nil
	}
	if got := sketch(s, mustBind(t, s, "abs(sum(qty)) > 1")); got != ">(abs(id) 1)" {
		t.Error(got)
	}
	if _, err := s.Bind(mustParse(t, "count(*) + qty")); err == nil || !strings.Contains(err.Error(), "qty is not grouped") {
		t.Error(err)
	}
}

func assign(s *Scope, e syntax.Expr, to types.Type) string {
	bound, err := s.BindAssignment(e, types.Column{Name: "c", Type: to})
	if err != nil {
		return "error " + sqlerr.From(err).Code
	}
	if bound.Type != to {
		return "type " + bound.Type.String()
	}
	return sketch(s, bound)
}

func TestAssignment(t *testing.T) {
	s, money := sampleScope(), types.Type{ID: tNumeric, Precision: 5, Scale: 2}
	s.Params = []types.Value{{Text: "1.005"}, mustValue(t, tText.Type(), "1"), mustValue(t, tBigint.Type(), "5000000000")}
	for _, c := range []struct {
		sql  string
		to   types.Type
		want string
	}{
		{"2.5", tInt.Type(), "3"},
		{"'2.5'", tInt.Type(), "error 22P02"},
		{"$3", tInt.Type(), "error 22003"},
		{"$2", tInt.Type(), "error 42804"},
		{"true", tInt.Type(), "error 42804"},
		{"1", boolean, "error 42804"},
		{"20260101", tDate.Type(), "error 42804"},
		{"-0.0", tDouble.Type(), "0"},
		{"'-0.0'", tDouble.Type(), "-0"},
		{"1e300", tDouble.Type(), "1e+300"},
		{"1e1", tText.Type(), "10"},
		{"true", tText.Type(), "true"},
		{"$1", money, "1.01"},
		{"1", money, "1.00"},
		{"1000", money, "error 22003"},
		{"NULL", money, "NULL"},
		{"$4", money, "error 42P02"},
		{"cost", money, "cast(cost)"},
		{"qty", tBigint.Type(), "relabel(qty)"},
		{"tz", tDate.Type(), "cast(tz)"},
	} {
		if got := assign(s, mustParse(t, c.sql), c.to); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.sql, c.to, got, c.want)
		}
	}
	if got := assign(s, &syntax.Default{}, money); got != "NULL" {
		t.Errorf("DEFAULT: got %s", got)
	}
}

func TestPlainCellsTakeAShortCutToTheSameValue(t *testing.T) {
	cells := []syntax.Expr{mustParse(t, "NULL"), mustParse(t, "-0.0"), mustParse(t, "1e-400"), mustParse(t, "007")}
	quick := &Scope{Params: []types.Value{{Null: true}}}
	for _, s := range samples {
		quick.Params = append(quick.Params, types.Null(s.typ))
		for _, text := range s.values {
			quick.Params = append(quick.Params, types.Value{Text: text}, mustValue(t, s.typ, text))
			cells = append(cells, &syntax.Literal{Kind: syntax.String, Text: text})
			if isNumber(s.typ.ID) && !strings.ContainsAny(text, "NI") {
				cells = append(cells, mustParse(t, text))
			}
		}
	}
	for i := range quick.Params {
		cells = append(cells, &syntax.Param{Number: i + 1})
	}
	plain := &Scope{Params: quick.Params, Intercept: func(syntax.Expr) (*Expr, error) { return nil, nil }}
	for _, s := range samples {
		for _, cell := range cells {
			if got, want := assign(quick, cell, s.typ), assign(plain, cell, s.typ); got != want {
				t.Errorf("%+v as %s: got %s, want %s", cell, s.typ, got, want)
			}
		}
		cell := &syntax.Literal{Kind: syntax.String, Text: s.values[0]}
		if n := testing.AllocsPerRun(10, func() { _, _ = quick.BindAssignment(cell, types.Column{Type: s.typ}) }); n > 1 {
			t.Errorf("a cell of %s takes %v allocations", s.typ, n)
		}
	}
}

func TestRepetitionIsBounded(t *testing.T) {
	s := sampleScope()
	for _, form := range []string{
		"(%s BETWEEN ok AND ok2)", "(ok BETWEEN SYMMETRIC %s AND ok2)", "(%s IN (ok, ok2))", "nullif(%s, ok)",
		"CASE %s WHEN ok THEN ok2 WHEN ok2 THEN ok END",
	} {
		sql := "ok"
		for depth := range 100 {
			if sql = fmt.Sprintf(form, sql); depth == 5 {
				mustBind(t, s, sql)
			}
		}
		if _, err := s.Bind(mustParse(t, sql)); err == nil || sqlerr.From(err).Code != sqlerr.TooComplex {
			t.Errorf("%s, nested: %v", form, err)
		}
	}
}

func TestLongLists(t *testing.T) {
	const n = 2 * maxRepeated
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, "%d,", 2*(n-i))
	}
	s := &Scope{Columns: []Column{{Name: "x", Type: tInt.Type()}}}
	b := batch.New([]types.Type{tInt.Type()}, 0)
	for _, x := range []int64{-1, 0, 1, 2, 2*n - 1, 2 * n, 2*n + 2} {
		b.Cols[0].AppendInt(x)
		b.Len++
	}
	got, _ := mustBind(t, s, "x + 0 IN ("+list.String()+"0)").Select(b, batch.All(b.Len), nil, nil)
	if !slices.Equal(got, []int32{1, 3, 5}) {
		t.Error(got)
	}
}

func TestStringTellsExpressionsApart(t *testing.T) {
	s, seen := sampleScope(), map[string]string{}
	for _, sql := range []string{
		"1", "1::bigint", "1.0", "1.00", "1.00::numeric(3,2)", "1::float8", "'1'", "0::float8", "'-0'::float8", "date '1970-01-02'",
		"NULL", "'NULL'", "'null'", "NULL::integer", "qty", "qty2", "qty::bigint", "qty::text", "qty < qty2", "qty <= qty2", "qty - qty2", "-qty",
		"least(qty, qty2)", "greatest(qty, qty2)", "coalesce(qty, qty2)", "n::numeric(4,1)", "n::numeric(4,2)",
		"sym IN ('a', 'b')", `sym IN ('a":text, "b')`, "sym LIKE 'a'", "sym ILIKE 'a'", "day < ts", "day::timestamp < ts",
	} {
		key := mustBind(t, s, sql).String()
		if other, ok := seen[key]; ok {
			t.Errorf("%s and %s are both %s", sql, other, key)
		}
		seen[key] = sql
	}
	for _, same := range [][2]string{{"qty > 1", "1.0 < t.qty"}, {"qty IN (1, 2)", "qty IN (2, 1, '2')"}} {
		if a, b := mustBind(t, s, same[0]).String(), mustBind(t, s, same[1]).String(); a != b {
			t.Errorf("%s differs from %s", a, b)
		}
	}
}

func TestTakingApartAndJoining(t *testing.T) {
	s := sampleScope()
	e := And(nil, mustBind(t, s, "ok AND qty IN (1, 2)"), nil, mustBind(t, s, "px > qty"))
	if got := sketch(s, e); got != "and(ok in(qty 1 2) >(px cast(qty)))" || len(e.Conjuncts()) != 3 || len(e.Args[0].Conjuncts()) != 1 {
		t.Error(got)
	}
	var columns []int
	e.EachColumn(func(c int) { columns = append(columns, c) })
	if !slices.Equal(columns, []int{0, 2, 6, 2}) {
		t.Error(columns)
	}
	before := e.String()
	rewritten := e.Rewrite(func(column *Expr) *Expr {
		if column.Type == boolean {
			return mustBind(t, s, "ok AND ok2")
		}
		return NewColumn(column.Column+1, column.Type)
	})
	if got := sketch(s, rewritten); got != "and(ok ok2 in(qty2 1 2) >(px2 cast(qty2)))" || e.String() != before {
		t.Error(got)
	}
	none := And(nil, nil)
	none.EachColumn(func(int) { t.Error("nil has a column") })
	if none != nil || none.Conjuncts() != nil || none.Rewrite(nil) != nil || none.String() != "" {
		t.Error("nil did not stay nil")
	}
}

func FuzzBind(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		f.Add(randomSQL(r, pick(r, []byte("bnsd")...), 3))
	}
	s, b := sampleScope(), randomBatch(f, r, 5)
	f.Fuzz(func(t *testing.T, sql string) {
		tree, err := syntax.ParseExpr(sql)
		if err != nil {
			return
		}
		if e, err := s.BindValue(tree); err == nil {
			outcomes(t, e, b, batch.All(b.Len))
		} else if e := sqlerr.From(err); e.Code == sqlerr.Internal || e.Position == 0 {
			t.Errorf("%v at %d", e, e.Position)
		}
	})
}

func TestEqualAgreesWithString(t *testing.T) {
	scope := &Scope{Columns: []Column{{Name: "s", Type: tText.Type()}, {Name: "i", Type: tInt.Type()}, {Name: "j", Type: tInt.Type()}}}
	list := []string{
		"i", "j", "i::bigint", "i + 1", "i + 2", "i - 1", "i < j", "i > j", "i IN (1, 2)", "i IN (1, 2, 3)", "greatest(i, j)", "least(i, j)",
		"s || 'a'", "s || 'b'", "''::text", "NULL::text", "0", "NULL::int", "1.0", "1.00", "0::float", "'-0'::float", "'NaN'::float",
		"'1 day'::interval", "'24 hours'::interval", "'1.0'::jsonb", "'1.00'::jsonb", "ARRAY[1.0]", "ARRAY[1.00]",
	}
	for _, x := range list {
		for _, y := range list {
			if a, b := mustBind(t, scope, x), mustBind(t, scope, y); a.Equal(b) != (a.String() == b.String()) {
				t.Errorf("Equal of %s and %s is %v", a, b, a.Equal(b))
			}
		}
	}
}
