package jsonb

import (
	"cmp"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// maxDepth bounds how deeply arrays and objects nest.
const maxDepth = 1000

var errTooDeep = sqlerr.New(sqlerr.TooComplex, "jsonb value is nested more than %d levels deep", maxDepth)

// CheckDepth fails if v, having been built of other documents, is deeper than Parse allows.
func (v Value) CheckDepth() error {
	if len(v.key) > 2*maxDepth && (*cursor)(&v).skip() > maxDepth {
		return errTooDeep
	}
	return nil
}

// writer is a Value being made.
type writer struct{ key, form []byte }

func (w *writer) add(v Value) { w.key, w.form = append(w.key, v.key...), append(w.form, v.form...) }

func (w *writer) value() Value { return Value{string(w.key), string(w.form)} }

// NewNull returns JSON's null.
func NewNull() Value { return Value{key: string(tagNull)} }

// NewBool returns true or false.
func NewBool(b bool) Value {
	if b {
		return Value{key: string(tagTrue)}
	}
	return Value{key: string(tagFalse)}
}

// NewString returns a string. s must be UTF-8 with no NUL.
func NewString(s string) Value { return Value{key: string(tagString) + s + "\x00"} }

// NewNumber returns the number that a SQL number prints as. NaN and the infinities become strings.
func NewNumber(text string) (Value, error) {
	n, size, err := cutNumber(text)
	if size == 0 || err != nil {
		return NewString(text), err
	}
	var w writer
	w.number(n)
	return w.value(), nil
}

// NewArray returns an array. No element may be Missing.
func NewArray(elements []Value) Value {
	w := writer{key: appendHead(nil, tagArray, len(elements))}
	for _, e := range elements {
		w.add(e)
	}
	return w.value()
}

// Member is a name and its value, which is not Missing.
type Member struct {
	Name  string
	Value Value
}

// NewObject returns an object. Of members with one name, the last stands. It takes over the slice.
func NewObject(members []Member) Value {
	members = arrange(members, func(m Member) string { return m.Name })
	w := writer{key: appendHead(nil, tagObject, len(members))}
	for _, m := range members {
		w.key = appendName(w.key, m.Name)
		w.add(m.Value)
	}
	return w.value()
}

// arrange puts members in their stored order, in place, and keeps the last of each name.
func arrange[M any](members []M, name func(M) string) []M {
	slices.Reverse(members)
	slices.SortStableFunc(members, func(a, b M) int { return compareNames(name(a), name(b)) })
	return slices.CompactFunc(members, func(a, b M) bool { return name(a) == name(b) })
}

func compareNames(a, b string) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}
