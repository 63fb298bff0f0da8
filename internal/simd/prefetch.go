package simd

import "unsafe"

// Prefetch starts to bring *p into this core's cache, ready to be written, and doesn't wait for it.
// It reads nothing, so p may be nil or guarded by a lock.
func Prefetch[T any](p *T) { prefetch(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Ahead returns the item that a loop will come to some steps after item i, or the last. A step is about as
// many turns as a miss of the cache takes. A loop that follows n pointers prefetches n steps ahead, n-1, and so on.
func Ahead[T any](items []T, i, steps int) *T { return &items[min(i+6*steps, len(items)-1)] }
