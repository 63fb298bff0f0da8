package scalar

import (
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

func (b *binder) cast(e *syntax.Cast) (*Expr, error) {
	if fields, ok := strings.CutPrefix(e.Type.Name, "interval "); ok && e.Type.Modifiers == nil && !e.Type.Array {
		return b.castToFields(e, fields)
	}
	to, err := types.Lookup(e.Type.Name, e.Type.Modifiers)
	if err != nil {
		return nil, sqlerr.From(err).At(e.Type.Position())
	}
	if e.Type.Array {
		to = to.Array()
		if array, ok := e.Operand.(*syntax.Array); ok {
			return b.arrayAs(array, to)
		}
	}
	operand, err := b.bind(e.Operand)
	if err != nil {
		return nil, err
	}
	return castTo(operand, to, e.Position())
}

// castTo makes the cast that CAST asks for.
func castTo(e *Expr, to types.Type, pos int) (*Expr, error) {
	if from := e.Type.ID; !canCast(from, to.ID, explicit) {
		return nil, sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", from, to.ID).At(pos)
	}
	return convertExplicitly(e, to, pos)
}

// castToFields casts to an interval with fields named, such as DAY or HOUR TO MINUTE.
// The last is the unit of a bare number, and what is finer is dropped.
func (b *binder) castToFields(e *syntax.Cast, fields string) (*Expr, error) {
	pos, last := e.Position(), fields[strings.LastIndex(fields, " ")+1:]
	operand, err := b.bind(e.Operand)
	if err != nil {
		return nil, err
	}
	if text := operand.Value.Text; operand.Type.ID == types.Unknown && !operand.isNull() {
		words := strings.Fields(text)
		isBare := func(word string) bool { return strings.Trim(strings.TrimLeft(word, "+-"), "0123456789.") == "" }
		switch n := len(words); {
		case fields == "minute to second" && strings.Count(text, ":") == 1, n > 1 && isBare(words[n-1]) && isBare(words[n-2]):
			return nil, sqlerr.Unsupported("this spelling of an interval with fields").WithHint("Write each number with its unit.").At(pos)
		case n > 0 && isBare(words[n-1]):
			operand = constantAt(types.Value{Text: text + " " + last}, operand.pos)
		}
	}
	if operand, err = castTo(operand, tInterval.Type(), pos); err != nil || last == "second" {
		return operand, err
	}
	return b.apply("date_trunc", pos, NewConst(types.Value{Text: last}), operand)
}
