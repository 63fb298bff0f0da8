package views

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// aggregateCall is a bound call of an aggregate function.
//
// FILTER has no part in running it: each input is CASE WHEN condition THEN input END, so that a row
// which is rejected evaluates nothing more, and is skipped for being NULL at the gate.
type aggregateCall struct {
	inputs  []*scalar.Expr // the arguments, and then what else the order and the gate need
	result  types.Type
	columns []int // where the planner put each input

	name      string
	function  *aggregateFunction
	args      int             // how many of the inputs are arguments
	gate      int             // the input whose NULL keeps a row from counting, or noGate
	order     []state.SortKey // of inputs
	distinct  bool
	fractions types.Value // of a percentile
}

const noGate = -1

// callOf returns a call that has no type yet.
func callOf(name string, args ...*scalar.Expr) aggregateCall {
	c := aggregateCall{name: name, function: aggregateFunctions[name], inputs: args, args: len(args)}
	if c.function.keepsNulls || len(args) == 0 {
		c.gate = noGate
	}
	return c
}

// countAll returns count(*).
func countAll() aggregateCall {
	c := callOf("count")
	c.result = types.Bigint.Type()
	return c
}

// leastOf returns min for a value of any type, which it keeps.
func leastOf(e *scalar.Expr) aggregateCall { return bestOf("min", e) }

func greatestOf(e *scalar.Expr) aggregateCall { return bestOf("max", e) }

func bestOf(function string, e *scalar.Expr) aggregateCall {
	c := callOf(function, e)
	c.result = e.Type
	return c
}

// arrayOf returns array_agg(e ORDER BY …).
func arrayOf(e *scalar.Expr, order []orderExpr) (aggregateCall, error) {
	c := callOf("array_agg", e)
	err := c.function.bind(&c)
	c.orderBy(order)
	return c, err
}

func (c *aggregateCall) orderBy(order []orderExpr) {
	for _, by := range order {
		at := indexOfExpr(c.inputs, by.expr)
		if at < 0 {
			at, c.inputs = len(c.inputs), append(c.inputs, by.expr)
		}
		c.order = append(c.order, state.SortKey{Column: at, Desc: by.desc, NullsFirst: by.nullsFirst})
	}
}

// filtered returns the call with one more FILTER condition, which is tested before any that it has.
func (c aggregateCall) filtered(condition *scalar.Expr) aggregateCall {
	c.inputs = slices.Clone(c.inputs)
	if c.gate == noGate {
		c.gate, c.inputs = len(c.inputs), append(c.inputs, scalar.NewConst(types.Value{Type: types.Boolean.Type(), Bool: true}))
	}
	for i, e := range c.inputs {
		c.inputs[i] = scalar.NewCase(condition, e, scalar.NewConst(types.Null(e.Type)))
	}
	return c
}

// String is the same for two calls only if they are the same.
func (c aggregateCall) String() string {
	return fmt.Sprintf("%s%v:%s args=%d gate=%d order=%v distinct=%t %s",
		c.name, c.inputs, c.result, c.args, c.gate, c.order, c.distinct, c.fractions)
}

// bindAggregate binds a call for which isAggregate holds. It ignores OVER.
func bindAggregate(call *syntax.Call, scope *scalar.Scope) (aggregateCall, error) {
	if aggregateFunctions[call.Name] == nil {
		return aggregateCall{}, sqlerr.Unsupported("aggregate function " + call.Name).At(call.Position())
	}
	args, order, err := bindAggregateArgs(call, scope)
	if err != nil {
		return aggregateCall{}, err
	}
	var condition *scalar.Expr
	if call.Filter != nil {
		if condition, err = scope.BindCondition(call.Filter, "FILTER"); err != nil {
			return aggregateCall{}, err
		}
	}
	c, err := resolveAggregate(call, args, order)
	if err != nil {
		return aggregateCall{}, sqlerr.From(err).At(call.Position())
	}
	if condition != nil {
		c = c.filtered(condition)
	}
	return c, nil
}

// bindAggregateArgs counts what WITHIN GROUP orders by among the arguments, as PostgreSQL does.
func bindAggregateArgs(call *syntax.Call, scope *scalar.Scope) (args []*scalar.Expr, order []orderExpr, _ error) {
	for _, arg := range call.Args {
		e, err := scope.Bind(arg)
		if err != nil {
			return nil, nil, err
		}
		args = append(args, e)
	}
	for _, by := range call.OrderBy {
		e, err := scope.BindValue(by.Expr)
		if err != nil {
			return nil, nil, err
		}
		if order = append(order, orderExpr{expr: e, desc: by.Desc, nullsFirst: by.NullsFirst}); call.WithinGroup {
			args = append(args, e)
		}
	}
	return args, order, nil
}

func resolveAggregate(call *syntax.Call, args []*scalar.Expr, order []orderExpr) (aggregateCall, error) {
	switch {
	case call.Name == "count" && call.Star && !call.WithinGroup:
		return countAll(), nil
	case call.Name == "count" && len(args) == 0:
		return aggregateCall{}, sqlerr.New(sqlerr.WrongObjectType, "count needs an argument").WithHint("Write count(*) to count rows.")
	}
	c := callOf(call.Name, slices.Clone(args)...)
	err := errNoOverload
	if len(args) == c.function.args {
		err = c.function.bind(&c)
	}
	switch {
	case errors.Is(err, errNoOverload):
		return c, sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", aggregateSignature(c.name, args))
	case errors.Is(err, errManyOverloads):
		return c, sqlerr.New(sqlerr.AmbiguousFunction, "function %s is not unique", aggregateSignature(c.name, args)).WithHint("Cast the argument.")
	case err != nil:
		return c, err
	}
	if err := checkAggregateOrder(call, c.function.order, args, order); err != nil {
		return c, err
	}
	c.distinct = call.Distinct && c.function.duplicates != makeNoDifference
	switch c.function.order {
	case orderWithinGroup:
		c.order = []state.SortKey{{Desc: order[0].desc}}
	case orderOptional, orderRequired:
		c.orderBy(order)
	}
	return c, nil
}

func checkAggregateOrder(call *syntax.Call, rule orderRule, args []*scalar.Expr, order []orderExpr) error {
	switch {
	case len(order) > MaxColumns:
		return tooManyColumns()
	case rule == orderWithinGroup && !call.WithinGroup:
		return sqlerr.New(sqlerr.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", call.Name)
	case rule != orderWithinGroup && call.WithinGroup:
		return sqlerr.New(sqlerr.WrongObjectType, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", call.Name)
	case rule == orderWithinGroup && len(order) != 1:
		return sqlerr.New(sqlerr.UndefinedFunction, "%s takes one fraction and orders by one value", call.Name)
	case rule == orderRequired && len(order) == 0:
		return sqlerr.New(sqlerr.WrongObjectType, "%s needs an order", call.Name).WithHint("Write %s(x ORDER BY …).", call.Name)
	case call.Distinct && slices.ContainsFunc(order, func(by orderExpr) bool { return indexOfExpr(args, by.expr) < 0 }):
		return sqlerr.New(sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
	}
	return nil
}

func aggregateSignature(name string, args []*scalar.Expr) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Type.ID.String()
	}
	return name + "(" + strings.Join(names, ", ") + ")"
}
