package scalar

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

var textFunctions = []entry{
	define("||", "Joins two texts, or a text and any value but an array.",
		takes(tText, tText).gives(tText, liftText2(concat)),
		takes(tText, tAsText).gives(tText, liftText2(concat)),
		takes(tAsText, tText).gives(tText, liftText2(concat))),
	define("concat", "Joins values, leaving out NULLs.", takes(tAny).gives(tText, rowwise(concatAll)).variadic().nonStrict()),
	define("concat_ws", "Joins values with a separator, leaving out NULLs.",
		takes(tText, tAny).gives(tText, rowwise(concatWithSeparator)).variadic().nonStrict()),
	define("format", "Fills in `%s` and `%L`, which may have a position and a width, as in `%2$-10s`.",
		takes(tText).gives(tText, rowwise(formatValues)),
		takes(tText, tAny).gives(tText, rowwise(formatValues)).variadic().nonStrict()),
	define("~~", "`LIKE`.", takes(tText, tText).gives(tBool, braked2(like))),
	define("~~*", "`ILIKE`.", takes(tText, tText).gives(tBool, likeFolded)),
	define("!~~", "`NOT LIKE`.", takes(tText, tText).gives(tBool, negated(braked2(like)))),
	define("!~~*", "`NOT ILIKE`.", takes(tText, tText).gives(tBool, negated(likeFolded))),
	define("like_escape", "Rewrites a pattern as `ESCAPE` does.", takes(tText, tText).gives(tText, liftText2(likeEscape))),
	define("starts_with ^@", "Whether the text starts with another.",
		takes(tText, tText).gives(tBool, lift2(func(s, prefix string) (bool, error) { return strings.HasPrefix(s, prefix), nil }))),
	define("lower", "Turns A to Z into lower case.", takes(tText).gives(tText, liftText1(lower))),
	define("upper", "Turns a to z into upper case.", takes(tText).gives(tText, liftText1(upper))),
	define("initcap", "Starts each word with a capital, and puts the rest in lower case.", takes(tText).gives(tText, liftText1(initcap))),
	define("length char_length character_length", "Counts characters.", takes(tText).gives(tInt, total(length))),
	define("octet_length", "Counts bytes.", takes(tText).gives(tInt, total(byteLength))),
	define("substring substr", "The characters from a position, counted from 1, to the end or for a length.",
		takes(tText, tInt, tInt).optional(1, tText, rowwise(substring))...),
	define("left", "The first n characters, or all but the last -n.", takes(tText, tInt).gives(tText, liftText2(appendLeft))),
	define("right", "The last n characters, or all but the first -n.", takes(tText, tInt).gives(tText, liftText2(appendRight))),
	define("strpos position", "Where the second text is first found in the first, or 0. Also `POSITION(part IN text)`.",
		takes(tText, tText).gives(tInt, lift2(strpos))),
	define("overlay", "`OVERLAY(text PLACING new FROM position FOR length)`.",
		takes(tText, tText, tInt, tInt).optional(1, tText, rowwise(overlay))...),
	define("btrim", "Takes spaces, or the given characters, off both ends. Also `TRIM`.", trimForms(strings.Trim, strings.TrimFunc)...),
	define("ltrim", "Takes them off the start.", trimForms(strings.TrimLeft, strings.TrimLeftFunc)...),
	define("rtrim", "Takes them off the end.", trimForms(strings.TrimRight, strings.TrimRightFunc)...),
	define("lpad", "Fills at the start, or cuts, to a length.", padForms(func(s, fill string) string { return fill + s })...),
	define("rpad", "Fills at the end, or cuts, to a length.", padForms(func(s, fill string) string { return s + fill })...),
	define("replace", "Replaces every occurrence of a text.", takes(tText, tText, tText).gives(tText, liftText3(appendReplaced))),
	define("translate", "Replaces each character of one list by that of another, or drops it.",
		takes(tText, tText, tText).gives(tText, prepared(characterMap, translate, 1, 2))),
	define("split_part", "The nth field between separators, from the end if n is negative.",
		takes(tText, tText, tInt).gives(tText, liftText3(appendField))),
	define("repeat", "Repeats n times.", takes(tText, tInt).gives(tText, liftText2(appendRepeated))),
	define("reverse", "Reverses the characters.", takes(tText).gives(tText, liftText1(appendReversed))),
	define("ascii", "The code point of the first character.", takes(tText).gives(tInt, total(firstCodePoint))),
	define("chr", "The character with a code point.", takes(tInt).gives(tText, rowwise(chr))),
}

var (
	errNegativeLength = sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")
	errFieldZero      = sqlerr.New(sqlerr.InvalidParameterValue, "field position must not be zero")
)

func concat(dst []byte, a, b string) ([]byte, error) {
	if len(a)+len(b) > maxTextBytes { // known before the memory is spent
		return nil, errTextTooLong
	}
	return append(append(dst, a...), b...), nil
}

func length(s string) int64     { return int64(utf8.RuneCountInString(s)) }
func byteLength(s string) int64 { return int64(len(s)) }

func charBytes(s string) int {
	_, size := utf8.DecodeRuneInString(s)
	return size
}

// skipChars returns how many bytes the first n characters of s take, or all of s if it has fewer.
func skipChars(s string, n int64) int {
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

// skipUnits is skipChars for a text, and counts bytes for a bytea.
func skipUnits(v *types.Value, n int64) int {
	if v.Type.ID == tBytea {
		return int(max(0, min(n, byteLength(v.Text))))
	}
	return skipChars(v.Text, n)
}

func lower(dst []byte, s string) []byte { return swapCase(dst, s, 'A') }
func upper(dst []byte, s string) []byte { return swapCase(dst, s, 'a') }

// swapCase changes the case of the 26 letters that start at a. The C collation knows no others.
func swapCase(dst []byte, s string, a byte) []byte {
	dst = append(dst, s...)
	added := dst[len(dst)-len(s):]
	for i, c := range added {
		if c-a < 26 {
			added[i] = c ^ ('a' - 'A')
		}
	}
	return dst
}

func initcap(dst []byte, s string) []byte {
	dst = lower(dst, s)
	added, inWord := dst[len(dst)-len(s):], false
	for i, c := range added {
		if isLetter(rune(c)) && !inWord {
			added[i] = c ^ ('a' - 'A')
		}
		inWord = isLetter(rune(c)) || isDigit(rune(c))
	}
	return dst
}

func substring(args []types.Value) (types.Value, error) {
	text, before := args[0].Text, args[1].Int-1
	if len(args) > 2 {
		if args[2].Int < 0 {
			return types.Value{}, errNegativeLength
		}
		text = text[:skipUnits(&args[0], before+args[2].Int)]
	}
	return types.Value{Text: text[skipUnits(&args[0], before):]}, nil
}

func appendLeft(dst []byte, s string, n int64) ([]byte, error) {
	if n < 0 {
		n += length(s)
	}
	return append(dst, s[:skipChars(s, n)]...), nil
}

func appendRight(dst []byte, s string, n int64) ([]byte, error) {
	if n >= 0 {
		n -= length(s)
	}
	return append(dst, s[skipChars(s, -n):]...), nil
}

func strpos(s, part string) (int64, error) {
	if before, _, found := cutAt(s, part); found {
		return length(before) + 1, nil
	}
	return 0, nil
}

func overlay(args []types.Value) (types.Value, error) {
	text, start, replaced := args[0].Text, args[2].Int, length(args[1].Text)
	if len(args) > 3 {
		replaced = args[3].Int
	}
	if start <= 0 {
		return types.Value{}, errNegativeLength
	}
	end, err := addIntegers(start, replaced)
	return types.Value{Text: text[:skipChars(text, start-1)] + args[1].Text + text[skipChars(text, end-1):]}, err
}

func trimForms(trim func(s, chars string) string, trimBy func(string, func(rune) bool) string) []function {
	const few = 64 // package strings may search the list for each character that it takes off
	return []function{
		takes(tText).gives(tText, liftText1(func(dst []byte, s string) []byte { return append(dst, trim(s, " ")...) })),
		takes(tText, tText).gives(tText, liftText2(func(dst []byte, s, chars string) ([]byte, error) {
			if len(chars) <= few {
				return append(dst, trim(s, chars)...), nil
			}
			set := map[rune]bool{}
			for _, r := range chars {
				set[r] = true
			}
			return append(dst, trimBy(s, func(r rune) bool { return set[r] })...), nil
		})),
	}
}

func padForms(join func(s, fill string) string) []function {
	return takes(tText, tInt, tText).optional(1, tText, rowwise(func(args []types.Value) (types.Value, error) {
		text, fill := args[0].Text, " "
		if len(args) > 2 {
			fill = args[2].Text
		}
		lacking := args[1].Int - length(text)
		if lacking <= 0 || fill == "" {
			return types.Value{Text: text[:skipChars(text, args[1].Int)]}, nil
		}
		padding, err := appendRepeated(nil, fill, lacking/length(fill))
		return types.Value{Text: join(text, string(padding)+fill[:skipChars(fill, lacking%length(fill))])}, err
	}))
}

func appendRepeated(dst []byte, s string, n int64) ([]byte, error) {
	if n*byteLength(s) > maxTextBytes {
		return nil, errTextTooLong
	}
	if n <= 0 {
		return dst, nil
	}
	start, size := len(dst), int(n)*len(s)
	dst = append(slices.Grow(dst, size), s...)
	for done := len(s); done < size; done = len(dst) - start {
		dst = append(dst, dst[start:][:min(done, size-done)]...)
	}
	return dst, nil
}

func appendReplaced(dst []byte, text, from, to string) ([]byte, error) {
	switch {
	case from == "":
		return append(dst, text...), nil
	case len(to) > len(from) && countOf(text, from)*(len(to)-len(from)) > maxTextBytes:
		return nil, errTextTooLong
	}
	for {
		before, after, found := cutAt(text, from)
		if dst = append(dst, before...); !found {
			return dst, nil
		}
		dst, text = append(dst, to...), after
	}
}

// characterMap pairs two lists of characters. One that the second is too short for maps to -1.
func characterMap(lists []string) (map[rune]rune, error) {
	pairs, to := map[rune]rune{}, []rune(lists[1])
	for i, r := range slices.Backward([]rune(lists[0])) { // so that the first of a repeated character wins
		if pairs[r] = -1; i < len(to) {
			pairs[r] = to[i]
		}
	}
	return pairs, nil
}

func translate(pairs map[rune]rune, args []types.Value) (types.Value, error) {
	return types.Value{Text: strings.Map(func(r rune) rune {
		if to, ok := pairs[r]; ok {
			return to
		}
		return r
	}, args[0].Text)}, nil
}

func appendField(dst []byte, text, separator string, n int64) ([]byte, error) {
	switch {
	case n == 0:
		return nil, errFieldZero
	case separator == "" && n*n == 1:
		return append(dst, text...), nil
	case separator == "":
		return dst, nil
	case n < 0:
		n += int64(countOf(text, separator)) + 2
	}
	for more := true; more && n > 0; n-- {
		var field string
		if field, text, more = cutAt(text, separator); n == 1 {
			return append(dst, field...), nil
		}
	}
	return dst, nil
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst
}

func firstCodePoint(s string) int64 {
	for _, r := range s {
		return int64(r)
	}
	return 0
}

func chr(args []types.Value) (types.Value, error) {
	switch code := args[0].Int; {
	case code < 0:
		return types.Value{}, sqlerr.New(sqlerr.InvalidParameterValue, "character number must be positive")
	case code == 0 || !utf8.ValidRune(rune(code)):
		return types.Value{}, sqlerr.New(sqlerr.LimitExceeded, "requested character not valid for encoding: %d", code)
	default:
		return types.Value{Text: string(rune(code))}, nil
	}
}
