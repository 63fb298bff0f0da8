package state

import (
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// Shape describes the rows of a relation.
type Shape struct {
	Schema types.Schema
	// Key is the columns in which no two rows agree. It is nil if there are none such,
	// and empty if there is at most one row.
	Key []int
	// AppendOnly says that no row is ever deleted.
	AppendOnly bool
	// Timed is the columns, all dates or timestamps, that have Frontiers. They ascend.
	Timed []int
}

// Store holds the current rows of a relation: by key if it has one, in arrival order
// if it only grows, and otherwise as a bag. Keyed rows and bags are partitioned by hash.
type Store struct {
	// Frontiers are those of the rows once the next changes are made.
	Frontiers Frontiers

	shape    Shape
	columns  []types.Type
	hashed   []int // the columns that choose a row's partition
	exchange Exchange

	// Exactly one of these is set.
	tables []*Table
	bags   []*Bag
	stream *stream

	backlog backlog // beside the bags
	finals  *finals // beside the tables or the bags, if their rows age
}

// NewStore returns an empty store. Retention applies if the rows are append-only and have no key,
// and otherwise to those that are behind their frontiers.
func NewStore(shape Shape, parts int, retention Retention) *Store {
	s := &Store{shape: shape, columns: shape.Schema.Types(), hashed: shape.Key}
	switch {
	case shape.Key != nil:
		for range parts {
			s.tables = append(s.tables, NewTable(s.columns, shape.Key))
		}
	case shape.AppendOnly:
		s.stream = newStream(s.columns, retention)
	default:
		s.hashed = Span(len(s.columns))
		for range parts {
			s.bags = append(s.bags, NewBag(s.columns))
		}
	}
	if s.stream == nil && len(shape.Timed) > 0 && retention.Age != Forever {
		s.finals = newFinals(shape, s.hashed, retention)
	}
	return s
}

// Freeze returns a cursor over the rows as they are now.
func (s *Store) Freeze(budget *Budget) Cursor {
	if s.stream != nil {
		return s.stream.freeze(budget)
	}
	if s.bags != nil {
		return s.backlog.freeze(budget, s.bags, s.columns)
	}
	var all cursors
	for _, table := range s.tables {
		all.open = append(all.open, table.Freeze(budget))
	}
	return &all
}

// HasAtMost reports whether a cursor would read no more than about so many different rows.
func (s *Store) HasAtMost(rows int) bool {
	for _, table := range s.tables {
		rows -= table.Len()
	}
	for _, bag := range s.bags {
		rows -= bag.Len()
	}
	for i := 0; i < len(s.backlog.batches) && rows >= 0; i++ {
		rows -= s.backlog.batches[i].Len
	}
	if s.stream != nil {
		for c := s.stream.first; c != nil && rows >= 0; c = c.next {
			rows -= c.rows.Len
		}
	}
	return rows >= 0
}

// Size returns the bytes held.
func (s *Store) Size() (size int) {
	for _, table := range s.tables {
		size += table.Size()
	}
	for _, bag := range s.bags {
		size += bag.Size()
	}
	if rows := s.ageing(); rows != nil {
		size += rows.size
	}
	return size + s.backlog.size
}

// ageing returns the rows that wait to age out, or nil if none ever do.
func (s *Store) ageing() *stream {
	if s.finals != nil {
		return s.finals.queue
	}
	return s.stream
}

// Due returns the first time at which Age has work to do, or math.MaxInt64.
func (s *Store) Due() int64 {
	if rows := s.ageing(); rows != nil {
		return rows.due()
	}
	return math.MaxInt64
}

// Age lets go of the rows that are past their retention at the given time.
// It returns them as deletes, for the sake of indexes, unless the store is a stream, which has none.
func (s *Store) Age(run Runner, now int64) []batch.Change {
	if s.finals != nil {
		return s.ageFinals(run, now)
	}
	if s.stream != nil {
		s.stream.age(now, nil)
	}
	return nil
}

// HasAged reports whether any row has been let go.
func (s *Store) HasAged() bool { return s.ageing() != nil && s.ageing().aged }

// Apply makes the changes of a commit at time now, and returns their net effect, in which each
// key occurs once. The caller says whether they are net already, which saves summing them up.
func (s *Store) Apply(run Runner, changes []batch.Change, net bool, now int64) []batch.Change {
	switch {
	case s.stream != nil:
		for _, c := range changes {
			s.stream.append(c.New, now)
		}
		s.stream.age(now, nil)
		return changes
	case net || !slices.ContainsFunc(changes, func(c batch.Change) bool { return c.Old != nil }):
		changes = DropUnchanged(changes)
	default:
		changes = s.sum(run, changes)
	}
	if len(changes) == 0 {
		changes = nil
	} else {
		s.change(run, changes)
	}
	if s.finals != nil {
		s.finals.follow(changes, s.Frontiers, now)
		s.closeRows(run, now)
	}
	return changes
}

// change makes net changes to the tables or the bags.
func (s *Store) change(run Runner, changes []batch.Change) {
	hashed := changes
	if s.bags != nil {
		hashed = s.backlog.keep(changes)
	}
	if len(hashed) == 0 {
		return
	}
	for _, c := range hashed {
		if c.New != nil {
			s.exchange.Add(c.New, 1)
		}
		// A keyed row is overwritten in place, but a bag must be told which row goes.
		if c.Old != nil && (c.New == nil || s.bags != nil) {
			s.exchange.Add(c.Old, -1)
		}
	}
	defer s.exchange.Release()
	pieces := s.exchange.Deal(run, s.hashed)
	run.Run("store", run.Parts(), func(part int) {
		for i := range pieces {
			s.write(&pieces[i], part)
		}
	})
}

// sum is Sum, by partition if the changes are large.
func (s *Store) sum(run Runner, changes []batch.Change) []batch.Change {
	rows := 0
	for _, c := range changes {
		rows += c.Len()
	}
	if rows <= batch.MaxRows {
		return Sum(changes, s.shape.Key)
	}
	s.exchange.AddSides(changes)
	defer s.exchange.Release()
	pieces := s.exchange.Deal(run, s.hashed)
	sums := make([][]batch.Change, run.Parts())
	run.Run("sum", run.Parts(), func(part int) {
		var own []batch.Change
		for i := range pieces {
			if sel, _ := pieces[i].Part(part); len(sel) > 0 {
				own = append(own, batch.Weighted(pieces[i].Rows.Select(sel), pieces[i].Weight))
			}
		}
		sums[part] = Sum(own, s.shape.Key)
	})
	return slices.Concat(sums...)
}

func (s *Store) write(p *Piece, part int) {
	sel, slots := p.Part(part)
	switch {
	case len(sel) == 0:
	case s.bags != nil:
		s.bags[part].add(p.Rows, p.Hashes, sel, p.Weight)
	case p.Weight > 0:
		s.tables[part].upsert(p, sel, slots)
	default:
		s.tables[part].Find(p.Keys, p.Hashes, sel, slots)
		for i, slot := range slots {
			s.tables[part].Delete(slot, p.Hashes[sel[i]])
		}
	}
}

// upsert writes the piece's rows over those with their keys.
func (t *Table) upsert(p *Piece, sel []int32, slots []Slot) {
	t.Claim(p.Keys, p.Hashes, sel, slots)
	for c := range p.Rows.Cols {
		if v := &p.Rows.Cols[c]; v.Type.HasForms() || !slices.Contains(t.key, c) {
			t.Put(c, v, sel, slots)
		}
	}
}
