// Package simd compares a column with a constant, many values an instruction where the processor allows,
// and prefetches memory.
//
// Every comparison is turned into one question, whether a value lies in a closed interval,
// so a type needs one kernel and not six. The kernels allocate nothing.
package simd

import (
	"cmp"
	"math"
)

// wordBits is how many values one word of output answers for. The vector kernels take only whole words.
const wordBits = 64

// CompareInts sets bit i of out to values[i] op c. It writes one word for every 64 values or part
// of that, with zeros past the last value, and leaves the rest of out alone.
func CompareInts(op Op, values []int64, c int64, out []uint64) {
	if len(values) == 1 { // a commit of one row is not worth an interval
		out[0] = bit(op.Holds(cmp.Compare(values[0], c)))
		return
	}
	low, high := c, c
	switch op {
	case Le, Gt:
		low = math.MinInt64
	case Ge, Lt:
		high = math.MaxInt64
	}
	invert := -bit(op == Ne || op == Gt || op == Lt)
	if words := len(values) / wordBits; words > 0 && vectorized {
		intsWithinVector(values, low, high, invert, out[:words:len(out)])
		values, out = values[words*wordBits:], out[words:]
	}
	intsWithin(values, low, high, invert, out)
}

// CompareFloats is CompareInts for floats in PostgreSQL's order:
// -0 equals 0, and every NaN equals every other and is above all numbers.
func CompareFloats(op Op, values []float64, c float64, out []uint64) {
	if len(values) == 1 {
		out[0] = bit(op.Holds(cmp.Compare(-c, -values[0]))) // mirrored, as cmp puts NaN at the bottom
		return
	}
	// No interval holds a NaN, so the operators that take in the top of the order are the inverted ones.
	low, high := math.Inf(-1), c
	inverted := op == Ne || op == Gt || op == Ge
	switch {
	case c != c && (op == Le || op == Gt): // all or nothing: the interval stays empty
		inverted = op == Le
	case c != c: // the interval of all numbers
		high, inverted = math.Inf(1), op == Eq || op == Ge
	case op == Eq || op == Ne:
		low = c
	case op == Le || op == Gt:
	case c == low: // nothing is below -Infinity
		high = math.NaN()
	default:
		high = math.Nextafter(c, low)
	}
	invert := -bit(inverted)
	if words := len(values) / wordBits; words > 0 && vectorized {
		floatsWithinVector(values, low, high, invert, out[:words:len(out)])
		values, out = values[words*wordBits:], out[words:]
	}
	floatsWithin(values, low, high, invert, out)
}

// intsWithin sets a bit for each value from low to high, then flips the bits that invert has set.
func intsWithin(values []int64, low, high int64, invert uint64, out []uint64) {
	span := uint64(high - low)
	for w := 0; len(values) > 0; w++ {
		n := min(len(values), wordBits)
		var word uint64
		for i := n - 1; i >= 0; i-- {
			word = word<<1 | bit(uint64(values[i]-low) <= span)
		}
		out[w], values = word^invert>>(wordBits-n), values[n:]
	}
}

// floatsWithin is intsWithin for floats.
func floatsWithin(values []float64, low, high float64, invert uint64, out []uint64) {
	for w := 0; len(values) > 0; w++ {
		n := min(len(values), wordBits)
		var word uint64
		for i := n - 1; i >= 0; i-- {
			word = word<<1 | bit(low <= values[i])&bit(values[i] <= high)
		}
		out[w], values = word^invert>>(wordBits-n), values[n:]
	}
}
