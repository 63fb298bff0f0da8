package state

import (
	"math/bits"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// Sum returns the net effect of some changes: no row is both deleted and inserted, and a delete and an insert
// that agree in key, unless that is nil, are one update. It copies only the rows that are left.
func Sum(changes []batch.Change, key []int) []batch.Change {
	if !slices.ContainsFunc(changes, func(c batch.Change) bool { return c.Old != nil }) {
		return changes
	}
	var old, fresh rowList
	for rows, weight := range batch.Sides(changes) {
		if weight < 0 {
			old.addAll(rows)
		} else {
			fresh.addAll(rows)
		}
	}
	width := len(old.sources[0].Cols)
	pairOff(&old, &fresh, Span(width), identical, func(int, int) {})
	var before, after rowList
	if key != nil {
		pairOff(&old, &fresh, key, equal, func(i, j int) {
			before.add(old.sources[i], old.rows[i])
			after.add(fresh.sources[j], fresh.rows[j])
		})
	}
	var out []batch.Change
	for len(old.rows) > 0 {
		out = append(out, batch.Change{Old: old.take(width)})
	}
	for len(before.rows) > 0 {
		out = append(out, batch.Change{Old: before.take(width), New: after.take(width)})
	}
	for len(fresh.rows) > 0 {
		out = append(out, batch.Change{New: fresh.take(width)})
	}
	return out
}

// rowList is rows of several batches. Item i is row rows[i] of sources[i].
type rowList struct {
	sources []*batch.Batch
	rows    []int32
}

func (l *rowList) add(source *batch.Batch, row int32) {
	l.sources, l.rows = append(l.sources, source), append(l.rows, row)
}

func (l *rowList) addAll(source *batch.Batch) {
	l.rows = append(l.rows, batch.All(source.Len)...)
	l.sources = append(l.sources, make([]*batch.Batch, source.Len)...)
	for i := range source.Len {
		l.sources[len(l.sources)-1-i] = source
	}
}

// take removes a batch of rows from the front. It shares a source of which those are all the rows.
func (l *rowList) take(width int) *batch.Batch {
	n := min(len(l.rows), batch.MaxRows)
	sources, rows := l.sources[:n], l.rows[:n]
	l.sources, l.rows = l.sources[n:], l.rows[n:]
	whole := sources[0].Len == n
	for i := 0; whole && i < n; i++ {
		whole = sources[i] == sources[0] && int(rows[i]) == i
	}
	if whole {
		return sources[0]
	}
	out := &batch.Batch{Len: n, Cols: make([]batch.Vector, width)}
	for c := range out.Cols {
		out.Cols[c] = batch.Collect(sources, c, rows)
	}
	return out
}

// hash hashes some columns of each item.
func (l *rowList) hash(columns []int) []uint64 {
	hashes := make([]uint64, len(l.rows))
	var all []uint64
	for i, row := range l.rows {
		if source := l.sources[i]; i == 0 || source != l.sources[i-1] {
			all = Resize(all, source.Len)
			Hash(types.Pick(source.Cols, columns), all)
		}
		hashes[i] = all[row]
	}
	return hashes
}

// compact removes the items whose source has been made nil.
func (l *rowList) compact() {
	kept := 0
	for i, source := range l.sources {
		l.sources[kept], l.rows[kept] = source, l.rows[i]
		kept += int(types.Bit(source != nil))
	}
	l.sources, l.rows = l.sources[:kept], l.rows[:kept]
}

// pairOff removes from two lists the pairs of items that are alike in some columns, and first shows their positions to paired.
func pairOff(a, b *rowList, columns []int, alike func(x *batch.Vector, i int, y *batch.Vector, j int) bool, paired func(i, j int)) {
	if len(a.rows) == 0 || len(b.rows) == 0 {
		return
	}
	// The items of a are in chains by hash, with one of each kind in a chain and its twins beside it. A link is 1 + a position.
	type links struct{ next, twin int32 }
	hashes, items, heads := a.hash(columns), make([]links, len(a.rows)), make([]int32, 2<<bits.Len(uint(len(a.rows))))
	find := func(from *rowList, j int, hash uint64) *int32 {
		link := &heads[hash>>32&uint64(len(heads)-1)]
		for ; *link != 0; link = &items[*link-1].next {
			i := *link - 1
			if hashes[i] == hash && !slices.ContainsFunc(columns, func(c int) bool {
				return !alike(&a.sources[i].Cols[c], int(a.rows[i]), &from.sources[j].Cols[c], int(from.rows[j]))
			}) {
				break
			}
		}
		return link
	}
	for i, hash := range hashes {
		if link := find(a, i, hash); *link == 0 {
			*link = int32(i + 1)
		} else {
			items[i].twin, items[*link-1].twin = items[*link-1].twin, int32(i+1)
		}
	}
	for j, hash := range b.hash(columns) {
		link := find(b, j, hash)
		if *link == 0 {
			continue
		}
		i := *link - 1
		if first := &items[i]; first.twin == 0 {
			*link = first.next
		} else {
			i = first.twin - 1
			first.twin = items[i].twin
		}
		paired(int(i), j)
		a.sources[i], b.sources[j] = nil, nil
	}
	a.compact()
	b.compact()
}
