package fifo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueAgreesWithASliceAndStaysSmall(t *testing.T) {
	const most = 50
	var q Queue[int]
	var want []int
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 100_000 {
		if r.IntN(most) >= len(want) {
			q.Push(i)
			want = append(want, i)
		} else if got := q.Pop(); got == want[0] {
			want = want[1:]
		} else {
			t.Fatalf("popped %d, want %d", got, want[0])
		}
		if !slices.Equal(q.Items(), want) || q.Len() != len(want) || cap(q.items) > 5*most {
			t.Fatalf("has %v in room for %d, want %v", q.Items(), cap(q.items), want)
		}
	}
}
