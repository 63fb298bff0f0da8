// Package filter compiles subscribers' filters, and indexes them so that a row finds
// the filters it matches without visiting the others.
package filter

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// ScalarValue is a constant in a predicate.
type ScalarValue = types.Value

// Filter is a condition, split at its ANDs into what a reactor can check and the rest. It never changes.
type Filter struct {
	Ring0 []Ring0Predicate
	Ring1 *Ring1Predicate // nil if Ring0 is the whole condition

	key string
}

// Key is the same for identical filters on one schema, in any process, and differs for all others. It is not text.
func (f *Filter) Key() string { return f.key }

// Select checks the whole filter without an index, as for a snapshot. Rows may be nil.
// It selects what the two rings would, and reports a failure as Ring1Predicate.Select does.
func (f *Filter) Select(rows *batch.Batch, brake scalar.Brake) ([]int32, error) {
	if rows == nil {
		return nil, nil
	}
	sel := batch.All(rows.Len)
	var dst []int32
	if len(f.Ring0) > 0 {
		sel = new(scanner).scan(f.Ring0, rows).AppendOnes(nil, rows.Len)
		dst = sel[:0]
	}
	if f.Ring1 == nil {
		return sel, nil
	}
	return f.Ring1.Select(rows, sel, dst, brake)
}

// Compile checks a condition, which may be nil, against the columns of a relation.
// Its error is a *CompileError.
func Compile(condition syntax.Expr, relation string, schema types.Schema, params []ScalarValue) (*Filter, error) {
	if condition == nil {
		return &Filter{}, nil
	}
	return CompileUnder(nil, condition, &scalar.Scope{Columns: scalar.ScopeOf(relation, schema), Params: params})
}

// CompileUnder is Compile for the rows that meet a policy, which may be nil and must not be able to fail.
// The condition is never evaluated on any other row in a way that could fail.
func CompileUnder(policy *scalar.Expr, condition syntax.Expr, scope *scalar.Scope) (*Filter, error) {
	if condition == nil {
		return of(policy), nil
	}
	bound, err := scope.BindCondition(condition, "WHERE")
	if err != nil {
		return nil, NewCompileError(err)
	}
	return of(scalar.And(policy, bound)), nil
}

// ImpliedBy returns as much of a bound condition, or of nil, as Ring 0 can check. It may let more rows through.
func ImpliedBy(condition *scalar.Expr) *Filter { return newFilter(of(condition).Ring0, nil) }

func of(condition *scalar.Expr) *Filter { return newFilter(nil, condition.Conjuncts()) }

// newFilter returns the filter that requires some predicates, which it leaves alone, and some conjuncts.
func newFilter(predicates conjunction, conjuncts []*scalar.Expr) *Filter {
	var rest []*scalar.Expr
	predicates = slices.Clip(predicates)
	for _, e := range conjuncts {
		lifted, exact := lift(e)
		if predicates = append(predicates, lifted...); !exact {
			rest = append(rest, e)
		}
	}
	f, restKey := &Filter{}, ""
	if len(rest) > 0 {
		// The order of Ring 0's predicates can't matter; that of the rest decides which rows fail.
		f.Ring1 = &Ring1Predicate{expr: scalar.And(rest...)}
		restKey = "\x00" + f.Ring1.expr.String()
	}
	f.Ring0, f.key = canonical(predicates, restKey)
	return f
}

// canonical returns the predicates in a fixed order and without repeats, and their keys joined and followed
// by a suffix. The predicates' constants are parts of that string, so they take no memory of their own.
func canonical(predicates conjunction, suffix string) (conjunction, string) {
	type keyed struct {
		Ring0Predicate
		key string
	}
	sorted := make([]keyed, len(predicates))
	for i, p := range predicates {
		sorted[i] = keyed{p, string(p.appendKey(make([]byte, 0, 64)))}
	}
	slices.SortFunc(sorted, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	sorted = slices.CompactFunc(sorted, func(a, b keyed) bool { return a.key == b.key })
	joined := make([]byte, 0, 128)
	for _, p := range sorted {
		joined = append(joined, p.key...)
	}
	key, end, result := string(append(joined, suffix...)), 0, make(conjunction, len(sorted))
	for i, p := range sorted {
		end += len(p.key)
		result[i] = p.Ring0Predicate
		result[i].constants = key[end-len(p.constants) : end]
	}
	return result, key
}
