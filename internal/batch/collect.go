package batch

import "github.com/viewd-db/viewd/internal/types"

// Collect returns a copy of one column of rows that lie in several batches: value i is from row rows[i] of sources[i].
// There must be at least one.
func Collect(sources []*Batch, column int, rows []int32) Vector {
	out := EmptyVector(sources[0].Cols[column].Type, len(rows))
	out.Extend(len(rows))
	sources = sources[:len(rows)]
	switch out.Type.Layout() {
	case types.Bits:
		for i, row := range rows {
			out.Bits().Set(i, sources[i].Cols[column].Bits().Get(int(row)))
		}
	case types.Decimals:
		values := out.Decimals()
		for i, row := range rows {
			values[i] = sources[i].Cols[column].Decimals()[row]
		}
	case types.Bytes:
		size := 0
		for i, row := range rows {
			size += len(sources[i].Cols[column].Bytes(int(row)))
			out.Words[i+1] = uint64(size)
		}
		out.Announce(size)
		out.Data = make([]byte, size)
		for i, row := range rows {
			copy(out.Data[out.Words[i]:], sources[i].Cols[column].Bytes(int(row)))
		}
	default:
		for i, row := range rows {
			out.Words[i] = sources[i].Cols[column].Words[row]
		}
	}
	for i, row := range rows {
		if sources[i].Cols[column].IsNull(int(row)) {
			out.SetNull(i)
		}
	}
	return out
}
