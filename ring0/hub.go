package ring0

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
)

// NotificationSlot counts the changes of one source that one reactor has announced.
// It is alone on its cache line, so reading it from outside slows no other source.
type NotificationSlot struct {
	sequence atomic.Uint64
	_        [cacheLine - 8]byte
}

// Sequence returns the count. It may be called at any time.
func (s *NotificationSlot) Sequence() uint64 { return s.sequence.Load() }

// Source is a relation, as the reactors know it.
type Source struct {
	ID    uint32
	Name  string
	Index *filter.Index

	slots []NotificationSlot // by reactor
}

// Sequence returns how many changes of the source have been announced, on all reactors. It may be called at any time.
func (s *Source) Sequence() (sum uint64) {
	for i := range s.slots {
		sum += s.slots[i].Sequence()
	}
	return sum
}

// NotificationHub is one reactor's way out: its ring, and its slot of every source.
type NotificationHub struct {
	ring    *NotificationRing
	reactor int
	sink    EventSink
	// makeRoom is called when the ring is full, and returns when it may no longer be.
	makeRoom func()
	room     parker

	scratch  filter.Scratch
	flow     string
	template NotificationRef  // what the refs for the side being matched have in common
	open     *NotificationRef // the last ref claimed, while more rows may join it
}

// Drain hands the one consumer every ref published so far. A ref is good only during its call.
func (h *NotificationHub) Drain(take func(*NotificationRef)) {
	h.ring.drain(take)
	h.room.wake()
}

// announce matches one change, and pushes refs for the rows that pass.
func (h *NotificationHub) announce(source *Source, offset int, c batch.Change) {
	source.slots[h.reactor].sequence.Add(1)
	if source.Index.IsEmpty() {
		return
	}
	h.flow, h.template.Source, h.template.BatchOffset = source.Name, source.ID, uint32(offset)
	switch {
	case c.Old == nil:
		h.template.Type = Insert
	case c.New == nil:
		h.template.Type = Delete
	default:
		h.template.Type = Update
	}
	h.match(source.Index, c.Old, FlagOld)
	h.match(source.Index, c.New, 0)
	h.ring.publish()
	h.sink.RecordElementTransfer(h.flow, ringStream, h.template.Seq, h.ring.depth())
}

func (h *NotificationHub) match(index *filter.Index, rows *batch.Batch, side Flags) {
	if rows != nil {
		h.template.Flags, h.template.RowCount = side, uint32(rows.Len)
		index.Match(rows, &h.scratch, (*matches)(h))
		h.open = nil
	}
}

// finish ends the reactor's part of a commit.
func (h *NotificationHub) finish(reactors int) {
	h.push(0, 0)
	*h.open = NotificationRef{Seq: h.template.Seq, Timestamp: h.template.Timestamp, Flags: FlagLast, Reactors: uint16(reactors)}
	h.open = nil
	h.ring.publish()
}

// push opens a ref with no rows yet. A full ring makes it wait; nothing is ever dropped.
func (h *NotificationHub) push(g filter.Group, firstRow int) {
	if !h.ring.hasRoom() {
		h.awaitRoom()
	}
	ref := h.ring.claim()
	*ref = h.template
	ref.Group, ref.firstRow, ref.RowCount = g, uint32(firstRow), 0
	h.open = ref
}

func (h *NotificationHub) awaitRoom() {
	h.ring.publish()
	h.sink.RecordBackpressure(h.flow, ringStream, true, h.ring.depth(), time.Now())
	for !h.ring.hasRoom() {
		h.makeRoom()
	}
	h.sink.RecordBackpressure(h.flow, ringStream, false, h.ring.depth(), time.Now())
}

const ringStream = "notifications"

// matches is the hub as the filter index sees it.
type matches NotificationHub

func (m *matches) Row(g filter.Group, row int) {
	if ref := m.open; ref == nil || ref.Group != g || row-int(ref.firstRow) >= selectionRows {
		(*NotificationHub)(m).push(g, row)
	}
	bit := uint32(row) - m.open.firstRow
	m.open.selection[bit/64] |= 1 << (bit % 64)
	m.open.RowCount++
}

func (m *matches) Rows(g filter.Group, rows batch.Bitmap) {
	for w := 0; w < len(rows); {
		if rows[w] == 0 {
			w++
			continue
		}
		(*NotificationHub)(m).push(g, 64*w)
		w += copy(m.open.selection[:], rows[w:])
		for _, word := range m.open.selection {
			m.open.RowCount += uint32(bits.OnesCount64(word))
		}
	}
}

func (m *matches) All(g filter.Group) {
	(*NotificationHub)(m).push(g, 0)
	m.open.Flags |= FlagAll
	m.open.RowCount = m.template.RowCount
}
