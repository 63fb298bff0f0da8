package jsonb

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Field returns the member of an Object that has the name. If there is none, or v is no Object, that is Missing.
func (v Value) Field(name string) Value {
	if v.Kind() != Object {
		return Value{}
	}
	c := cursor(v)
	for range c.enter() {
		switch order := compareNames(c.name(), name); {
		case order == 0:
			return c.value()
		case order > 0:
			return Value{}
		}
		c.skip()
	}
	return Value{}
}

// Index returns element i, counted from 0 or, if negative, from the end. It may be Missing.
// As in PostgreSQL, a scalar acts as an array of itself.
func (v Value) Index(i int) Value {
	switch {
	case v.IsScalar() && (i == 0 || i == -1):
		return v
	case v.Kind() != Array:
		return Value{}
	}
	c := cursor(v)
	n := c.enter()
	if i < 0 {
		i += n
	}
	if i < 0 || i >= n {
		return Value{}
	}
	for range i {
		c.skip()
	}
	return c.value()
}

// Step follows one step of a path: a name in an Object, or an index in an Array. The result may be Missing.
func (v Value) Step(step string) Value {
	if v.Kind() != Array {
		return v.Field(step)
	}
	if i, ok := parseIndex(step); ok {
		return v.Index(i)
	}
	return Value{}
}

func parseIndex(step string) (int, bool) {
	i, err := strconv.ParseInt(strings.TrimLeft(step, " \t\n\v\f\r"), 10, 32)
	return int(i), err == nil
}

// Has is the operator ?: whether s is a name in an Object, an element of an Array, or the String itself.
func (v Value) Has(s string) bool {
	if v.Kind() == Object {
		return v.Field(s).Kind() != Missing
	}
	for e := range v.asElements() {
		if e.isString(s) {
			return true
		}
	}
	return false
}

func (v Value) isString(s string) bool { return v.Kind() == String && v.Text() == s }

// asElements yields the elements of an Array, or else v itself.
func (v Value) asElements() iter.Seq[Value] {
	if v.Kind() == Array {
		return v.Elements()
	}
	return func(yield func(Value) bool) { yield(v) }
}

// Contains is the operator @>. It may compare each array or object in an array of part with each in v's,
// and calls pace before each such comparison.
func (v Value) Contains(part Value, pace func()) bool {
	if v.Kind() == Array && part.IsScalar() { // only at the top
		return slices.ContainsFunc(slices.Collect(v.Elements()), func(e Value) bool { return e.key == part.key })
	}
	return v.contains(part, pace)
}

func (v Value) contains(part Value, pace func()) bool {
	switch {
	case part.IsScalar() || v.Kind() != part.Kind():
		return v.key == part.key
	case v.Kind() == Object:
		return v.containsMembers(part, pace)
	default:
		return v.containsElements(part, pace)
	}
}

// containsMembers walks the two objects together.
func (v Value) containsMembers(part Value, pace func()) bool {
	c := cursor(v)
	left := c.enter()
	for name, wanted := range part.Members() {
		for ; left > 0 && c.name() != name; left-- {
			c.skip()
		}
		if left == 0 || !c.value().contains(wanted, pace) {
			return false
		}
		left--
	}
	return true
}

func (v Value) containsElements(part Value, pace func()) bool {
	var scalars []string
	var others []Value
	for e := range v.Elements() {
		if e.IsScalar() {
			scalars = append(scalars, e.key)
		} else {
			others = append(others, e)
		}
	}
	slices.Sort(scalars)
	for wanted := range part.Elements() {
		var found bool
		if wanted.IsScalar() {
			_, found = slices.BinarySearch(scalars, wanted.key)
		} else {
			found = slices.ContainsFunc(others, func(e Value) bool {
				pace()
				return e.contains(wanted, pace)
			})
		}
		if !found {
			return false
		}
	}
	return true
}
