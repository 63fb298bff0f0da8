package scalar

import (
	"slices"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/types"
)

// AsMembership takes x = ANY (array) apart. The condition is true if value equals one of the rows that
// elements gives, which are distinct and not NULL. Value compares directly with them.
func (e *Expr) AsMembership() (value *Expr, elements *SetCall, ok bool) {
	if e.Op != opCall || e.fn.name != "any=" {
		return nil, nil, false
	}
	array := e.Args[1]
	value, element, err := unify(simd.Eq, e.Args[0], NewColumn(0, array.Type.Elem()), 0)
	if err != nil || firstFailed(value) != nil {
		return nil, nil, false
	}
	fn := takes(tAnyArray).yields(element.Type.ID, func(x *expansion) error { return putDistinct(x, element) })
	return value, &SetCall{Args: []*Expr{array}, Columns: types.Schema{{Type: element.Type}}, fn: &fn, memo: new(atomic.Value)}, true
}

// putDistinct converts the elements before it compares them, since a conversion can make two of them equal.
func putDistinct(x *expansion, convert *Expr) error {
	values := slices.DeleteFunc(slices.Collect(elementsOf(x.args[0])), func(v types.Value) bool { return v.Null })
	if convert.Op != OpColumn {
		for chunk := range slices.Chunk(values, batch.MaxRows) {
			rows := batch.New([]types.Type{x.args[0].Type.Elem()}, len(chunk))
			for _, v := range chunk {
				rows.Cols[0].AppendValue(v)
			}
			rows.Len = len(chunk)
			converted, failures := convert.Eval(rows, batch.All(rows.Len), x.brake)
			if len(failures) > 0 {
				return failures[0].Err
			}
			for i := range chunk {
				chunk[i] = converted.Value(i)
			}
		}
	}
	slices.SortStableFunc(values, types.Compare)
	return x.putAll(slices.Values(slices.CompactFunc(values, func(a, b types.Value) bool { return types.Compare(a, b) == 0 })))
}
