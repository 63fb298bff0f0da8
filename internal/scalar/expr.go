// Package scalar gives SQL expressions their types and evaluates them over batches.
// Views, writes and subscribers' filters all use it, so SQL means one thing everywhere.
//
// A Scope binds a syntax tree to an Expr by PostgreSQL's rules, folding what is constant.
// Eval and Select then work a node at a time over the selected rows. A row that fails is reported
// and disturbs no other: whether it fails, and with what, depends on its own values alone.
//
// To add an operator or a function, add an entry to one of the topics listed in functions.go.
package scalar

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// Op is what an Expr does.
type Op uint8

// The kinds of Expr.
const (
	// OpColumn reads the batch's column number Column.
	OpColumn Op = iota
	// OpConst is Value.
	OpConst
	// OpAnd has two or more Args, none of them an OpAnd.
	OpAnd
	// OpOr has two or more Args, none of them an OpOr.
	OpOr
	// OpNot negates its one argument.
	OpNot
	// OpCompare applies Compare to two Args of one layout.
	// As bound, a constant is always the second of them, and never NULL.
	OpCompare
	// OpIsNull tests its one argument.
	OpIsNull
	// OpIn looks for Args[0] among Args[1:], which are constants of its layout:
	// at least one, distinct, ascending and not NULL.
	OpIn
	// OpDistinct is IS DISTINCT FROM, on two Args of one layout.
	OpDistinct
	// OpClock applies Compare, an inequality, to its one argument and Bound. It can't be evaluated; see ReplaceClocks.
	OpClock

	opCase // pairs of a condition and a result, then the default
	opCoalesce
	opExtreme // GREATEST when Compare is Gt, LEAST when it is Lt
	opCall    // fn
	opRelabel // a cast that leaves the values as they are
	opQuiet   // whether its one argument is true, without failing; see AsPolicy
	opFailed  // a constant whose folding gave err; it never leaves the binder
)

var opNames = [...]string{
	OpAnd: "and", OpOr: "or", OpNot: "not", OpCompare: "compare", OpIsNull: "isnull", OpIn: "in",
	OpDistinct: "distinct", opCase: "case", opCoalesce: "coalesce", opExtreme: "extreme", opRelabel: "relabel", opQuiet: "quiet",
}

// Expr is a typed expression. It never changes once made, so goroutines and other Exprs may share it.
type Expr struct {
	Op      Op
	Type    types.Type
	Compare simd.Op
	Args    []*Expr
	Column  int
	Value   types.Value
	Bound   *Bound

	fn   *function
	memo *atomic.Value // what fn has prepared; it changes no result
	set  *batch.Vector // the constants of an OpIn, packed for searching
	err  *sqlerr.Error
	pos  int          // where a literal stood, to blame it if it can't be read as the type it is given
	open *types.Value // the OpenParam that it stands for
}

var boolean = types.Boolean.Type()

// NewColumn returns the expression that reads a batch's column.
func NewColumn(index int, t types.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Column: index} }

// NewConst returns a constant.
func NewConst(value types.Value) *Expr { return &Expr{Op: OpConst, Type: value.Type, Value: value} }

// NewCase returns CASE WHEN condition THEN then ELSE otherwise END. The branches must be of one type.
func NewCase(condition, then, otherwise *Expr) *Expr {
	t := then.Type
	if otherwise.Type != t {
		t = t.ID.Type()
	}
	return choice(t, []*Expr{condition}, []*Expr{then}, otherwise)
}

func newBool(b bool) *Expr { return NewConst(types.Value{Type: boolean, Bool: b}) }

func (e *Expr) isNull() bool { return e.Op == OpConst && e.Value.Null }

// And joins conditions, skipping the nil ones. It returns nil if there are no others.
func And(conditions ...*Expr) *Expr { return chain(OpAnd, conditions) }

// chain joins conditions by OpAnd or OpOr, and takes in the operands of those already so joined.
func chain(op Op, conditions []*Expr) *Expr {
	var args []*Expr
	for _, c := range conditions {
		switch {
		case c == nil:
		case c.Op == op:
			args = append(args, c.Args...)
		default:
			args = append(args, c)
		}
	}
	switch len(args) {
	case 0:
		return nil
	case 1:
		return args[0]
	}
	return &Expr{Op: op, Type: boolean, Args: args}
}

// Conjuncts splits a condition at its ANDs, into a slice that the caller owns. A nil condition has none.
func (e *Expr) Conjuncts() []*Expr {
	switch {
	case e == nil:
		return nil
	case e.Op == OpAnd:
		return slices.Clone(e.Args)
	}
	return []*Expr{e}
}

// EachColumn calls visit with the index of each column that e reads, once for each use. e may be nil.
func (e *Expr) EachColumn(visit func(int)) {
	if e == nil {
		return
	}
	if e.Op == OpColumn {
		visit(e.Column)
	}
	for _, arg := range e.Args {
		arg.EachColumn(visit)
	}
}

// Rewrite returns e with each column replaced by what replace gives for it, which must have
// the column's type. It folds nothing. A nil e stays nil.
func (e *Expr) Rewrite(replace func(column *Expr) *Expr) *Expr {
	switch {
	case e == nil || e.Op == OpConst:
		return e
	case e.Op == OpColumn:
		return replace(e)
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Rewrite(replace)
	}
	if e.Op == OpAnd || e.Op == OpOr {
		return chain(e.Op, args)
	}
	rewritten := *e
	rewritten.Args = args
	return &rewritten
}

// String returns a form fit for a map key: expressions with equal strings are the same, in their
// types and constants too. It looks like compare>(#2:integer, 10:integer):boolean.
func (e *Expr) String() string { return string(e.appendTo(nil)) }

// Equal reports whether two expressions have the same String. It stops at the first difference.
func (e *Expr) Equal(other *Expr) bool {
	switch {
	case e.Op != other.Op || e.Type != other.Type:
		return false
	case e.Op == OpColumn:
		return e.Column == other.Column
	case e.Op != OpConst:
		return e.name() == other.name() && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
	case e.Type.Layout() == types.Bytes && !e.isNull() && !other.isNull():
		return e.Value.Text == other.Value.Text
	}
	return e.String() == other.String()
}

func (e *Expr) appendTo(text []byte) []byte {
	switch {
	case e == nil:
		return text
	case e.Op == OpColumn:
		text = strconv.AppendInt(append(text, '#'), int64(e.Column), 10)
	case e.isNull():
		text = append(text, "null"...)
	case e.Op == OpConst && e.Type.Layout() == types.Ints:
		// A date widened for a comparison may be no timestamp that has a text form.
		text = strconv.AppendInt(text, e.Value.Int, 10)
	case e.Op == OpConst:
		text = strconv.AppendQuote(text, string(e.Value.Append(nil)))
	default:
		text = append(append(text, e.name()...), '(')
		for i, arg := range e.Args {
			if i > 0 {
				text = append(text, ", "...)
			}
			text = arg.appendTo(text)
		}
		text = append(text, ')')
	}
	return append(append(text, ':'), e.Type.String()...)
}

func (e *Expr) name() string {
	switch e.Op {
	case opCall:
		return e.fn.name
	case OpClock:
		return "clock" + e.Compare.String() + e.Bound.expr.String()
	case OpCompare, opExtreme:
		return opNames[e.Op] + e.Compare.String()
	}
	return opNames[e.Op]
}
