package state

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// BatchIndex is a MultiIndex for rows that are never deleted. It leaves them in the batches that they came in, whose
// memory it shares with the other partitions, the stream and often the view, and so adds only a word for each row.
type BatchIndex struct {
	columns []types.Type
	keys    *Table // the key, then the place of its newest row
	runs    []run
	open    int // 1 + the run that collects small batches, or 0
	len     int
	size    int

	probes  []int32 // scratch
	sources []*batch.Batch
	rows    []int32
}

// run is some rows of a batch.
type run struct {
	rows    *batch.Batch
	entries []runEntry
}

// place is 1 + a run's position times batch.MaxRows, plus the position of one of its entries. 0 is no place.
type place uint64

// runEntry is the place of the next older row with the same key times batch.MaxRows, plus a row of the run's batch.
type runEntry uint64

func (e runEntry) next() place { return place(e / batch.MaxRows) }
func (e runEntry) row() int32  { return int32(e % batch.MaxRows) }

// NewBatchIndex returns an empty index of rows with the given columns.
func NewBatchIndex(columns []types.Type, key []int) *BatchIndex {
	return &BatchIndex{columns: columns, keys: NewTable(WithInts(types.Pick(columns, key), 1), Span(len(key)))}
}

// Len returns the number of rows.
func (x *BatchIndex) Len() int { return x.len }

// Size returns the bytes held, with its rows' share of the batches.
func (x *BatchIndex) Size() int { return x.keys.Size() + x.size }

func (x *BatchIndex) heads() Fields[place] { return FieldsOf[place](x.keys, len(x.keys.key)) }

// Apply adds a partition's rows of a piece.
func (x *BatchIndex) Apply(p *Piece, part int) {
	sel, slots := p.Part(part)
	if len(sel) == 0 {
		return
	}
	x.keys.Claim(p.Keys, p.Hashes, sel, slots)
	x.len += len(sel)
	if !isSmall(p.Rows) {
		x.runs = append(x.runs, run{rows: p.Rows})
		x.size += p.Rows.Size()*len(sel)/p.Rows.Len + x.link(len(x.runs), sel, slots)
		return
	}
	if x.open == 0 || x.runs[x.open-1].rows.Len+len(sel) > batch.MaxRows/4 {
		x.runs = append(x.runs, run{rows: batch.New(x.columns, 0)})
		x.open, x.size = len(x.runs), x.size+x.runs[len(x.runs)-1].rows.Size()
	}
	own := x.runs[x.open-1].rows
	start, size := own.Len, own.Size()
	own.AppendRows(p.Rows, sel)
	x.size += own.Size() - size + x.link(x.open, batch.All(own.Len)[start:], slots)
}

// link puts some rows of a run, counted from 1, at the heads of their keys' lists. It returns the bytes that this took.
func (x *BatchIndex) link(number int, rows []int32, keys []Slot) int {
	r, heads := &x.runs[number-1], x.heads()
	start, room := len(r.entries), cap(r.entries)
	r.entries = slices.Grow(r.entries, len(rows))[:start+len(rows)]
	entries, first, keys := r.entries[start:], place(number*batch.MaxRows+start), keys[:len(rows)]
	for i, row := range rows {
		head := heads.At(keys[i])
		entries[i], *head = runEntry(*head)*batch.MaxRows+runEntry(row), first+place(i)
	}
	return 8 * (cap(r.entries) - room)
}

// Probe is that of a MultiIndex.
func (x *BatchIndex) Probe(p *Piece, part int, columns []int, emit func(rows []int32, stored []batch.Vector) bool) {
	sel, slots := p.Part(part)
	if len(sel) == 0 || x.len == 0 {
		return
	}
	x.keys.Find(p.Keys, p.Hashes, sel, slots)
	heads := x.heads()
	for i, slot := range slots {
		for at := *heads.At(slot); at != 0; {
			if len(x.probes) == batch.MaxRows && !x.flush(columns, emit) {
				return
			}
			r := &x.runs[at/batch.MaxRows-1]
			entry := r.entries[at%batch.MaxRows]
			x.probes, x.sources, x.rows = append(x.probes, sel[i]), append(x.sources, r.rows), append(x.rows, entry.row())
			at = entry.next()
		}
	}
	if len(x.probes) > 0 {
		x.flush(columns, emit)
	}
}

// flush emits the pairs that have been found, and forgets them.
func (x *BatchIndex) flush(columns []int, emit func([]int32, []batch.Vector) bool) bool {
	probes, sources, rows := x.probes, x.sources, x.rows
	x.probes, x.sources, x.rows = probes[:0], sources[:0], rows[:0]
	stored := make([]batch.Vector, len(columns))
	for i, c := range columns {
		stored[i] = batch.Collect(sources, c, rows)
	}
	return emit(probes, stored)
}

// Freeze returns a cursor over the rows. None is ever overwritten, so it takes nothing from the budget.
func (x *BatchIndex) Freeze(*Budget) Cursor {
	c := &runCursor{index: x, end: len(x.runs), open: x.open - 1}
	if x.open > 0 {
		c.openRows = len(x.runs[c.open].entries)
	}
	return c
}

type runCursor struct {
	index          *BatchIndex
	next, end      int
	open, openRows int // the one run that may have grown since
}

func (c *runCursor) Next() (*batch.Batch, bool) {
	if c.next == c.end {
		return nil, true
	}
	r := c.index.runs[c.next]
	if c.next == c.open {
		r.entries = r.entries[:c.openRows]
	}
	sel := make([]int32, len(r.entries))
	for i, entry := range r.entries {
		sel[i] = entry.row()
	}
	c.next++
	return r.rows.Take(sel), c.next == c.end
}

func (*runCursor) Close() {}
