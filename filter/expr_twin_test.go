package filter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

var (
	exprNumbers = []string{
		"0", "1", "2", "-1", "1.0", "1.5", "-0.0", "0.1", "0.3", "(0.1 + 0.2)", "9007199254740992", "9007199254740993",
		"9007199254740992.0", "9223372036854775807", "1e19", "(0/0)", "(1/0)", "(-1/0)",
	}
	exprTimes = []string{
		`date("2024-02-29")`, `date("2024-02-29T13:00:00+01:00")`, `date("2024-02-29T00:00:00.000000001Z")`, `date("2024-03-01")`,
	}
	// exprConstants has what each of the columns that the twin knows is compared with.
	exprConstants = map[string][]string{
		"qty": exprNumbers, "px": exprNumbers, "id": exprNumbers, "ratio": exprNumbers, "amount": exprNumbers, "fee": exprNumbers,
		"due": exprTimes, "seen": exprTimes,
		"sym": {`""`, `"a"`, `"AB"`, `"é"`, `"a\x00"`},
		"ref": {`"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`, `"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`, `"5"`, `"00000000-0000-0000-0000-000000000001"`},
	}
	exprOthers = []string{
		"live", "!live", "live == true", "live != false", "live in [nil, false]", "true", "false", "qty < id", "6 % qty == 0",
		"qty + px > 1", `sym matches "^[aA]"`, `sym not contains "a"`, "len(sym) == 1", "(qty ?? 1) == 1", "(live ? qty : id) == 1",
		"any(1..3, # == qty)", "all([qty, px], # >= 0)", "qty in 0..2", "qty not in 1..2", "px in 0..1", "id in 3..1", `int(sym) == 1`,
	}
)

// twinValue reads a sample as the documents say that Expr sees it.
func twinValue(t *testing.T, id types.ID, text string) (value any) {
	var err error
	switch id {
	case types.Boolean:
		value = text == "true"
	case types.Integer, types.Bigint:
		value, err = strconv.Atoi(text)
	case types.Real:
		value, err = strconv.ParseFloat(text, 32)
	case types.Double, types.Numeric:
		value, err = strconv.ParseFloat(text, 64)
	case types.Date, types.Timestamptz:
		year, far := map[string]int{"-infinity": -999_999, "300000-01-01": 300_000, "infinity": 999_999}[text]
		if far {
			return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		}
		value, err = time.Parse("2006-01-02 15:04-07"[:len(text)], text)
	case types.UUID:
		value = strings.ToLower(text)
	default:
		value = text
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// exprRows returns the same rows as a batch and as maps. A column that the schema says is never NULL is not.
func (r random) exprRows(s types.Schema, n int) (*batch.Batch, []map[string]any) {
	rows, envs := batch.New(s.Types(), n), make([]map[string]any, n)
	for row := range envs {
		envs[row] = map[string]any{}
		for c, column := range s {
			text := pick(r, exprColumns[c].samples...)
			v := exprValue(r.t, c, text)
			envs[row][column.Name] = nil
			if v.Null = !column.NotNull && r.IntN(5) == 0; !v.Null {
				envs[row][column.Name] = twinValue(r.t, column.Type.ID, text)
			}
			rows.Cols[c].AppendValue(v)
		}
	}
	rows.Len = n
	return rows, envs
}

func (r random) exprCondition(columns []string, depth int) string {
	c := pick(r, columns...)
	constant := func() string { return pick(r, exprConstants[c]...) }
	orNil := func() string { return pick(r, constant(), constant(), constant(), "nil") }
	order := pick(r, "<", "<=", ">", ">=")
	switch n := r.IntN(8 + 4*depth); n {
	case 0, 1:
		return fmt.Sprintf("%s %s %s", c, pick(r, "==", "==", "!="), orNil())
	case 2, 3:
		return fmt.Sprintf("%s %s %s", c, order, constant())
	case 4:
		return fmt.Sprintf("%s %s %s", constant(), pick(r, order, "==", "!="), c)
	case 5:
		list := make([]string, r.IntN(4))
		for i := range list {
			list[i] = orNil()
		}
		return fmt.Sprintf("%s %s [%s]", c, pick(r, "in", "not in"), strings.Join(list, ", "))
	case 6:
		return fmt.Sprintf("%s %s %s %s %s", constant(), order, c, pick(r, "<", "<="), constant())
	case 7:
		return pick(r, exprOthers...)
	case 8:
		return "!(" + r.exprCondition(columns, depth-1) + ")"
	}
	return "(" + r.exprCondition(columns, depth-1) + pick(r, " && ", " || ", " or ") + r.exprCondition(columns, depth-1) + ")"
}

// runWhole runs a filter as Expr alone would, row by row. It also reports whether any row failed for other than a nil.
func runWhole(t *testing.T, source string, envs []map[string]any) (passed []int32, failed bool) {
	program, err := expr.Compile(source, expr.Optimize(false))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	for row, env := range envs {
		result, err := expr.Run(program, env)
		if result == true {
			passed = append(passed, int32(row))
		}
		if err != nil {
			message, _, _ := strings.Cut(err.Error(), "\n") // the rest quotes the source
			failed = failed || !strings.Contains(message, "nil")
		}
	}
	return passed, failed
}

func TestExprAgreesWithTheWholeOnItsVM(t *testing.T) {
	t.Parallel()
	scratch := new(Scratch)
	for seed := range 60 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, s := newRandom(t, seed), slices.Clone(exprSchema[:exprSchema.Index("ref")+1])
			for c := range s {
				s[c].NotNull = r.IntN(6) == 0
			}
			names := slices.DeleteFunc(s.Names(), func(name string) bool { return exprConstants[name] == nil })
			columns := types.Pick(names, r.Perm(len(names))[:pick(r, 1, 1, 2, len(names))])
			ix, sources, filters, groups := new(Index), make([]string, 80), map[string]*Filter{}, map[string]Group{}
			for i := range sources {
				source := r.exprCondition(columns, r.IntN(4))
				if r.IntN(3) == 0 {
					source += " && " + r.exprCondition(columns, 1)
				}
				f, err := new(Filter).AndExpr(source, s, nil)
				if err != nil {
					t.Fatalf("%s: %v", source, err)
				}
				sources[i], filters[source], groups[source] = source, f, ix.Add(f)
			}
			rows, envs := r.exprRows(s, 70)
			matches := match(ix, scratch, rows)
			for _, source := range sources {
				f, got := filters[source], matches[groups[source]]
				if slices.Equal(got, []int32{everyRow}) {
					got = batch.All(rows.Len)
				}
				var failure error
				if f.Ring1 != nil {
					got, failure = f.Ring1.Select(rows, got, nil, nil)
				}
				want, failed := runWhole(t, source, envs)
				direct, _ := f.Select(rows, nil)
				if !slices.Equal(got, want) || !slices.Equal(direct, want) {
					t.Errorf("%s: the rings select %v and Select %v, want %v", source, got, direct, want)
				}
				// A lifted conjunct may turn a row away before the rest can fail on it.
				if failure != nil && !failed || failure == nil && failed && !strings.Contains(source, "&&") {
					t.Errorf("%s: fails with %v, but that the whole fails is %t", source, failure, failed)
				}
			}
		})
	}
}

func BenchmarkExprOnTheVM(b *testing.B) {
	for name, row := range map[string]int32{"values": 0, "nils": 1} {
		b.Run(name, func(b *testing.B) {
			rows := fullAndEmpty(b).Take(slices.Repeat([]int32{row}, 1000))
			f, dst := compileExpr(b, `px * qty > 1 && sym startsWith "A"`), make([]int32, 0, rows.Len)
			for b.Loop() {
				if _, err := f.Ring1.Select(rows, batch.All(rows.Len), dst, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
