package live

import (
	"iter"
	"slices"
	"time"
)

// Version is a whole result as of one commit. It never changes, so it may be kept and read from
// any goroutine. Versions share their rows: don't change what a row points to.
//
// The rows are in the query's order. Without ORDER BY they are sorted by the result's key,
// or by all its columns if it has none.
type Version[T any] struct {
	// Seq is the commit as of which the rows are right.
	Seq uint64
	// Watermark is the latest that has arrived, for a result that reads a stream with one. Until then it is zero.
	Watermark time.Time

	_    [0]*T  // so that it can't be converted to a version of another type
	rows *tree  // nil in the zero Version
	tag  uint64 // the last Modify that the rows reflect
}

// Len returns the number of rows.
func (v Version[T]) Len() int {
	if v.rows == nil {
		return 0
	}
	return v.rows.Len()
}

// At returns row i, counting from 0, in O(log n). It panics if there is no such row.
func (v Version[T]) At(i int) T {
	if i < 0 || i >= v.Len() {
		panic("viewd: Version.At called with a position out of range")
	}
	e, _ := v.rows.GetAt(i)
	return rowOf[T](e)
}

// All yields the rows in order.
func (v Version[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		if v.rows != nil {
			v.rows.Scan(func(e *entry) bool { return yield(rowOf[T](e)) })
		}
	}
}

// Rows returns the rows in order, in a new slice.
func (v Version[T]) Rows() []T { return slices.AppendSeq(make([]T, 0, v.Len()), v.All()) }
