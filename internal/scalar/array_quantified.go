package scalar

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// quantified binds ANY or ALL of an array.
func (b *binder) quantified(e *syntax.Quantified) (*Expr, error) {
	args, err := b.each(e.Left, e.Array)
	if err != nil {
		return nil, err
	}
	pos := e.Position()
	left, array, err := typeQuantified(e.Op, args[0], args[1], pos)
	if err != nil {
		return nil, err
	}
	test, err := b.operate(e.Op, NewColumn(0, left.Type), NewColumn(1, array.Type.Elem()), pos)
	switch {
	case err != nil:
		return nil, err
	case test.Type.ID != tBool:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean").At(pos)
	case array.Op != OpConst, left.Op != OpColumn && cardinality(array.Value) == 0: // left may fail, so it must be computed
	case e.Op == "=" && !e.All, e.Op == "<>" && e.All:
		found, err := memberOfArray(left, array.Value, pos)
		return notIf(e.All, found, err)
	}
	fn := &function{name: "any" + e.Op, seesNull: true, kernel: func(c *call) { quantify(c, test, e.All) }}
	if e.All {
		fn.name = "all" + e.Op
	}
	call := newCall(fn, left, array)
	call.Type = boolean
	return foldUnder(b.Brake, call, pos), nil
}

// typeQuantified gives a literal on either side the type that the operator would give it beside an element.
func typeQuantified(op string, left, array *Expr, pos int) (_, _ *Expr, err error) {
	if id := array.Type.ID; id != types.Unknown && !id.IsArray() {
		return nil, nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side").At(pos)
	}
	pair := []*Expr{left, NewConst(types.Null(array.Type.Elem()))}
	if comparison, ok := comparisons[op]; ok {
		pair[0], pair[1], err = unify(comparison, pair[0], pair[1], pos)
	} else {
		_, _, err = fitCall(op, functions[op], pos, pair)
	}
	if err != nil {
		return nil, nil, err
	}
	if left.Type.ID == types.Unknown {
		left = pair[0]
	}
	if array.Type.ID == types.Unknown {
		if pair[1].Type.ID.IsArray() {
			return nil, nil, sqlerr.New(sqlerr.UndefinedObject, "could not find array type for data type %s", pair[1].Type.ID).At(pos)
		}
		array, err = coerce(array, pair[1].Type.ID.Array(), pos)
	}
	return left, array, err
}

// memberOfArray binds = ANY of a constant as the IN list of its elements.
func memberOfArray(operand *Expr, array types.Value, pos int) (*Expr, error) {
	var constants []*Expr
	for e := range elementsOf(array) {
		constants = append(constants, NewConst(e))
	}
	if constants == nil {
		return NewConst(types.Value{Type: boolean, Null: array.Null}), nil
	}
	id, _ := comparisonType(operand.Type.ID, array.Type.ID.Elem())
	return member(operand, constants, id, pos)
}

// quantify is the kernel of ANY and ALL. It pairs each value with its array's elements, as columns 0 and 1,
// and tests a batch of pairs at a time. The first pair of a row that decides it, or fails, is the last to count.
func quantify(c *call, test *Expr, all bool) {
	left, arrays, out := &c.args[0], &c.args[1], &c.out
	decided, unknown := make([]bool, out.Len), make([]bool, out.Len)
	var owners []int // the position in out of each pair
	var pairs *batch.Batch
	start := func() {
		owners, pairs = owners[:0], batch.New([]types.Type{left.Type, arrays.Type.Elem()}, out.Len)
	}
	finish := func() {
		pairs.Len = len(owners)
		verdicts, failures := test.Eval(pairs, batch.All(pairs.Len), c.brake)
		for pair, i := range owners {
			var err *sqlerr.Error
			if len(failures) > 0 && int(failures[0].Row) == pair {
				err, failures = failures[0].Err, failures[1:]
			}
			switch {
			case decided[i]:
			case err != nil:
				decided[i] = true
				c.fail(i, err)
			case verdicts.IsNull(pair):
				unknown[i] = true
			default:
				decided[i] = verdicts.Bits().Get(pair) != all
			}
		}
	}
	start()
	for i, row := range arrays.rows {
		unknown[i] = arrays.null(i)
		value := left.Value(int(left.rows[i]))
		for e := range elementsOf(arrays.Value(int(row))) {
			pairs.Cols[0].AppendValue(value)
			pairs.Cols[1].AppendValue(e)
			if owners = append(owners, i); len(owners) == batch.MaxRows || len(pairs.Cols[0].Data) > maxTextBytes {
				finish()
				start()
			}
		}
	}
	finish()
	for i := range out.Len {
		if out.Bits().Set(i, decided[i] != all); unknown[i] && !decided[i] {
			out.SetNull(i)
		}
	}
}
