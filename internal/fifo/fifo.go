// Package fifo is a queue that reuses its memory.
package fifo

// Queue gives items back in the order in which they came. The zero value is empty.
type Queue[T any] struct {
	items []T // from head on
	head  int
}

// Items returns those that wait, oldest first. It is good until the next Push.
func (q *Queue[T]) Items() []T { return q.items[q.head:] }

// Len returns how many wait.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	if len(q.items) == cap(q.items) && q.head >= len(q.items)/2 {
		kept := copy(q.items, q.Items())
		clear(q.items[kept:])
		q.items, q.head = q.items[:kept], 0
	}
	q.items = append(q.items, item)
}

// Pop takes the oldest item, of which there must be one.
func (q *Queue[T]) Pop() (item T) {
	item, q.items[q.head] = q.items[q.head], item
	if q.head++; q.Len() == 0 {
		q.items, q.head = q.items[:0], 0
	}
	return item
}
