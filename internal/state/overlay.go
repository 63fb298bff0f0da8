package state

import (
	"math/bits"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// Overlay shows a table as it will be once some pending changes are applied to its Store.
//
// The changes are indexed only when a look-up meets them, so a write that finds nothing pending,
// and is applied before the next one comes, pays nothing for the overlay.
type Overlay struct {
	store   *Store
	pending []batch.Change

	// latest has, by partition, the last row of each key in pending[:indexed], and whether it lives.
	latest  []*Table
	indexed int

	exchange Exchange
	seen     [][]uint64 // scratch, by partition
}

// NewOverlay returns an overlay with nothing pending.
func NewOverlay(store *Store) *Overlay {
	return &Overlay{store: store, seen: make([][]uint64, len(store.tables))}
}

// Len returns the number of pending changes.
func (o *Overlay) Len() int { return len(o.pending) }

// Pending returns the pending changes. They are good until the next Discard or Settle.
func (o *Overlay) Pending() []batch.Change { return o.pending }

// Push adds changes, which take effect in order. It keeps the slice's items but not the slice.
func (o *Overlay) Push(changes ...batch.Change) { o.pending = append(o.pending, changes...) }

// Discard takes back the last n changes.
func (o *Overlay) Discard(n int) {
	if o.pending = slices.Delete(o.pending, len(o.pending)-n, len(o.pending)); o.indexed > len(o.pending) {
		o.latest, o.indexed = nil, 0
	}
}

// Settle forgets the first n changes, which are now in the store.
func (o *Overlay) Settle(n int) {
	o.pending, o.latest, o.indexed = slices.Delete(o.pending, 0, n), nil, 0
}

// Freeze returns a cursor over the rows, pending changes included.
func (o *Overlay) Freeze(budget *Budget) Cursor {
	stored := o.store.Freeze(budget)
	if len(o.pending) == 0 {
		return stored
	}
	c := &overlayCursor{Cursor: stored, added: slices.Clone(o.pending)}
	if o.store.stream == nil {
		c.sum = NewBag(o.store.columns)
		c.sum.Apply(o.pending...)
		c.added = slices.DeleteFunc(c.sum.Changes(nil), func(c batch.Change) bool { return c.New == nil })
	}
	return c
}

type overlayCursor struct {
	Cursor
	sum        *Bag // its negative counts are the stored rows to hide
	added      []batch.Change
	storedDone bool
}

func (c *overlayCursor) Next() (rows *batch.Batch, done bool) {
	if c.storedDone {
		rows, c.added = c.added[0].New, c.added[1:]
	} else if rows, c.storedDone = c.Cursor.Next(); rows != nil && c.sum != nil {
		rows = c.sum.Cancel(rows)
	}
	return rows, c.storedDone && len(c.added) == 0
}

// Match tells what a look-up found for some rows of one of the batches it was given.
type Match struct {
	Batch    int
	Repeated []int32      // rows that were passed over for another with the same key
	Missing  []int32      // rows whose key is not in the table
	Found    []int32      // the others
	Change   batch.Change // the table's rows as Old, and the rows of Found as New
}

// Lookup asks for the rows of a keyed relation that agree with some batches in their Key columns.
type Lookup struct {
	Batches []*batch.Batch
	Key     []int
	// Last looks up the last of several rows with one key, instead of the first.
	Last bool
	// SkipPending looks at the store alone.
	SkipPending bool
}

// Find does a look-up, each partition its own keys.
func (o *Overlay) Find(run Runner, l Lookup) []Match {
	var latest []*Table
	if !l.SkipPending {
		o.index(run)
		latest = o.latest
	}
	for _, rows := range l.Batches {
		o.exchange.Add(rows, 1)
	}
	defer o.exchange.Release()
	pieces := o.exchange.Deal(run, l.Key)
	matches := make([][]Match, run.Parts())
	run.Run("lookup", run.Parts(), func(part int) {
		repeated := o.findRepeats(pieces, part, l.Last)
		for i := range pieces {
			p := &pieces[i]
			sel, slots := p.Part(part)
			if len(sel) == 0 {
				continue
			}
			stored := Match{Batch: i}
			if repeated != nil && repeated[i] != nil {
				stored.Repeated = repeated[i]
				sel = batch.Without(nil, sel, stored.Repeated)
			}
			if latest != nil {
				pending := Match{Batch: i}
				sel = o.find(&pending, latest[part], p, sel, slots)
				matches[part] = append(matches[part], pending)
			}
			stored.Missing = o.find(&stored, o.store.tables[part], p, sel, slots)
			matches[part] = append(matches[part], stored)
		}
	})
	return slices.Concat(matches...)
}

// find fills m from the store's table or the overlay's own, and returns the rows that it doesn't know.
func (o *Overlay) find(m *Match, t *Table, p *Piece, sel []int32, slots []Slot) (unknown []int32) {
	width := len(o.store.columns)
	t.Find(p.Keys, p.Hashes, sel, slots)
	found := slots[:0]
	m.Found = make([]int32, 0, len(sel))
	for i, row := range sel {
		switch slot := slots[i]; {
		case slot == None:
			unknown = append(unknown, row)
		case len(t.columns) > width && *FieldsOf[int64](t, width).At(slot) == 0:
			m.Missing = append(m.Missing, row)
		default:
			m.Found, found = append(m.Found, row), append(found, slot)
		}
	}
	if len(found) > 0 {
		m.Change = batch.Change{Old: t.Rows(width, found), New: p.Rows.Select(m.Found)}
	}
	return unknown
}

func (o *Overlay) index(run Runner) {
	if o.indexed == len(o.pending) {
		return
	}
	store := o.store
	if o.latest == nil {
		for range store.tables {
			o.latest = append(o.latest, NewTable(WithInts(store.columns, 1), store.shape.Key))
		}
	}
	for _, c := range o.pending[o.indexed:] {
		o.exchange.Add(c.Rows(), int64(types.Bit(c.New != nil)))
	}
	defer o.exchange.Release()
	pieces := o.exchange.Deal(run, store.shape.Key)
	run.Run("overlay", run.Parts(), func(part int) {
		for i := range pieces {
			sel, slots := pieces[i].Part(part)
			o.latest[part].upsert(&pieces[i], sel, slots)
			lives := FieldsOf[int64](o.latest[part], len(store.columns))
			for _, slot := range slots {
				*lives.At(slot) = pieces[i].Weight
			}
		}
	})
	o.indexed = len(o.pending)
}

// findRepeats returns, by piece, a partition's rows whose key came earlier, or later if last is set.
// It returns nil if there are none.
func (o *Overlay) findRepeats(pieces []Piece, part int, last bool) (repeated [][]int32) {
	rows := 0
	for i := range pieces {
		sel, _ := pieces[i].Part(part)
		rows += len(sel)
	}
	if rows < 2 {
		return nil
	}
	// An entry of this hash set is a piece in the high half and 1 + a row in the low half.
	seen := Resize(o.seen[part], 4<<bits.Len(uint(rows)))
	if clear(seen); rows <= batch.MaxRows {
		o.seen[part] = seen
	}
	for i := range pieces {
		p := &pieces[i]
		sel, _ := p.Part(part)
		for _, row := range sel {
			entry := seek(seen, pieces, p, row)
			mine := uint64(i)<<32 | uint64(row+1)
			if *entry == 0 {
				*entry = mine
				continue
			}
			if last {
				*entry, mine = mine, *entry
			}
			if repeated == nil {
				repeated = make([][]int32, len(pieces))
			}
			repeated[mine>>32] = append(repeated[mine>>32], int32(mine)-1)
		}
	}
	for _, sel := range repeated {
		slices.Sort(sel)
	}
	return repeated
}

// seek returns the entry of findRepeats' set that has the key of a row, or the empty one where it belongs.
func seek(seen []uint64, pieces []Piece, p *Piece, row int32) *uint64 {
	hash := p.Hashes[row]
	for at := hash >> 32; ; at++ {
		entry := &seen[at&uint64(len(seen)-1)]
		if *entry == 0 {
			return entry
		}
		if other, otherRow := &pieces[*entry>>32], int32(*entry)-1; other.Hashes[otherRow] == hash && sameKey(p, row, other, otherRow) {
			return entry
		}
	}
}

func sameKey(a *Piece, i int32, b *Piece, j int32) bool {
	for k := range a.Keys {
		if !equal(&a.Keys[k], int(i), &b.Keys[k], int(j)) {
			return false
		}
	}
	return true
}
