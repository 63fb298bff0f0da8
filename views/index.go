package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// Indexes holds the rows of one relation by the keys that joins look them up by, so that the views which need
// the same index share it. The zero value is ready.
//
// While the views step, an index with several users is as it was before the commit. Advance then brings it level.
type Indexes struct{ list []*index }

// index is some columns of a join's input, by key.
type index struct {
	parts        []state.JoinIndex
	columns      []int // of the relation; nil if the input is anything more than some columns of one
	key, notNull []int // among columns

	home     *Indexes // nil until it is shared
	users    []*storedSide
	exchange state.Exchange
}

// storedSide is a side of a join as it runs.
type storedSide struct {
	joinSide
	from     operator
	exchange state.Exchange

	index     *index
	storedOut []int // out, among the index's columns
	scan      int   // that the input's columns come from, if they all do
	columns   []int // of that scan's relation
	horizon   int64 // below which deadlines have been let go
}

func (side joinSide) start(b *builder) *storedSide {
	s := &storedSide{joinSide: side, from: b.start(side.input), storedOut: side.out, horizon: state.NoFrontier}
	if side.ranges == nil && side.expiry == nil { // any other index serves only the join that it was made for
		s.scan, s.columns = scanned(side.input)
	}
	s.index = &index{columns: s.columns, key: side.key, notNull: side.notNull, users: []*storedSide{s}}
	for range b.parts {
		s.index.parts = append(s.index.parts, side.newIndex(b.interrupt))
	}
	if s.columns != nil {
		b.sides = append(b.sides, s)
	}
	return s
}

// scanned returns the scan of which a node only picks some columns, and those columns; or else nil.
func scanned(n node) (index int, columns []int) {
	switch n := n.(type) {
	case *scan:
		return n.index, state.Span(len(n.Schema))
	case *shared:
		return scanned(n.input)
	case *project:
		if index, columns = scanned(n.input); columns != nil && n.columns != nil {
			return index, types.Pick(columns, n.columns)
		}
	}
	return 0, nil
}

// owns reports whether the side has its index to itself, and so keeps it level as it steps.
func (s *storedSide) owns() bool { return s.index.owner() == s }

func (ix *index) owner() *storedSide {
	if len(ix.users) == 1 && slices.Equal(ix.users[0].columns, ix.columns) {
		return ix.users[0]
	}
	return nil
}

// pull steps the side's input. An update that leaves the side's columns as they were, as most that an aggregate gives
// of a max do, is left out: it would cost all the rows that it matches.
func (s *storedSide) pull(at *step) []batch.Change { return state.DropUnchanged(s.from.step(at)) }

// deal hands those of the side's changes that can match to their partitions, until the exchange is released.
func (s *storedSide) deal(run state.Runner, changes []batch.Change) []state.Piece {
	return dealKeys(run, &s.exchange, changes, s.key, s.notNull)
}

func dealKeys(run state.Runner, exchange *state.Exchange, changes []batch.Change, key, notNull []int) []state.Piece {
	for rows, weight := range batch.Sides(changes) {
		if rows = rows.Select(withoutNulls(rows, notNull)); rows != nil {
			exchange.Add(rows, weight)
		}
	}
	return exchange.Deal(run, key)
}

// withoutNulls selects the rows with no NULL in some columns.
func withoutNulls(rows *batch.Batch, columns []int) []int32 {
	sel := batch.All(rows.Len)
	for _, c := range columns {
		if v := &rows.Cols[c]; v.Valid != nil {
			sel = slices.DeleteFunc(slices.Clone(sel), func(row int32) bool { return v.IsNull(int(row)) })
		}
	}
	return sel
}

// explain adds the side's state to an operator's. A shared index counts in full for each of its users.
func (s *storedSide) explain(e *Operator) {
	for _, part := range s.index.parts {
		e.Rows, e.Bytes = e.Rows+part.Len(), e.Bytes+part.Size()
	}
	input := s.from.explain()
	if len(s.index.users) > 1 {
		input = Operator{Name: "Shared index", Inputs: []Operator{input}}
	}
	e.Inputs = append(e.Inputs, input)
}

// Share has the flow use the indexes that the relations of its scans already have, where those hold the columns
// that it needs, and gives them its own where not. The flow must be level with the relations, and is owed a Release.
// IndexesOf returns nil for a relation of which the flow may have seen other rows than the others have.
func (f *Flow) Share(indexesOf func(scan int) *Indexes) {
	for _, s := range f.sides {
		home := indexesOf(s.scan)
		if home == nil {
			continue
		}
		at := slices.IndexFunc(home.list, s.canUse)
		if at < 0 {
			s.index.home, home.list = home, append(home.list, s.index)
			continue
		}
		s.index = home.list[at]
		s.index.users, s.storedOut = append(s.index.users, s), nil
		for _, c := range s.out {
			s.storedOut = append(s.storedOut, slices.Index(s.index.columns, s.columns[c]))
		}
	}
}

func (s *storedSide) canUse(ix *index) bool {
	return slices.Equal(types.Pick(s.columns, s.key), types.Pick(ix.columns, ix.key)) && len(s.notNull) == len(ix.notNull) &&
		!slices.ContainsFunc(s.columns, func(c int) bool { return !slices.Contains(ix.columns, c) })
}

// Release gives up the flow's share in indexes. It must not step again.
func (f *Flow) Release() {
	for _, s := range f.sides {
		ix := s.index
		if ix.users = slices.DeleteFunc(ix.users, func(user *storedSide) bool { return user == s }); len(ix.users) == 0 && ix.home != nil {
			ix.home.list = slices.DeleteFunc(ix.home.list, func(other *index) bool { return other == ix })
		}
	}
	f.sides = nil
}

// Adopt takes over the indexes of an earlier version of the relation, which have been advanced to the same rows.
func (x *Indexes) Adopt(earlier *Indexes) {
	for _, ix := range earlier.list {
		ix.home, x.list = x, append(x.list, ix)
	}
	earlier.list = nil
}

// Advance takes the relation's change in a commit, once every view that reads it has stepped.
func (x *Indexes) Advance(run state.Runner, changes []batch.Change) {
	for _, ix := range x.list {
		if ix.owner() == nil && len(changes) > 0 {
			ix.advance(run, changes)
		}
	}
}

func (ix *index) advance(run state.Runner, changes []batch.Change) {
	defer ix.exchange.Release()
	pieces := dealKeys(run, &ix.exchange, pickColumns(changes, ix.columns), ix.key, ix.notNull)
	run.Run("index", len(ix.parts), func(part int) { applyAll(ix.parts[part], pieces, part) })
}

func applyAll(stored state.JoinIndex, pieces []state.Piece, part int) {
	for i := range pieces {
		stored.Apply(&pieces[i], part)
	}
}
