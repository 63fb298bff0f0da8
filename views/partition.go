package views

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// partitioning is PARTITION BY and ORDER BY: what top and window have in common.
type partitioning struct {
	flowShape
	closing
	input node
	by    []int
	order []sortKey
}

// newPartitioning is for a node whose first columns are those of its input.
func newPartitioning(input node, by []int, order []sortKey) partitioning {
	n := partitioning{closing: closingBy(input.shape(), by), input: input, by: by, order: order}
	for i, k := range n.timed {
		n.setFrontier(by[k], n.until[i])
	}
	return n
}

// setKey declares the result's key. Each part of the state sums up its own changes,
// so they are net unless a row can keep its key while it moves to another part.
func (n *partitioning) setKey(key []int) {
	n.Key = key
	n.net = key == nil || !slices.ContainsFunc(n.by, func(c int) bool { return !slices.Contains(key, c) })
}

// partitions is one part of the state: the rows of some partitions, in order.
// A row of its table is a partition's key, its tree, and then whatever the operator reserved.
type partitions struct {
	plan   *partitioning
	table  *state.Table
	rows   *state.Sorted
	codec  *state.RowCodec
	agenda *agenda // nil if no partition ever closes
	stored int     // rows
	out    delta
	// wanted, if set, is asked whether a new row is worth keeping, given the part of its key that is the order.
	wanted func(p partition, peers []byte) bool
	// apply must add the edits to the partition, and tell out what that changes.
	apply func(p partition, edits []edit, out *delta)
	// finish is called for a partition that has closed, just before it is deleted with its rows.
	finish func(p partition, out *delta)
}

// newPartitions makes a part, whose table has the further columns that reserveMore asks for.
func newPartitions(n *partitioning, reserveMore func(*groupLayout)) *partitions {
	columns := n.input.shape().Schema.Types()
	layout := groupLayout{columns: types.Pick(columns, n.by), drops: n.closes()}
	reserve[state.SortedTree](&layout)
	reserveMore(&layout)
	agenda := newAgenda(n.timed, &layout)
	order := make([]state.SortKey, len(n.order))
	for i, key := range n.order {
		order[i] = state.SortKey{Column: key.column, Desc: key.desc, NullsFirst: key.nullsFirst}
	}
	return &partitions{
		plan:   n,
		agenda: agenda,
		table:  state.NewTable(layout.columns, state.Span(len(n.by))),
		rows:   state.NewSorted(),
		codec:  state.NewRowCodec(columns, order),
	}
}

// edit is the net change in the copies of one row.
type edit struct {
	slot   state.Slot
	key    []byte
	weight int
	at     int // the rank, before the step, at which copies come or go; only window sets it
}

// step returns the changes that the pieces make, which are not yet summed up.
func (ps *partitions) step(s *step, pieces []state.Piece, part int, limits []int64) []batch.Change {
	edits, out := ps.gather(pieces, part, s.interrupt), ps.out.start(s, ps.plan)
	var created, emptied []state.Slot
	for len(edits) > 0 {
		p, n := ps.partition(edits[0].slot), 1
		for n < len(edits) && edits[n].slot == p.slot {
			n++
		}
		if own := sumEdits(edits[:n]); len(own) > 0 {
			ps.apply(p, own, out)
		}
		if edits = edits[n:]; p.len() == 0 {
			emptied = append(emptied, p.slot)
		} else if ps.agenda.lacks(ps.table, p.slot) {
			created = append(created, p.slot)
		}
	}
	ps.agenda.remove(ps.table, emptied)
	ps.agenda.add(ps.table, created)
	closed := ps.agenda.takeDue(ps.table, limits)
	for _, slot := range closed {
		p := ps.partition(slot)
		ps.finish(p, out)
		p.clear()
	}
	ps.table.DeleteAll(append(emptied, closed...))
	return out.finish()
}

// gather finds or makes each row's partition, and returns the rows by partition and in order.
func (ps *partitions) gather(pieces []state.Piece, part int, brake scalar.Brake) (edits []edit) {
	rows := 0
	for i := range pieces {
		sel, _ := pieces[i].Part(part)
		rows += len(sel)
	}
	if ps.wanted == nil {
		edits = make([]edit, 0, rows)
	}
	var key, room []byte
	for i := range pieces {
		piece := &pieces[i]
		sel, slots := piece.Part(part)
		if brake.Check(); len(sel) == 0 {
			continue
		}
		ps.table.Claim(piece.Keys, piece.Hashes, sel, slots)
		for i, row := range sel {
			if key = ps.codec.AppendPeers(key[:0], piece.Rows.Cols, int(row)); ps.wanted != nil && !ps.wanted(ps.partition(slots[i]), key) {
				continue
			}
			if key = ps.codec.AppendRest(key, piece.Rows.Cols, int(row)); len(room) < len(key) {
				room = make([]byte, max(len(key), min(len(key)*(len(sel)-i), keyChunkBytes)))
			}
			edits = append(edits, edit{slot: slots[i], key: room[:copy(room, key)], weight: int(piece.Weight)})
			room = room[len(key):]
		}
	}
	slices.SortFunc(edits, scalar.Paced(brake, func(a, b edit) int {
		if a.slot != b.slot {
			return cmp.Compare(a.slot, b.slot)
		}
		return bytes.Compare(a.key, b.key)
	}))
	return edits
}

// keyChunkBytes is the most that gather allocates at a time for the keys to come.
const keyChunkBytes = 64 << 10

// sumEdits leaves, in place, one edit for each key whose weights don't cancel.
func sumEdits(edits []edit) []edit {
	kept := edits[:0]
	for len(edits) > 0 {
		sum := edits[0]
		for edits = edits[1:]; len(edits) > 0 && bytes.Equal(edits[0].key, sum.key); edits = edits[1:] {
			sum.weight += edits[0].weight
		}
		if sum.weight != 0 {
			kept = append(kept, sum)
		}
	}
	return kept
}

// partition is the rows that agree in PARTITION BY. It is good until the table next gains a row.
type partition struct {
	*partitions
	slot state.Slot
	tree *state.SortedTree
}

func (ps *partitions) partition(slot state.Slot) partition {
	return partition{ps, slot, state.FieldsOf[state.SortedTree](ps.table, len(ps.plan.by)).At(slot)}
}

func (p partition) len() int { return p.tree.Len() }

// add applies an edit, and returns the rank at which its copies came or went.
func (p partition) add(e edit) int {
	p.stored += e.weight
	return p.rows.Add(p.tree, p.slot, e.key, int64(e.weight))
}

func (p partition) clear() {
	p.stored -= p.len()
	p.rows.Clear(p.tree)
}

// firstPeer returns the rank of the first row that ties with a key or follows it.
func (p partition) firstPeer(key []byte) int { return p.rows.Rank(p.tree, p.codec.Peers(key)) }

// afterPeers returns the rank of the first row that follows a key and doesn't tie with it.
func (p partition) afterPeers(key []byte) int { return p.rows.RankAfter(p.tree, p.codec.Peers(key)) }

// span is the ranks from start up to but not including end.
type span struct{ start, end int }

// follow keeps a span on its rows while copies come or go at a rank, and returns the weight that fell inside it.
func (s *span) follow(rank, weight int) int {
	before := s.end - s.start
	for _, edge := range [...]*int{&s.start, &s.end} {
		if rank < *edge {
			*edge = max(*edge+weight, rank)
		}
	}
	return s.end - s.start - before
}

// move calls visit with the rows that enter and leave as a span becomes another.
func (p partition) move(from, to span, visit func(key []byte, weight int)) {
	outside := func(s, other span, sign int) {
		for _, side := range [...]span{{s.start, min(s.end, other.start)}, {max(s.start, other.end), s.end}} {
			for key, copies := range p.rows.Ascend(p.tree, side.start, side.end) {
				visit(key, sign*copies)
			}
		}
	}
	outside(to, from, 1)
	outside(from, to, -1)
}

// partitionedOperator deals its input to parts by partition, and pairs what each of them deletes and inserts.
type partitionedOperator struct {
	*partitioning
	name     string
	from     operator
	parts    []*partitions
	exchange state.Exchange
}

func (o *partitionedOperator) step(s *step) []batch.Change {
	return o.take(s, o.from.step(s))
}

func (o *partitionedOperator) take(s *step, changes []batch.Change) []batch.Change {
	o.exchange.AddSides(changes)
	defer o.exchange.Release()
	defer await(s, o.closer(), o.parts, func(ps *partitions) bool { return ps.agenda.isOpen() })
	pieces, limits := o.exchange.Deal(s.run, o.by), o.limits(s)
	if len(pieces) == 0 && !slices.ContainsFunc(o.parts, func(ps *partitions) bool { return ps.agenda.isDue(limits) }) {
		return nil
	}
	out := make([][]batch.Change, len(o.parts))
	s.run.Run(o.name, len(out), func(part int) { out[part] = state.Sum(o.parts[part].step(s, pieces, part, limits), o.Key) })
	return slices.Concat(out...)
}

// describe explains the operator, leaving out whatever it holds besides rows.
func (o *partitionedOperator) describe(detail string) Operator {
	op := Operator{Name: strings.ToUpper(o.name[:1]) + o.name[1:], Detail: detail, Inputs: []Operator{o.from.explain()}}
	for _, part := range o.parts {
		op.Rows += part.stored
		op.Bytes += part.table.Size() + part.rows.Size() + part.agenda.size()
	}
	return o.closing.describe(op, &Growth{"every row", partitionWayOut})
}

const partitionWayOut = "Partition by a window of a column that has a watermark, as with TUMBLE or date_trunc."
