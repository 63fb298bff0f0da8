package scalar

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// newCall builds a call whose arguments already fit. If fn's result is a pseudo-type, the caller sets the type.
func newCall(fn *function, args ...*Expr) *Expr {
	return &Expr{Op: opCall, Type: fn.result.Type(), Args: args, fn: fn, memo: new(atomic.Value)}
}

// apply calls the overload of an operator or function that best fits args, which it converts in place.
func (b *binder) apply(name string, pos int, args ...*Expr) (*Expr, error) {
	fn, result, err := fitCall(name, functions[name], pos, args)
	if err != nil {
		return nil, err
	}
	e := newCall(fn, args...)
	e.Type = result.Type()
	return foldUnder(b.Brake, e, pos), nil
}

// fitCall chooses among overloads and converts args, in place, for the one chosen. It returns that and its result type.
func fitCall(name string, overloads []*function, pos int, args []*Expr) (*function, types.ID, error) {
	ids := typesOf(args)
	candidates := resolve(name, overloads, ids)
	switch {
	case len(candidates) == 0:
		return nil, 0, noMatch(name, args).At(pos)
	case len(candidates) > 1:
		return nil, 0, ambiguous(name, args).At(pos)
	}
	fn := candidates[0]
	bound, _ := fn.match(ids)
	for i, arg := range args {
		id := bound.actual(fn.param(i), arg.Type.ID)
		if id.Elem() == types.Unknown {
			return nil, 0, sqlerr.New(sqlerr.DatatypeMismatch, "could not determine polymorphic type because input has type unknown").
				WithHint("Give the literal or parameter a type with a cast.").At(pos)
		}
		var err error
		if args[i], err = coerce(arg, id, pos); err != nil {
			return nil, 0, err
		}
	}
	return fn, bound.actual(fn.result, types.Unknown), nil
}

func typesOf(args []*Expr) []types.ID {
	ids := make([]types.ID, len(args))
	for i, arg := range args {
		ids[i] = arg.Type.ID
	}
	return ids
}

// param returns the parameter that takes argument i.
func (fn *function) param(i int) types.ID { return fn.params[min(i, len(fn.params)-1)] }

// polymorphs holds what tAnyElement and tAnyCompatible stand for in one call.
type polymorphs struct{ element, compatible types.ID }

// actual returns the type that a parameter has when it is given an argument of type arg.
func (p polymorphs) actual(param, arg types.ID) types.ID {
	switch param {
	case tAny:
		return orText(arg)
	case tAsText:
		return tText
	case tAnyElement:
		return p.element
	case tAnyArray:
		return p.element.Array()
	case tAnyCompatible:
		return orText(p.compatible)
	case tAnyCompatibleArray:
		return orText(p.compatible).Array()
	}
	return param
}

// match reports whether fn can take arguments of the given types.
func (fn *function) match(ids []types.ID) (p polymorphs, ok bool) {
	if len(ids) != len(fn.params) && (!fn.repeats || len(ids) < len(fn.params)) {
		return p, false
	}
	arrays := isArrayParam(fn.result)
	for i, id := range ids {
		param := fn.param(i)
		arrays = arrays || isArrayParam(param)
		if id == types.Unknown {
			continue
		}
		if isArrayParam(param) {
			if !id.IsArray() {
				return p, false
			}
			id = id.Elem()
		}
		switch param {
		case tAny:
			ok = true
		case tAsText:
			ok = !id.IsArray()
		case tAnyElement, tAnyArray:
			p.element, ok = id, p.element == types.Unknown || p.element == id
		case tAnyCompatible, tAnyCompatibleArray:
			p.compatible, ok = commonType(p.compatible, id)
		default:
			ok = canCast(id, param, implicit)
		}
		if !ok {
			return p, false
		}
	}
	return p, !arrays || !p.element.IsArray() && !p.compatible.IsArray() // there are no arrays of arrays
}

func isArrayParam(id types.ID) bool { return id == tAnyArray || id == tAnyCompatibleArray }

// resolve narrows overloads by PostgreSQL's steps. A call is sound if exactly one is left.
func resolve(name string, overloads []*function, ids []types.ID) []*function {
	known := slices.Compact(slices.DeleteFunc(slices.Clone(ids), func(id types.ID) bool { return id == types.Unknown }))
	alike := ids // the types if each literal is taken to be like the other arguments
	if len(known) == 1 {
		alike = slices.Repeat(known, len(ids))
	}
	list := accepting(overloads, ids)
	for _, fn := range list {
		if isOperator(name) && slices.Equal(fn.params, alike) {
			return []*function{fn}
		}
	}
	list = best(list, ids, func(param, id types.ID) bool { return param == id })
	list = best(list, ids, func(param, id types.ID) bool {
		return param == id || isPreferred(param) && categoryOf(param) == categoryOf(id)
	})
	if list = forLiterals(list, ids); len(list) > 1 {
		if rest := accepting(list, alike); len(rest) == 1 {
			return rest
		}
	}
	return list
}

func accepting(list []*function, ids []types.ID) []*function {
	return slices.DeleteFunc(slices.Clone(list), func(fn *function) bool {
		_, ok := fn.match(ids)
		return !ok
	})
}

// best keeps the overloads that suit the most arguments.
func best(list []*function, ids []types.ID, suits func(param, id types.ID) bool) (kept []*function) {
	most := 0
	for _, fn := range list {
		n := 0
		for i, id := range ids {
			n += count(suits(fn.param(i), id))
		}
		if n > most {
			kept, most = kept[:0], n
		}
		if n == most {
			kept = append(kept, fn)
		}
	}
	return kept
}

// forLiterals keeps the overloads that read each literal as text or, if all agree on its category, as the
// preferred type of that. Where that can't be told, or would leave none, it keeps them all.
func forLiterals(list []*function, ids []types.ID) []*function {
	kept := slices.Clone(list)
	for i, id := range ids {
		if id != types.Unknown || len(list) < 2 {
			continue
		}
		wanted := categoryOf(list[0].param(i))
		if slices.ContainsFunc(list, func(fn *function) bool { return categoryOf(fn.param(i)) == stringTypes }) {
			wanted = stringTypes
		} else if slices.ContainsFunc(list, func(fn *function) bool { return categoryOf(fn.param(i)) != wanted }) {
			return list
		}
		preferred := slices.ContainsFunc(list, func(fn *function) bool {
			return categoryOf(fn.param(i)) == wanted && isPreferred(fn.param(i))
		})
		kept = slices.DeleteFunc(kept, func(fn *function) bool {
			return categoryOf(fn.param(i)) != wanted || preferred && !isPreferred(fn.param(i))
		})
	}
	if len(kept) == 0 {
		return list
	}
	return kept
}

func count(b bool) int { return int(types.Bit(b)) }

func ambiguous(name string, args []*Expr) *sqlerr.Error {
	err := sqlerr.New(sqlerr.AmbiguousFunction, "function %s is not unique", signature(name, args))
	if isOperator(name) {
		err = sqlerr.New(sqlerr.AmbiguousFunction, "operator is not unique: %s", signature(name, args))
	}
	return err.WithHint("Give the literal or parameter a type with a cast, as in $1::integer.")
}

func noMatch(name string, args []*Expr) *sqlerr.Error {
	if isOperator(name) {
		err := sqlerr.New(sqlerr.UndefinedFunction, "operator does not exist: %s", signature(name, args))
		if _, compares := comparisons[name]; compares || functions[name] != nil {
			return err.WithHint("The operator does not take these types. A cast may help.")
		}
		return err
	}
	err := sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", signature(name, args))
	var forms []string
	for _, fn := range functions[name] {
		forms = append(forms, spell(name, fn.params))
	}
	if forms != nil {
		return err.WithHint("Cast the arguments to fit %s.", strings.Join(forms, " or "))
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), isOperator)
	return err.Suggest(name, slices.Concat(names, aggregates, clocks, conditionals))
}

func isOperator(name string) bool { return strings.Trim(name, "+-*/<>=~!@#%^&|`?") == "" }

func signature(name string, args []*Expr) string { return spell(name, typesOf(args)) }

// spell writes a call by its types, as in round(numeric, integer) or date + integer.
func spell(name string, ids []types.ID) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = typeName(id)
	}
	return spellCall(name, words)
}

func typeName(id types.ID) string {
	if isPseudo(id) {
		return pseudoNames[id]
	}
	return id.String()
}

func spellCall(name string, args []string) string {
	switch {
	case !isOperator(name):
		return name + "(" + strings.Join(args, ", ") + ")"
	case len(args) == 1:
		return name + " " + args[0]
	}
	return strings.Join(args, " "+name+" ")
}
