package state

import (
	"github.com/viewd-db/viewd/internal/batch"
)

// A Runner does the tasks of one step of work. Ring 0 provides one that spreads them over the reactors.
type Runner interface {
	// Parts returns the number of partitions.
	Parts() int
	// Run calls task for 0 to n-1, perhaps at the same time, and returns when all calls have.
	Run(component string, n int, task func(int))
}

// Serial is a Runner, for that many partitions, that does all in the calling goroutine.
type Serial int

// Parts returns s.
func (s Serial) Parts() int { return int(s) }

// Run does the tasks in turn.
func (Serial) Run(_ string, n int, task func(int)) {
	for i := range n {
		task(i)
	}
}

// Piece is a batch whose rows have been dealt to the partitions that own their keys.
type Piece struct {
	Rows   *batch.Batch
	Weight int64
	Keys   []batch.Vector
	Hashes []uint64

	order  []int32 // the rows, partition by partition; unused with one partition
	bounds []int32 // where each partition's rows end in order
	slots  []Slot
	found  []located // scratch for LookUp
}

// Part returns a partition's rows, and scratch space for their slots that lasts until Release.
func (p *Piece) Part(part int) (sel []int32, slots []Slot) {
	if len(p.bounds) == 1 {
		return batch.All(p.Rows.Len), p.slots
	}
	var start int32
	if part > 0 {
		start = p.bounds[part-1]
	}
	end := p.bounds[part]
	return p.order[start:end:end], p.slots[start:end:end]
}

func (p *Piece) deal(key []int, parts int) {
	n := p.Rows.Len
	p.Keys = p.Keys[:0]
	for _, column := range key {
		p.Keys = append(p.Keys, p.Rows.Cols[column])
	}
	p.Hashes, p.slots, p.bounds = Resize(p.Hashes, n), Resize(p.slots, n), Resize(p.bounds, parts)
	Hash(p.Keys, p.Hashes)
	if parts == 1 {
		return
	}
	p.order = Resize(p.order, n)
	next, order := p.bounds, p.order
	if parts == 2 {
		low, high := halve(p.Hashes, order, p.slots)
		for i, row := range p.slots[:high] {
			order[low+i] = int32(row)
		}
		next[0], next[1] = int32(low), int32(n)
		return
	}
	clear(next)
	for _, hash := range p.Hashes {
		next[partOf(hash, parts)]++
	}
	var start int32
	for part, count := range next {
		next[part], start = start, start+count
	}
	for row, hash := range p.Hashes {
		at := &next[partOf(hash, parts)]
		order[*at] = int32(row)
		*at++
	}
}

// halve is the counting sort for two partitions, whose counters would wait on each other in memory.
func halve(hashes []uint64, first []int32, second []Slot) (low, high int) {
	for row, hash := range hashes {
		first[low], second[high] = int32(row), Slot(row)
		high += partOf(hash, 2)
		low = row + 1 - high
	}
	return low, high
}

func partOf(hash uint64, parts int) int { return int(uint64(uint32(hash)) * uint64(parts) >> 32) }

// Exchange deals batches to partitions. It copies no row, and keeps its scratch space between steps.
type Exchange struct{ pieces []Piece }

// keptPieces bounds the scratch space that one large commit leaves behind.
const keptPieces = 8

// Add queues a batch for Deal.
func (x *Exchange) Add(rows *batch.Batch, weight int64) {
	if len(x.pieces) < cap(x.pieces) {
		x.pieces = x.pieces[:len(x.pieces)+1]
	} else {
		x.pieces = append(x.pieces, Piece{})
	}
	last := &x.pieces[len(x.pieces)-1]
	last.Rows, last.Weight = rows, weight
}

// AddSides queues both sides of each change, in the order of batch.Sides.
func (x *Exchange) AddSides(changes []batch.Change) {
	for rows, weight := range batch.Sides(changes) {
		x.Add(rows, weight)
	}
}

// Deal hashes the queued batches by key. The pieces are good until Release.
func (x *Exchange) Deal(run Runner, key []int) []Piece {
	run.Run("exchange", len(x.pieces), func(i int) { x.pieces[i].deal(key, run.Parts()) })
	return x.pieces
}

// Release lets go of the batches.
func (x *Exchange) Release() {
	for i := range x.pieces {
		x.pieces[i].Rows = nil
		clear(x.pieces[i].Keys)
	}
	if len(x.pieces) > keptPieces {
		x.pieces = nil
	}
	x.pieces = x.pieces[:0]
}
