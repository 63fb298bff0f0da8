package live

import (
	"time"

	"github.com/viewd-db/viewd/internal/event"
)

// Sorted is the rows of a Copy without its goroutine, for an owner that receives the batches itself
// and learns the columns only at run time.
type Sorted[T any] struct{ table *table }

// NewSorted takes a subscription's order, key and retention, and a function that makes a T of a row.
func NewSorted[T any](order []event.Order, key []string, retention time.Duration, convert func(event.Rows, int) T) Sorted[T] {
	return Sorted[T]{newTable(order, key, retention, func(rows event.Rows) ([]*entry, error) {
		entries := make([]*entry, rows.Len())
		for i := range entries {
			entries[i] = newEntry(convert(rows, i))
		}
		return entries, nil
	})}
}

// Apply takes in a batch.
func (s Sorted[T]) Apply(b *event.ChangeEventBatch) error { return s.table.apply(b, time.Now()) }

// First returns up to n rows from the start, and how many there are in all. It lets go of those that have aged out.
func (s Sorted[T]) First(n int) (rows []T, total int) {
	s.table.trim(time.Now())
	s.table.rows.Scan(func(e *entry) bool {
		if len(rows) < n {
			rows = append(rows, rowOf[T](e))
		}
		return len(rows) < n
	})
	return rows, s.table.rows.Len()
}
