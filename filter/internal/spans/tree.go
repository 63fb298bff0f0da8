// Package spans finds, among many closed intervals, those that hold a point.
package spans

import (
	"cmp"
	"slices"
)

// Span is the values from Low to High, both included. No two spans of a tree may have the same Low and ID.
type Span[K cmp.Ordered] struct {
	Low, High K
	ID        uint64
}

func compare[K cmp.Ordered](a, b Span[K]) int {
	return cmp.Or(cmp.Compare(a.Low, b.Low), cmp.Compare(a.ID, b.ID))
}

// Every node but the root has from minSpans to maxSpans spans.
const (
	maxSpans = 16
	minSpans = maxSpans / 4
)

// Tree is a B+ tree of spans, ordered by Low and ID, that knows the greatest High under each branch.
// Insert and Delete cost O(log n), and Stab at most that for each span that it finds.
// Memory follows the number of spans, down as well as up. The zero value is empty.
//
// It has functions for methods, as the methods of a generic type are compiled anew in every package
// from which the type can be reached, which here is all that import the engine.
type Tree[K cmp.Ordered] struct {
	spans    []Span[K]                     // in a branch, the cover of each child
	children *[maxSpans + minSpans]Tree[K] // nil in a leaf; it has room for a merge that must split again
}

// IsEmpty reports whether the tree has no span.
func IsEmpty[K cmp.Ordered](t *Tree[K]) bool { return len(t.spans) == 0 }

// Stab calls visit with the ID of each span that holds the point. It allocates nothing.
func Stab[K cmp.Ordered](t *Tree[K], point K, visit func(id uint64)) {
	for i := range t.spans {
		switch s := &t.spans[i]; {
		case s.Low > point:
			return
		case s.High < point:
		case t.children == nil:
			visit(s.ID)
		default:
			Stab(&t.children[i], point, visit)
		}
	}
}

// Each calls visit with the ID of every span.
func Each[K cmp.Ordered](t *Tree[K], visit func(id uint64)) {
	for i := range t.spans {
		if t.children == nil {
			visit(t.spans[i].ID)
		} else {
			Each(&t.children[i], visit)
		}
	}
}

// Insert adds a span.
func Insert[K cmp.Ordered](t *Tree[K], s Span[K]) {
	if insert(t, s); len(t.spans) > maxSpans {
		*t = Tree[K]{spans: make([]Span[K], 1), children: &[maxSpans + minSpans]Tree[K]{*t}}
		mend(t, 0)
	}
}

func insert[K cmp.Ordered](t *Tree[K], s Span[K]) {
	if t.children == nil {
		t.spans = slices.Insert(t.spans, rank(t, s), s)
		return
	}
	i := max(rank(t, s)-1, 0)
	insert(&t.children[i], s)
	mend(t, i)
}

// Delete removes a span, which must be there.
func Delete[K cmp.Ordered](t *Tree[K], s Span[K]) {
	switch remove(t, s); {
	case t.children != nil && len(t.spans) == 1:
		*t = t.children[0]
	case len(t.spans) < cap(t.spans)/4:
		t.spans = append([]Span[K](nil), t.spans...)
	}
}

func remove[K cmp.Ordered](t *Tree[K], s Span[K]) {
	i := rank(t, s) - 1
	if t.children != nil {
		remove(&t.children[i], s)
		mend(t, i)
		return
	}
	if i < 0 || t.spans[i] != s {
		panic("spans: a span is missing from its tree")
	}
	t.spans = slices.Delete(t.spans, i, i+1)
}

// rank returns how many of the node's spans are not after s.
func rank[K cmp.Ordered](t *Tree[K], s Span[K]) int {
	i, found := slices.BinarySearchFunc(t.spans, s, compare)
	if found {
		i++
	}
	return i
}

// mend brings a child that has changed back within its limits, and its cover up to date.
func mend[K cmp.Ordered](t *Tree[K], i int) {
	if len(t.children[i].spans) < minSpans {
		i = max(i-1, 0)
		absorb(&t.children[i], &t.children[i+1])
		_ = slices.Delete(t.children[:len(t.spans)], i+1, i+2)
		t.spans = slices.Delete(t.spans, i+1, i+2)
	}
	if len(t.children[i].spans) > maxSpans {
		upper := split(&t.children[i])
		_ = slices.Insert(t.children[:len(t.spans)], i+1, upper)
		t.spans = slices.Insert(t.spans, i+1, cover(&upper))
	}
	t.spans[i] = cover(&t.children[i])
}

// cover returns the node's first span, stretched to the greatest High.
func cover[K cmp.Ordered](t *Tree[K]) Span[K] {
	all := t.spans[0]
	for _, s := range t.spans[1:] {
		all.High = max(all.High, s.High)
	}
	return all
}

// absorb takes in all that the next node has.
func absorb[K cmp.Ordered](t, next *Tree[K]) {
	if t.children != nil {
		copy(t.children[len(t.spans):], next.children[:len(next.spans)])
	}
	t.spans = slices.Concat(t.spans, next.spans)
}

// split moves the node's upper half to a new one.
func split[K cmp.Ordered](t *Tree[K]) (upper Tree[K]) {
	half := len(t.spans) / 2
	if t.children != nil {
		upper.children = new([maxSpans + minSpans]Tree[K])
		copy(upper.children[:], t.children[half:])
		clear(t.children[half:])
	}
	t.spans, upper.spans = slices.Clone(t.spans[:half]), slices.Clone(t.spans[half:])
	return upper
}
