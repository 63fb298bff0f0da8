package state

import (
	"fmt"
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// joinSide is an index for each partition, as a join keeps them.
type joinSide struct {
	key      []int
	parts    []JoinIndex
	exchange Exchange
}

func newJoinSide(l layout, parts int, appendOnly bool) *joinSide {
	s := &joinSide{key: l.key}
	for range parts {
		if appendOnly && parts != 2 {
			s.parts = append(s.parts, NewBatchIndex(l.columns, l.key))
		} else {
			s.parts = append(s.parts, NewMultiIndex(l.columns, l.key, appendOnly))
		}
	}
	return s
}

func (s *joinSide) each(changes []batch.Change, do func(m JoinIndex, p *Piece, part int)) {
	s.exchange.AddSides(changes)
	defer s.exchange.Release()
	pieces := s.exchange.Deal(Serial(len(s.parts)), s.key)
	for part, m := range s.parts {
		for i := range pieces {
			do(m, &pieces[i], part)
		}
	}
}

func (s *joinSide) apply(changes ...batch.Change) { s.each(changes, JoinIndex.Apply) }

func (s *joinSide) Freeze(budget *Budget) Cursor {
	var all cursors
	for _, m := range s.parts {
		all.open = append(all.open, m.Freeze(budget))
	}
	return &all
}

// probe returns rows of a probing row's position, and then the columns of a stored row.
func (s *joinSide) probe(t *testing.T, rows *batch.Batch, columns []int) counts {
	pairs := counts{}
	s.each([]batch.Change{{New: rows}}, func(m JoinIndex, p *Piece, part int) {
		m.Probe(p, part, columns, func(probes []int32, stored []batch.Vector) bool {
			if len(probes) == 0 || len(probes) > batch.MaxRows {
				t.Fatalf("%d pairs in one call", len(probes))
			}
			for i, match := range rowsOf(&batch.Batch{Len: len(probes), Cols: stored}) {
				pairs.add([]row{append(row{intValue(int(probes[i]))}, match...)}, 1)
			}
			return true
		})
	})
	return pairs
}

func nestedLoops(probes, stored []row, key, columns []int) counts {
	pairs, keys := counts{}, make([]string, len(probes))
	for i, probe := range probes {
		keys[i] = keyOf(probe, key)
	}
	for _, match := range stored {
		matchKey := keyOf(match, key)
		for i := range probes {
			if keys[i] == matchKey {
				pairs.add([]row{append(row{intValue(i)}, types.Pick(match, columns)...)}, 1)
			}
		}
	}
	return pairs
}

func TestMultiIndexAgreesWithNestedLoops(t *testing.T) {
	for _, c := range []struct {
		parts      int
		appendOnly bool
	}{{1, false}, {3, false}, {2, true}, {1, true}, {3, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			eachLayout(t, func(t *testing.T, r *random, l layout) { joinHistory(t, r, l, c.parts, c.appendOnly) })
		})
	}
}

func joinHistory(t *testing.T, r *random, l layout, parts int, appendOnly bool) {
	r.spread = 12
	side, history := newJoinSide(l, parts, appendOnly), bagHistory{r: r, columns: l.columns}
	cursors := readers{t: t, r: r, from: side, now: history.now}
	for range 30 {
		if appendOnly {
			added := r.rows(l.columns, 1+r.IntN(4))
			added = append(added, added[0])
			history.rows = append(history.rows, added...)
			side.apply(inserts(l.columns, added))
		} else {
			side.apply(history.next()...)
		}
		probes, columns := r.rows(l.columns, 1+r.IntN(5)), r.Perm(len(l.columns))[:min(len(l.columns), 4)]
		got := side.probe(t, batch.FromValues(l.columns, probes...), columns)
		expectCounts(t, "pairs", got, nestedLoops(probes, history.rows, l.key, columns))
		cursors.step()
	}
	cursors.finish()
}

func TestProbeSplitsALargeResult(t *testing.T) {
	for _, appendOnly := range []bool{false, true} {
		side, stored := newJoinSide(layout{columns: numberedColumns, key: []int{1}}, 1, appendOnly), numbered(0, 1500, "hot")
		side.apply(batch.Change{New: stored}, batch.Change{New: stored})
		probes := numbered(0, 3, "hot")
		want := nestedLoops(rowsOf(probes), slices.Repeat(rowsOf(stored), 2), []int{1}, []int{0})
		expectCounts(t, "pairs", side.probe(t, probes, []int{0}), want)
	}
}

// Large batches are shared and small ones are copied together, and a key's rows may be in both.
func TestBatchIndexTakesBatchesOfAllSizes(t *testing.T) {
	eachLayout(t, func(t *testing.T, r *random, l layout) {
		side, history := newJoinSide(l, 3, true), bagHistory{r: r, columns: l.columns}
		cursors := readers{t: t, r: r, from: side, now: history.now}
		for _, n := range []int{3, smallBatch, smallBatch - 1, 1, 2 * smallBatch, 2} {
			added := r.rows(l.columns, n)
			history.rows = append(history.rows, added...)
			side.apply(inserts(l.columns, added))
			cursors.step()
		}
		cursors.finish()
		probes, columns := history.rows[:5], Span(min(len(l.columns), 4))
		expectCounts(t, "pairs", side.probe(t, batch.FromValues(l.columns, probes...), columns), nestedLoops(probes, history.rows, l.key, columns))
	})
}

func TestProbeFollowsAForeignKey(t *testing.T) {
	for _, appendOnly := range []bool{false, true} {
		side, stored := newJoinSide(numberedLayout, 2, appendOnly), numbered(0, 2000, "note")
		side.apply(batch.Change{New: stored})
		// Every probe has one match; and then, all but the last.
		for _, probes := range []*batch.Batch{numbered(490, 600, ""), numbered(1990, 11, "")} {
			want := nestedLoops(rowsOf(probes), rowsOf(stored), []int{0}, []int{1, 0})
			expectCounts(t, "pairs", side.probe(t, probes, []int{1, 0}), want)
		}
	}
}

func TestMultiIndexGivesMemoryBack(t *testing.T) {
	side := newJoinSide(numberedLayout, 1, false)
	for i := range 20 {
		side.apply(batch.Change{New: numbered(i*2000, 4000, "a note too long to lie in its row")})
	}
	full := side.parts[0].Size()
	for i := range 20 {
		side.apply(batch.Change{Old: numbered(i*2000, 4000, "a note too long to lie in its row")})
	}
	if left := side.parts[0].Size(); left > full/50 {
		t.Errorf("%d of %d bytes are left", left, full)
	}
}
