package scalar

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// binder is the state of binding one expression, from the leaves up.
//
// A wrong name or type is an error at once. A constant that fails to fold, such as 1/0, becomes
// an opFailed node instead, which takes the place of each node above it unless a CASE, AND, OR or COALESCE
// shows that it can't be reached. That gives PostgreSQL's errors, in PostgreSQL's order, in one pass.
type binder struct {
	*Scope
	repeated int // see repeat
	constant int // bytes of the constants so far
}

var (
	errSubquery = sqlerr.New(sqlerr.FeatureNotSupported, "cannot use a subquery here")
	errWholeRow = sqlerr.Unsupported("a whole row as a value").WithHint("Name its columns. In a query, to_jsonb and jsonb_agg take a whole row.")
)

// constantCopies is how often a constant may be held: a filter or a plan spells it out in its key.
const constantCopies = 4

// bind also sees to it that short text doesn't fold to more than the machine holds.
func (b *binder) bind(e syntax.Expr) (*Expr, error) {
	bound, err := b.node(e)
	if err == nil && bound.Op == OpConst {
		b.constant += len(bound.Value.Text)
		err = memory.Check(constantCopies*b.constant, "the constants of the statement")
	}
	if err == nil && b.Brake != nil {
		err = b.Brake()
	}
	return bound, err
}

func (b *binder) node(e syntax.Expr) (*Expr, error) {
	if b.Intercept != nil {
		if bound, err := b.Intercept(e); bound != nil || err != nil {
			return bound, err
		}
	}
	switch e := e.(type) {
	case *syntax.Literal:
		return literal(e), nil
	case *syntax.Param:
		return b.param(e)
	case *syntax.ColumnRef:
		return b.column(e)
	case *syntax.Unary:
		return b.unary(e)
	case *syntax.Binary:
		return b.binary(e)
	case *syntax.Logic:
		return b.logic(e)
	case *syntax.Is:
		return b.is(e)
	case *syntax.DistinctFrom:
		return b.distinctFrom(e)
	case *syntax.In:
		return b.in(e)
	case *syntax.Between:
		return b.between(e)
	case *syntax.Like:
		return b.like(e)
	case *syntax.Case:
		return b.caseOf(e)
	case *syntax.Cast:
		return b.cast(e)
	case *syntax.Call:
		return b.call(e)
	case *syntax.Array:
		return b.array(e)
	case *syntax.Subscript:
		return b.subscript(e)
	case *syntax.Quantified:
		if e.Query == nil {
			return b.quantified(e)
		}
		return nil, errSubquery.At(e.Position())
	case *syntax.SubqueryExpr:
		return nil, errSubquery.At(e.Position())
	case *syntax.Row:
		return nil, sqlerr.Unsupported("a row constructor as a value").
			WithHint("Rows can be compared, and tested with IN, IS NULL and IS DISTINCT FROM.").At(e.Position())
	case *syntax.GroupingSet:
		return nil, sqlerr.New(sqlerr.SyntaxError, "%s is allowed only as an item of GROUP BY", strings.ToUpper(e.Kind)).At(e.Position())
	case *syntax.Default:
		return nil, sqlerr.New(sqlerr.SyntaxError, "DEFAULT is not allowed in this context").At(e.Position())
	case *syntax.Star:
		return nil, errWholeRow.At(e.Position())
	}
	panic(fmt.Sprintf("scalar: no rule binds a %T", e))
}

func (b *binder) each(list ...syntax.Expr) ([]*Expr, error) {
	bound := make([]*Expr, len(list))
	for i, e := range list {
		var err error
		if bound[i], err = b.bind(e); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (b *binder) value(e syntax.Expr) (*Expr, error) {
	bound, err := b.bind(e)
	if err != nil || bound.Type.ID != types.Unknown {
		return bound, err
	}
	return coerce(bound, types.Text, e.Position())
}

func (b *binder) condition(e syntax.Expr, clause string) (*Expr, error) {
	bound, err := b.bind(e)
	if err != nil {
		return nil, err
	}
	if id := bound.Type.ID; !canCast(id, types.Boolean, implicit) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "argument of %s must be type boolean, not type %s", clause, id).At(e.Position())
	}
	return coerce(bound, types.Boolean, e.Position())
}

func constantAt(value types.Value, pos int) *Expr {
	e := NewConst(value)
	e.pos = pos
	return e
}

func literal(e *syntax.Literal) *Expr {
	switch e.Kind {
	case syntax.Boolean:
		return newBool(e.Text == "true")
	case syntax.Number:
		return number(e.Text, e.Position())
	}
	return constantAt(types.Value{Null: e.Kind == syntax.Null, Text: e.Text}, e.Position())
}

// number gives a literal the first of integer, bigint and numeric that holds it.
func number(digits string, pos int) *Expr {
	if !strings.ContainsAny(digits, ".eE") {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return NewConst(wholeNumber(n, types.Integer))
		}
	}
	d, err := decimal.Parse(digits)
	if err != nil {
		// 1e300 is too much for a numeric, but convert may yet read it as a double.
		e := failed(types.Numeric.Type(), err, pos)
		e.Value.Text, e.pos = digits, pos
		return e
	}
	return NewConst(types.Value{Type: types.Numeric.Type(), Decimal: d})
}

// wholeNumber returns n as a value of type id, or as a bigint if it is too much for that.
func wholeNumber(n int64, id types.ID) types.Value {
	if id == types.Smallint && n != int64(int16(n)) || id == types.Integer && (n < math.MinInt32 || n > math.MaxInt32) {
		id = types.Bigint
	}
	return types.Value{Type: id.Type(), Int: n}
}

func failed(t types.Type, err error, pos int) *Expr {
	return &Expr{Op: opFailed, Type: t, err: sqlerr.From(err).At(pos)}
}

func firstFailed(list ...*Expr) *Expr {
	for _, e := range list {
		if e.Op == opFailed {
			return e
		}
	}
	return nil
}

// fold simplifies a new node that always evaluates all its arguments. A failure is placed at pos.
func fold(e *Expr, pos int) *Expr { return foldUnder(nil, e, pos) }

// foldUnder is fold for a node that may take longer than a pass over its arguments.
func foldUnder(brake Brake, e *Expr, pos int) *Expr {
	if f := firstFailed(e.Args...); f != nil {
		return failed(e.Type, f.err, pos)
	}
	constant, null := true, false
	for _, arg := range e.Args {
		constant, null = constant && arg.Op == OpConst, null || arg.isNull()
	}
	switch {
	case null && e.isStrict():
		return NewConst(types.Null(e.Type))
	case !constant || e.Op == opCall && e.fn.varies:
		return e
	}
	value, err := e.compute(brake)
	if err != nil {
		return failed(e.Type, sqlerr.From(err), pos)
	}
	return NewConst(value)
}

// compute evaluates a node that reads no column. Nothing around a binder contains an evaluation that is given up.
func (e *Expr) compute(brake Brake) (_ types.Value, err error) {
	defer sqlerr.Contain(&err)
	v, failures := e.Eval(&batch.Batch{Len: 1}, batch.All(1), brake)
	if failures != nil {
		return types.Value{}, failures[0].Err
	}
	return v.Value(0), nil
}

// isStrict reports whether a node that evaluates all its arguments is NULL when any of them is.
func (e *Expr) isStrict() bool {
	return e.Op != OpIsNull && e.Op != OpDistinct && e.Op != opExtreme && (e.Op != opCall || !e.fn.seesNull)
}

// maxRepeated bounds the nodes that repeat may add to one expression.
const maxRepeated = 1 << 16

// repeat accounts for more uses of an operand that was written once, as BETWEEN, IN, NULLIF and a simple CASE
// make. The copies share memory, but every walk visits each, so without a bound nesting would double the work
// at every level. A column or a short constant is free.
func (b *binder) repeat(operand *Expr, more, pos int) error {
	if more == 0 {
		return nil
	}
	if b.repeated += more * (operand.size() - 1); b.repeated > maxRepeated {
		return sqlerr.New(sqlerr.TooComplex, "expression repeats its operands into more than %d parts", maxRepeated).
			WithHint("BETWEEN, IN, NULLIF and CASE … WHEN use their operand more than once. Nest them less deeply.").At(pos)
	}
	return nil
}

// size counts the nodes of e, and long text as several.
func (e *Expr) size() int {
	n := 1 + len(e.Value.Text)/256
	for _, arg := range e.Args {
		n += arg.size()
	}
	return n
}

func (b *binder) unary(e *syntax.Unary) (*Expr, error) {
	if e.Op == "not" {
		operand, err := b.condition(e.Operand, "NOT")
		if err != nil {
			return nil, err
		}
		return not(operand), nil
	}
	args, err := b.each(e.Operand)
	if err != nil {
		return nil, err
	}
	return b.apply(e.Op, e.Position(), args...)
}

func (b *binder) binary(e *syntax.Binary) (*Expr, error) {
	if op, ok := comparisons[e.Op]; ok && isRow(e.Left) {
		return b.rowComparison(op, e)
	}
	args, err := b.each(e.Left, e.Right)
	if err != nil {
		return nil, err
	}
	return b.operate(e.Op, args[0], args[1], e.Position())
}

// operate applies an infix operator, which may be a comparison.
func (b *binder) operate(symbol string, left, right *Expr, pos int) (*Expr, error) {
	if op, ok := comparisons[symbol]; ok {
		return compare(op, left, right, pos)
	}
	return b.apply(symbol, pos, left, right)
}

func (b *binder) like(e *syntax.Like) (*Expr, error) {
	args, err := b.each(e.Operand, e.Pattern)
	if err != nil {
		return nil, err
	}
	if e.Escape != nil {
		escape, err := b.bind(e.Escape)
		if err != nil {
			return nil, err
		}
		if args[1], err = b.apply("like_escape", e.Position(), args[1], escape); err != nil {
			return nil, err
		}
	}
	operator := "~~"
	if e.Fold {
		operator = "~~*"
	}
	match, err := b.apply(operator, e.Position(), args...)
	return notIf(e.Not, match, err)
}
