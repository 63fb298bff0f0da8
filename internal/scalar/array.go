package scalar

import (
	"iter"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// More short names, for the tables.
var (
	tInts  = tInt.Array()
	tTexts = tText.Array()
)

var (
	appendForm  = takes(tAnyCompatibleArray, tAnyCompatible).gives(tAnyCompatibleArray, rowwise(joinArrays)).nonStrict()
	prependForm = takes(tAnyCompatible, tAnyCompatibleArray).gives(tAnyCompatibleArray, rowwise(joinArrays)).nonStrict()
	catForm     = takes(tAnyCompatibleArray, tAnyCompatibleArray).gives(tAnyCompatibleArray, rowwise(joinArrays)).nonStrict()
)

var arrayFunctions = []entry{
	define("||", "Joins arrays, or an array and an element. A NULL array counts as empty.", catForm, appendForm, prependForm),
	define("array_cat", "Joins two arrays.", catForm),
	define("array_append", "Adds an element at the end.", appendForm),
	define("array_prepend", "Adds an element at the start.", prependForm),
	define("array_remove", "Removes the elements equal to a value, which may be NULL.",
		takes(tAnyCompatibleArray, tAnyCompatible).gives(tAnyCompatibleArray, rowwise(replaceElements)).nonStrict()),
	define("array_replace", "Replaces the elements equal to the second argument by the third.",
		takes(tAnyCompatibleArray, tAnyCompatible, tAnyCompatible).gives(tAnyCompatibleArray, rowwise(replaceElements)).nonStrict()),

	define("@>", "Whether each element of the second is in the first. NULL is in no array.",
		takes(tAnyArray, tAnyArray).gives(tBool, rowwise(func(args []types.Value) (types.Value, error) {
			return types.Value{Bool: !hasElement(args[1], args[0], false)}, nil
		}))),
	define("<@", "Whether each element of the first is in the second.",
		takes(tAnyArray, tAnyArray).gives(tBool, rowwise(func(args []types.Value) (types.Value, error) {
			return types.Value{Bool: !hasElement(args[0], args[1], false)}, nil
		}))),
	define("&&", "Whether they have an element in common.",
		takes(tAnyArray, tAnyArray).gives(tBool, rowwise(func(args []types.Value) (types.Value, error) {
			return types.Value{Bool: hasElement(args[0], args[1], true)}, nil
		}))),
	define("array_position", "Where a value first stands, at or after a position if one is given; NULL if nowhere.",
		takes(tAnyCompatibleArray, tAnyCompatible).gives(tInt, rowwise(arrayPosition)).nonStrict(),
		takes(tAnyCompatibleArray, tAnyCompatible, tInt).gives(tInt, rowwise(arrayPosition)).nonStrict()),
	define("array_positions", "Every position at which a value stands.",
		takes(tAnyCompatibleArray, tAnyCompatible).gives(tInts, rowwise(arrayPositions)).nonStrict()),

	define("cardinality", "The number of elements.",
		takes(tAnyArray).gives(tInt, rowwise(func(args []types.Value) (types.Value, error) {
			return types.Value{Int: cardinality(args[0])}, nil
		}))),
	define("array_length array_upper", "The number of elements in dimension 1; NULL for an empty array or another dimension.",
		takes(tAnyArray, tInt).gives(tInt, rowwise(arrayUpper))),
	define("array_lower", "1, or NULL where array_length is.", takes(tAnyArray, tInt).gives(tInt, rowwise(arrayLower))),

	define("array_to_string", "Joins the elements with a delimiter. NULLs are left out, or written as the third argument.",
		takes(tAnyArray, tText).gives(tText, rowwise(arrayToString)),
		takes(tAnyArray, tText, tText).gives(tText, rowwise(arrayToString)).nonStrict()),
	define("string_to_array", "Splits at a delimiter or, if that is NULL, into characters. Parts equal to the third argument become NULL.",
		takes(tText, tText).gives(tTexts, rowwise(stringToArray)).nonStrict(),
		takes(tText, tText, tText).gives(tTexts, rowwise(stringToArray)).nonStrict()),
	define("regexp_split_to_array", "Splits at the matches of a regular expression, given a pattern and flags.",
		takes(tText, tText, tText).optional(1, tTexts, searching(compileSingle, regexpSplitToArray, 1, 2))...),
	define("regexp_match", "The groups of the first match, or all of it if the pattern has none; NULL if there is no match.",
		takes(tText, tText, tText).optional(1, tTexts, searching(compileSingle, regexpMatch, 1, 2))...),
}

// elementsOf yields the elements of an array, and none for a NULL.
func elementsOf(array types.Value) iter.Seq[types.Value] {
	return types.Elements(array.Type, array.Text)
}

// collectArray makes an array. It stops as soon as that is too long.
func collectArray(elements iter.Seq[types.Value]) (types.Value, error) {
	var b types.ArrayBuilder
	for e := range elements {
		if b.Add(e); b.Size() > maxTextBytes {
			return types.Value{}, errTextTooLong
		}
	}
	return types.Value{Text: b.Pack()}, nil
}

func cardinality(array types.Value) (n int64) {
	for range elementsOf(array) {
		n++
	}
	return n
}

func arrayUpper(args []types.Value) (types.Value, error) {
	n := cardinality(args[0])
	return types.Value{Int: n, Null: n == 0 || args[1].Int != 1}, nil
}

func arrayLower(args []types.Value) (types.Value, error) {
	bound, err := arrayUpper(args)
	bound.Int = 1
	return bound, err
}

// joinArrays joins arrays and elements. It gives NULL only if all are NULL arrays.
func joinArrays(args []types.Value) (types.Value, error) {
	if !slices.ContainsFunc(args, func(arg types.Value) bool { return !arg.Null || !arg.Type.ID.IsArray() }) {
		return types.Value{Null: true}, nil
	}
	return collectArray(func(yield func(types.Value) bool) {
		for _, arg := range args {
			if !arg.Type.ID.IsArray() {
				if !yield(arg) {
					return
				}
				continue
			}
			for e := range elementsOf(arg) {
				if !yield(e) {
					return
				}
			}
		}
	})
}

func notDistinct(a, b types.Value) bool {
	return a.Null == b.Null && (a.Null || types.Compare(a, b) == 0)
}

// replaceElements puts args[2] in the place of each element like args[1], or nothing if there is no args[2].
func replaceElements(args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	return collectArray(func(yield func(types.Value) bool) {
		for e := range elementsOf(args[0]) {
			if notDistinct(e, args[1]) {
				if len(args) < 3 {
					continue
				}
				e = args[2]
			}
			if !yield(e) {
				return
			}
		}
	})
}

// hasElement reports whether some element of array is in other or, unless within, is not.
func hasElement(array, other types.Value, within bool) bool {
	keys, key := map[string]bool{}, make([]byte, 0, 32)
	for e := range elementsOf(other) {
		if !e.Null {
			keys[string(types.AppendSortKey(key, e))] = true
		}
	}
	for e := range elementsOf(array) {
		if found := !e.Null && keys[string(types.AppendSortKey(key, e))]; found == within {
			return true
		}
	}
	return false
}

// positions yields, as integers, where the value stands in the array.
func positions(array, value types.Value) iter.Seq[types.Value] {
	return func(yield func(types.Value) bool) {
		position := types.Value{Type: tInt.Type()}
		for e := range elementsOf(array) {
			if position.Int++; notDistinct(e, value) && !yield(position) {
				return
			}
		}
	}
}

var errNullStart = sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")

func arrayPosition(args []types.Value) (types.Value, error) {
	var start types.Value
	if len(args) > 2 {
		start = args[2]
	}
	for position := range positions(args[0], args[1]) {
		if start.Null {
			return start, errNullStart
		}
		if position.Int >= start.Int {
			return position, nil
		}
	}
	// PostgreSQL looks at the start unless the array is empty, or a NULL is sought and it has none.
	if start.Null && !args[1].Null && cardinality(args[0]) > 0 {
		return start, errNullStart
	}
	return types.Value{Null: true}, nil
}

func arrayPositions(args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	return collectArray(positions(args[0], args[1]))
}

func arrayToString(args []types.Value) (types.Value, error) {
	if args[0].Null || args[1].Null {
		return types.Value{Null: true}, nil
	}
	var text []byte
	var delimiter string
	for e := range elementsOf(args[0]) {
		if e.Null && len(args) > 2 {
			e = args[2]
		}
		if !e.Null {
			text, delimiter = e.AppendOutput(append(text, delimiter...)), args[1].Text
		}
		if len(text) > maxTextBytes {
			return types.Value{}, errTextTooLong
		}
	}
	return types.Value{Text: string(text)}, nil
}

// splitString yields the parts of the text args[0] for string_to_array and string_to_table.
func splitString(args []types.Value) iter.Seq[types.Value] {
	return func(yield func(types.Value) bool) {
		text, delimiter := args[0], args[1]
		var parts iter.Seq[string]
		switch {
		case text.Null || text.Text == "":
			return
		case delimiter.Null:
			parts = strings.SplitSeq(text.Text, "")
		case delimiter.Text == "":
			parts = slices.Values([]string{text.Text})
		default:
			parts = splitAt(text.Text, delimiter.Text)
		}
		for part := range parts {
			if !yield(types.Value{Type: tText.Type(), Text: part, Null: len(args) > 2 && !args[2].Null && part == args[2].Text}) {
				return
			}
		}
	}
}

func stringToArray(args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	return collectArray(splitString(args))
}
