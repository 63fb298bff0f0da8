// Package rowkey turns rows into bytes that sort as PostgreSQL sorts the rows.
package rowkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/types"
)

// SortKey is one term of an ORDER BY.
type SortKey struct {
	Column           int
	Desc, NullsFirst bool
}

// Codec turns rows into row keys, whose bytes sort as the rows do, and back. Goroutines may share one.
//
// A row key has a field for each column: first those of the order, then the others, ascending, which gives
// ties a fixed order. Values that are equal in SQL have equal fields, and no field is a prefix of another.
// What tells such values apart, as the scale does 1.0 and 1.00, comes last, in reverse order of the fields.
type Codec struct {
	fields  []keyField
	formed  []keyField // those that can leave something out, in reverse order
	ordered int        // how many of the fields belong to the order
}

type keyField struct {
	SortKey
	id types.ID
}

// A field starts with one of these. The bytes of a value follow, complemented in a descending field.
const (
	nullBeforeTag = iota
	valueTag
	nullAfterTag
)

const (
	signBit = 1 << 63
	// decimalField is a decimal's key without the scale that ends it.
	decimalField = decimal.KeySize - 2
	// In a field of the Bytes layout, a zero byte is followed by one of these.
	endOfBytes, zeroInBytes = 0, 1
)

// NewCodec returns the codec for rows of the given columns.
func NewCodec(columns []types.Type, order []SortKey) *Codec {
	c := &Codec{}
	add := func(key SortKey) {
		if !slices.ContainsFunc(c.fields, func(f keyField) bool { return f.Column == key.Column }) {
			c.fields = append(c.fields, keyField{key, columns[key.Column].ID})
		}
	}
	for _, key := range order {
		add(key)
	}
	c.ordered = len(c.fields)
	for column := range columns {
		add(SortKey{Column: column})
	}
	for _, f := range slices.Backward(c.fields) {
		if f.hasForm() {
			c.formed = append(c.formed, f)
		}
	}
	return c
}

// Append appends the key of one row.
func (c *Codec) Append(dst []byte, cols []batch.Vector, row int) []byte {
	return c.AppendRest(c.AppendPeers(dst, cols, row), cols, row)
}

// AppendPeers appends the part of a row's key that Peers returns, which may be enough to tell that the rest isn't needed.
func (c *Codec) AppendPeers(dst []byte, cols []batch.Vector, row int) []byte {
	for _, f := range c.fields[:c.ordered] {
		dst = f.append(dst, &cols[f.Column], row)
	}
	return dst
}

// AppendRest appends what follows AppendPeers in a row's key.
func (c *Codec) AppendRest(dst []byte, cols []batch.Vector, row int) []byte {
	for _, f := range c.fields[c.ordered:] {
		dst = f.append(dst, &cols[f.Column], row)
	}
	for _, f := range c.formed {
		if v := &cols[f.Column]; !v.IsNull(row) {
			dst = appendForm(dst, v, row)
		}
	}
	return dst
}

// Peers returns the prefix that a key shares with just those rows that tie with it in the order.
func (c *Codec) Peers(key []byte) []byte {
	n := 0
	for _, f := range c.fields[:c.ordered] {
		n += f.size(key[n:])
	}
	return key[:n:n]
}

// Decode adds the row that a key stands for to out, which may have further columns.
func (c *Codec) Decode(out *batch.Batch, key []byte) {
	for _, f := range c.fields {
		key = f.decode(&out.Cols[f.Column], key)
	}
	out.Len++
}

// DecodeColumn adds one value of the row that a key stands for to out.
func (c *Codec) DecodeColumn(out *batch.Vector, key []byte, column int) {
	for _, f := range c.fields {
		if f.Column == column {
			f.decode(out, key)
			return
		}
		_, _, key = f.cut(key)
	}
}

func (f keyField) hasForm() bool {
	return f.id.Layout() == types.Floats || f.id.Layout() == types.Decimals || f.id.IsKeyed()
}

// mask is what the bytes of the field's values are XORed with.
func (f keyField) mask() byte { return -byte(types.Bit(f.Desc)) }

func (f keyField) complement(value []byte) {
	if f.Desc {
		for i := range value {
			value[i] = ^value[i]
		}
	}
}

func (f keyField) append(dst []byte, v *batch.Vector, row int) []byte {
	switch {
	case v.IsNull(row) && f.NullsFirst:
		return append(dst, nullBeforeTag)
	case v.IsNull(row):
		return append(dst, nullAfterTag)
	}
	dst = append(dst, valueTag)
	start := len(dst)
	switch f.id.Layout() {
	case types.Bits:
		dst = append(dst, byte(types.Bit(v.Bits().Get(row))))
	case types.Ints:
		dst = binary.BigEndian.AppendUint64(dst, v.Words[row]^signBit)
	case types.Floats:
		dst = binary.BigEndian.AppendUint64(dst, uint64(types.FloatRank(v.Floats()[row]))^signBit)
	case types.Decimals:
		dst = v.Decimals()[row].AppendKey(dst)[:start+decimalField]
	case types.Bytes:
		value := types.KeyOf(f.id, v.Bytes(row))
		for zero := bytes.IndexByte(value, 0); zero >= 0; zero = bytes.IndexByte(value, 0) {
			dst, value = append(append(dst, value[:zero]...), 0, zeroInBytes), value[zero+1:]
		}
		dst = append(append(dst, value...), 0, endOfBytes)
	}
	f.complement(dst[start:])
	return dst
}

// appendForm appends what a field leaves out of a value, such that it can be read from its end.
func appendForm(dst []byte, v *batch.Vector, row int) []byte {
	switch {
	case v.Type.Layout() == types.Floats:
		return append(dst, byte(types.Bit(v.Words[row] == signBit))) // -0
	case v.Type.Layout() == types.Decimals:
		var key [decimal.KeySize]byte
		return append(dst, v.Decimals()[row].AppendKey(key[:0])[decimalField:]...)
	case v.Type.ID.IsKeyed():
		_, form := types.SplitKeyed(v.Bytes(row))
		return types.AppendForm(dst, form)
	}
	return dst
}

// size returns the length of the field that starts key.
func (f keyField) size(key []byte) int {
	if key[0] != valueTag {
		return 1
	}
	switch f.id.Layout() {
	case types.Bits:
		return 1 + 1
	case types.Decimals:
		return 1 + decimalField
	case types.Bytes:
		for n := 1; ; {
			if n += bytes.IndexByte(key[n:], f.mask()) + 2; key[n-1]^f.mask() == endOfBytes {
				return n
			}
		}
	default:
		return 1 + 8
	}
}

// cut takes the field off the start of key and its form off the end. The value of a NULL is empty.
func (f keyField) cut(key []byte) (value, form, rest []byte) {
	start, end := f.size(key), len(key)
	switch {
	case key[0] != valueTag:
	case f.id.Layout() == types.Floats:
		end--
	case f.id.Layout() == types.Decimals:
		end -= decimal.KeySize - decimalField
	case f.id.IsKeyed():
		end = len(types.KeyOf(f.id, key))
	}
	return key[1:start], key[end:], key[start:end]
}

// decode adds the field's value to out, and returns the key without it.
func (f keyField) decode(out *batch.Vector, key []byte) []byte {
	if key[0] == valueTag { // the commonest values have a short cut
		switch layout := f.id.Layout(); {
		case layout == types.Ints:
			out.AppendInt(int64(binary.BigEndian.Uint64(key[1:]) ^ signBit ^ -types.Bit(f.Desc)))
			return key[1+8:]
		case layout == types.Bytes && !f.Desc && !f.id.IsKeyed():
			if end := 1 + bytes.IndexByte(key[1:], 0); key[end+1] == endOfBytes {
				out.Data = append(out.Data, key[1:end]...)
				out.EndText()
				return key[end+2:]
			}
		}
	}
	value, form, rest := f.cut(key)
	if len(value) == 0 {
		out.AppendNull()
		return rest
	}
	var plain [decimal.KeySize]byte
	f.complement(plain[:copy(plain[:], value)])
	switch word := int64(binary.BigEndian.Uint64(plain[:]) ^ signBit); f.id.Layout() {
	case types.Bits:
		out.AppendBool(plain[0] != 0)
	case types.Floats:
		out.AppendFloat(floatOfRank(word, form[0] != 0))
	case types.Decimals:
		copy(plain[decimalField:], form)
		out.AppendDecimal(decimal.FromKey(plain[:]))
	case types.Bytes:
		start := len(out.Data)
		for len(value) > 0 { // each stretch ends in a zero and its mark
			zero := bytes.IndexByte(value, f.mask())
			out.Data, value = append(out.Data, value[:zero+1]...), value[zero+2:]
		}
		out.Data = out.Data[:len(out.Data)-1] // the last zero was the end
		f.complement(out.Data[start:])
		out.Data = append(out.Data, form...)
		out.EndText()
	}
	return rest
}

// floatOfRank undoes types.FloatRank.
func floatOfRank(rank int64, negativeZero bool) float64 {
	switch {
	case rank == math.MaxInt64:
		return math.NaN()
	case rank < 0 || negativeZero:
		return math.Float64frombits(uint64(-rank) | signBit)
	}
	return math.Float64frombits(uint64(rank))
}
