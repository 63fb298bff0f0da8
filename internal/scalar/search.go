package scalar

import (
	"iter"
	"strings"
)

// longPart is the length beyond which package strings is not trusted with a search:
// in a text that repeats itself, it may compare the whole part at every few bytes.
const longPart = 256

// cutAt is strings.Cut, in time that is linear in the two lengths. For a long part it searches as Knuth, Morris and Pratt do.
func cutAt(text, part string) (before, after string, found bool) {
	if len(part) <= longPart || len(part) >= len(text) {
		return strings.Cut(text, part)
	}
	// borders[i] is the length of the longest proper prefix of part[:i+1] that also ends it.
	borders := make([]int32, len(part))
	extend := func(matched int32, c byte) int32 {
		for matched > 0 && part[matched] != c {
			matched = borders[matched-1]
		}
		if part[matched] == c {
			matched++
		}
		return matched
	}
	for i := 1; i < len(part); i++ {
		borders[i] = extend(borders[i-1], part[i])
	}
	var matched int32
	for i := range len(text) {
		if matched = extend(matched, text[i]); int(matched) == len(part) {
			return text[:i+1-len(part)], text[i+1:], true
		}
	}
	return text, "", false
}

// splitAt is strings.SplitSeq by cutAt, for a separator that is not empty.
func splitAt(text, separator string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest, more := text, true; more; {
			var field string
			if field, rest, more = cutAt(rest, separator); !yield(field) {
				return
			}
		}
	}
}

// countOf is strings.Count by cutAt, for a part that is not empty.
func countOf(text, part string) int {
	if len(part) <= longPart {
		return strings.Count(text, part)
	}
	n := -1
	for range splitAt(text, part) {
		n++
	}
	return n
}
