package scalar

import (
	"slices"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// maxSetRows bounds the rows that one call of a set-returning function gives.
const maxSetRows = 10_000_000

var errTooManyRows = sqlerr.New(sqlerr.LimitExceeded, "set-returning function gives more than the limit of %d rows", maxSetRows)

// setOf is what a set-returning function has in place of a kernel.
type setOf struct {
	// columns names the results, or is "" alone. The last has the function's result type; one before it is text.
	columns []string
	expand  expander
}

// An expander emits the rows of one call. It fails, if at all, before the first.
type expander func(x *expansion) error

// expansion is one run of an expander.
type expansion struct {
	args []types.Value
	memo *atomic.Value // see preparation
	row  []types.Value // the next row; each value has its column's type
	emit func([]types.Value)

	brake   Brake
	columns types.Schema
}

// put emits a row whose last column is value, which needs only the field of its layout, or Null.
func (x *expansion) put(value types.Value) {
	last := &x.row[len(x.row)-1]
	value.Type = last.Type
	*last = value
	x.emit(x.row)
}

// yields ends the overload of a set-returning function.
func (p params) yields(result types.ID, expand expander, columns ...string) function {
	if columns == nil {
		columns = []string{""}
	}
	return function{params: p, result: result, set: &setOf{columns, expand}}
}

var setFunctions = indexFunctions([]topic{setTopic})

// IsSetReturning reports whether name is that of a function that gives rows. Only Scope.BindSet can bind one.
func IsSetReturning(name string) bool { return setFunctions[name] != nil }

func misplacedSet(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "set-returning function %s is not allowed here", name).WithHint("Call it in FROM.")
}

// SetCall is a bound call of a set-returning function. Goroutines may share it.
type SetCall struct {
	Args []*Expr
	// Columns has PostgreSQL's names. A single column with none of its own has the name "".
	Columns types.Schema

	fn   *function
	memo *atomic.Value
}

// Name returns that of the function.
func (c *SetCall) Name() string { return c.fn.name }

// BindSet binds a call of a set-returning function.
func (s *Scope) BindSet(call *syntax.Call) (*SetCall, error) {
	return s.bindSet(call, setFunctions[call.Name])
}

func (s *Scope) bindSet(call *syntax.Call, overloads []*function) (*SetCall, error) {
	b, pos := binder{Scope: s}, call.Position()
	if call.Star || call.Distinct || call.OrderBy != nil || call.Filter != nil || call.Over != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s is not an aggregate or a window function", call.Name).At(pos)
	}
	if call.Name == "unnest" && len(call.Args) > 1 {
		return nil, sqlerr.Unsupported("unnest of several arrays").WithHint("Use generate_subscripts, and subscript each array.").At(pos)
	}
	args, err := b.each(call.Args...)
	if err == nil {
		err = checkClock(args...)
	}
	if err != nil {
		return nil, err
	}
	fn, result, err := fitCall(call.Name, overloads, pos, args)
	if err != nil {
		return nil, err
	}
	if f := firstFailed(args...); f != nil {
		return nil, f.err
	}
	columns := make(types.Schema, len(fn.set.columns))
	for i, name := range fn.set.columns {
		columns[i] = types.Column{Name: name, Type: tText.Type()}
	}
	columns[len(columns)-1].Type = result.Type()
	return &SetCall{Args: args, Columns: columns, fn: fn, memo: new(atomic.Value)}, nil
}

// Expand emits the rows for one row of args, which holds the values of Args. Equal arguments give equal rows, in the
// same order. An error comes before any row. emit must not keep or change the slice, whose text may share args' memory.
func (c *SetCall) Expand(args []batch.Vector, row int, brake Brake, emit func(values []types.Value)) error {
	brake.Check()
	values := make([]types.Value, len(args)+len(c.Columns))
	x := expansion{args: values[:len(args)], row: values[len(args):], memo: c.memo, emit: emit, brake: brake, columns: c.Columns}
	for i := range args {
		x.args[i] = args[i].Value(row)
	}
	if !c.fn.seesNull && slices.ContainsFunc(x.args, func(arg types.Value) bool { return arg.Null }) {
		return nil
	}
	for i, column := range c.Columns {
		x.row[i].Type = column.Type
	}
	return c.fn.set.expand(&x)
}
