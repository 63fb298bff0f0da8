package spans

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// depth checks that the nodes are within their limits, the covers tight and the leaves level.
func depth(t *testing.T, tree *Tree[int]) int {
	t.Helper()
	if tree.children == nil {
		return 1
	}
	depths := make([]int, len(tree.spans))
	for i, kept := range tree.spans {
		child := &tree.children[i]
		if n := len(child.spans); n < minSpans || n > maxSpans || kept != cover(child) {
			t.Fatalf("%v is the cover of %v", kept, child.spans)
		}
		depths[i] = depth(t, child)
	}
	if slices.Min(depths) != slices.Max(depths) {
		t.Fatalf("a branch has children of depths %v", depths)
	}
	return 1 + depths[0]
}

func TestTreeAgreesWithAList(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, points := rand.New(rand.NewPCG(seed, 0)), 2<<(2*seed)
			var tree Tree[int]
			var list []Span[int]
			var nextID uint64
			for _, size := range []int{10, 3000, 1500, 2500, 20, 300, 0} {
				for len(list) != size {
					if isGrowing := len(list) < size; len(list) == 0 || isGrowing == (r.IntN(4) > 0) {
						low := r.IntN(points)
						s := Span[int]{low, low + r.IntN(1+r.IntN(points)), nextID}
						list, nextID = append(list, s), nextID+1
						Insert(&tree, s)
					} else {
						i := r.IntN(len(list))
						Delete(&tree, list[i])
						list = slices.Delete(list, i, i+1)
					}
					if r.IntN(100) == 0 {
						compareWithList(t, &tree, list, r.IntN(2*points))
					}
				}
			}
			if !IsEmpty(&tree) || tree.children != nil {
				t.Errorf("%v is left", tree)
			}
		})
	}
}

func compareWithList(t *testing.T, tree *Tree[int], list []Span[int], point int) {
	t.Helper()
	var got, want []uint64
	for _, s := range list {
		if s.Low <= point && point <= s.High {
			want = append(want, s.ID)
		}
	}
	all := 0
	Each(tree, func(uint64) { all++ })
	Stab(tree, point, func(id uint64) { got = append(got, id) })
	if slices.Sort(got); !slices.Equal(got, want) || all != len(list) {
		t.Fatalf("at %d got %v of %d, want %v of %d", point, got, all, want, len(list))
	}
	depth(t, tree)
}
