// Package batch holds rows as columns in Arrow's memory layout, and the changes made of them.
//
// A selection, always named sel, is a strictly ascending list of row positions.
package batch

import (
	"slices"
	"unsafe"

	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/types"
)

// MaxRows is the most rows in a batch inside the engine, which lets scratch space have a fixed size.
// Only a finished result, on its way to a user, may be longer.
const MaxRows = 4096

// Batch is Len rows. It may have no columns. Like its vectors, it never changes once handed on.
type Batch struct {
	Len  int
	Cols []Vector
}

// New returns an empty batch with room for n rows. Whoever appends to its vectors also sets Len.
func New(columns []types.Type, n int) *Batch {
	b := &Batch{Cols: make([]Vector, len(columns))}
	for c, t := range columns {
		b.Cols[c] = EmptyVector(t, n)
	}
	return b
}

// FromValues builds a batch row by row.
func FromValues(columns []types.Type, rows ...[]types.Value) *Batch {
	b := New(columns, len(rows))
	for _, row := range rows {
		for c, value := range row {
			b.Cols[c].AppendValue(value)
		}
	}
	b.Len = len(rows)
	return b
}

var everyRow = ascending(MaxRows)

func ascending(n int) []int32 {
	sel := make([]int32, n)
	for i := range sel {
		sel[i] = int32(i)
	}
	return sel
}

// All returns the selection of rows 0 to n-1. It is shared, and must not be changed.
func All(n int) []int32 {
	if n > MaxRows {
		return ascending(n)
	}
	return everyRow[:n:n]
}

// Without appends to dst the rows of sel that are not in the selection drop. dst may be sel[:0].
func Without(dst, sel, drop []int32) []int32 {
	for _, row := range sel {
		for len(drop) > 0 && drop[0] < row {
			drop = drop[1:]
		}
		if len(drop) == 0 || drop[0] != row {
			dst = append(dst, row)
		}
	}
	return dst
}

// Types returns the types of the columns.
func (b *Batch) Types() []types.Type {
	list := make([]types.Type, len(b.Cols))
	for c := range b.Cols {
		list[c] = b.Cols[c].Type
	}
	return list
}

// AppendRows adds the given rows of src.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for c := range b.Cols {
		b.Cols[c].AppendRows(&src.Cols[c], rows)
	}
	b.Len += len(rows)
}

// AppendAll adds every row of src.
func (b *Batch) AppendAll(src *Batch) {
	for c := range b.Cols {
		b.Cols[c].AppendAll(&src.Cols[c])
	}
	b.Len += src.Len
}

// Take returns a copy of the given rows, which may repeat and come in any order.
func (b *Batch) Take(rows []int32) *Batch {
	out := &Batch{Len: len(rows), Cols: make([]Vector, len(b.Cols))}
	for c := range b.Cols {
		out.Cols[c] = b.Cols[c].Take(rows)
	}
	return out
}

// Clone returns a copy with no spare room.
func (b *Batch) Clone() *Batch {
	out := &Batch{Len: b.Len, Cols: slices.Clone(b.Cols)}
	for c := range out.Cols {
		v := &out.Cols[c]
		if len(v.Data) >= memory.Large {
			memory.Reserve(len(v.Data))
		}
		v.Valid, v.Words, v.Data = slices.Clone(v.Valid), slices.Clone(v.Words), slices.Clone(v.Data)
	}
	return out
}

// Select is Take for a selection. It returns b itself when all rows are selected, and nil when none is.
func (b *Batch) Select(sel []int32) *Batch {
	switch len(sel) {
	case 0:
		return nil
	case b.Len:
		return b
	}
	return b.Take(sel)
}

// Project returns the given columns, sharing their memory.
func (b *Batch) Project(columns []int) *Batch {
	return &Batch{Len: b.Len, Cols: types.Pick(b.Cols, columns)}
}

// Concat joins batches into one, however long that is.
func Concat(columns []types.Type, parts []*Batch) *Batch {
	if len(parts) == 1 {
		return parts[0]
	}
	n := 0
	for _, part := range parts {
		n += part.Len
	}
	out := New(columns, n)
	for c := range out.Cols {
		text := 0
		for _, part := range parts {
			text += len(part.Cols[c].Data)
		}
		out.Cols[c].Data = slices.Grow(out.Cols[c].Data, text)
	}
	for _, part := range parts {
		out.AppendAll(part)
	}
	return out
}

// Size returns the bytes that the batch keeps alive. A nil batch has none.
func (b *Batch) Size() int {
	if b == nil {
		return 0
	}
	size := int(unsafe.Sizeof(*b))
	for c := range b.Cols {
		size += b.Cols[c].Size()
	}
	return size
}
