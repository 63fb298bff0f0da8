package filter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// samples has the values of each column, few enough that rows and constants often meet.
var samples = map[string][]string{
	"sym":    {"", "a", "b", "A", "é", "fifteen letters", "fifteen letters!", "a symbol far too long for two words", long(29), long(30), long(31), long(1024), long(1025)},
	"qty":    {"0", "1", "2", "3", "-1", "2147483647", "-2147483648"},
	"id":     {"0", "1", "9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"},
	"price":  {"0", "-0", "1", "1.5", "-1.5", "5e-324", "NaN", "Infinity", "-Infinity"},
	"amount": {"0", "0.00", "1", "1.0", "1.00", "1.5", "-1.5", "12345678901234567890.1", "NaN", "Infinity"},
	"fee":    {"0", "1", "1.5", "-1.25", "NaN"},
	"live":   {"true", "false"},
	"due":    {"1969-12-31", "2024-02-29", "2024-03-01", "infinity", "-infinity"},
	"ts":     {"1969-12-31 23:59:59.999999", "2024-02-29 00:00", "2024-02-29 12:00", "infinity"},
	"seen":   {"2024-02-29 00:00+00", "2024-02-29 01:00+01", "2024-02-29 12:00+00", "-infinity"},
}

func long(n int) string { return strings.Repeat("z", n) }

// kin lists, for some columns, constants of other types that they can be compared with.
var kin = map[string][]string{
	"qty":    {"1.0", "1.5", "3000000000", "2::float8", "'NaN'::numeric"},
	"id":     {"1", "0.5", "1e30", "-1e30", "9007199254740992::float8", "9223372036854775807::float8", "'NaN'::float8", "'-Infinity'::float8"},
	"price":  {"1", "1.50"},
	"amount": {"1", "1.5::float8", "0::float8", "12345678901234567890::float8", "1e300::float8", "'Infinity'::float8"},
	"fee":    {"1", "1.500", "1.499"},
	"due":    {"'2024-02-29 00:00'::timestamp", "'2024-02-29 12:00+00'::timestamptz"},
	"ts":     {"'2024-02-29'::date", "'2024-02-29 12:00+00'::timestamptz"},
	"seen":   {"'2024-02-29'::date"},
}

var residuals = []string{
	"sym LIKE '%e%'", "qty < id", "10 / qty > 2", "qty + 1 > 0", "(live OR qty = 1)", "live IS NOT TRUE", "NOT NOT live", "true",
}

type random struct {
	*rand.Rand
	t *testing.T
}

func newRandom(t *testing.T, seed int) random {
	return random{rand.New(rand.NewPCG(uint64(seed), 0)), t}
}

func pick[T any](r random, items ...T) T { return items[r.IntN(len(items))] }

func (r random) constant(column string) string {
	switch n := r.IntN(40); {
	case n == 0:
		return "NULL"
	case n < 8 && kin[column] != nil:
		return pick(r, kin[column]...)
	}
	return "'" + pick(r, samples[column]...) + "'"
}

func (r random) conjunct(columns types.Schema) string {
	c := pick(r, columns...).Name
	op, not := pick(r, "=", "=", "<>", "<", "<=", ">", ">="), pick(r, "", "", "NOT ")
	switch r.IntN(13) {
	case 0:
		return fmt.Sprintf("%s%s %s %s", not, r.constant(c), op, c)
	case 1:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", c, not, r.constant(c), r.constant(c))
	case 2, 3:
		list := make([]string, 1+r.IntN(4))
		for i := range list {
			list[i] = r.constant(c)
		}
		return fmt.Sprintf("%s %sIN (%s)", c, not, strings.Join(list, ", "))
	case 4:
		return pick(r, c+" IS "+not+"NULL", c+" IS "+not+"NULL", not+"live")
	case 5:
		return pick(r, residuals...)
	case 6:
		return fmt.Sprintf("%s(%s OR %s)", not, r.conjunct(columns), r.conjunct(columns))
	case 7:
		return fmt.Sprintf("(%s AND %s OR %s)", r.conjunct(columns), r.conjunct(columns), r.conjunct(columns))
	case 8:
		array := pick(r, "", "NULL", fmt.Sprintf("%q,%q", pick(r, samples[c]...), pick(r, samples[c]...))+pick(r, "", ",NULL"))
		return fmt.Sprintf("%s%s = ANY('{%s}')", not, c, array)
	}
	return fmt.Sprintf("%s%s %s %s", not, c, op, r.constant(c))
}

func (r random) condition(columns types.Schema) string {
	conjuncts := make([]string, 1+r.IntN(1+r.IntN(5)))
	for i := range conjuncts {
		conjuncts[i] = r.conjunct(columns)
	}
	return strings.Join(conjuncts, " AND ")
}

func (r random) rows(n int) *batch.Batch {
	rows := batch.New(schema.Types(), n)
	for c, column := range schema {
		var values []types.Value
		for _, text := range samples[column.Name] {
			values = append(values, value(r.t, c, text))
		}
		hasNulls := r.IntN(2) == 0
		for range n {
			v := pick(r, values...)
			v.Null = hasNulls && r.IntN(5) == 0 // a value stays under the NULL, as it may in any vector
			rows.Cols[c].AppendValue(v)
		}
	}
	rows.Len = n
	return rows
}

// subscriber is a filter in an index, beside its twin: the whole condition, bound by itself.
type subscriber struct {
	sql    string
	filter *Filter
	group  Group
	whole  *scalar.Expr
}

func subscribe(t *testing.T, ix *Index, sql string) subscriber {
	t.Helper()
	scope := scalar.Scope{Columns: scalar.ScopeOf("trades", schema)}
	whole, err := scope.BindCondition(parse(t, sql), "WHERE")
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	f := compile(t, sql)
	return subscriber{sql, f, ix.Add(f), whole}
}

func (s subscriber) check(t *testing.T, rows *batch.Batch, got []int32) {
	t.Helper()
	var failure error
	if s.filter.Ring1 != nil {
		got, failure = s.filter.Ring1.Select(rows, got, nil, nil)
	}
	want, _ := s.whole.Select(rows, batch.All(rows.Len), nil, nil)
	if !slices.Equal(got, want) {
		t.Errorf("%s: the rings select %v, want %v", s.sql, got, want)
	}
	for column, values := range s.filter.Equalities() {
		for _, row := range want {
			v := rows.Cols[column].Value(int(row))
			if _, found := slices.BinarySearchFunc(values, v, types.Compare); v.Null || !found {
				t.Fatalf("%s: a row with %v passes, but the column is said to be one of %v", s.sql, v, values)
			}
		}
	}
	if direct, err := s.filter.Select(rows, nil); !slices.Equal(direct, want) || fmt.Sprint(err) != fmt.Sprint(failure) {
		t.Errorf("%s: Select gives %v and %v, want %v and %v", s.sql, direct, err, want, failure)
	}
}

func TestIndexAgreesWithEachFilterInTurn(t *testing.T) {
	t.Parallel()
	scratch := new(Scratch) // a reactor has one for all indexes
	for seed := range 30 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, ix := newRandom(t, seed), new(Index)
			// With few columns, filters crowd at the same constants.
			columns := types.Pick(schema, r.Perm(len(schema))[:pick(r, 1, 2, 3, len(schema))])
			var subscribers []subscriber
			for step := 0; step < 40 && !t.Failed(); step++ {
				for range r.IntN(12) {
					sql := r.condition(columns)
					if len(subscribers) > 0 && r.IntN(8) == 0 {
						sql = pick(r, subscribers...).sql
					}
					subscribers = append(subscribers, subscribe(t, ix, sql))
				}
				for leaving := pick(r, 0, 0, 1, 2, 3, 5, 8, 30); leaving > 0 && len(subscribers) > 0; leaving-- {
					i := r.IntN(len(subscribers))
					ix.Remove(subscribers[i].group)
					subscribers = slices.Delete(subscribers, i, i+1)
				}
				rows := r.rows(pick(r, 1, 7, 63, 64, 65, 200))
				if step == 20 {
					rows = r.rows(batch.MaxRows)
				}
				got := match(ix, scratch, rows)
				for _, s := range subscribers {
					s.check(t, rows, got[s.group])
				}
				for _, s := range subscribers {
					delete(got, s.group)
				}
				if len(got) > 0 || ix.IsEmpty() != (len(subscribers) == 0) {
					t.Errorf("groups that have left still match: %v", got)
				}
			}
		})
	}
}

func TestLongFilters(t *testing.T) {
	list, conjuncts := make([]string, batch.MaxRows+100), make([]string, 300)
	for i := range list {
		list[i] = fmt.Sprint(2 * i)
	}
	for i := range conjuncts {
		conjuncts[i] = fmt.Sprint("qty <> ", 300-i)
	}
	var pairs, choices []string
	for i := range 300 {
		pairs, choices = append(pairs, fmt.Sprintf("(%d, %d)", i/2, i%2)), append(choices, fmt.Sprintf("(qty < %d OR id = %[1]d)", i+1))
	}
	ix, rows, in := new(Index), newRandom(t, 1).rows(200), " IN ("+strings.Join(list, ", ")+")"
	subscribe(t, ix, "qty = 0")
	for _, sql := range []string{
		"qty" + in,
		"qty" + in + " AND id" + in,
		"live AND " + strings.Join(conjuncts, " AND "),
		"(qty, id) IN (" + strings.Join(pairs, ", ") + ")",
		"(qty, id) IN (" + strings.Join(pairs, ", ") + ") AND amount" + in,
		strings.Join(choices, " AND "),
	} {
		s := subscribe(t, ix, sql)
		anchors, _ := anchorsOf(s.group, conjunction(s.filter.Ring0).terms())
		constants := 0
		for _, a := range anchors {
			constants += len(a.labels)
		}
		if constants == 0 || constants > len(sql) {
			t.Errorf("%.40s: %d bytes of SQL hang from %d constants", sql, len(sql), constants)
		}
		s.check(t, rows, match(ix, new(Scratch), rows)[s.group])
		ix.Remove(s.group)
	}
}

func busyIndex(t *testing.T) (*Index, []subscriber, *batch.Batch) {
	r, ix := newRandom(t, 1), new(Index)
	subscribers := []subscriber{subscribe(t, ix, "true")}
	for range 400 {
		subscribers = append(subscribers, subscribe(t, ix, r.condition(schema)))
	}
	return ix, subscribers, r.rows(300)
}

func TestReactorsMatchAtOnce(t *testing.T) {
	ix, subscribers, rows := busyIndex(t)
	var reactors sync.WaitGroup
	for range 3 {
		reactors.Go(func() {
			got := match(ix, new(Scratch), rows)
			for _, s := range subscribers {
				s.check(t, rows, got[s.group])
			}
		})
	}
	reactors.Wait()
}

type callCounter struct{ row, rows, all int }

func (c *callCounter) Row(Group, int)           { c.row++ }
func (c *callCounter) Rows(Group, batch.Bitmap) { c.rows++ }
func (c *callCounter) All(Group)                { c.all++ }

func TestMatchAllocatesNothing(t *testing.T) {
	ix, _, rows := busyIndex(t)
	scratch, calls := new(Scratch), new(callCounter)
	if allocations := testing.AllocsPerRun(5, func() { ix.Match(rows, scratch, calls) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	if min(calls.row, calls.rows, calls.all) == 0 {
		t.Errorf("not every path was taken: %+v", calls)
	}
}
