package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/types"
)

func TestDeadlinesGiveWhatIsDue(t *testing.T) {
	const seed = 1
	r, waiting := rand.New(rand.NewPCG(seed, 0)), map[Slot]int64{}
	var queue Deadlines
	for now := range int64(5000) {
		slot := Slot(now + 1)
		waiting[slot] = now + r.Int64N(1+now%700)
		if queue.Add(waiting[slot], slot); r.IntN(20) > 0 {
			continue
		}
		var want []Slot
		for slot, time := range waiting {
			if time < now {
				want = append(want, slot)
				delete(waiting, slot)
			}
		}
		got := queue.Take(now)
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("seed %d, at %d: got %v, want %v", seed, now, got, want)
		}
	}
}

// Rows are a key, a time and some text. A round is larger than a batch, and half of its keys are the same.
func TestAnExpiringIndexLevelsOff(t *testing.T) {
	columns := []types.Type{types.Bigint.Type(), types.Bigint.Type(), types.Text.Type()}
	times := func(rows *batch.Batch, sel []int32) (batch.Vector, batch.Bitmap) { return rows.Take(sel).Cols[1], nil }
	apply := func(index *Expiring, weight int64, first, time int) {
		rows := batch.New(columns, 0)
		for ; rows.Len < 3000; rows.Len++ {
			rows.Cols[0].AppendInt(int64((first + rows.Len) * (rows.Len % 2)))
			rows.Cols[1].AppendInt(int64(time + rows.Len/2))
			rows.Cols[2].AppendValue(types.Value{Type: columns[2], Text: "too long to be held in the row"})
		}
		var x Exchange
		x.Add(rows, weight)
		index.Apply(&x.Deal(Serial(1), []int{0})[0], 0)
	}
	for _, appendOnly := range []bool{true, false} {
		for _, inner := range []Expirable{
			NewMultiIndex(columns, []int{0}, appendOnly),
			NewRangeIndex(columns, []int{0}, appendOnly, []Range{{Stored: times, Probe: times, Op: simd.Ge, Type: columns[1]}}),
		} {
			index := NewExpiring(inner, func(rows *batch.Batch, sel []int32) []int64 { return rows.Take(sel).Cols[1].Ints() })
			early := 0
			for round := range 16 {
				apply(index, 1, round*6000, round*3000)
				apply(index, 1, round*6000+3000, round*3000+1500)
				if !appendOnly {
					apply(index, 1, 0, 1<<40) // due much later, but deleted now
					apply(index, -1, 0, 1<<40)
				}
				if !appendOnly && round > 3 {
					apply(index, -1, (round-4)*6000, (round-4)*3000) // it has gone already
				}
				index.Expire(int64(round-1) * 3000)
				if round < 8 {
					early = max(early, index.Size())
				} else if index.Len() != 12000 || index.Size() > early*5/4 {
					t.Fatalf("%T, round %d: %d rows in %d bytes, after %d at first", inner, round, index.Len(), index.Size(), early)
				}
			}
		}
	}
}
