package scalar

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

var errEnough = sqlerr.New(sqlerr.QueryCanceled, "enough")

// after returns a brake that lets n questions pass.
func after(n int) Brake {
	return func() error {
		if n--; n < 0 {
			return errEnough
		}
		return nil
	}
}

func texts(values ...string) *batch.Batch {
	rows := make([][]types.Value, len(values))
	for i, s := range values {
		rows[i] = []types.Value{{Type: tText.Type(), Text: s}}
	}
	return batch.FromValues([]types.Type{tText.Type()}, rows...)
}

// Each of these has fewer nodes than the brake has patience, so it must be asked from within a function.
func TestBrakeStopsWorkWithinOneCall(t *testing.T) {
	t.Parallel()
	const patience = 30
	long, many := texts(strings.Repeat("a", 1<<20)), texts(slices.Repeat([]string{"a"}, batch.MaxRows)...)
	objects := func(member string) string {
		return "('[' || repeat('{\"" + member + "\": 1},', 5000) || '{\"z\": 1}]')::jsonb"
	}
	for sql, rows := range map[string]*batch.Batch{
		`s LIKE '%' || repeat('a', 100000) || 'b'`:                             long,
		`s ILIKE '%' || repeat('a', 100000) || 'b'`:                            long,
		`s LIKE ANY (ARRAY['%' || repeat('a', 100000) || 'b'])`:                long,
		`s ~ '(a{1,200}){1,5}[bc]'`:                                            long,
		`regexp_replace(s, '(a{1,200}){1,5}[bc]', '')`:                         long,
		`regexp_count(left(s, 100000), 'a*b|a')`:                               long,
		`regexp_split_to_array(s, '(a{1,200}){1,5}[bc]')`:                      long,
		objects("a") + ` @> (CASE WHEN s <> '' THEN ` + objects("z") + ` END)`: long,
		objects("a") + ` ?| string_to_array(left(s, 1000), NULL)`:              long,
		`regexp_match(left(s, 1000), repeat('(a?)', 1000) || '[bc]')`:          long,
		`repeat(s, 100) ~ '(a{1,200}){1,5}[bc]'`:                               many,
		`strpos(repeat('b', 1000000), s)`:                                      many,
		`split_part(repeat('b', 1000000), s, 2)`:                               many,
		`array_position(string_to_array(repeat('b', 100000), NULL), s)`:        many,
	} {
		e := mustBind(t, &Scope{Columns: []Column{{Name: "s", Type: tText.Type()}}}, sql)
		err := func() (err error) {
			defer sqlerr.Contain(&err)
			e.Eval(rows, batch.All(rows.Len), after(patience))
			return nil
		}()
		if !errors.Is(err, errEnough) {
			t.Errorf("%.80s gave %v", sql, err)
		}
	}
}

func TestBrakeStopsFolding(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		`repeat('a', 1000000) ~ '(a{1,200}){1,5}[bc]'`,
		`repeat('a', 1000000) ~ ANY ('{"(a{1,200}){1,5}[bc]"}')`,
		`CASE WHEN false THEN repeat('a', 1000000) LIKE '%' || repeat('a', 100000) || 'b' END`,
		strings.Repeat("1 + ", 100) + "1",
	} {
		if _, err := (&Scope{Brake: after(50)}).Bind(mustParse(t, sql)); err == nil || sqlerr.From(err).Code != sqlerr.QueryCanceled {
			t.Errorf("%.80s gave %v", sql, err)
		}
	}
}

// A long text is searched another way when there is a brake, and a long list is trimmed another way.
func TestLongArgumentsGiveTheSameValues(t *testing.T) {
	rows := texts(strings.Repeat("é ", 3000) + "xy12 xy345" + strings.Repeat("é", 10))
	for sql, want := range map[string]string{
		`s ~ '\mxy\d{3,250}é'`:                                      "t",
		`s ~ '\my(\d{3,250}){1,4}'`:                                 "f",
		`regexp_substr(s, '\mxy(?:z{200}){0,5}(\d+)', 1, 2, '', 1)`: "345",
		`btrim(s, repeat('q', 100) || 'é ')`:                        "xy12 xy345",
		`length(rtrim(s, repeat('q', 100) || 'é'))`:                 "6010",
		`length(ltrim(s, repeat('q', 100) || 'é '))`:                "20",
	} {
		e := mustBind(t, &Scope{Columns: []Column{{Name: "s", Type: tText.Type()}}}, sql)
		for _, brake := range []Brake{nil, func() error { return nil }} {
			if v, failures := e.Eval(rows, batch.All(1), brake); failures != nil || string(v.Value(0).AppendOutput(nil)) != want {
				t.Errorf("%s gave %.40s, %v; want %s", sql, v.Value(0).AppendOutput(nil), failures, want)
			}
		}
	}
}
