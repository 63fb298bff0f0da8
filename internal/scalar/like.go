package scalar

import (
	"strings"
	"unsafe"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

var (
	errEscapeAtEnd = sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character").
			WithHint("Double the escape character to match it.")
	errLongEscape = sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string").
			WithHint("ESCAPE takes one character, or none.")
)

// likeEscape rewrites a pattern so that its escape character is the backslash.
func likeEscape(dst []byte, pattern, escape string) ([]byte, error) {
	if length(escape) > 1 {
		return nil, errLongEscape
	}
	for escaped := false; pattern != ""; {
		char := pattern[:charBytes(pattern)]
		pattern = pattern[len(char):]
		switch {
		case escaped:
			dst, escaped = append(dst, char...), false
		case char == escape:
			dst, escaped = append(dst, '\\'), true
		case char == `\`:
			dst = append(dst, `\\`...)
		default:
			dst = append(dst, char...)
		}
	}
	return dst, nil
}

// like matches text against a pattern whose escape character is the backslash.
//
// On a mismatch only the latest % takes more text: whatever an earlier one could take, that one can too.
// So the cost is at most the product of the two lengths. As in PostgreSQL, an escape at the end
// of the pattern is an error only if the match gets that far.
func like(brake Brake, text, pattern string) (bool, error) {
	work := 0
	var retryText, retryPattern string // where to go on if the latest % has taken too little
	for text != "" {
		switch {
		case pattern == "":
		case pattern == `\`:
			return false, errEscapeAtEnd
		case pattern[0] == '_':
			text, pattern = text[charBytes(text):], pattern[1:]
			continue
		case pattern[0] == '%':
			for ; pattern != "" && (pattern[0] == '%' || pattern[0] == '_'); pattern = pattern[1:] {
				if pattern[0] == '_' {
					if text == "" {
						return false, nil
					}
					text = text[charBytes(text):]
				}
			}
			switch pattern {
			case "":
				return true, nil
			case `\`:
				return false, errEscapeAtEnd
			}
			retryText, retryPattern = text, pattern
		default:
			if c, rest := nextLiteral(pattern); c == text[0] {
				text, pattern = text[1:], rest
				continue
			}
		}
		if retryPattern == "" {
			return false, nil
		}
		if work += 1 + len(retryPattern) - len(pattern); work > brakeWork {
			work = 0
			brake.Check()
		}
		// The first byte of a character is never found inside another.
		c, rest := nextLiteral(retryPattern)
		at := strings.IndexByte(retryText, c)
		if at < 0 {
			return false, nil
		}
		retryText = retryText[at+1:]
		text, pattern = retryText, rest
	}
	return strings.TrimLeft(pattern, "%") == "", nil
}

// likeFolded is the kernel of ILIKE. The rows take turns with one buffer for their lower-case forms.
func likeFolded(c *call) {
	var buffer []byte
	run2(c, func(text, pattern string) (bool, error) {
		buffer = lower(lower(buffer[:0], text), pattern)
		both := unsafe.String(unsafe.SliceData(buffer), len(buffer))
		return like(c.brake, both[:len(text)], both[len(text):])
	})
}

// nextLiteral splits off the first byte that a pattern must match, escaped or not.
func nextLiteral(pattern string) (c byte, rest string) {
	if pattern[0] == '\\' {
		return pattern[1], pattern[2:]
	}
	return pattern[0], pattern[1:]
}
