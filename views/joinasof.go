package views

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// asof gives each left row with the nearest right row of its key for which left time op right time holds.
//
// A key has a tree for each side, both sorted so that a row's match is the last right row before it: by rising time
// if it looks back, and by falling time if it looks ahead. So a right row serves one span of left rows,
// and a change costs O(log n) and the rows whose match it changes.
type asof struct {
	partitioning             // only the shape, and the left input
	sides        [2]joinSide // the last column of a key is the time; each side gives all its columns
	op           simd.Op
	pads         bool
	frontier     frontier // of both times; nil if rows stay until they are deleted
}

func newAsof(sides [2]joinSide, op simd.Op, pads bool, both frontier) *asof {
	n, left := &asof{sides: sides, op: op, pads: pads, frontier: both}, sides[0].input.shape()
	n.input, n.Key, n.Schema = sides[0].input, left.Key, slices.Concat(left.Schema, sides[1].input.shape().Schema)
	n.sides[0].out = state.Span(len(left.Schema))
	return n
}

func (n *asof) looksBack() bool { return n.op.Holds(1) }

// keyOf returns the columns of a side that must equal the other's, and that of its time.
func (n *asof) keyOf(side int) (key []int, time int) {
	last := len(n.sides[side].key) - 1
	return n.sides[side].key[:last], n.sides[side].key[last]
}

func (n *asof) start(b *builder) operator {
	o := &asofOperator{asof: n, horizon: state.NoFrontier}
	for i, side := range n.sides {
		_, time := n.keyOf(i)
		o.from[i] = b.start(side.input)
		o.codecs[i] = state.NewRowCodec(side.input.shape().Schema.Types(), []state.SortKey{{Column: time, Desc: !n.looksBack()}})
	}
	key, _ := n.keyOf(0)
	columns := state.WithInts(types.Pick(n.Schema.Types(), key), state.WordsOf[asofKey]())
	for range b.parts {
		o.parts = append(o.parts, &asofPart{asofOperator: o, keys: state.NewTable(columns, state.Span(len(key))), rows: state.NewSorted()})
	}
	return o
}

type asofOperator struct {
	*asof
	from      [2]operator
	codecs    [2]*state.RowCodec
	exchanges [2]state.Exchange
	held      heldBack
	parts     []*asofPart
	horizon   int64
}

type asofPart struct {
	*asofOperator
	keys    *state.Table // the key, then an asofKey
	rows    *state.Sorted
	stored  int
	waiting state.Deadlines // keys, by the times of their rows
	out     delta
	scratch []byte
}

type asofKey struct {
	trees [2]state.SortedTree
	waits int64 // how often it is in the queue, which it must outlive
}

func (o *asofOperator) step(s *step) []batch.Change {
	changes := [2][]batch.Change{o.held.pass(s, o.from[0].step(s)), o.from[1].step(s)}
	var pieces [2][]state.Piece
	for i := range pieces {
		key, _ := o.keyOf(i)
		pieces[i] = dealKeys(s.run, &o.exchanges[i], changes[i], key, o.sides[i].notNull)
	}
	defer o.exchanges[0].Release()
	defer o.exchanges[1].Release()
	before := o.horizon
	if o.frontier != nil {
		o.horizon = o.frontier(s.frontiers)
	}
	if len(changes[0])+len(changes[1]) == 0 && o.horizon == before {
		return nil
	}
	out := make([][]batch.Change, len(o.parts))
	s.run.Run("asof", len(out), func(part int) {
		p := o.parts[part]
		p.out.start(s, &o.partitioning).charged = true
		p.apply(p.gather(0, pieces[0], part), p.gather(1, pieces[1], part))
		p.expire()
		out[part] = p.out.finish()
	})
	if o.pads {
		out = append(out, padNullKeys(changes[0], o.sides[0], o.Schema))
	}
	return slices.Concat(out...)
}

func (p *asofPart) key(slot state.Slot) *asofKey {
	return state.FieldsOf[asofKey](p.keys, len(p.sides[0].key)-1).At(slot)
}

// gather finds or makes the key of each of a side's rows, and returns the rows by key and in order.
func (p *asofPart) gather(side int, pieces []state.Piece, part int) (edits []edit) {
	_, time := p.keyOf(side)
	for i := range pieces {
		piece := &pieces[i]
		sel, slots := piece.Part(part)
		if len(sel) == 0 {
			continue
		}
		p.keys.Claim(piece.Keys, piece.Hashes, sel, slots)
		var all []byte
		for i, row := range sel {
			start := len(all)
			all = p.codecs[side].Append(all, piece.Rows.Cols, int(row))
			edits = append(edits, edit{slot: slots[i], key: all[start:], weight: int(piece.Weight)})
			// A left row that looks ahead goes only with its match.
			if p.frontier != nil && piece.Weight > 0 && (side == 1 || p.looksBack()) {
				p.key(slots[i]).waits++
				p.waiting.Add(piece.Rows.Cols[time].Ints()[row], slots[i])
			}
		}
	}
	slices.SortFunc(edits, func(a, b edit) int {
		if a.slot != b.slot {
			return cmp.Compare(a.slot, b.slot)
		}
		return bytes.Compare(a.key, b.key)
	})
	return edits
}

// apply takes each key's left deletes, then its right edits, then its left inserts: no row is matched twice.
func (p *asofPart) apply(left, right []edit) {
	var touched []state.Slot
	for len(left)+len(right) > 0 {
		var slot state.Slot
		if len(right) == 0 || len(left) > 0 && left[0].slot < right[0].slot {
			slot = left[0].slot
		} else {
			slot = right[0].slot
		}
		own := cutEdits(&left, slot)
		p.editLeft(own, -1)
		p.editRight(slot, cutEdits(&right, slot))
		p.editLeft(own, 1)
		touched = append(touched, slot)
	}
	p.dropEmpty(touched)
}

// cutEdits takes the edits of one key from the front of a list, and sums them up.
func cutEdits(edits *[]edit, slot state.Slot) []edit {
	n := 0
	for n < len(*edits) && (*edits)[n].slot == slot {
		n++
	}
	own := (*edits)[:n]
	*edits = (*edits)[n:]
	return sumEdits(own)
}

func (p *asofPart) dropEmpty(slots []state.Slot) {
	p.keys.DeleteAll(slices.DeleteFunc(slots, func(slot state.Slot) bool { return *p.key(slot) != asofKey{} }))
}

func (p *asofPart) add(side int, e edit) {
	p.stored += e.weight
	p.rows.Add(&p.key(e.slot).trees[side], state.Slot(side), e.key, int64(e.weight)) // so a cursor tells the sides apart
}

// editLeft applies the edits whose weights have a sign.
func (p *asofPart) editLeft(edits []edit, sign int) {
	for _, e := range edits {
		if e.weight*sign > 0 {
			p.add(0, e)
			k := p.key(e.slot)
			p.emit(e.key, p.rightBefore(k, p.rank(&k.trees[1], p.codecs[0].Peers(e.key), p.op.Holds(0))), e.weight)
		}
	}
}

// rank returns how many rows come before a time, and perhaps at it.
func (p *asofPart) rank(tree *state.SortedTree, time []byte, orAt bool) int {
	if orAt {
		return p.rows.RankAfter(tree, time)
	}
	return p.rows.Rank(tree, time)
}

// rightBefore returns the right row before a rank, or nil.
func (p *asofPart) rightBefore(k *asofKey, rank int) []byte {
	if rank == 0 {
		return nil
	}
	return p.rows.At(&k.trees[1], rank-1)
}

// firstServed returns the rank of the first left row that a right row could match.
func (p *asofPart) firstServed(k *asofKey, right []byte) int {
	return p.rank(&k.trees[0], p.codecs[1].Peers(right), !p.op.Holds(0))
}

// editRight applies a key's right edits. From one of them to the next right row, old or new,
// the left rows all have one match before and one after. No other left row's match changes.
func (p *asofPart) editRight(slot state.Slot, edits []edit) {
	type served struct {
		span
		time, match []byte
	}
	var spans []served
	k := p.key(slot)
	for _, e := range edits {
		start := p.firstServed(k, e.key)
		if last := len(spans) - 1; last >= 0 {
			spans[last].end = min(spans[last].end, start)
		}
		if start == k.trees[0].Len() {
			break
		}
		s := served{span: span{start, k.trees[0].Len()}, time: p.codecs[1].Peers(e.key)}
		next := p.rows.RankAfter(&k.trees[1], s.time)
		if s.match = bytes.Clone(p.rightBefore(k, next)); next < k.trees[1].Len() {
			s.end = p.firstServed(k, p.rows.At(&k.trees[1], next))
		}
		spans = append(spans, s)
	}
	for _, e := range edits {
		p.add(1, e)
	}
	for _, s := range spans {
		if match := p.rightBefore(k, p.rows.RankAfter(&k.trees[1], s.time)); !bytes.Equal(match, s.match) {
			for left, copies := range p.rows.Ascend(&k.trees[0], s.start, s.end) {
				p.emit(left, s.match, -copies)
				p.emit(left, match, copies)
			}
		}
	}
}

// emit gives a left row with its match, which may be nil.
func (p *asofPart) emit(left, match []byte, weight int) {
	if match == nil && !p.pads {
		return
	}
	for range max(weight, -weight) {
		rows := p.out.room(weight).rows
		p.codecs[0].Decode(rows, left)
		right := batch.Batch{Cols: rows.Cols[len(p.sides[0].out):]}
		if match != nil {
			p.codecs[1].Decode(&right, match)
			continue
		}
		for c := range right.Cols {
			right.Cols[c].AppendValue(types.Null(right.Cols[c].Type))
		}
	}
}

func (o *asofOperator) explain() Operator {
	var sides [2]joinSide
	var times [2]string
	e := Operator{Name: "As-of join"}
	for i, side := range o.sides {
		key, time := o.keyOf(i)
		sides[i], times[i] = joinSide{input: side.input, key: key}, side.input.shape().Schema[time].Name
		e.Inputs = append(e.Inputs, o.from[i].explain())
	}
	if e.Detail = times[0] + " " + o.op.String() + " " + times[1]; len(sides[0].key) > 0 {
		e.Detail = describeKeys(sides[0], sides[1]) + " AND " + e.Detail
	}
	if o.frontier == nil {
		e.Growth = asofGrowth
	}
	for _, p := range o.parts {
		e.Rows, e.Bytes = e.Rows+p.stored, e.Bytes+p.keys.Size()+p.rows.Size()+p.waiting.Size()
	}
	return e
}
