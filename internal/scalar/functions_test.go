package scalar

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// PostgreSQL answers each of these, in a way that is not reproduced here.
func TestRefusals(t *testing.T) {
	for _, sql := range []string{
		`'aa' ~ '(a)\1'`, `'ab' ~ 'a(?=b)'`, `'a b' ~ '\m.'`, `'a' ~ '[[.a.]]'`, `'a' ~ '(a{255}){255}'`, `regexp_like('a', 'a', 'b')`,
		`substring('ab12' FROM '(.*?)\d+')`, `substring('abcd' FROM '(a|ab)(c|bcd)(d*)')`, `substring('aaa' FROM '(a+)+')`,
		`substring('ab' FROM '((a)|b)*')`, `substring('c' FROM '(c?)+')`,
		`substring('aab' FROM '(a*(?:ab)?)(b?)')`, `substring('aab' FROM 'a*(?:ab)?(b?)')`, `substring('abc' FROM '(a|abc|[ab]).*')`,
		`substring('aab' FROM '(.?[ab]{1,2}?)([ab]*)$')`, `substring('ccb' FROM '(c{1,2}?)+?b')`, `substring('c' FROM '(a*)??c$')`,
		`to_char(1, 'RN')`, `to_char('NaN'::float8, '9')`, `to_char(date '2026-01-01', 'RM')`,
		`to_char(interval '-1 hour', 'HH24')`, `to_date('2026 1', 'IYYY IW')`, `format('%I', 'a')`, `convert_to('a', 'LATIN1')`,
		`INTERVAL '1:30' MINUTE TO SECOND`, `(1, 2)`, `((1, 2), 3) = ((1, 2), 3)`,
	} {
		if got, _ := answer(t, sql, 0); got != "error 0A000" {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}

func TestCommonTypeAndConversions(t *testing.T) {
	s := sampleScope()
	bind := func(list string) (exprs []*Expr) {
		for sql := range strings.SplitSeq(list, "; ") {
			e, err := s.Bind(mustParse(t, sql))
			if err != nil {
				t.Fatal(err)
			}
			exprs = append(exprs, e)
		}
		return exprs
	}
	for list, want := range map[string]string{
		"'a'; NULL": "text", "cost; cost": "numeric(6,2)", "cost; NULL": "numeric", "qty; '1'; id": "bigint",
		"sym::varchar(2); sym::varchar(3)": "character varying", "day; tz": "timestamp with time zone",
	} {
		exprs := bind(list)
		got, err := CommonType("UNION", exprs...)
		if err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v, want %s", list, got, err, want)
		}
		for _, e := range exprs {
			if converted, err := Convert(e, got); err != nil || converted.Type != got {
				t.Errorf("%s as %s: got %s, %v", e, got, converted, err)
			}
		}
	}
	short := types.Column{Name: "code", Type: types.Type{ID: tVarchar, Length: 2}}
	_, mismatch := CommonType("UNION", bind("qty; sym")...)
	_, narrowing := Convert(mustBind(t, s, "id"), tInt.Type())
	_, tooLong := Assign(mustBind(t, s, "123"), short)
	for code, err := range map[string]error{"42804": mismatch, "42846": narrowing, "22001": tooLong} {
		if err == nil || sqlerr.From(err).Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestFailureFailsOnlyRowsThatReachIt(t *testing.T) {
	problem := sqlerr.New(sqlerr.CardinalityViolation, "more than one row")
	e := NewCase(NewColumn(0, boolean), NewFailure(boolean, NewConst(types.Value{Type: tText.Type(), Text: SpellFailure(problem)})), newBool(true))
	b := batch.FromValues([]types.Type{boolean}, []types.Value{newBool(false).Value}, []types.Value{newBool(true).Value})
	if v, failures := e.Eval(b, batch.All(2), nil); !v.Value(0).Bool || len(failures) != 1 || failures[0].Row != 1 || *failures[0].Err != *problem {
		t.Error(v.Value(0), failures)
	}
}

func TestDescribe(t *testing.T) {
	s := sampleScope()
	for _, sql := range []string{
		"(qty + 1) * 2 > id AND (ok OR sym IS NULL)", "NOT (sym IN ('a', 'it''s'))", "(- qty)::text || lower(sym)",
		"CASE WHEN ok THEN least(qty, 1) ELSE coalesce(qty, 2) END", "day IS DISTINCT FROM '2026-01-01'",
	} {
		if got := mustBind(t, s, sql).Describe(func(i int) string { return s.Columns[i].Name }); got != sql {
			t.Errorf("got %s, want %s", got, sql)
		}
	}
}

func TestNarrowColumnsStayBare(t *testing.T) {
	s := &Scope{Columns: []Column{
		{Name: "small", Type: tSmallint.Type()}, {Name: "r", Type: tReal.Type()}, {Name: "v", Type: types.Type{ID: tVarchar, Length: 2}},
	}}
	for _, sql := range []string{"small = 1", "small < 100000", "small > 1.5", "small IN (1, 2)", "v = 'abc'::text", "v IN ('a', 'b')", "r > 0.1"} {
		if e := mustBind(t, s, sql); e.Args[0].Op != OpColumn || e.Args[1].Op != OpConst {
			t.Errorf("%s: got %s", sql, e)
		}
	}
	// As in PostgreSQL, a list takes the column's type, where a single constant would be a double.
	if e := mustBind(t, s, "r IN (0.1, 0.2)"); e.Args[1].Value.Float != float64(float32(0.1)) {
		t.Error(e)
	}
}

func TestPreparedArgumentMayChangeWithEachRow(t *testing.T) {
	s := &Scope{Columns: []Column{{Name: "p", Type: tText.Type()}}}
	var rows [][]types.Value
	for _, p := range []string{"a", "a", "x", "(", "(", "b"} {
		rows = append(rows, []types.Value{{Type: tText.Type(), Text: p}})
	}
	for _, sql := range []string{"'ab' ~ p", "regexp_like('ab', p)"} {
		v, failures := mustBind(t, s, sql).Eval(batch.FromValues([]types.Type{tText.Type()}, rows...), batch.All(len(rows)), nil)
		for i, want := range strings.Fields("true true false NULL NULL true") {
			if got := v.Value(i).String(); got != want || len(failures) != 2 {
				t.Errorf("%s, row %d: got %s and %v", sql, i, got, failures)
			}
		}
	}
}

func TestFloatLogarithmsAreTheNearestFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		x := math.Ldexp(1+r.Float64(), r.IntN(40)-20)
		want, _ := bigLn(bigOf(x)).Float64()
		if got, _ := floatLn(x); got != want {
			t.Errorf("ln(%v) = %v, want %v", x, got, want)
		}
		if got, _ := floatPower(x, 0.5); got != math.Sqrt(x) {
			t.Errorf("%v ^ 0.5 = %v", x, got)
		}
	}
}

// FuzzPatterns checks that no pattern or format panics or breaks a character, and that a quoted text finds itself.
func FuzzPatterns(f *testing.F) {
	f.Add(`(?i)^(a|\w+){1,2}[^[:digit:]é-ü]\y`, "abé 1")
	f.Add(`YYYY-MM-DDth "x" HH12 TZH`, "2026-01-02nd é 3 -1")
	f.Add("FM9,990.09", "%1$-3s")
	s := &Scope{}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) || len(text) > 1000 {
			return
		}
		s.Params = []types.Value{{Type: tText.Type(), Text: pattern}, {Type: tText.Type(), Text: text}}
		for _, sql := range []string{
			`regexp_replace($2, $1, '\1', 'g')`, "to_timestamp($2, $1)", "to_char(date '2026-01-02', $1)", "to_char(-12.5, $1)",
			"to_char(interval '1 day', $1)", "format($2, 1)", "timezone($2, timestamp '2026-01-01')",
		} {
			if e, err := s.Bind(mustParse(t, sql)); err != nil && sqlerr.From(err).Code == sqlerr.Internal || err == nil && !utf8.ValidString(e.Value.Text) {
				t.Errorf("%s: got %s, %v", sql, e, err)
			}
		}
		p, err := compileRegexp("^"+regexp.QuoteMeta(text)+"$", "")
		if err != nil || !p.main.re.MatchString(text) {
			t.Errorf("%q does not match itself: %v", text, err)
		}
	})
}
