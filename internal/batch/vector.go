package batch

import (
	"unsafe"

	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/types"
)

// DecimalWords is the size of a numeric in words.
const DecimalWords = int(unsafe.Sizeof(decimal.Decimal{}) / 8)

// Vector is one column. Its buffers are those of an Arrow boolean, int64, float64,
// fixed-size binary or large string array, by the layout of its type.
//
// Whoever makes a vector may fill it; once handed on it never changes, so it is shared freely.
// The value under a NULL is well-formed but means nothing.
type Vector struct {
	Type  types.Type
	Len   int
	Valid Bitmap   // nil when no value is NULL
	Words []uint64 // the values; for Bytes, Len+1 offsets into Data
	Data  []byte
}

// NewVector returns n zero values, to be set in place through Bits, Ints, Floats or Decimals.
func NewVector(t types.Type, n int) Vector {
	return Vector{Type: t, Len: n, Words: make([]uint64, wordsFor(t.Layout(), n))}
}

// EmptyVector returns a vector to append to, with room for n values.
func EmptyVector(t types.Type, n int) Vector {
	return Vector{Type: t, Words: make([]uint64, wordsFor(t.Layout(), 0), wordsFor(t.Layout(), n))}
}

// Repeat returns n copies of a value.
func Repeat(value types.Value, n int) Vector {
	if value.Type.Layout() == types.Bits && !value.Null {
		return Vector{Type: value.Type, Len: n, Words: NewBitmap(n, value.Bool)}
	}
	v := EmptyVector(value.Type, n)
	v.Announce(n * len(value.Text))
	for range n {
		v.AppendValue(value)
	}
	return v
}

func wordsFor(layout types.Layout, n int) int {
	switch layout {
	case types.Bits:
		return BitmapWords(n)
	case types.Decimals:
		return n * DecimalWords
	case types.Bytes:
		return n + 1
	default:
		return n
	}
}

// Bits returns the values of a boolean vector.
func (v *Vector) Bits() Bitmap { return v.Words }

// Ints returns the values of a vector of integers, dates or timestamps.
func (v *Vector) Ints() []int64 { return view[int64](v) }

// Floats returns the values of a double precision vector.
func (v *Vector) Floats() []float64 { return view[float64](v) }

// Decimals returns the values of a numeric vector.
func (v *Vector) Decimals() []decimal.Decimal { return view[decimal.Decimal](v) }

func view[T any](v *Vector) []T {
	var item T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Words))), len(v.Words)/int(unsafe.Sizeof(item)/8))
}

// Bytes returns text value i. The caller must not change it.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Words[i]:v.Words[i+1]] }

// Text returns text value i without copying it, so the string keeps the whole vector's text alive.
func (v *Vector) Text(i int) string {
	b := v.Bytes(i)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Valid != nil && !v.Valid.Get(i) }

// SetNull makes value i NULL.
func (v *Vector) SetNull(i int) {
	if v.Valid == nil {
		v.Valid = NewBitmap(v.Len, true)
	}
	v.Valid.Set(i, false)
}

// Value returns value i. Text is shared as by Text.
func (v *Vector) Value(i int) (value types.Value) {
	v.Load(&value, i)
	return value
}

// Load is Value in place, which saves copying one. The value must be zero, or from a vector of this layout.
func (v *Vector) Load(value *types.Value, i int) {
	if v.IsNull(i) {
		*value = types.Null(v.Type)
		return
	}
	value.Type, value.Null = v.Type, false
	switch v.Type.Layout() {
	case types.Bits:
		value.Bool = v.Bits().Get(i)
	case types.Ints:
		value.Int = v.Ints()[i]
	case types.Floats:
		value.Float = v.Floats()[i]
	case types.Decimals:
		value.Decimal = v.Decimals()[i]
	case types.Bytes:
		value.Text = v.Text(i)
	}
}

// Size returns the bytes that the vector keeps alive.
func (v *Vector) Size() int {
	return int(unsafe.Sizeof(*v)) + 8*(cap(v.Valid)+cap(v.Words)) + cap(v.Data)
}
