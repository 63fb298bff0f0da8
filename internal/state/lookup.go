package state

import (
	"encoding/binary"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/types"
)

// Unique is all the partitions of a MultiIndex, for as long as it has just one row for each key.
type Unique []*MultiIndex

// UniqueOf returns nil if the partitions are not such.
func UniqueOf(parts []JoinIndex) (u Unique) {
	for _, part := range parts {
		m, ok := part.(*MultiIndex)
		if !ok || m.len != m.keys.Len() {
			return nil
		}
		u = append(u, m)
	}
	return u
}

// located is a row of any partition.
type located struct {
	part uint32
	slot Slot
}

// LookUp returns the rows of a piece whose keys it has, and some columns of its own rows for those.
// Unlike Probe it keeps the piece's order, so if all are found the piece's columns need no copy.
// It only reads the index, so several pieces can be looked up at once.
func (u Unique) LookUp(p *Piece, columns []int) (sel []int32, stored []batch.Vector) {
	p.found = Resize(p.found, p.Rows.Len)
	found, least := p.found, ^Slot(0)
	for part, m := range u {
		rows, slots := p.Part(part)
		m.keys.Find(p.Keys, p.Hashes, rows, slots)
		if m.keys.Len() > 0 {
			heads, _ := m.lists()
			gather(heads, slots, slots)
		}
		for i, slot := range slots[:len(rows)] {
			found[rows[i]], least = located{uint32(part), slot}, min(least, slot)
		}
	}
	if sel = batch.All(len(found)); least == None {
		sel, found = nil, found[:0]
		for row, at := range p.found {
			if at.slot != None {
				sel, found = append(sel, int32(row)), append(found, at)
			}
		}
	}
	stored = make([]batch.Vector, len(columns))
	for i, column := range columns {
		stored[i] = u.column(column, found)
	}
	return sel, stored
}

// column is Table.AppendColumn across the partitions.
func (u Unique) column(column int, rows []located) batch.Vector {
	out, c := batch.NewVector(u[0].rows.columns[column], len(rows)), &u[0].rows.cells[column]
	switch c.layout {
	case types.Bits:
		words := fieldsAcross[uint64](u, c.offset)
		for i, at := range rows {
			out.Bits().Set(i, *words[at.part].At(at.slot) != 0)
		}
	case types.Decimals:
		gatherAcross(fieldsAcross[decimal.Decimal](u, c.offset), rows, out.Decimals())
	case types.Bytes:
		out.Data = u.texts(fieldsAcross[textCell](u, c.offset), rows, &out)
	default:
		gatherAcross(fieldsAcross[uint64](u, c.offset), rows, out.Words)
	}
	if slices.ContainsFunc(u, func(m *MultiIndex) bool { return m.rows.cells[column].nullable }) {
		nulls := fieldsAcross[uint64](u, c.nullWord)
		for i, at := range rows {
			if *nulls[at.part].At(at.slot)&c.nullBit != 0 {
				out.SetNull(i)
			}
		}
	}
	return out
}

func fieldsAcross[T any](u Unique, word int) []Fields[T] {
	fields := make([]Fields[T], len(u))
	for part, m := range u {
		fields[part] = fieldsAt[T](&m.rows.slab, word)
	}
	return fields
}

func gatherAcross[T any](fields []Fields[T], rows []located, out []T) {
	out = out[:len(rows)]
	for i, at := range rows {
		out[i] = *fields[at.part].At(at.slot)
	}
}

// texts sets the offsets of out, and returns its bytes.
func (u Unique) texts(cells []Fields[textCell], rows []located, out *batch.Vector) []byte {
	var size uint64
	ends := out.Words[1:][:len(rows)]
	for i, at := range rows {
		if cell := cells[at.part].At(at.slot); cell.hi == longText {
			size += uint64(len(u[at.part].rows.heap.get(cell.lo)))
		} else {
			size += cell.hi >> 56
		}
		ends[i] = size
	}
	out.Announce(int(size))
	data, starts := make([]byte, size+16), out.Words[:len(rows)]
	for i, at := range rows {
		if cell, to := *cells[at.part].At(at.slot), data[starts[i]:]; cell.hi == longText {
			copy(to, u[at.part].rows.heap.get(cell.lo))
		} else { // the next value overwrites the excess
			binary.LittleEndian.PutUint64(to[8:], cell.hi)
			binary.LittleEndian.PutUint64(to, cell.lo)
		}
	}
	return data[:size]
}
