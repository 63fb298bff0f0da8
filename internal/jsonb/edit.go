package jsonb

import (
	"slices"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// appendMembers appends the members of an Object.
func (v Value) appendMembers(members []Member) []Member {
	for name, value := range v.Members() {
		members = append(members, Member{name, value})
	}
	return members
}

// Concat is the operator ||. It merges two objects; otherwise it joins arrays, with any other value as an array of one.
func (v Value) Concat(w Value) Value {
	if v.Kind() == Object && w.Kind() == Object {
		return NewObject(w.appendMembers(v.appendMembers(nil)))
	}
	return NewArray(slices.AppendSeq(slices.Collect(v.asElements()), w.asElements()))
}

func cannot(what string) error { return sqlerr.New(sqlerr.InvalidParameterValue, "cannot %s", what) }

// Delete removes the members of an Object that have the names, or those strings from an Array.
func (v Value) Delete(names ...string) (Value, error) {
	names = slices.Sorted(slices.Values(names))
	listed := func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	switch v.Kind() {
	case Object:
		return NewObject(slices.DeleteFunc(v.appendMembers(nil), func(m Member) bool { return listed(m.Name) })), nil
	case Array:
		named := func(e Value) bool { return e.Kind() == String && listed(e.Text()) }
		return NewArray(slices.DeleteFunc(slices.Collect(v.Elements()), named)), nil
	default:
		return v, cannot("delete from scalar")
	}
}

// DeleteIndex removes an element of an Array, counted as by Index.
func (v Value) DeleteIndex(i int) (Value, error) {
	switch v.Kind() {
	case Array:
		return edit{}.element(v, i, 0)
	case Object:
		return v, cannot("delete from object using integer index")
	default:
		return v, cannot("delete from scalar")
	}
}

// Path is the steps to a part of a document, up to the first that is NULL.
type Path struct {
	Steps []string
	// HasNull says that a NULL comes next. It is an error for an edit to get that far.
	HasNull bool
}

// DeletePath is the operator #-.
func (v Value) DeletePath(path Path) (Value, error) {
	if v.IsScalar() {
		return v, cannot("delete path in scalar")
	}
	return edit{path: path}.document(v)
}

// Set is jsonb_set. With create, it adds the last step of the path if that is missing.
func (v Value) Set(path Path, value Value, create bool) (Value, error) {
	if v.IsScalar() {
		return v, cannot("set path in scalar")
	}
	return edit{path, value, create}.document(v)
}

// edit puts a value at the end of a path or, if the value is Missing, removes what is there.
type edit struct {
	path   Path
	value  Value
	create bool
}

func (e edit) document(v Value) (Value, error) {
	if v.Len() == 0 && !e.create || len(e.path.Steps) == 0 && !e.path.HasNull {
		return v, nil
	}
	return e.within(v, 0)
}

// isLast reports whether the path has no step after that at the level.
func (e edit) isLast(level int) bool { return level+1 >= len(e.path.Steps) && !e.path.HasNull }

// within edits v, to which the steps before the level have led.
func (e edit) within(v Value, level int) (Value, error) {
	switch {
	case level == len(e.path.Steps):
		return v, sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", level+1)
	case v.IsScalar():
		return v, nil
	case v.Kind() == Object:
		return e.member(v, e.path.Steps[level], level)
	}
	i, ok := parseIndex(e.path.Steps[level])
	if !ok {
		return v, sqlerr.New(sqlerr.InvalidText, "path element at position %d is not an integer: %.100q", level+1, e.path.Steps[level])
	}
	return e.element(v, i, level)
}

func (e edit) member(v Value, name string, level int) (_ Value, err error) {
	members := v.appendMembers(nil)
	switch i, last := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }), e.isLast(level); {
	case i < 0 && (!last || !e.create):
		return v, nil
	case !last:
		members[i].Value, err = e.within(members[i].Value, level+1)
	case e.value.Kind() == Missing:
		members = slices.Delete(members, i, i+1)
	default:
		members = append(members, Member{name, e.value})
	}
	return NewObject(members), err
}

func (e edit) element(v Value, i, level int) (_ Value, err error) {
	elements := slices.Collect(v.Elements())
	if i < 0 {
		i += len(elements)
	}
	switch outside, last := i < 0 || i >= len(elements), e.isLast(level); {
	case outside && (!last || !e.create):
		return v, nil
	case outside:
		elements = slices.Insert(elements, min(max(i, 0), len(elements)), e.value)
	case !last:
		elements[i], err = e.within(elements[i], level+1)
	case e.value.Kind() == Missing:
		elements = slices.Delete(elements, i, i+1)
	default:
		elements[i] = e.value
	}
	return NewArray(elements), err
}

// StripNulls removes the members that are null, at every depth.
func (v Value) StripNulls() Value {
	switch v.Kind() {
	case Object:
		var members []Member
		for name, value := range v.Members() {
			if value.Kind() != Null {
				members = append(members, Member{name, value.StripNulls()})
			}
		}
		return NewObject(members)
	case Array:
		var elements []Value
		for e := range v.Elements() {
			elements = append(elements, e.StripNulls())
		}
		return NewArray(elements)
	default:
		return v
	}
}
