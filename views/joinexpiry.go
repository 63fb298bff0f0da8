package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/rowkey"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// expiry says when a side of a join can let a row go: once its deadline is below a frontier of the other side,
// no change there can meet it. Its own delete needs only the other side's rows.
type expiry struct {
	deadline    *scalar.Expr // reads the side's input
	frontier    frontier
	key         int  // which of the side's keys the deadline is, if it is one
	nullMatches bool // a NULL deadline may meet a row at any time, and otherwise never can
}

const boundTheJoin = "Bound the watermarked time of each side by the other's, or join a table FOR SYSTEM_TIME AS OF now()."

var (
	joinGrowth   = &Growth{Keeps: "every row of a side", WayOut: boundTheJoin}
	matchGrowth  = &Growth{Keeps: "every left row or right key", WayOut: boundTheJoin}
	lookupGrowth = &Growth{Keeps: "every right row, even those that age out", WayOut: "Join on the window's times, or use ASOF JOIN."}
	asofGrowth   = &Growth{Keeps: "every row", WayOut: "Compare times that both have a watermark."}
)

// wrap makes an empty index follow the expiry, which may be nil.
func (e *expiry) wrap(index state.Expirable, brake scalar.Brake) state.JoinIndex {
	if e == nil {
		return index
	}
	return state.NewExpiring(index, func(rows *batch.Batch, sel []int32) []int64 { return e.deadlines(rows, sel, brake) })
}

func (e *expiry) deadlines(rows *batch.Batch, sel []int32, brake scalar.Brake) []int64 {
	values, failures := e.deadline.Eval(rows, sel, brake)
	if values.Valid == nil {
		return values.Ints()[:len(sel)]
	}
	times := slices.Clone(values.Ints()[:len(sel)])
	for i := range times {
		switch {
		case !values.IsNull(i):
		case e.nullMatches:
			times[i] = state.Never
		default:
			times[i] = state.NoFrontier
		}
	}
	for _, f := range failures { // it goes on failing in the pairs that it makes
		i, _ := slices.BinarySearch(sel, f.Row)
		times[i] = state.Never
	}
	return times
}

// expire must follow the step's probes, since the frontiers are those after its changes.
func (s *storedSide) expire(in *step) {
	if s.expiry == nil {
		return
	}
	if horizon := s.expiry.frontier(in.frontiers); horizon > s.horizon {
		s.horizon = horizon
		in.run.Run("expire", len(s.index.parts), func(part int) { s.index.parts[part].(*state.Expiring).Expire(horizon) })
	}
}

// countsExpire reports whether a key can be left behind by both sides.
func (n *mark) countsExpire() bool { return n.left.expiry != nil && n.right.expiry != nil }

// enqueue has the counts that a piece has just claimed wait for their expiry. One with a NULL for a time never goes.
func (o *markOperator) enqueue(p *state.Piece, part int) {
	if !o.countsExpire() {
		return
	}
	sel, slots := p.Part(part)
	counts, first, second := o.counts(part), &p.Keys[o.left.expiry.key], &p.Keys[o.right.expiry.key]
	for i, row := range sel {
		if c := counts.At(slots[i]); !c.waits && !first.IsNull(int(row)) && !second.IsNull(int(row)) {
			c.waits = true
			o.parts[part].waiting[0].Add(first.Ints()[row], slots[i])
		}
	}
}

// expireCounts lets go of the keys that neither side can change any more.
func (o *markOperator) expireCounts(s *step) {
	if !o.countsExpire() {
		return
	}
	horizons := [2]int64{o.left.expiry.frontier(s.frontiers), o.right.expiry.frontier(s.frontiers)}
	if horizons == o.horizons {
		return
	}
	o.horizons = horizons
	s.run.Run("expire", len(o.parts), func(part int) {
		p := &o.parts[part]
		for slots := range slices.Chunk(p.waiting[0].Take(horizons[0]), batch.MaxRows) {
			times := p.right.Columns([]int{o.right.expiry.key}, slots)[0].Ints()
			for i, slot := range slots {
				p.waiting[1].Add(times[i], slot)
			}
		}
		p.right.DeleteAll(p.waiting[1].Take(horizons[1]))
	})
}

// expire lets go of the rows that no change at or after the horizon can concern.
func (p *asofPart) expire() {
	slots := p.waiting.Take(p.horizon)
	if len(slots) == 0 {
		return
	}
	for _, slot := range slots {
		p.key(slot).waits--
	}
	slices.Sort(slots)
	slots = slices.Compact(slots)
	value := batch.Repeat(types.Value{Type: types.Bigint.Type(), Int: p.horizon}, 1)
	horizon := rowkey.NewField(value.Type, state.SortKey{Desc: !p.looksBack()}).Append(nil, &value, 0)
	for _, slot := range slots {
		k := p.key(slot)
		left, right := &k.trees[0], &k.trees[1]
		if p.looksBack() { // the last right row before the horizon still serves those after it
			p.remove(0, slot, span{0, p.rows.Rank(left, horizon)})
			p.remove(1, slot, span{0, p.rows.Rank(right, horizon) - 1})
		} else if first := p.rows.RankAfter(right, horizon); first < right.Len() {
			p.remove(0, slot, span{p.firstServed(k, p.rows.At(right, first)), left.Len()})
			p.remove(1, slot, span{first, right.Len()})
		}
	}
	p.dropEmpty(slots)
}

func (p *asofPart) remove(side int, slot state.Slot, ranks span) {
	for range ranks.end - ranks.start {
		p.scratch = append(p.scratch[:0], p.rows.At(&p.key(slot).trees[side], ranks.start)...)
		p.add(side, edit{slot: slot, key: p.scratch, weight: -1})
	}
}
