//go:build !amd64

package simd

import "unsafe"

const vectorized = false

func intsWithinVector(values []int64, low, high int64, invert uint64, out []uint64) {
	intsWithin(values[:len(out)*wordBits], low, high, invert, out)
}

func floatsWithinVector(values []float64, low, high float64, invert uint64, out []uint64) {
	floatsWithin(values[:len(out)*wordBits], low, high, invert, out)
}

func prefetch(unsafe.Pointer, uintptr) {}
