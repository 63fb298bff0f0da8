package state

import "github.com/viewd-db/viewd/internal/batch"

// JoinIndex is a BatchIndex, an Expirable, or one of those made Expiring.
type JoinIndex interface {
	Apply(p *Piece, part int)
	Probe(p *Piece, part int, columns []int, emit func(rows []int32, stored []batch.Vector) bool)
	Freeze(*Budget) Cursor
	Len() int
	Size() int
}

// Expirable is a MultiIndex or a RangeIndex.
type Expirable interface {
	JoinIndex
	multiIndex() *MultiIndex
	drop(rows, keys []Slot)
}

// Expiring is an index that holds only the rows whose deadlines are not below a rising horizon.
// That is told from the row alone, so a row that has been let go can still be deleted, which then does nothing.
type Expiring struct {
	Expirable
	of       *MultiIndex // whose rows are followed by an expiry
	deadline func(rows *batch.Batch, sel []int32) []int64
	horizon  int64
	queue    Deadlines // may also have rows that were deleted

	kept       Piece
	times      []int64
	rows, keys []Slot
}

type expiry struct {
	time int64
	key  Slot // None until the row is queued, and once it is being dropped
}

// NewExpiring takes over an empty index. Deadline gives the time of each selected row.
func NewExpiring(index Expirable, deadline func(rows *batch.Batch, sel []int32) []int64) *Expiring {
	m := index.multiIndex()
	m.rows = newCounter(m.rows.columns[:m.width], 1+WordsOf[expiry]())
	return &Expiring{Expirable: index, of: m, deadline: deadline, horizon: NoFrontier}
}

// Size returns the bytes held.
func (e *Expiring) Size() int { return e.Expirable.Size() + e.queue.Size() }

func (e *Expiring) expiries() Fields[expiry] {
	return FieldsOf[expiry](e.of.rows, e.of.width+WordsOf[link]())
}

// Apply adds or removes a partition's rows of a piece, but for those behind the horizon.
func (e *Expiring) Apply(p *Piece, part int) {
	sel, slots := p.Part(part)
	if len(sel) == 0 {
		return
	}
	kept := e.kept.order[:0]
	e.times = e.times[:0]
	for i, time := range e.deadline(p.Rows, sel) {
		if time >= e.horizon {
			kept, e.times = append(kept, sel[i]), append(e.times, time)
		}
	}
	n := int32(len(kept))
	e.kept = Piece{Rows: p.Rows, Weight: p.Weight, Keys: p.Keys, Hashes: p.Hashes, order: kept, bounds: append(e.kept.bounds[:0], n, n), slots: slots}
	e.Expirable.Apply(&e.kept, 0)
	e.kept = Piece{order: kept, bounds: e.kept.bounds}
	if p.Weight > 0 {
		e.enqueue(slots[:n])
	} else if e.queue.Len() > 2*e.Len()+pageSlots {
		expiries := e.expiries()
		e.queue.retain(func(d due) bool { return e.of.rows.isLive(d.slot) && expiries.At(d.slot).time == d.time })
	}
}

// enqueue takes note of the rows that were just added, given the slots of their keys.
func (e *Expiring) enqueue(keys []Slot) {
	_, links := e.of.lists()
	expiries := e.expiries()
	for i, key := range keys {
		slot := e.of.rowSlots[i]
		if row := expiries.At(slot); row.key == None {
			if *row = (expiry{e.times[i], key}); row.time != Never {
				e.queue.Add(row.time, slot)
			}
		}
		// On its own, an index without deletes links its lists one way.
		if next := links.At(slot).next; next != None {
			links.At(next).previous = slot
		}
	}
}

// Expire raises the horizon, at a cost that follows the rows that it lets go.
func (e *Expiring) Expire(horizon int64) {
	e.horizon = max(e.horizon, horizon)
	for slot := e.queue.next(e.horizon); slot != None; slot = e.queue.next(e.horizon) {
		if !e.of.rows.isLive(slot) {
			continue
		}
		// The slot may have gone to another row since it was queued.
		if row := e.expiries().At(slot); row.key != None && row.time < e.horizon {
			e.rows, e.keys, row.key = append(e.rows, slot), append(e.keys, row.key), None
		}
		if len(e.rows) == batch.MaxRows {
			e.flush()
		}
	}
	e.flush()
}

func (e *Expiring) flush() {
	if len(e.rows) > 0 {
		e.drop(e.rows, e.keys)
		e.rows, e.keys = e.rows[:0], e.keys[:0]
	}
}
