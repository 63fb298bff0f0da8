package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var vectorized = cpu.X86.HasAVX2

// intsWithinVector is intsWithin for the first 64*len(out) values. out must not be empty.
//
//go:noescape
func intsWithinVector(values []int64, low, high int64, invert uint64, out []uint64)

// floatsWithinVector is floatsWithin for the first 64*len(out) values. out must not be empty.
//
//go:noescape
func floatsWithinVector(values []float64, low, high float64, invert uint64, out []uint64)

//go:noescape
func prefetch(p unsafe.Pointer, bytes uintptr)
