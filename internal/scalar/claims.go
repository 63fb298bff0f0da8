package scalar

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/jsonb"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// Claims gives the caller's claims, as a jsonb object. Name is the one claim that will be read, or "" if any may be.
type Claims func(name string) types.Value

var claimReaders = []string{"claim", "claims"}

// claim binds claim(name) and claims(). Both are constants, so a condition on them can be indexed.
func (b *binder) claim(e *syntax.Call, args []*Expr) (*Expr, error) {
	switch pos := e.Position(); {
	case b.Claims == nil:
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "%s is not supported here: the result must be the same for every caller", e.Name).
			WithHint("Keep the column, and test it in a policy: CREATE POLICY … USING (tenant = claim('tenant')).").At(pos)
	case e.Name == "claims" && len(args) == 0:
		return NewConst(b.Claims("")), nil
	case e.Name == "claim" && len(args) == 1 && (isString(args[0].Type.ID) || args[0].Type.ID == types.Unknown):
		return b.apply("->>", pos, NewConst(b.Claims(args[0].Value.Text)), args[0])
	default:
		return nil, noMatch(e.Name, args).At(pos)
	}
}

// AsPolicy returns a condition that is true where e is, and never fails: a failure would tell of a row that is hidden.
// A part that fails counts as false. The other parts are left as they are, so an index can use them.
func AsPolicy(e *Expr) *Expr {
	switch {
	case e.Op == OpAnd || e.Op == OpOr:
		args := make([]*Expr, len(e.Args))
		for i, arg := range e.Args {
			args[i] = AsPolicy(arg)
		}
		return chain(e.Op, args)
	case e.Op == opCall && e.fn.name == "?" && e.Args[0].Op == OpConst && bare(e.Args[1]).Op == OpColumn:
		if list, ok := asList(e.Args[0].Value, e.Args[1]); ok {
			return list
		}
	}
	if !e.CanFail() {
		return e
	}
	return &Expr{Op: opQuiet, Type: boolean, Args: []*Expr{e}}
}

// asList returns array ? column as an IN, which an index can use.
func asList(array types.Value, column *Expr) (*Expr, bool) {
	if array.Null || jsonb.Open(array.Text).Kind() != jsonb.Array {
		return nil, false
	}
	var names []*Expr
	for element := range jsonb.Open(array.Text).Elements() {
		if element.Kind() == jsonb.String {
			names = append(names, NewConst(types.Value{Type: tText.Type(), Text: element.Text()}))
		}
	}
	if names == nil {
		return newBool(false), true
	}
	list, err := member(column, names, tText, 0)
	return list, err == nil
}

// AnyOf joins conditions by OR. It is false if there are none.
func AnyOf(conditions ...*Expr) *Expr {
	if len(conditions) == 0 {
		return newBool(false)
	}
	return logic(OpOr, conditions...)
}

// quiet evaluates an opQuiet.
func (ev *evaluator) quiet(e *Expr, sel []int32) batch.Vector {
	passed, _ := e.Args[0].Select(ev.batch, sel, nil, ev.brake)
	out := batch.NewVector(boolean, len(sel))
	for i, row := range sel {
		_, found := slices.BinarySearch(passed, row)
		mark(out.Bits(), i, found)
	}
	return out
}
