package codec

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/types"
)

// copyRows copies in bulk an array that already is in its column's layout, or nearly.
// It checks the values under NULLs too, since a vector must have well-formed ones there.
func (s *arrowSource) copyRows(field, from, to int, column *types.Column) (batch.Vector, bool) {
	values, id := s.record.Column(field), column.Type.ID
	v, ok := batch.Vector{Type: column.Type, Len: to - from}, false
	switch a := values.(type) {
	case *array.Boolean:
		if ok = id == types.Boolean; ok {
			v.Words = copyBits(a.Data().Buffers()[1].Bytes(), a.Offset()+from, v.Len)
		}
	case *array.Int32:
		if ok = id == types.Integer || id == types.Bigint; ok {
			v.Words = widen(a.Values()[from:to])
		}
	case *array.Int64:
		if ok = id == types.Bigint || id == types.Integer && allFitInt32(a.Values()[from:to]); ok {
			v.Words = copyWords(a.Values()[from:to])
		}
	case *array.Float64:
		if ok = id == types.Double; ok {
			v.Words = copyWords(a.Values()[from:to])
		}
	case *array.Timestamp:
		micros := a.DataType().(*arrow.TimestampType).Unit == arrow.Microsecond
		if ok = micros && column.Type.Rounded == 0 && (id == types.Timestamp || id == types.Timestamptz) && allInRange(a.Values()[from:to]); ok {
			v.Words = copyWords(a.Values()[from:to])
		}
	case *array.String:
		ok = id == types.Text && copyText(&v, a.ValueOffsets()[from:to+1], stringData(a))
	case *array.LargeString:
		ok = id == types.Text && copyText(&v, a.ValueOffsets()[from:to+1], stringData(a))
	}
	valid, offset := values.NullBitmapBytes(), values.Data().Offset()+from
	if !ok || len(valid) == 0 || values.Data().NullN() == 0 || bitutil.CountSetBits(valid, offset, v.Len) == v.Len {
		return v, ok
	}
	v.Valid = copyBits(valid, offset, v.Len)
	return v, !column.NotNull
}

func copyBits(src []byte, offset, n int) batch.Bitmap {
	bits := batch.NewBitmap(n, false)
	bitutil.CopyBitmap(src, offset, n, arrow.GetBytes([]uint64(bits)), 0)
	return bits
}

// copyWords appends rather than making a slice, which would be zeroed first.
func copyWords[T int64 | float64 | arrow.Timestamp](values []T) []uint64 {
	return append([]uint64(nil), arrow.GetData[uint64](arrow.GetBytes(values))...)
}

func widen(values []int32) []uint64 {
	words := make([]uint64, len(values))
	for i, n := range values {
		words[i] = uint64(n)
	}
	return words
}

func allFitInt32(values []int64) bool {
	var lost int64
	for _, n := range values {
		lost |= n ^ int64(int32(n))
	}
	return lost == 0
}

// allInRange reports whether the timestamps are valid. Only a negative one can fail to be.
func allInRange(timestamps []arrow.Timestamp) bool {
	var signs arrow.Timestamp
	for _, micros := range timestamps {
		signs |= micros
	}
	return signs >= 0 || !slices.ContainsFunc(timestamps, func(micros arrow.Timestamp) bool { return datetime.CheckTimestamp(int64(micros)) != nil })
}

// copyText copies strings, and reports whether their offsets are in order and each is good text.
func copyText[T int32 | int64](v *batch.Vector, offsets []T, data []byte) bool {
	first, last := int(offsets[0]), int(offsets[len(offsets)-1])
	if first < 0 || first > last || last > len(data) || last-first > maxInputBytes {
		return false
	}
	words, previous := make([]uint64, len(offsets)), offsets[0]
	for i, offset := range offsets {
		if offset < previous {
			return false
		}
		words[i], previous = uint64(int(offset)-first), offset
	}
	v.Words, v.Data = words, append([]byte(nil), data[first:last]...)
	if isPlainASCII(v.Data) {
		return true
	}
	// The parts of good text are good too, unless they were cut inside a character.
	for _, start := range words {
		if start < uint64(len(v.Data)) && !utf8.RuneStart(v.Data[start]) {
			return false
		}
	}
	return types.CheckText(borrow(v.Data)) == nil
}

// isPlainASCII reports whether every byte is from 1 to 127, looking at eight at a time.
func isPlainASCII(text []byte) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word | (word - ones) // taking 1 from a zero byte sets its high bit
	}
	for _, c := range text {
		seen |= uint64(c | (c - 1))
	}
	return seen&highBits == 0
}
