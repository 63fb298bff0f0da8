package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestBelowAgreesWithAScan(t *testing.T) {
	t.Parallel()
	const n, headBytes = 2 * maxEntries * maxEntries, 5 // three levels
	for seed, tailOf := range []func(r *random, head int) int{
		func(r *random, _ int) int { return r.IntN(n) },
		func(r *random, head int) int { return max(head-r.IntN(50), 0) },
		func(r *random, _ int) int { return r.IntN(4) * n / 4 },
	} {
		r, sets, looked := newRandom(seed), newSortedSets(t, 1), 0
		sets.Sorted = NewSortedWithTails(func(key []byte) []byte {
			looked++
			return key[headBytes:]
		})
		var keys []string
		for _, head := range r.Perm(n) {
			keys = append(keys, fmt.Sprintf("%05d%05d", head, tailOf(r, head)))
		}
		keys = append(keys, keys[:100]...)
		for i, at := range slices.Concat(Span(len(keys)), r.Perm(len(keys))) {
			if sets.add(0, keys[at], 1-2*(i/len(keys))); i%40 != 0 {
				continue
			}
			head := r.IntN(n)
			from, limit := fmt.Sprintf("%05d", head), fmt.Sprintf("%05d", pick(r, head, r.IntN(20), r.IntN(n)))
			want := slices.DeleteFunc(slices.Clone(sets.twins[0]), func(key string) bool { return key < from || key[headBytes:] >= limit })
			looked = 0
			got := copiesOf(func(yield func([]byte, int) bool) { sets.Below(&sets.trees[0], []byte(from), []byte(limit), yield) })
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: from %s below %s:\ngot  %s\nwant %s", seed, from, limit, strings.Join(got, " "), strings.Join(want, " "))
			}
			if looked > (len(want)+1)*maxEntries {
				t.Fatalf("seed %d: looked at %d keys to find %d", seed, looked, len(want))
			}
		}
		sets.expectEmpty()
	}
}
