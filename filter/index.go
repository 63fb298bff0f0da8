package filter

import (
	"hash/maphash"
	"slices"

	"github.com/viewd-db/viewd/filter/internal/hashed"
)

// Index holds the Ring 0 predicates of the filters on one relation. The zero value is empty.
//
// A group's predicates are multiplied out into terms, and each term is anchored: found by a hash of its
// equalities and then by a search of its range. A group that has a term with neither costs a pass over each batch.
// Adding or removing a filter touches only its own anchors, at O(log n) each.
// Any number of reactors may match at once, but not during a change.
type Index struct {
	groups   groups
	byKey    *hashed.Table[Group] // nil while there is no filter
	families []*family
	scanned  []Group
}

// IsEmpty reports whether there is no filter to match.
func (ix *Index) IsEmpty() bool { return ix.byKey == nil }

// Add adds a filter, which must have been compiled for the relation's schema, and returns its group.
func (ix *Index) Add(f *Filter) Group {
	if ix.IsEmpty() {
		ix.byKey = new(hashed.Table[Group])
	}
	hash := maphash.String(seed, f.key)
	if id, known := ix.byKey.Find(hash, func(id Group) bool { return ix.groups.list[id].filter.key == f.key }); known {
		ix.groups.list[id].users++
		return id
	}
	id := ix.groups.claim()
	ix.byKey.Insert(hash, id)
	g := &ix.groups.list[id]
	*g = group{filter: f, users: 1}

	terms := conjunction(f.Ring0).terms()
	anchors, ok := anchorsOf(id, terms)
	if !ok {
		g.place, ix.scanned = uint32(len(ix.scanned)), append(ix.scanned, id)
		return id
	}
	if len(terms) > 1 {
		g.terms = &terms
	}
	for i := range anchors {
		ix.family(anchors[i].signature).add(&anchors[i])
	}
	return id
}

// Remove takes back one Add.
func (ix *Index) Remove(id Group) {
	g := &ix.groups.list[id]
	if g.users--; g.users > 0 {
		return
	}
	anchors, ok := anchorsOf(id, conjunction(g.filter.Ring0).terms())
	if !ok {
		last := ix.scanned[len(ix.scanned)-1]
		ix.scanned[g.place], ix.groups.list[last].place = last, g.place
		ix.scanned = shrunk(ix.scanned[:len(ix.scanned)-1])
	}
	for i := range anchors {
		ix.family(anchors[i].signature).remove(&anchors[i])
	}
	ix.families = shrunk(slices.DeleteFunc(ix.families, func(f *family) bool { return f.anchors == 0 }))
	ix.byKey.Delete(maphash.String(seed, g.filter.key), id)
	if ix.groups.release(id); len(ix.groups.list) == 0 {
		*ix = Index{}
	}
}

// family returns the family with the signature, which it starts if need be.
func (ix *Index) family(s signature) *family {
	at := slices.IndexFunc(ix.families, func(f *family) bool { return f.signature == s })
	if at < 0 {
		at, ix.families = len(ix.families), append(ix.families, newFamily(s))
	}
	return ix.families[at]
}
