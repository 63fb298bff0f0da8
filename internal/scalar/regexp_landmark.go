package scalar

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// landmark is some text that every match of a pattern has. Looking for it is many times quicker than package regexp,
// which does that only for text at the very start of a pattern. The zero value is no landmark.
type landmark struct {
	text   string
	before int // the most characters of a match that can precede it, or unbounded
}

const (
	unbounded = -1
	// maxLandmarkRunes keeps the search for one linear in the text.
	maxLandmarkRunes = 16
)

// landmarkOf returns the first one in a sound pattern of package regexp.
func landmarkOf(source string) landmark {
	tree, _ := syntax.Parse(source, syntax.Perl)
	before := 0
	for parts := []*syntax.Regexp{tree}; len(parts) > 0; {
		part := parts[0]
		switch parts = parts[1:]; part.Op {
		case syntax.OpConcat, syntax.OpCapture:
			parts = append(part.Sub[:len(part.Sub):len(part.Sub)], parts...)
		case syntax.OpLiteral:
			if text := string(part.Rune[:min(len(part.Rune), maxLandmarkRunes)]); part.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
				return landmark{text, before}
			}
			before = unbounded
		case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
			if before != unbounded {
				before++
			}
		case syntax.OpBeginText:
			return landmark{} // an anchored search gives up sooner by itself
		default:
			before = unbounded
		}
	}
	return landmark{}
}

// skip returns a byte, from the given one on, before which no match starts; or -1 if there is no match at all.
func (l landmark) skip(text string, from int) int {
	at := strings.Index(text[from:], l.text)
	switch {
	case at < 0:
		return -1
	case l.before == unbounded:
		return from
	}
	at += from
	for range l.before {
		_, size := utf8.DecodeLastRuneInString(text[from:at])
		at -= size
	}
	return at
}
